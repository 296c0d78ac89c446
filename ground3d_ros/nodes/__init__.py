"""The ROS nodes and their client: the only folder that imports ROS."""
