"""From a mask to the points of the thing alone, without what is behind it or under it."""

import numpy as np
from scipy import ndimage

from ground3d_ros.backends.open_vocab.images import cropped
from ground3d_ros.geometry.voxels import clusters
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

EDGE_PIXELS = 2
RING_PIXELS = 5
LEAST_DEPTH_SHARE = 0.1  # of a mask's pixels; with fewer, the depth is more likely a neighbour's


def lift(frame: Frame, mask: Array) -> tuple[Array, Array]:
    """Points in the map frame and their colours. Both are empty if the thing has no depth."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    top, left = max(rows[0] - RING_PIXELS, 0), max(columns[0] - RING_PIXELS, 0)
    bottom, right = rows[-1] + RING_PIXELS + 1, columns[-1] + RING_PIXELS + 1
    frame, mask = cropped(frame, left, top, right, bottom), mask[top:bottom, left:right]
    rows, columns = np.nonzero(mask & (frame.depth_m > 0) & ~_bleeding(frame.depth_m, mask))
    if len(rows) < max(LEAST_DEPTH_SHARE * mask.sum(), 8):
        rows, columns = rows[:0], columns[:0]
    points = frame.points_in_map(columns, rows)
    if len(points):
        range_m = float(np.median(frame.depth_m[rows, columns]))
        kept = _main_body(points, max(0.07, 4 / frame.camera.fx) * range_m) & ~_on_support(frame, mask, points, range_m)
        points, rows, columns = points[kept], rows[kept], columns[kept]
    return points, frame.color[rows, columns]


def _bleeding(depth_m: Array, mask: Array) -> Array:
    """The mask's outermost pixels whose depth is not that of its inside: a neighbour's, or a slope towards one."""
    inside = ndimage.binary_erosion(mask, iterations=EDGE_PIXELS) & (depth_m > 0)
    # A thin leg has no inside; there the nearest depth is its own.
    own_m = ndimage.minimum_filter(np.where(mask & (depth_m > 0), depth_m, np.inf), 2 * EDGE_PIXELS + 1)
    if inside.any():
        pixels, nearest = ndimage.distance_transform_edt(~inside, return_indices=True)
        own_m = np.where(pixels <= EDGE_PIXELS + 1.5, depth_m[tuple(nearest)], own_m)
    return np.asarray(np.abs(depth_m - own_m) > 0.02 * depth_m)


def _main_body(points: Array, reach_m: float) -> Array:
    """The largest cluster, and those that are large or close enough to be more of it, seen past something."""
    labels = clusters(points, reach_m)
    sizes = np.bincount(labels)
    low, high = np.percentile(points[labels == np.argmax(sizes)], [1, 99], axis=0)
    centers = np.stack([np.bincount(labels, values) for values in points.T], axis=1) / sizes[:, None]
    apart = np.linalg.norm(centers - np.clip(centers, low, high), axis=1) / max(np.linalg.norm(high - low), reach_m)
    share = sizes / sizes.max()
    return np.asarray((((share > 0.003) & (apart < 0.35)) | ((share > 0.05) & (apart < 0.9)))[labels])


def _on_support(frame: Frame, mask: Array, points: Array, range_m: float) -> Array:
    """The points that lie in a level surface which goes on round the mask, unless the thing is flat itself."""
    noise_m = 0.003 + 0.003 * range_m**2
    bottom_m, middle_m = np.percentile(points[:, 2], [1, 60])
    rows, columns = np.nonzero(ndimage.maximum_filter(mask, 2 * RING_PIXELS + 1) & ~mask & (frame.depth_m > 0))
    around_m = frame.points_in_map(columns, rows)[:, 2]
    level_m = around_m[np.abs(around_m - bottom_m) < 3 * noise_m]
    if len(level_m) < max(0.15 * len(around_m), 10) or middle_m < np.median(level_m) + 2 * noise_m:
        return np.zeros(len(points), bool)
    return np.asarray(points[:, 2] < np.median(level_m) + noise_m)
