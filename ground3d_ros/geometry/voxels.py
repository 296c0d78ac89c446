"""Point sets as sets of grid cells, for thinning them and for telling whether two are the same thing."""

from itertools import count
from math import gcd

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ground3d_ros.types import Array

BITS = 21
GOLDEN_STEP = (5**0.5 - 1) / 2


def cell_keys(points: Array, cell_m: float) -> Array:
    """One int64 per point; points in one cell share it. Cells 2**21 apart alias."""
    index = np.floor(points / cell_m).astype(np.int64) & ((1 << BITS) - 1)
    return np.asarray((index[:, 0] << 2 * BITS) | (index[:, 1] << BITS) | index[:, 2])


def one_per_cell(points: Array, cell_m: float) -> Array:
    """The indices of the first point in each cell."""
    return np.unique(cell_keys(points, cell_m), return_index=True)[1]


def thinned(points: Array, most: int) -> Array:
    """At most `most` of the points, evenly and with no grid's pattern. The same each time."""
    if len(points) <= most:
        return points
    step = next(step for step in count(int(GOLDEN_STEP * len(points))) if gcd(step, len(points)) == 1)
    return points[np.arange(most) * step % len(points)]


def share_near(points: Array, other: cKDTree, within_m: float) -> float:
    """The share of the points that lie within reach of the other set."""
    distance_m, _ = other.query(thinned(points, 300), distance_upper_bound=within_m)
    return float(np.isfinite(distance_m).mean())


def clusters(points: Array, reach_m: float) -> Array:
    """A label per point. Points are joined, through others, over gaps of up to about `reach_m`."""
    _, first, cell = np.unique(cell_keys(points, reach_m / 2), return_index=True, return_inverse=True)
    pairs = cKDTree(points[first]).query_pairs(reach_m, output_type="ndarray")
    graph = sparse.coo_matrix((np.ones(len(pairs), bool), pairs.T), shape=(len(first),) * 2)
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1][cell])
