# One posed view that the map keeps. Internal to the two nodes.

uint64 id
float64 stamp_s
sensor_msgs/Image color
sensor_msgs/Image depth
float64[4] intrinsics        # fx, fy, cx, cy
float64[16] map_from_camera  # row by row
