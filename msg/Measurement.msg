# A number computed from the points of one or more objects. Lengths are in metres.

string HEIGHT="height"        # extent along gravity
string LENGTH="length"        # the longer horizontal side
string WIDTH="width"          # the horizontal side that faces the viewer
string DEPTH="depth"          # the other horizontal side
string THICKNESS="thickness"  # the smallest side
string VOLUME="volume"        # of the box, in cubic metres
string GAP="gap"              # between the nearest surfaces of two things
string DISTANCE="distance"    # from the viewer to the nearest surface
string ELEVATION="elevation"  # of the underside above the floor
string COUNT="count"

string quantity
float64 value
float64 sigma                  # one standard deviation
uint32[] object_ids
bool fully_seen                # false when an end of the extent was hidden or out of view
geometry_msgs/Point[<=2] line  # the ends of the dimension line, for a length
