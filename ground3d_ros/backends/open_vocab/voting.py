"""The points that the sightings of one object agree on."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import expit

from ground3d_ros.backends.open_vocab.images import look, widened
from ground3d_ros.backends.open_vocab.sightings import Sighting
from ground3d_ros.geometry.boxes import in_bounds
from ground3d_ros.geometry.voxels import clusters, share_near, thinned
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.types import Array

SLACK_PIXELS = 2  # poses, and the registration of colour to depth, are off by this much
SMALL_VOXELS = 25  # under this size, one keyframe's pixels are finer than the fused surface
MOST_VOTERS = 8
BLEED_COST = 4  # in choosing a view, an outvoted point cancels this many good ones


def agreed_points(members: Sequence[Sighting], snapshot: Snapshot) -> tuple[Array, Array]:
    """The fused surface that the views vote for, or the cleanest single view of what is too small or far for it.

    `members` are best first. Returns points and their colours.
    """
    if len(members) == 1:
        return members[0].region.lifted
    good = [member for member in members if member.evidence > members[0].evidence - 1]
    good.sort(key=lambda member: -len(member.points))
    if np.ptp(good[0].points, axis=0).max() >= SMALL_VOXELS * snapshot.voxel_size_m:
        index, reach_m = _voted_surface(members, snapshot), 6 * snapshot.voxel_size_m
        points = snapshot.points[index]
        if len(index) >= 50 and share_near(good[0].points, cKDTree(thinned(points, 5000)), reach_m) >= 0.5:
            return points, snapshot.colors[index]
    voters = members[:MOST_VOTERS]
    trials = [
        (_lead([other for other in voters if other is not member], member.points, SLACK_PIXELS) >= 0, member)
        for member in good[:3]
    ]
    kept, best = max(trials, key=lambda trial: trial[0].sum() - BLEED_COST * (~trial[0]).sum())
    points, colors = best.region.lifted
    return (points[kept], colors[kept]) if kept.mean() > 0.5 else good[0].region.lifted


def _voted_surface(members: Sequence[Sighting], snapshot: Snapshot) -> Array:
    seen = np.concatenate([thinned(member.points, 3000) for member in members])
    reach_m = 3 * snapshot.voxel_size_m
    index = snapshot.within(seen.min(axis=0) - 2 * reach_m, seen.max(axis=0) + 2 * reach_m)
    points = snapshot.points[index]
    own = _lead(members, points, 0) > 0
    return np.asarray(index[own][_free_standing(points[own], points[~own], 2 * reach_m)] if own.any() else index[:0])


def _free_standing(own: Array, others: Array, reach_m: float) -> Array:
    """A detached piece is the thing's own if it is a leg, but not if it is a strip of a wall seen between its slats."""
    labels = clusters(own, reach_m)
    sizes = np.bincount(labels)
    detached = np.flatnonzero(labels != np.argmax(sizes))
    if not len(detached):
        return np.ones(len(own), bool)
    tree = cKDTree(own[detached])
    others = others[in_bounds(others, tree.mins - reach_m, tree.maxes + reach_m)]
    distance_m, nearest = tree.query(others, distance_upper_bound=reach_m)
    adjoining = np.bincount(labels[detached[nearest[np.isfinite(distance_m)]]], minlength=len(sizes))
    return np.asarray((adjoining < sizes)[labels])


def _lead(members: Sequence[Sighting], points: Array, slack_pixels: int) -> Array:
    """For each point, the weight of the views that take it for the thing's own, less that of those that do not."""
    lead = np.zeros(len(points))
    for member in members:
        own = widened(member.region.own_mask, slack_pixels)
        rows, columns, shown, _ = look(member.region.frame, points)
        lead += expit(member.evidence) * shown * np.where(own[rows, columns], 1, -1)
    return lead
