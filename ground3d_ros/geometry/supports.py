"""The level surfaces that things rest on."""

import numpy as np

from ground3d_ros.geometry.boxes import in_footprint
from ground3d_ros.types import Array, Box

LEVEL_COSINE = 0.9
LAYER_M = 0.02
WIDEST_RING_M = 0.3  # round a thing, in which its support is looked for


def level_points(points: Array, normals: Array) -> Array:
    return points[normals[:, 2] > LEVEL_COSINE]


def floor_height_m(points: Array, level: Array, spacing_m: float) -> float | None:
    """The lowest level surface of some size, provided that next to nothing lies under it."""
    if not len(level):
        return None
    heights = np.sort(level[:, 2])
    above = np.searchsorted(heights, heights + 3 * LAYER_M) - np.arange(len(heights))
    large = np.flatnonzero(above * spacing_m**2 > 0.06)
    if not len(large):
        return None
    height_m = _commonest(heights[large[0] : np.searchsorted(heights, heights[large[0]] + 0.15)])
    under = np.count_nonzero(points[:, 2] < height_m - 0.12)  # a shiny floor mirrors a few points below itself
    on_it = np.count_nonzero(np.abs(heights - height_m) < 3 * LAYER_M)
    return height_m if under < max(0.01 * len(points), 0.1 * on_it) else None


def support_height_m(box: Box, level: Array, reach_m: float) -> float | None:
    """The height of a level surface that surrounds the box within `reach_m` of its underside."""
    bottom_m = box.center[2] - box.size[2] / 2
    near = level[(level[:, 2] > bottom_m - reach_m) & (level[:, 2] < bottom_m + min(reach_m, box.size[2] / 4))]
    margin_m = float(np.clip(0.5 * box.size[0], 0.05, WIDEST_RING_M))
    ring = near[in_footprint(box, near, margin_m) & ~in_footprint(box, near, 0.01)]
    return _commonest(np.sort(ring[:, 2])) if len(ring) >= 30 else None


def _commonest(ordered: Array) -> float:
    ends = np.searchsorted(ordered, ordered + LAYER_M, side="right")
    start = int(np.argmax(ends - np.arange(len(ordered))))
    return float(np.median(ordered[start : ends[start]]))
