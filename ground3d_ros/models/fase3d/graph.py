"""Which superpoints touch, found by voting along the curves, and the object proposals that follow from it."""

import numpy as np
from numba import njit
from scipy import linalg, sparse

from ground3d_ros.models.fase3d.curves import curve_keys
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.types import Array

VOTE_STRIDE, VOTE_REACH = 16, 32
KEPT_NEIGHBOURS = 8
PROPOSALS = 48


def vote_graph(cloud: Cloud) -> sparse.csr_array:
    """(M, M) symmetric votes."""
    count = len(cloud.sizes)
    # Only the sequence of ids matters, so they ride in the low bits of the keys and break the ties.
    along_curves = np.sort(curve_keys(cloud.points).astype(np.int64) << 32 | cloud.superpoints, axis=1) & 0xFFFFFFFF
    voter, voted, votes = _ballots(along_curves)
    cast = sparse.coo_array((votes, (voter, voted)), shape=(count, count)).tocsr()
    edges = sparse.csr_array(cast + cast.T)
    edges.sort_indices()
    _drop_far_edges(edges.indptr, edges.indices, edges.data, cloud.centers)
    edges.eliminate_zeros()
    return sparse.csr_array(edges.maximum(edges.T))


@njit(cache=True, nogil=True)
def _ballots(along_curves: Array) -> Array:
    """Rows of voter, voted and votes: one column for each run of another superpoint in a centre's window."""
    length = along_curves.shape[1]
    ballots = np.empty((len(along_curves) * (length // VOTE_STRIDE + 1) * 2 * VOTE_REACH, 3), np.int32)
    used = 0
    for ids in along_curves:
        for center in range(0, length, VOTE_STRIDE):
            previous = -1
            for other in ids[max(center - VOTE_REACH, 0) : center + VOTE_REACH + 1]:
                if other == previous:
                    ballots[used - 1, 2] += 1
                elif other != ids[center]:
                    ballots[used, 0], ballots[used, 1], ballots[used, 2] = ids[center], other, 1
                    used, previous = used + 1, other
    return ballots[:used].T


@njit(cache=True, nogil=True)
def _drop_far_edges(starts: Array, neighbours: Array, votes: Array, centers: Array) -> None:
    """A jump of a curve makes false neighbours. Each node keeps its nearest; among equals, those with more votes."""
    distances = np.empty(len(neighbours))
    kept = np.zeros(len(neighbours), np.bool_)
    for node in range(len(centers)):
        edges = range(starts[node], starts[node + 1])
        for edge in edges:
            distances[edge] = _squared_distance(centers, node, neighbours[edge])
        for _ in range(min(KEPT_NEIGHBOURS, len(edges))):
            best, best_rank = -1, (np.inf, 0)
            for edge in edges:
                rank = (distances[edge], -int(votes[edge]))
                if rank < best_rank and not kept[edge]:
                    best, best_rank = edge, rank
            kept[best] = True
    votes *= kept


@njit(cache=True, nogil=True)
def _squared_distance(centers: Array, first: int, second: int) -> float:
    total = 0.0
    for axis in range(3):
        total += (centers[first, axis] - centers[second, axis]) ** 2
    return total


def proposals(graph: sparse.csr_array, count: int = PROPOSALS) -> Array:
    """A cluster for each superpoint, numbered without gaps: spectral clustering into at most `count`."""
    size = graph.shape[0]
    count = min(count, size)
    weights = graph.toarray() + np.eye(size)  # the loop gives a lone superpoint a degree
    scale = weights.sum(axis=1) ** -0.5
    vectors = linalg.eigh(weights * scale * scale[:, None], subset_by_index=(size - count, size - 1))[1]
    # Damle, Minden and Ying's pivoted QR in place of k-means: no random start, so the same scene has the same objects.
    pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][:count]
    rotation = linalg.polar(vectors[pivots].T)[0]
    return np.asarray(np.unique(np.abs(vectors @ rotation).argmax(axis=1), return_inverse=True)[1])
