"""The camera or its TF, in a process that can be killed. Both tell the frame by the clock, so they stay in step."""

import array
import sys
import time
from pathlib import Path

import numpy as np
import rclpy
from sensor_msgs.msg import CameraInfo, Image

from ground3d_ros.nodes import names
from ground3d_ros.nodes.messages import header_message, image_message, tf_message
from ground3d_ros.nodes.transport import using_dds_profile
from ground3d_ros.sensors.cameras import camera_info_fields
from ground3d_ros.sensors.frame import Pinhole

CAMERA_FRAME = "stress_optical_frame"
MOST_LATE = 4  # frames that a driver buffers


def main(role, folder, rate_hz):
    with using_dds_profile():
        rclpy.init(args=[])
        node = rclpy.create_node(role)
    colors, depths, poses, lens = (
        np.load(folder / f"{name}.npy", mmap_mode="r") for name in ("color", "depth", "poses", "lens")
    )
    info = camera_info_fields(Pinhole(*lens.tolist(), *depths.shape[:0:-1]))
    topics = (names.TF,) if role == "tf" else (names.COLOR_INFO, names.COLOR, names.DEPTH)
    publishers, tick = [topic.advertise(node) for topic in topics], 0
    while True:
        tick = max(tick + 1, int(time.time() * rate_hz) - MOST_LATE)
        time.sleep(max(tick / rate_hz - time.time(), 0))
        index = abs(tick % (2 * len(poses) - 2) - len(poses) + 1)  # there and back again
        header = header_message(CAMERA_FRAME, tick / rate_hz)
        if role == "tf":
            messages = [tf_message(header_message("map", tick / rate_hz), CAMERA_FRAME, np.array(poses[index]))]
        else:
            images = image_message(header, colors[index]), _millimetres_message(header, depths[index])
            messages = [CameraInfo(header=header, **info), *images]
        for publisher, message in zip(publishers, messages, strict=True):
            publisher.publish(message)


def _millimetres_message(header, depth_mm):
    (height, width), data = depth_mm.shape, array.array("B", depth_mm.tobytes())
    return Image(header=header, height=height, width=width, encoding="16UC1", step=2 * width, data=data)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))
