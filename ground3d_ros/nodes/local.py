"""Starting the nodes where `ros2 launch` is missing, as it is from the ROS wheels."""

import json
import os
import random
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import psutil
from ament_index_python.packages import get_package_prefix

from ground3d_ros.nodes.transport import FIRST_PORT, PORTS_PER_DOMAIN


def isolate() -> None:
    """Keep this process and the nodes that it starts off the network, in a new ROS domain that nothing here uses."""
    ports = {each.laddr.port for each in psutil.net_connections("udp") if each.laddr}
    free = set(range(1, 101)) - {(port - FIRST_PORT) // PORTS_PER_DOMAIN for port in ports}
    domain_id = random.choice([n for n in free if str(n) != os.environ.get("ROS_DOMAIN_ID")])
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY"):
        os.environ.pop(name, None)
    os.environ.update(ROS_DOMAIN_ID=str(domain_id), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    if os.environ.get("ROS_DISTRO") == "humble":  # later releases warn about this name
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


@contextmanager
def running(node: str, *ros_args: str, log: IO[Any] | None = None, **settings: Any) -> Iterator[subprocess.Popen]:
    """One node in a process of its own, which gets Ctrl-C when the block ends.

    Unless given a `maps_folder`, it leaves the user's autosave alone.
    """
    settings.setdefault("autosave", "maps_folder" in settings)
    command = [str(Path(get_package_prefix("ground3d_ros"), "lib", "ground3d_ros", node)), "--ros-args", *ros_args]
    for name, value in settings.items():
        command += ["-p", f"{name}:={json.dumps(value, default=str, ensure_ascii=False)}"]
    with subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(timeout=15)
            except subprocess.TimeoutExpired:
                process.kill()
