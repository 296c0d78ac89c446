"""A simulated depth camera in a world of upright boxes and cylinders, for benchmarks and tests."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import ndimage

from ground3d_ros.sensors.frame import Frame


@dataclass(frozen=True)
class Block:
    """An upright box or, if round, a cylinder whose diameter is its length."""

    x: float
    y: float
    length: float
    width: float
    bottom: float
    top: float
    yaw: float = 0.0
    round: bool = False
    color: tuple[int, int, int] = (150, 150, 150)

    def distance_m(self, places):
        """From (..., 2) places to its footprint."""
        offsets = np.asarray(places) - (self.x, self.y)
        if self.round:
            return np.maximum(np.linalg.norm(offsets, axis=-1) - self.length / 2, 0)
        cosine, sine = np.cos(self.yaw), np.sin(self.yaw)
        outside = np.abs(offsets @ [[cosine, -sine], [sine, cosine]]) - (self.length / 2, self.width / 2)
        return np.linalg.norm(np.maximum(outside, 0), axis=-1)


def rays_of(camera, map_from_camera):
    """(H, W, 3), each as long as a metre of depth."""
    v, u = np.indices((camera.height, camera.width))
    return camera.back_project(u, v, np.ones(u.shape)) @ map_from_camera[:3, :3].T


def noisy(depth_m, rng):
    """As a stereo camera gives it: ragged edges, flying and missing pixels, and noise of 2 mm at a metre."""
    v, u = np.indices(depth_m.shape) + rng.normal(0, 0.4, (2, *depth_m.shape))
    depth_m = ndimage.map_coordinates(depth_m, [v, u], order=0, mode="nearest")
    nearest_m, farthest_m = ndimage.minimum_filter(depth_m, 3), ndimage.maximum_filter(depth_m, 3)
    at_edge, chance = farthest_m - nearest_m > 0.06 * depth_m, rng.random(depth_m.shape)
    flying_m = nearest_m + rng.random(depth_m.shape) * (farthest_m - nearest_m)
    depth_m = np.where(at_edge & (nearest_m > 0) & (chance < 0.1), flying_m, depth_m)
    blotches = 5 * ndimage.gaussian_filter(rng.normal(size=depth_m.shape), 1.4)
    error_m = (0.0005 + 0.0015 * depth_m**2) * (blotches + rng.normal(size=depth_m.shape)) / np.sqrt(2)
    missing = (depth_m == 0) | (chance > np.where(at_edge, 0.7, 0.995))
    return np.where(missing, 0, np.round(depth_m + error_m, 3)).astype(np.float32)


def photograph(blocks, camera, map_from_camera, rng=None, stamp_s=0.0, map_from_base=None):
    """The frame, noisy if given a generator, and the index of the block at each pixel; -1 for none."""
    table = np.array([(b.x, b.y, b.length / 2, b.width / 2, b.bottom, b.top, b.yaw, b.round) for b in blocks], float)
    depth_m, index = _cast(map_from_camera[:3, 3].copy(), rays_of(camera, map_from_camera), table)
    color = np.array([*(block.color for block in blocks), (0, 0, 0)], np.uint8)[index]
    depth_m = depth_m.astype(np.float32) if rng is None else noisy(depth_m, rng)
    return Frame(color, depth_m, camera, map_from_camera, stamp_s, map_from_base), index


@numba.njit(cache=True)
def _between(start, step, low, high):
    first, second = (low - start) / (step + 1e-12), (high - start) / (step + 1e-12)
    return min(first, second), max(first, second)


@numba.njit(cache=True)
def _cast(eye, rays, blocks):
    depth_m, index = np.zeros(rays.shape[:2]), np.full(rays.shape[:2], -1)
    for number in range(len(blocks)):
        x, y, half_length, half_width, bottom, top, yaw, is_round = blocks[number]
        cosine, sine = np.cos(yaw), np.sin(yaw)
        ex, ey = (eye[0] - x) * cosine + (eye[1] - y) * sine, (eye[1] - y) * cosine - (eye[0] - x) * sine
        for v in range(rays.shape[0]):
            for u in range(rays.shape[1]):
                dx, dy = rays[v, u, 0] * cosine + rays[v, u, 1] * sine, rays[v, u, 1] * cosine - rays[v, u, 0] * sine
                a, b = dx * dx + dy * dy + 1e-12, ex * dx + ey * dy
                square = b * b - a * (ex * ex + ey * ey - half_length**2 - (0 if is_round else half_width**2))
                if square < 0:
                    continue
                if is_round:
                    near, far = (-b - np.sqrt(square)) / a, (-b + np.sqrt(square)) / a
                else:
                    along, across = (
                        _between(ex, dx, -half_length, half_length),
                        _between(ey, dy, -half_width, half_width),
                    )
                    near, far = max(along[0], across[0]), min(along[1], across[1])
                up = _between(eye[2], rays[v, u, 2], bottom, top)
                near, far = max(near, up[0]), min(far, up[1])
                if 0 < near < far and (index[v, u] < 0 or near < depth_m[v, u]):
                    depth_m[v, u], index[v, u] = near, number
    return depth_m, index
