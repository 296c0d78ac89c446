"""A ray-cast room of boxes with known sizes, and real ROS messages made without ROS."""

import io

import numpy as np
import pytest
from PIL import Image
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.sensors.transforms import pose_parts


class Room:
    """Walls 2 m from the origin. A box is its lowest corner, its highest, and a colour."""

    camera = Pinhole(260.0, 260.0, 159.5, 119.5, 320, 240)
    crate = ((-0.2, -0.15, 0.0), (0.2, 0.15, 0.3), (200, 20, 20))
    mug = ((-0.04, -0.44, 0.0), (0.04, -0.36, 0.1), (20, 20, 200))

    def pose(self, eye=(-1.2, 0.0, 0.9), target=(0.0, 0.0, 0.1)):
        forward = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
        right = np.cross(forward, [0, 0, 1]) / np.hypot(*forward[:2])
        return np.vstack([np.column_stack([right, np.cross(forward, right), forward, eye]), [0, 0, 0, 1]])

    def orbit(self, steps):
        return [self.pose((1.2 * np.cos(a), 1.2 * np.sin(a), 0.9)) for a in np.arange(steps) * 2 * np.pi / steps]

    def frame(self, boxes=(crate,), pose=None, stamp_s=0.0, camera=camera, noise=None, rays=None):
        pose = self.pose() if pose is None else pose
        v, u = np.indices((camera.height, camera.width))
        rays = (camera.back_project(u, v, np.ones(u.shape)) if rays is None else rays) @ pose[:3, :3].T + 1e-12
        eye = pose[:3, 3]
        depth = np.maximum(([-2, -2, 0] - eye) / rays, ([2, 2, 2.5] - eye) / rays).min(axis=-1)
        hit = eye + rays * depth[..., None] + 0.003
        tiles = np.floor(hit / 0.17) @ [12.9898, 78.233, 37.719]
        color = np.repeat((np.sin(tiles) * 437.585 % 1 * 150 + 60)[..., None], 3, axis=-1).astype(np.uint8)
        for low, high, tint in boxes:
            one, other = (low - eye) / rays, (high - eye) / rays
            near, far = np.minimum(one, other).max(axis=-1), np.maximum(one, other).min(axis=-1)
            front = (near < far) & (near > 0) & (near < depth)
            depth[front], color[front] = near[front], tint
        if noise:
            depth += noise.normal(0, 0.002, depth.shape) * depth**2
        return Frame(color, depth.astype(np.float32), camera, pose, stamp_s)

    def within(self, points, box, margin=0.015):
        """Flags the points on a box, leaving out the floor."""
        return ((points > np.subtract(box[0], margin)) & (points < np.add(box[1], margin))).all(axis=1) & (
            points[:, 2] > 0.015
        )

    def shown(self, frame, box):
        v, u = np.nonzero(frame.depth_m)
        return int(self.within(frame.points_in_map(u, v), box).sum())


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
def room():
    return Room()


@pytest.fixture(scope="session")
def ros():
    return Messages()


@pytest.fixture(scope="session")
def ros1():
    return Messages(Stores.ROS1_NOETIC)


@pytest.fixture
def random_pose():
    rng = np.random.default_rng(0)

    def make():
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.normal(size=3)
        return pose

    return make
