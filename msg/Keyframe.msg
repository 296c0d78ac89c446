# One posed view that the map keeps. Internal to the two nodes.

uint64 id
uint64 fingerprint           # of its pixels
float64 stamp_s
sensor_msgs/Image color      # both images are left empty when a message would hold too many
sensor_msgs/Image depth
float64[4] intrinsics        # fx, fy, cx, cy
float64[16] map_from_camera  # row by row
