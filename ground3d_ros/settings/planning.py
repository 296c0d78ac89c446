"""Settings of the gripper and the base, for grasps and navigation goals."""

from dataclasses import dataclass

from ground3d_ros.settings.setting import setting


@dataclass(frozen=True)
class PlanningSettings:
    gripper_opening_m: float = setting(0.085, "The widest gap between the fingers.", between=(0.02, 0.3))
    finger_length_m: float = setting(0.05, "From the palm to the fingertips.", between=(0.02, 0.3))
    finger_width_m: float = setting(0.022, "Across a finger's pad.", between=(0.005, 0.1))
    finger_thickness_m: float = setting(0.01, "From a finger's pad to its back.", between=(0.002, 0.05))
    palm_width_m: float = setting(0.13, "The gripper's body, along the line that it closes on.", between=(0.02, 0.5))
    palm_thickness_m: float = setting(0.06, "The gripper's body, across that line.", between=(0.01, 0.3))
    tool_offset_m: float = setting(0.13, "From the arm's tool link to the middle of the pads.", between=(0.0, 1.0))
    tool_axes: str = setting(
        "zy", "The tool link's axis of approach, then its axis of closing.", choices=("zy", "zx", "xy", "xz")
    )
    approach_m: float = setting(0.08, "The straight approach that must have been seen free.", between=(0.0, 0.5))
    collision_padding_m: float = setting(0.01, "Added to each side of a collision shape.", between=(0.0, 0.5))
    robot_radius_m: float = setting(0.3, "Of the circle round the base's footprint.", between=(0.05, 2.0))
    robot_height_m: float = setting(1.2, "What is higher above the floor is no obstacle.", between=(0.1, 3.0))
    arm_reach_m: float = setting(0.85, "From the base's centre to a thing, along the floor.", between=(0.1, 5.0))
