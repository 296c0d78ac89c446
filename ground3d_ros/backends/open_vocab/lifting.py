"""From a mask to the points of the thing alone, without what is behind it or under it."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ground3d_ros.backends.open_vocab.images import cropped, widened
from ground3d_ros.geometry.voxels import cell_keys, clusters, thinned
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

EDGE_PIXELS = 2
DENSE_SHARE = 0.015  # of the points in a typical cell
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
        ring_rows, ring_columns = np.nonzero(widened(mask, RING_PIXELS) & ~mask & (frame.depth_m > 0))
        around = frame.points_in_map(ring_columns, ring_rows)
        kept = ~_on_support(points, around, range_m)
        kept[kept] = _own_clusters(points[kept], around, range_m)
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


def _own_clusters(points: Array, around: Array, range_m: float) -> Array:
    """Which points belong with the largest cluster. What shows through a handle belongs with the surroundings."""
    size_m = float(np.linalg.norm(np.subtract(*np.percentile(thinned(points, 2000), [90, 10], axis=0))))
    reach_m = float(np.clip(0.25 * size_m, 0.025 * range_m, 0.09 * range_m))
    # Flying pixels are sparse, and must not chain the background to the thing.
    _, cell, counts = np.unique(cell_keys(points, reach_m / 2), return_inverse=True, return_counts=True)
    is_dense = counts[cell] >= DENSE_SHARE * np.median(counts[cell])
    kept = np.zeros(len(points), bool)
    kept[is_dense] = _joined(points[is_dense], around, reach_m, size_m)
    to_kept_m, _ = cKDTree(thinned(points[kept], 5000)).query(points[~is_dense], distance_upper_bound=reach_m)
    kept[~is_dense] = np.isfinite(to_kept_m)
    return kept


def _joined(points: Array, around: Array, reach_m: float, size_m: float) -> Array:
    labels = clusters(points, reach_m)
    sizes = np.bincount(labels)
    in_main = labels == np.argmax(sizes)
    if in_main.all() or not len(around):
        return np.asarray(in_main)
    rest = np.flatnonzero(~in_main)
    to_main_m, to_around_m = (
        np.bincount(labels[rest], cKDTree(thinned(other, 3000)).query(points[rest])[0], len(sizes)) / sizes
        for other in (points[in_main], around)
    )
    share, apart = sizes / sizes.max(), to_main_m / max(size_m, 1e-3)
    stands_clear = (share > 0.003) & (to_around_m > 0.35 * to_main_m) & (apart < 0.8)
    return np.asarray((stands_clear | ((share > 0.003) & (apart < 0.25)) | ((share > 0.25) & (apart < 0.8)))[labels])


def _on_support(points: Array, around: Array, range_m: float) -> Array:
    """The points that lie in a level surface which goes on round the mask, unless the thing is flat itself."""
    reach_m = 0.01 + 0.01 * range_m**2
    level_m = around[np.abs(around[:, 2] - np.percentile(points[:, 2], 1)) < reach_m, 2]
    if len(level_m) >= max(0.15 * len(around), 10):
        height_m = np.median(level_m)
        scatter_m = np.median(np.abs(level_m - height_m))
        low = points[:, 2] < height_m + max(2.5 * scatter_m, 0.002)
        if scatter_m < 0.12 * reach_m and low.mean() < 0.3:
            return np.asarray(low)
    return np.zeros(len(points), bool)
