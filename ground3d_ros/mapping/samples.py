"""A frame as a few thousand points, which is enough to compare it with another."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from ground3d_ros.mapping.blocks import kernel
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

SAMPLES = 4800
MOST_BEND = 0.03  # of the depth, over three samples in a line; more is an edge

Kind = TypeVar("Kind", bound="Samples")


@dataclass(eq=False)
class Samples:
    frame: Frame
    step: int  # pixels from one to the next
    valid: Array  # (rows, columns) bool: the sampled pixels with depth
    points: Array  # (N, 3) float32, in the map

    @classmethod
    def of(cls: type[Kind], frame: Frame, map_from_camera: Array | None = None) -> Kind:
        # One layout for every frame, so that the kernels are compiled once.
        depth_m = np.require(frame.depth_m, np.float32, ["C", "A", "W"])
        pose = np.array(frame.map_from_camera if map_from_camera is None else map_from_camera, float, order="C")
        frame = replace(frame, depth_m=depth_m, map_from_camera=pose)
        step = max(round(np.sqrt(frame.depth_m.size / SAMPLES)), 1)
        return cls(frame, step, *_sample(frame.depth_m, frame.camera.values, frame.map_from_camera, step))

    @cached_property
    def lens(self) -> Array:
        return self.frame.camera.values

    @cached_property
    def bounds(self) -> Array:
        """(2, 3) lowest and highest corner of the space that the frame saw."""
        return _bounds(self.points, self.frame.map_from_camera)

    @cached_property
    def normals(self) -> Array:
        """(N, 3) float32, towards the camera; zero at an edge."""
        frame = self.frame
        return _normals(frame.depth_m, self.lens, frame.map_from_camera, self.step, len(self.points))


@kernel
def _sample(depth_m: Array, lens: Array, pose: Array, step: int) -> tuple[Array, Array]:
    grid = depth_m[step // 2 :: step, step // 2 :: step]
    valid, points, count = np.zeros(grid.shape, np.bool_), np.empty((grid.size, 3), np.float32), 0
    for row in range(grid.shape[0]):
        down = (row * step + step // 2 - lens[3]) / lens[1]
        for column in range(grid.shape[1]):
            z = grid[row, column]
            if z > 0:
                right = (column * step + step // 2 - lens[2]) / lens[0]
                for axis in range(3):
                    points[count, axis] = pose[axis, 3] + z * (
                        pose[axis, 0] * right + pose[axis, 1] * down + pose[axis, 2]
                    )
                valid[row, column] = True
                count += 1
    return valid, points[:count]


@kernel
def _bounds(points: Array, pose: Array) -> Array:
    bounds = np.empty((2, 3))
    for axis in range(3):
        low = high = pose[axis, 3]
        for n in range(len(points)):
            low, high = min(low, points[n, axis]), max(high, points[n, axis])
        bounds[0, axis], bounds[1, axis] = low, high
    return bounds


@kernel
def _normals(depth_m: Array, lens: Array, pose: Array, step: int, count: int) -> Array:
    height, width = depth_m.shape
    normals, n = np.zeros((count, 3), np.float32), 0
    for v in range(step // 2, height, step):
        for u in range(step // 2, width, step):
            if depth_m[v, u] > 0:
                x, y, z = normal_at(depth_m, lens, u, v, step)
                for axis in range(3):
                    normals[n, axis] = pose[axis, 0] * x + pose[axis, 1] * y + pose[axis, 2] * z
                n += 1
    return normals


@kernel
def normal_at(depth_m: Array, lens: Array, u: int, v: int, step: int) -> tuple[float, float, float]:
    """In the camera's frame, or zero. On a plane, inverse depth is linear in the pixel's place."""
    height, width = depth_m.shape
    if not (step <= u < width - step and step <= v < height - step):
        return 0.0, 0.0, 0.0
    left, right, above, below = depth_m[v, u - step], depth_m[v, u + step], depth_m[v - step, u], depth_m[v + step, u]
    if min(left, right, above, below) <= 0:
        return 0.0, 0.0, 0.0
    here, left, right, above, below = 1 / depth_m[v, u], 1 / left, 1 / right, 1 / above, 1 / below
    if max(abs(left + right - 2 * here), abs(above + below - 2 * here)) > MOST_BEND * here:
        return 0.0, 0.0, 0.0
    across, down = (right - left) / (2 * step), (below - above) / (2 * step)
    x, y, z = across * lens[0], down * lens[1], here - across * (u - lens[2]) - down * (v - lens[3])
    scale = -1 / np.sqrt(x * x + y * y + z * z)
    return x * scale, y * scale, z * scale
