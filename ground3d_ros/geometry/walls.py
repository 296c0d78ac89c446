"""Walls, which geometry finds more surely than any network."""

import numpy as np

from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.types import Array

LEAST_AREA_M2 = 0.6
MOST_WALLS = 12
HEADINGS = np.radians(np.arange(0, 360, 3))
SLAB_M = 0.06


def walls(points: Array, normals: Array, spacing_m: float) -> list[Array]:
    """The indices of each large upright plane that has next to nothing behind it and is as high as anything near."""
    sample = thinned(np.arange(len(points)), 20_000)
    least = LEAST_AREA_M2 / spacing_m**2 * len(sample) / max(len(points), 1)
    left = sample[np.abs(normals[sample, 2]) < 0.3]
    found = []
    for _ in range(MOST_WALLS):
        facing, members = _fullest_plane(points[left, :2], normals[left, :2])
        if members.sum() < max(least, 20):
            break
        plane, left = points[left[members]], left[~members]
        ahead_m = points[:, :2] @ facing - np.median(plane[:, :2] @ facing)
        along_m = points[:, :2] @ [-facing[1], facing[0]]
        start_m, end_m = np.percentile(plane[:, :2] @ [-facing[1], facing[0]], [2, 98])
        abreast = (along_m > start_m) & (along_m < end_m)
        on_it = np.flatnonzero(abreast & (np.abs(ahead_m) < SLAB_M) & (normals[:, :2] @ facing > 0.7))
        behind = abreast & (ahead_m < -3 * SLAB_M) & (ahead_m > -1.0) & (normals[:, :2] @ facing > -0.5)
        highest_m = np.percentile(points[abreast & (np.abs(ahead_m) < 1.0), 2], 95)
        if behind.sum() < 0.2 * len(on_it) and points[on_it, 2].max() > highest_m - 0.2:
            found.append(on_it)
        left = left[~np.isin(left, on_it)]
    return found


def _fullest_plane(places: Array, normals: Array) -> tuple[Array, Array]:
    best_facing, best = np.array([1.0, 0.0]), np.zeros(len(places), bool)
    for facing in np.stack([np.cos(HEADINGS), np.sin(HEADINGS)], axis=1):
        agrees = normals @ facing > 0.9
        if agrees.sum() > best.sum():
            offsets_m = places @ facing
            ordered = np.sort(offsets_m[agrees])
            start_m = ordered[np.argmax(np.searchsorted(ordered, ordered + SLAB_M) - np.arange(len(ordered)))]
            members = agrees & (offsets_m >= start_m) & (offsets_m < start_m + SLAB_M)
            if members.sum() > best.sum():
                best_facing, best = facing, members
    return best_facing, best
