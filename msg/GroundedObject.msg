# A thing that an answer is about, in the frame of the answer's header.

uint32 id                          # positive; the same thing keeps it from question to question
string label
float64 confidence                 # 0 to 1
geometry_msgs/Pose pose            # the box's centre; its z is up and its x the longer horizontal side
geometry_msgs/Vector3 size         # the box's sides along those axes
builtin_interfaces/Time last_seen  # of the newest frame known to show it
sensor_msgs/PointCloud2[<=1] mask  # its points; only in a reply to include_masks
uint32 point_count                 # of the mask, whether or not it is sent
