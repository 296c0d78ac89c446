"""Which space a camera has seen to be empty."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

HOLE_RAD = 0.015  # a hole in the depth up to twice this wide is taken to be as near as its nearest edge
_FREE_DEPTHS: WeakKeyDictionary[Frame, Array] = WeakKeyDictionary()


def depth_noise_m(range_m: Array | float) -> Array:
    return np.asarray(0.001 + 0.002 * np.square(range_m))


def seen_free(frames: Iterable[Frame], points: Array) -> Array:
    """Whether some camera looked through each point of (..., 3)."""
    is_free = np.zeros(points.size // 3, bool)
    for frame in frames:
        rows, columns, depth_m, inside = frame.pixels_of(points.reshape(-1, 3))
        is_free |= inside & (_free_depth_m(frame)[rows, columns] > depth_m + 2 * depth_noise_m(depth_m))
    return is_free.reshape(points.shape[:-1])


def _free_depth_m(frame: Frame) -> Array:
    if frame not in _FREE_DEPTHS:
        depth_m = frame.free_depth_m()
        depth_m = np.where(depth_m > 0, depth_m, np.inf)
        filled_m = ndimage.minimum_filter(depth_m, 2 * max(round(HOLE_RAD * frame.camera.fx), 1) + 1)
        depth_m = np.where(np.isfinite(depth_m), depth_m, filled_m)
        _FREE_DEPTHS[frame] = np.where(np.isfinite(depth_m), depth_m, 0)
    return _FREE_DEPTHS[frame]
