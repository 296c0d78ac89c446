"""Arrays and seconds as standard messages."""

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from ground3d_ros.sensors.clouds import cloud_fields
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.sensors.images import image_fields
from ground3d_ros.sensors.transforms import pose_matrix, pose_parts
from ground3d_ros.types import Array, Box


def time_message(seconds: float) -> Time:
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def header_message(frame_id: str, stamp_s: float) -> Header:
    return Header(frame_id=frame_id, stamp=time_message(stamp_s))


def point_message(xyz: Array | tuple[float, float, float]) -> Point:
    return Point(**_named(xyz))


def vector_message(xyz: Array | tuple[float, float, float]) -> Vector3:
    return Vector3(**_named(xyz))


def pose_message(matrix: Array) -> Pose:
    translation, quaternion = pose_parts(matrix)
    return Pose(position=point_message(translation), orientation=Quaternion(**_named(quaternion)))


def read_xyz(message: Point | Vector3 | Quaternion) -> Array:
    return np.array([message.x, message.y, message.z])


def read_pose(message: Pose) -> Array:
    return pose_matrix(read_xyz(message.position), np.append(read_xyz(message.orientation), message.orientation.w))


def read_box(center: Pose, size: Vector3) -> Box:
    return Box(read_xyz(center.position), read_pose(center)[:3, :3], read_xyz(size))


def tf_message(parent: Header, child: str, parent_from_child: Array) -> TFMessage:
    translation, quaternion = pose_parts(parent_from_child)
    transform = Transform(translation=vector_message(translation), rotation=Quaternion(**_named(quaternion)))
    return TFMessage(transforms=[TransformStamped(header=parent, child_frame_id=child, transform=transform)])


def image_message(header: Header, pixels: Array) -> Image:
    return Image(header=header, **image_fields(pixels))


def depth_message(header: Header, frame: Frame) -> Image:
    """Open space goes as +inf, as REP 117 has it."""
    depth_m = frame.depth_m if frame.open_space is None else np.where(frame.open_space, np.inf, frame.depth_m)
    return image_message(header, depth_m)


def cloud_message(header: Header, points: Array, colors: Array, **uint32_columns: Array) -> PointCloud2:
    return PointCloud2(header=header, **cloud_fields(points, colors, PointField, **uint32_columns))


def _named(values: Array | tuple[float, ...]) -> dict[str, float]:
    return dict(zip("xyzw", map(float, values), strict=False))
