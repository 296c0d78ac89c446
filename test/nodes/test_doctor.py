"""`ground3d doctor` beside a camera with faults, and beside one without."""

import itertools
import os
import re
import subprocess
import sys

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from ground3d_ros.nodes.messages import header_message, image_message

DOCTOR = [sys.executable, "-c", "import sys; from ground3d_ros.cli.main import main; sys.exit(main())", "doctor"]


def examine(tmp_path):
    """The exit code, and each finding on one line. No model has been downloaded."""
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub")}
    result = subprocess.run(DOCTOR, env=environment, capture_output=True, text=True, timeout=120)
    print(result.stdout, result.stderr)
    return result.returncode, re.sub(r" +", " ", re.sub(r"\n +", " ", result.stdout))


def test_each_fault_of_a_camera_and_of_the_installation_is_named(robot, tmp_path):
    node, ticks = robot.node, itertools.count()
    late, lossy, _ = (node.create_publisher(Image, name, qos_profile_sensor_data) for name in ("late", "lossy", "mute"))

    def publish():
        pixels = np.zeros((4, 4, 3), np.uint8)
        late.publish(image_message(header_message("lens", 1000.0 + (tick := next(ticks)) / 20), pixels))
        if tick % 6 < 2:
            lossy.publish(image_message(header_message("lens", start_s + tick / 20), pixels))

    start_s = node.get_clock().now().nanoseconds / 1e9
    node.create_timer(0.05, publish)
    code, report = examine(tmp_path)
    assert code == 1
    for expected in (
        r"warning stamps /late: Image, best effort, [\d.]+ Hz, in the frame 'lens'. It is stamped -\d+ s",
        r"warning lost /lossy: .* about \d+ were sent",
        r"warning topic /mute: .* nothing came",
        r"FAULT TF TF does not link 'map' to 'lens'.* fixed_camera:=true",
        r"FAULT perception Not heard",
        r"ok device (cpu|cuda)",
        r"FAULT models .*ground3d fetch",
    ):
        assert re.search(f"^{expected}", report, re.MULTILINE), expected
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_working_camera_has_no_fault_and_a_node_speaks_for_itself(robot, wall, tmp_path):
    robot.start("perception")
    robot.start("replay", source=wall, replay_rate_hz=1)
    robot.diagnosis("perception", lambda _, values: values["fused_frames"] != "0")
    _, report = examine(tmp_path)
    assert re.search(r"^ok topic /depth/image: Image, reliable, [\d.]+ Hz", report, re.MULTILINE)
    assert re.search(r"^ok perception Fusing .*fused_frames \d+", report, re.MULTILINE)
    assert re.findall(r"^FAULT (\w+)", report, re.MULTILINE) == ["query", "models"]
