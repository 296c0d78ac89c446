"""Settings of the camera input and the map."""

from dataclasses import dataclass

from ground3d_ros.settings.setting import setting


@dataclass(frozen=True)
class MappingSettings:
    voxel_size_m: float = setting(0.01, "Side of a voxel of the fused surface.", between=(0.002, 0.1))
    min_depth_m: float = setting(0.1, "Nearer depth is taken for noise.", between=(0.0, 10.0))
    max_depth_m: float = setting(5.0, "Farther depth is not fused, but still clears the map.", between=(0.1, 50.0))
    camera_range_m: float = setting(15.0, "Farther depth is taken for noise, and says nothing.", between=(0.1, 1e4))
    max_turn_rate_deg_s: float = setting(80.0, "Frames of a faster turn are skipped.", between=(1.0, 1e6))
    self_filter: str = setting(
        "", "Shapes on TF links whose depth is dropped, as 'hand sphere 0.1; tray box 0.4 0.3 0.1'."
    )
    memory_budget_mb: int = setting(
        640, "Memory for voxels (40%), keyframes (20%), their features (37%) and dialogues (3%).", between=(20, 262144)
    )
    max_keyframes: int = setting(64, "The most keyframes to keep. The least needed go first.", between=(1, 4096))
    fixed_camera: bool = setting(False, "The camera never moves: no pose is needed, and up comes from a plane in view.")
    base_frame: str = setting("base_link", "Left and right are as seen from this TF frame, else from the camera.")
    optical_frame: str = setting("", "The camera's optical TF frame, when the images name another one.")
    depth_unit_m: float = setting(0.001, "One step of 16-bit depth.", between=(1e-6, 1.0))
    max_stamp_offset_s: float = setting(0.03, "Colour and depth further apart are not paired.", between=(0.0, 10.0))
    color_topic: str = setting("", "The colour images to read from a bag that has several.")
    depth_topic: str = setting("", "The depth images to read from a bag that has several.")
    cloud_topic: str = setting("", "The point clouds to read from a bag, in place of images.")
