"""One posed RGB-D image."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from ground3d_ros.geometry.boxes import meeting
from ground3d_ros.types import Array, Ground3dError

GREY = 160  # the colour of a cloud that has none
WIDEST_TANGENT = 30.0  # 88 degrees from the axis
MOST_PIXELS = 1e6  # of a focal length, or to the principal point


@dataclass(frozen=True)
class Pinhole:
    """An undistorted camera, in the optical convention: z forward, x right, y down."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    @property
    def values(self) -> Array:
        """fx, fy, cx, cy, as the kernels take them."""
        return np.array([self.fx, self.fy, self.cx, self.cy], float)

    def check(self) -> None:
        """Raises `Ground3dError` unless a real camera could be so. The kernels and saved maps rely on it."""
        for focal, center, side in ((self.fx, self.cx, self.width), (self.fy, self.cy, self.height)):
            reach = abs(center - side / 2) + side / 2
            if not (1 <= focal <= MOST_PIXELS and reach <= min(WIDEST_TANGENT * focal, MOST_PIXELS)):
                raise Ground3dError(
                    f"No camera of {self.width}x{self.height} pixels has a focal length of {self.fx:g} by {self.fy:g} "
                    f"and a principal point at {self.cx:g}, {self.cy:g}. Give all four in pixels."
                )

    def back_project(self, u: Array, v: Array, depth_m: Array) -> Array:
        return np.stack([(u - self.cx) / self.fx * depth_m, (v - self.cy) / self.fy * depth_m, depth_m], axis=-1)


@dataclass(frozen=True, eq=False)
class Frame:
    color: Array  # (H, W, 3) uint8 RGB
    depth_m: Array  # (H, W) float32 along z, registered to colour; 0 where unknown
    camera: Pinhole
    map_from_camera: Array  # (4, 4); the map's z is up
    stamp_s: float
    map_from_base: Array | None = None  # (4, 4) the robot's base, where there is one
    open_space: Array | None = None  # (H, W) bool: the camera says that nothing lies within its range here
    up_is_estimated: bool = False  # the pose came from a plane in view
    map_from_odom: Array | None = None  # (4, 4) the part of the pose that may jump, where there is odometry
    turns_fast: bool = False  # too fast for its pose and its picture to be trusted

    @cached_property
    def bounds(self) -> Array:
        """(2, 3) corners in the map round all that its depth reaches, with room for noise. `open_space` is left out."""
        u, v = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]) * [[self.camera.width], [self.camera.height]] - 0.5
        rays = self.camera.back_project(u, v, np.full(4, 1.05 * self.depth_m.max(initial=0) + 0.05))
        corners = np.vstack([rays @ self.map_from_camera[:3, :3].T, np.zeros(3)]) + self.map_from_camera[:3, 3]
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def free_depth_m(self) -> Array:
        """How far each ray is known to be free: the depth, or a very long way into open space."""
        return self.depth_m if self.open_space is None else np.where(self.open_space, np.float32(1e4), self.depth_m)

    def points_in_map(self, u: Array, v: Array) -> Array:
        """The surface points, as float32, at these pixel columns and rows."""
        in_camera = self.camera.back_project(u, v, self.depth_m[v, u])
        return np.asarray(in_camera @ self.map_from_camera[:3, :3].T + self.map_from_camera[:3, 3], np.float32)

    def pixels_of(self, points_in_map: Array) -> tuple[Array, Array, Array, Array]:
        """Each point's row, column and depth, and whether it is in the picture. If not, its row and column are 0."""
        u, v, depth_m = self.project(points_in_map)
        u, v = np.rint(u), np.rint(v)
        inside = (depth_m > 0) & (u >= 0) & (u < self.camera.width) & (v >= 0) & (v < self.camera.height)
        return np.where(inside, v, 0).astype(np.intp), np.where(inside, u, 0).astype(np.intp), depth_m, inside

    def project(self, points_in_map: Array) -> tuple[Array, Array, Array]:
        """Column, row and depth of each point. The first two mean nothing where the depth is not positive."""
        x, y, z = ((points_in_map - self.map_from_camera[:3, 3]) @ self.map_from_camera[:3, :3]).T
        ahead = np.maximum(z, 1e-6)
        return x / ahead * self.camera.fx + self.camera.cx, y / ahead * self.camera.fy + self.camera.cy, z


def reaching(frames: Collection[Frame], points: Array) -> list[Frame]:
    """Those that may show some of the space that the (N, 3) points span, so that work does not grow with the map."""
    low, high = points.min(axis=0, initial=np.inf), points.max(axis=0, initial=-np.inf)
    return list(compress(frames, meeting(np.array([frame.bounds for frame in frames]), low, high)))


def looking_at(eye: ArrayLike, target: ArrayLike) -> Array:
    """map_from_camera of an upright camera. The target must not lie straight above or below."""
    forward = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(forward, [0, 0, 1]) / np.hypot(*forward[:2])
    pose = np.eye(4)
    pose[:3] = np.column_stack([right, np.cross(forward, right), forward, eye])
    return pose


def looking_along(eye: Array, yaw_rad: float, down_rad: float) -> Array:
    return looking_at(eye, eye + np.array([np.cos(yaw_rad), np.sin(yaw_rad), -np.tan(down_rad)]))


def is_rigid(pose: Array) -> bool:
    """Whether a 4x4 matrix is a turn and a shift, to the few digits that files give."""
    turn = pose[:3, :3]
    is_proper = np.isfinite(pose).all() and np.abs(pose[3] - [0, 0, 0, 1]).max() < 1e-3 and np.abs(turn).max() < 2
    return bool(is_proper and np.abs(turn @ turn.T - np.eye(3)).max() < 0.05 and np.linalg.det(turn) > 0)
