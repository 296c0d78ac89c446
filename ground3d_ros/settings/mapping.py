"""Settings of the camera input and the map."""

from dataclasses import dataclass

from ground3d_ros.settings.setting import setting


@dataclass(frozen=True)
class MappingSettings:
    voxel_size_m: float = setting(0.01, "Side of a voxel of the fused surface.", between=(0.002, 0.1))
    fixed_camera: bool = setting(False, "The camera never moves: no pose is needed, and up comes from a plane in view.")
