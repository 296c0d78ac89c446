"""A candidate that has been given an id and a place among its surroundings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ground3d_ros.answers.surroundings import Surroundings
from ground3d_ros.backends.protocol import Candidate
from ground3d_ros.geometry.boxes import upright_box, without_clutter
from ground3d_ros.geometry.supports import WIDEST_RING_M, support_height_m
from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.language.plan import Target
from ground3d_ros.types import Array, Box, GroundedObject

FEWEST_POINTS = 8


class Body:
    """The geometry of a candidate's points, worked out when first needed."""

    def __init__(self, candidate: Candidate, surroundings: Surroundings) -> None:
        self.candidate = candidate
        self.points = candidate.points
        self.surroundings = surroundings

    @cached_property
    def sample(self) -> Array:
        return thinned(self.points, 3000)

    @cached_property
    def generous(self) -> Array:
        """A sample of its points, together with those that may be more of it."""
        fringe = self.candidate.fringe
        return self.sample if fringe is None else np.concatenate([self.sample, fringe])

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(thinned(self.points, 10_000))

    @cached_property
    def seen_box(self) -> Box:
        return upright_box(without_clutter(self.points) if self.candidate.stands_on_floor else self.points)

    @cached_property
    def support_m(self) -> float | None:
        """The height of the surface that it rests on. Masks stop short of it, and feet are often hidden."""
        box, floor_m = self.seen_box, self.surroundings.floor_m
        bottom_m, top_m = box.center[2] - box.size[2] / 2, box.center[2] + box.size[2] / 2
        on_floor = self.candidate.stands_on_floor and floor_m is not None and -0.1 < bottom_m - floor_m < 0.9
        support_m = floor_m if on_floor and self.surroundings.floor_is_sure else None
        if support_m is None:
            level = self.surroundings.level_around(box, 2**0.5 * WIDEST_RING_M)
            support_m = support_height_m(box, level, min(0.015 + 0.2 * box.size[2], 0.12))
        return support_m if support_m is not None and support_m < top_m else None

    @cached_property
    def box(self) -> Box:
        """The seen box, drawn down to its support."""
        box = self.seen_box
        if self.support_m is None:
            return box
        height_m = box.center[2] + box.size[2] / 2 - self.support_m
        center = np.append(box.center[:2], self.support_m + height_m / 2)
        return Box(center, box.rotation, np.append(box.size[:2], height_m))

    @cached_property
    def bottom_m(self) -> float:
        return float(self.box.center[2] - self.box.size[2] / 2)

    @cached_property
    def top_m(self) -> float:
        return self.bottom_m + float(self.box.size[2])

    def end_was_seen(self, outward: Array) -> bool:
        return self.surroundings.end_was_seen(self.points, outward, self.candidate.outlined_in)

    @cached_property
    def last_seen_s(self) -> float:
        """Keyframes are few, so the fused surface is asked too."""
        snapshot = self.surroundings.snapshot
        index = thinned(self.surroundings.around(self.seen_box, snapshot.voxel_size_m), 2000)
        distance_m, _ = self.tree.query(snapshot.points[index], distance_upper_bound=2 * snapshot.voxel_size_m)
        stamps_s = snapshot.seen_s[index[np.isfinite(distance_m)]]
        fused_s = np.percentile(stamps_s, 75, method="lower") if len(stamps_s) else -np.inf
        return float(max(self.candidate.last_seen_s, fused_s))


@dataclass(frozen=True, eq=False)
class Thing:
    id: int
    confidence: float  # that it is what was described: the candidate's, lowered by each doubtful clause
    body: Body
    source: Target  # the words that found it, to find it again on a newer map
    whole_id: int = 0  # for a part

    @property
    def label(self) -> str:
        return self.body.candidate.label

    @property
    def has_depth(self) -> bool:
        return len(self.body.points) >= FEWEST_POINTS

    def grounded(self) -> GroundedObject:
        body = self.body
        points, colors = body.points.copy(), body.candidate.colors.copy()  # the caller may write to them
        return GroundedObject(self.id, self.label, self.confidence, body.box, points, colors, body.last_seen_s)
