"""From many superpoints to a fixed number of tokens, with no parameters."""

import numpy as np
import torch
from numba import njit
from scipy import sparse
from torch import Tensor, nn

from ground3d_ros.models.fase3d.curves import curve_orders
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.types import Array

CANDIDATES_PER_TOKEN = 4
HILBERT = 2  # among `curve_orders`


def choose_anchors(cloud: Cloud, graph: sparse.csr_array, count: int) -> Array:
    """At most `count` superpoints that are spread out and whose neighbours cover the scene, in Hilbert order."""
    columns = np.ascontiguousarray((cloud.centers - cloud.centers.mean(axis=0)).T, np.float32)
    largest_first = np.argsort(-cloud.sizes, kind="stable")
    spread = _farthest_first(columns, min(CANDIDATES_PER_TOKEN * count, len(largest_first)))
    apart = _suppress(np.concatenate([spread, largest_first]), graph.indptr, graph.indices)
    anchors = np.concatenate([apart, largest_first[~np.isin(largest_first, apart)]])[:count]
    return np.asarray(anchors[curve_orders(cloud.centers[anchors])[HILBERT]])


def merge(features: Tensor, graph: sparse.csr_array, anchors: Array) -> Tensor:
    """(anchors, width): the mean of each anchor and its neighbours, weighted by votes and by likeness."""
    votes = sparse.csr_array(graph[anchors]).tocoo()
    strongest = np.ones(len(anchors))
    np.maximum.at(strongest, votes.row, votes.data)
    tokens, members, own = (torch.as_tensor(rows).to(features.device, torch.long) for rows in (*votes.coords, anchors))
    strength = torch.as_tensor(votes.data / strongest[votes.row]).to(features)
    neighbours, centers = features[members], features[own]
    weights = (1 + nn.functional.cosine_similarity(neighbours, centers[tokens])) / 2 * strength
    totals = features.new_ones(len(anchors)).index_add(0, tokens, weights)
    return centers.index_add(0, tokens, weights[:, None] * neighbours) / totals[:, None]


@njit(cache=True, nogil=True)
def _farthest_first(columns: Array, count: int) -> Array:
    """Farthest-point sampling, starting farthest from the origin."""
    x, y, z = columns[0], columns[1], columns[2]
    nearest = np.full(len(x), np.inf, np.float32)
    # Non-negative floats sort as their bits do, and the maximum of integers is vectorised.
    bits = nearest.view(np.int32)
    chosen = np.full(count, np.argmax(x * x + y * y + z * z))
    for step in range(1, count):
        last_x, last_y, last_z = x[chosen[step - 1]], y[chosen[step - 1]], z[chosen[step - 1]]
        for row in range(len(x)):
            nearest[row] = min(nearest[row], (x[row] - last_x) ** 2 + (y[row] - last_y) ** 2 + (z[row] - last_z) ** 2)
        farthest, row = bits.max(), 0
        while bits[row] != farthest:
            row += 1
        chosen[step] = row
    return chosen


@njit(cache=True, nogil=True)
def _suppress(candidates: Array, starts: Array, neighbours: Array) -> Array:
    """The candidates that are neither an earlier choice nor a neighbour of one."""
    covered, accepted = np.zeros(len(starts) - 1, np.bool_), np.zeros(len(candidates), np.bool_)
    for index, node in enumerate(candidates):
        if not covered[node]:
            accepted[index] = covered[node] = True
            covered[neighbours[starts[node] : starts[node + 1]]] = True
    return candidates[accepted]
