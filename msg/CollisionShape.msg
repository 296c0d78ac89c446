# A padded box round a thing, for a motion planner's scene.

string id                       # the same for the same object id, so that adding it replaces the older shape
uint32 object_id
geometry_msgs/PoseStamped pose  # of its centre, stamped as the view that it comes from
geometry_msgs/Vector3 size
