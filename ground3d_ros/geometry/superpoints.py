"""Superpoints: small patches of one smooth surface, as ScanNet's mesh segmenter cuts them, without a mesh."""

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from ground3d_ros.geometry.voxels import cell_keys
from ground3d_ros.types import Array

NEIGHBOURS = 8
MERGE_TOLERANCE = 0.01  # the k of Felzenszwalb and Huttenlocher
MIN_POINTS = (20, 40, 80)  # ScanNet's, then coarser ones for a scene with too many superpoints
# The density that the models were trained on: about this many points, 5 mm to 2 cm apart.
TYPICAL_POINTS = 100_000
FINEST_SPACING_M, COARSEST_SPACING_M = 0.005, 0.02


def thin(points: Array, most: int = TYPICAL_POINTS, groups: Array | None = None) -> tuple[Array, Array]:
    """The rows that stay at a mesh's density, and for each point the place among them of the one that stands for it.

    About `most` stay. A point stands only for those of its own group.
    """
    spacing_m, coarsest_m = np.array([FINEST_SPACING_M, COARSEST_SPACING_M]) * (TYPICAL_POINTS / most) ** 0.5
    while True:
        _, kept, stand_ins = np.unique(cell_keys(points, spacing_m), return_index=True, return_inverse=True)
        if len(kept) <= most or spacing_m == coarsest_m:
            break
        spacing_m = min(spacing_m * max(1.25, (len(kept) / most) ** 0.5), coarsest_m)
    if groups is not None and groups.any():
        _, kept, stand_ins = np.unique(groups * len(kept) + stand_ins, return_index=True, return_inverse=True)
    return kept, stand_ins


def superpoints(points: Array, normals: Array, wanted_at_most: int, groups: Array | None = None) -> Array:
    """An id for each point, from 0 without gaps, in rising order of height. None spans two groups.

    Patches are coarsened towards `wanted_at_most`, but not so far that small things vanish: there may be more.
    """
    count = min(NEIGHBOURS + 1, len(points))
    neighbours = cKDTree(points, balanced_tree=False).query(points, k=list(range(1, count + 1)))[1]
    first, second, weights = _edges(points, _smoothed(normals, neighbours), neighbours)
    order = np.argsort(weights, kind="stable")
    for min_points in MIN_POINTS:
        roots = _segment(len(points), first[order], second[order], weights[order], min_points)
        roots += 0 if groups is None else groups * len(points)
        _, labels, sizes = np.unique(roots, return_inverse=True, return_counts=True)
        if len(sizes) <= wanted_at_most:
            break
    heights = np.bincount(labels, points[:, 2]) / sizes
    return np.asarray(np.argsort(np.argsort(heights, kind="stable"))[labels])


def _smoothed(normals: Array, neighbours: Array) -> Array:
    summed = normals[neighbours].sum(axis=1)
    return np.asarray(summed / np.maximum(np.linalg.norm(summed, axis=1, keepdims=True), 1e-9))


def _edges(points: Array, normals: Array, neighbours: Array) -> tuple[Array, Array, Array]:
    """Both ends and the bend of each edge. A convex bend counts less: it is seldom the border between two things."""
    first, second = np.repeat(np.arange(len(points)), neighbours.shape[1] - 1), neighbours[:, 1:].ravel()
    bend = 1 - np.einsum("ij,ij->i", normals[first], normals[second])
    convex = np.einsum("ij,ij->i", normals[second] - normals[first], points[second] - points[first]) > 0
    return first, second, np.where(convex, bend**2, bend)


@njit(cache=True, nogil=True)
def _root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@njit(cache=True, nogil=True)
def _segment(count: int, first: Array, second: Array, weights: Array, min_points: int) -> Array:
    """Graph segmentation over edges in rising order of weight; a second pass absorbs what stayed too small."""
    parents, sizes, limits = np.arange(count), np.ones(count, np.int64), np.full(count, MERGE_TOLERANCE)
    for absorbing in (False, True):
        for edge in range(len(weights)):
            a, b = _root(parents, first[edge]), _root(parents, second[edge])
            joins = min(sizes[a], sizes[b]) < min_points if absorbing else weights[edge] <= min(limits[a], limits[b])
            if a != b and joins:
                if sizes[a] < sizes[b]:
                    a, b = b, a
                parents[b] = a
                sizes[a] += sizes[b]
                limits[a] = weights[edge] + MERGE_TOLERANCE / sizes[a]
    return np.array([_root(parents, node) for node in range(count)])
