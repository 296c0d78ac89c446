# Where a parallel-jaw gripper closes on a thing.

uint32 object_id
geometry_msgs/PoseStamped pose   # of the arm's tool link, stamped as the view that it comes from
geometry_msgs/Point center       # between the fingers' pads; in the frame of the pose, as the next two are
geometry_msgs/Vector3 approach   # the unit vector that the gripper moves in along
geometry_msgs/Point[2] contacts  # where the pads meet the thing
bool contacts_seen               # false when one lies on a side that the camera did not see
float64 width                    # of the thing between the pads
float64 opening                  # between the fingers while they approach
float64 score                    # 0 to 1; it ranks grasps and is no probability
