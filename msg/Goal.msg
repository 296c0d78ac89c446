# A place on the floor from which the arm reaches a thing.

uint32 object_id
geometry_msgs/PoseStamped pose  # of the base, facing the thing; what Nav2's NavigateToPose takes
float64 distance                # along the floor, from the base's centre to the thing
float64 clearance               # from the footprint to the nearest obstacle or unknown floor
float64 path_length             # from where the robot stands
bool headroom_seen              # false when the floor was seen free, but not all the space up to the robot's height
float64 score                   # 0 to 1; it ranks goals
