"""The widest round robot that gets between two things."""

import numpy as np
from scipy import sparse
from scipy.spatial import ConvexHull, Delaunay

from ground3d_ros.geometry.voxels import one_per_cell
from ground3d_ros.types import Array

CELL_M = 0.015
FREE_EDGE_M = 1e-9  # a sparse graph takes zero for no edge


def narrowest_place(first: Array, second: Array, obstacles: Array) -> Array:
    """(2, 2) the ends of the narrowest place on the widest way between two sets of points, all seen from above.

    The way must cross every chain of obstacles that leads from one set to the other, and gets through each at its
    widest link. The chain whose widest link is shortest lies on the minimum spanning tree.
    """
    first, second, obstacles = (_from_above(each) for each in (first, second, obstacles))
    # Only what stands between them counts, or the walls of the room would close every chain.
    sides = ConvexHull(np.vstack([first, second, first + 1e-4, second + np.array([1e-4, -1e-4])])).equations
    obstacles = obstacles[(obstacles @ sides[:, :2].T + sides[:, 2] < 0).all(axis=1)]
    places = np.vstack([first, second, obstacles])
    owner = np.repeat([0, 1, 2], [len(first), len(second), len(obstacles)])

    starts, neighbours = Delaunay(np.vstack([places, places[:2]]), qhull_options="QJ").vertex_neighbor_vertices
    ends = np.array([np.repeat(np.arange(len(starts) - 1), np.diff(starts)), neighbours]) % len(places)
    ends = np.unique(ends, axis=1)
    is_solid = (owner[ends[0]] == owner[ends[1]]) & (owner[ends[0]] < 2)
    lengths_m = np.where(is_solid, 0, np.linalg.norm(places[ends[0]] - places[ends[1]], axis=1)) + FREE_EDGE_M
    tree = sparse.csgraph.minimum_spanning_tree(sparse.csr_matrix((lengths_m, ends), shape=(len(places),) * 2))
    _, previous = sparse.csgraph.breadth_first_order(tree, 0, directed=False)
    chain = [len(first)]
    while owner[chain[-1]] != 0:
        chain = [previous[chain[-1]]] if owner[previous[chain[-1]]] == 1 else [*chain, previous[chain[-1]]]
    widest = int(np.argmax(np.linalg.norm(np.diff(places[chain], axis=0), axis=1)))
    return places[chain[widest : widest + 2]]


def _from_above(points: Array) -> Array:
    return points[one_per_cell(points * [1, 1, 0], CELL_M), :2].astype(float)
