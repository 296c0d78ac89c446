"""Draws points into a camera, nearest first: registers depth, and gives clouds an image."""

import math

import numpy as np
from numba import njit

from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.types import Array

MAX_RADIUS = 16.0  # pixels


def splat(points: Array, sides_m: Array | float, camera_from_points: Array, camera: Pinhole) -> tuple[Array, Array]:
    """Each point is a square that faces the camera. Returns depth (0 for none) and the point shown (-1 for none)."""
    shape = camera.height, camera.width
    depth_m, shown = np.zeros(shape, np.float32), np.full(shape, -1, np.int32)
    sides_m = np.array(np.broadcast_to(sides_m, len(points)), np.float32)
    lens = np.array([camera.fx, camera.fy, camera.cx, camera.cy], float)
    _draw(
        np.require(points, np.float32, ["C", "A", "W"]),
        sides_m,
        np.array(camera_from_points, float),
        lens,
        depth_m,
        shown,
    )
    return depth_m, shown


def register(depth_m: Array, depth_camera: Pinhole, color_from_depth: Array, color_camera: Pinhole) -> Array:
    """The depth as the colour camera would measure it."""
    v, u = np.nonzero((depth_m > 0) & np.isfinite(depth_m))
    z = depth_m[v, u]
    points = depth_camera.back_project(u.astype(np.float32), v.astype(np.float32), z)
    # A little over a pixel wide, or slanted surfaces would crack.
    return splat(points, z * (1.2 / min(depth_camera.fx, depth_camera.fy)), color_from_depth, color_camera)[0]


@njit(cache=True, nogil=True)
def _draw(points: Array, sides_m: Array, pose: Array, lens: Array, depth_m: Array, shown: Array) -> None:
    height, width = depth_m.shape
    off_center = np.zeros((height, width), np.float32)
    for index in range(len(points)):
        a, b, c = points[index, 0], points[index, 1], points[index, 2]
        z = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3]
        if not z > 0.01:
            continue
        u = (pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * c + pose[0, 3]) / z * lens[0] + lens[2]
        v = (pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * c + pose[1, 3]) / z * lens[1] + lens[3]
        radius = min(max(0.5 * sides_m[index] / z * lens[0], 0.5), MAX_RADIUS)
        if not (-radius < u < width + radius and -radius < v < height + radius):
            continue
        same_surface_m = 0.25 * sides_m[index]
        for row in range(max(math.ceil(v - radius), 0), min(math.floor(v + radius) + 1, height)):
            for column in range(max(math.ceil(u - radius), 0), min(math.floor(u + radius) + 1, width)):
                off = (row - v) ** 2 + (column - u) ** 2
                ahead_m = depth_m[row, column] - z
                # Within one surface the point nearest the pixel wins, or the surface would creep forward.
                centered = ahead_m > -same_surface_m and off < off_center[row, column]
                if shown[row, column] < 0 or ahead_m > same_surface_m or centered:
                    depth_m[row, column], shown[row, column], off_center[row, column] = z, index, off
