"""Settings that only the ROS nodes read."""

from dataclasses import dataclass

from ground3d_ros.settings.setting import setting


@dataclass(frozen=True)
class NodeSettings:
    map_frame: str = setting("map", "The TF frame that the map is built in. Its z axis must point up.")
