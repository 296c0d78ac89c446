"""The distance between the nearest surfaces of two point sets."""

import numpy as np
from scipy.spatial import cKDTree

from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.types import Array

MOST_POINTS = 4000


def nearest_pair(first: Array, second: Array) -> Array:
    """(2, 3): a point of each set, where they come closest once each set's few nearest strays are left out."""
    first, second = thinned(first, MOST_POINTS), thinned(second, MOST_POINTS)
    first, second = _without_nearest(first, second), _without_nearest(second, first)
    distance_m, partner = cKDTree(second).query(first)
    best = np.argmin(distance_m)
    return np.array([first[best], second[partner[best]]], np.float64)


def _without_nearest(points: Array, other: Array) -> Array:
    """The near side of the points, less the very nearest."""
    distance_m, _ = cKDTree(thinned(other, 500)).query(points)
    strays = len(points) // 1000
    return points[np.argsort(distance_m)[strays : strays + max(len(points) // 4, 50)]]
