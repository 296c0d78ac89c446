"""Making DDS fit for images."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from ament_index_python.packages import get_package_share_directory
from rclpy.qos import ReliabilityPolicy

# Fast DDS 3 has the second name.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
FIRST_PORT, PORTS_PER_DOMAIN = 7400, 250
DATA_PORT_OFFSETS = range(31, 211, 2)  # of a domain's ports, the odd ones carry data


def are_reliable(publishers: Iterable[Any]) -> bool:
    """Whether a reliable subscription would hear them all."""
    return all(each.qos_profile.reliability == ReliabilityPolicy.RELIABLE for each in publishers)


def dds_profile() -> Path:
    return Path(get_package_share_directory("ground3d_ros"), "config", "fastdds.xml")


@contextmanager
def using_dds_profile() -> Iterator[None]:
    """Take the shipped Fast DDS profile, unless the user has chosen one. Wrap `rclpy.init` and the first node in it."""
    if any(variable in os.environ for variable in PROFILE_VARIABLES):
        yield
        return
    # By default a restarted node listens on the port that it had before. If it was killed, a publisher may go on
    # writing to that port's old shared memory for ever, and the node never hears it.
    offset = DATA_PORT_OFFSETS[int(time.time()) % len(DATA_PORT_OFFSETS)]
    with NamedTemporaryFile("w", suffix=".xml") as copy:
        copy.write(dds_profile().read_text().replace("</rtps>", f"<port><offsetd3>{offset}</offsetd3></port></rtps>"))
        copy.flush()
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, copy.name))
        try:
            yield
        finally:
            for variable in PROFILE_VARIABLES:
                del os.environ[variable]
