"""Real ROS messages made without ROS."""

import io

import numpy as np
import pytest
from PIL import Image
from rosbags.typesys import Stores, get_typestore

from ground3d_ros.sensors.transforms import pose_parts


class Messages:
    def __init__(self, store=Stores.ROS2_HUMBLE):
        self.store, self.is_ros1 = get_typestore(store), store == Stores.ROS1_NOETIC

    def make(self, kind, /, *values, **fields):
        return self.store.types[kind.replace("/", "/msg/")](*values, **fields)

    def header(self, stamp_s=1.0, frame="optical"):
        stamp = self.make("builtin_interfaces/Time", *divmod(round(stamp_s * 1e9), 10**9))
        return self.make("std_msgs/Header", *[0] * self.is_ros1, stamp, frame)

    def image(self, pixels, encoding, padding=0, **header):
        rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
        layout = *pixels.shape[:2], encoding, int(pixels.dtype.byteorder == ">"), rows.shape[1]
        return self.make("sensor_msgs/Image", self.header(**header), *layout, rows.ravel())

    def compressed(self, description, data, **header):
        return self.make("sensor_msgs/CompressedImage", self.header(**header), description, np.frombuffer(data, "u1"))

    def file(self, pixels, kind="PNG"):
        Image.fromarray(pixels).save(buffer := io.BytesIO(), kind)
        return buffer.getvalue()

    def info(self, camera, d=(), model="plumb_bob", projected=None, binning=0, roi=(0, 0, 0, 0), **header):
        k, p = (
            np.array([[c.fx, 0, c.cx, 0], [0, c.fy, c.cy, 0], [0, 0, 1, 0.0]]) for c in (camera, projected or camera)
        )
        matrices = np.array(d, float), k[:, :3].ravel(), np.eye(3).ravel(), p.ravel()
        rest = binning, binning, self.make("sensor_msgs/RegionOfInterest", *roi, False)
        size = camera.height, camera.width
        return self.make("sensor_msgs/CameraInfo", self.header(**header), *size, model, *matrices, *rest)

    def tf(self, parent, child, pose, stamp_s=1.0):
        shift, turn = pose_parts(pose)
        parts = self.make("geometry_msgs/Vector3", *shift), self.make("geometry_msgs/Quaternion", *turn)
        transform = self.make("geometry_msgs/Transform", *parts)
        stamped = self.make("geometry_msgs/TransformStamped", self.header(stamp_s, parent), child, transform)
        return self.make("tf2_msgs/TFMessage", [stamped])

    def field(self, **fields):
        return self.make("sensor_msgs/PointField", **fields)


@pytest.fixture(scope="session")
def ros():
    return Messages()


@pytest.fixture(scope="session")
def ros1():
    return Messages(Stores.ROS1_NOETIC)
