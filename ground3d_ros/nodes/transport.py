"""Making DDS fit for images."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory

# Fast DDS 3 has the second name.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


def dds_profile() -> Path:
    return Path(get_package_share_directory("ground3d_ros"), "config", "fastdds.xml")


def use_dds_profile() -> None:
    """Take the shipped Fast DDS profile, unless the user has chosen one. Call it before `rclpy.init`."""
    if not any(variable in os.environ for variable in PROFILE_VARIABLES):
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(dds_profile())))
