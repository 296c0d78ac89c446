"""Sightings from many views, merged into objects."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import expit, logit

from ground3d_ros.backends.confidence import CLEAR, IN_DOUBT
from ground3d_ros.backends.open_vocab.images import look, widened
from ground3d_ros.backends.open_vocab.region import Region
from ground3d_ros.backends.open_vocab.sightings import FAINT, FAINTEST, MOST_FAINT_IN_MAP, Sighting
from ground3d_ros.backends.open_vocab.vocabulary import nearest_entry
from ground3d_ros.backends.open_vocab.voting import SLACK_PIXELS, agreed_points
from ground3d_ros.backends.protocol import Candidate
from ground3d_ros.geometry.boxes import meeting
from ground3d_ros.geometry.voxels import share_near, thinned
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

SAMPLE = 200
UNVOTED_EVIDENCE = -2.0  # so unlikely a thing is only ever offered as a guess, and its best view will do
LEAST_AGREEMENT = 0.45


class Found(NamedTuple):
    candidate: Candidate
    region: Region  # its likeliest sighting


class Comparison:
    """How each sighting looks from every view."""

    def __init__(self, sightings: Sequence[Sighting], frames: Sequence[Frame], unread: Sequence[Frame]) -> None:
        self.sightings, self._read_views, frames = sightings, len(frames), [*frames, *unread]
        numbers = {frame: number for number, frame in enumerate(frames)}
        self.view_of = np.array([numbers[sighting.region.frame] for sighting in sightings])
        samples = np.array([np.resize(thinned(sighting.points, SAMPLE), (SAMPLE, 3)) for sighting in sightings])
        self.visible = np.zeros((len(sightings), len(frames)))  # the share of a sighting that a view shows
        self.inside = np.zeros((len(sightings),) * 2)  # the share of the first that falls in the second's mask
        self.gone = np.zeros(len(sightings), bool)  # a later view sees through it
        spaces = np.array([frame.bounds for frame in frames])
        in_reach = np.array(
            [meeting(spaces, *ends) for ends in zip(samples.min(axis=1), samples.max(axis=1), strict=True)]
        )
        for view in np.flatnonzero(in_reach.any(axis=0)).tolist():
            near = np.flatnonzero(in_reach[:, view])
            looks = look(frames[view], samples[near].reshape(-1, 3))
            rows, columns, shown, through = (each.reshape(-1, SAMPLE) for each in looks)
            self.visible[near, view] = shown.mean(axis=1)
            if view < self._read_views:
                self.gone[near] |= (self.view_of[near] < view) & (through.mean(axis=1) > 0.8)
            for index in np.flatnonzero(self.view_of == view).tolist():
                self.inside[near, index] = (shown & _widened(sightings[index])[rows, columns]).mean(axis=1)

    def groups(self) -> list[list[int]]:
        """Two sightings are one object if they agree where both views can see. No view sees an object twice."""
        both = self.visible[:, self.view_of]
        agreement = np.where(both > 0.08, self.inside / np.maximum(both, 1e-6), 0.0)
        link = np.minimum(agreement, agreement.T)
        evidence = np.array([sighting.evidence for sighting in self.sightings])
        groups: dict[int, list[int]] = {}  # by the member that came last
        group_of = np.full(len(evidence), -1)
        for index in np.argsort(-evidence, kind="stable").tolist():
            if self.gone[index]:
                continue
            merged = [index]
            linked = np.flatnonzero((link[index] > LEAST_AGREEMENT) & (group_of >= 0))
            for group in dict.fromkeys(group_of[linked[np.argsort(-link[index, linked], kind="stable")]].tolist()):
                if set(self.view_of[groups[group]]).isdisjoint(self.view_of[merged]):
                    merged += groups.pop(group)
            groups[index], group_of[merged] = sorted(merged, key=lambda member: -evidence[member]), index
        return list(groups.values())

    def evidence(self, group: Sequence[int]) -> float:
        """The mean over the better half of the views that show it. One lucky view among many does not count."""
        shows = self.visible[group[0]] > 0.6
        shows[self.view_of[group]] = False
        votes = [self.sightings[index].evidence for index in group]
        so_far, at_worst = (_better_half(votes, silent.sum()) for silent in (shows[: self._read_views], shows))
        # Unless it is clear, it stays in doubt while the views that are still to be read could outvote it.
        return float(logit(IN_DOUBT)) if at_worst < 0 < so_far < logit(CLEAR) else so_far


class Outline:
    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        self.tree = cKDTree(thinned(candidate.points, 3000))
        self.bounds = self.tree.mins, self.tree.maxes

    def repeats(self, better: "Outline") -> bool:
        """Whether it is a better candidate over again: a piece of it, its far side, or it with a neighbour."""
        reach_m = float(np.clip(0.15 * np.linalg.norm(better.tree.maxes - better.tree.mins), 0.02, 0.05))
        shares = (share_near(a.tree.data, b.tree, reach_m) > 0.5 for a, b in ((self, better), (better, self)))
        return any(shares) if self.candidate.label == better.candidate.label else all(shares)


def merge(
    sightings: Sequence[Sighting],
    frames: Sequence[Frame],
    snapshot: Snapshot,
    least_evidence: float = FAINTEST,
    unread: Sequence[Frame] = (),
) -> list[Found]:
    """Best first. `frames` are those of all views, oldest first, and `unread` the keyframes that have no view yet."""
    faint = sorted((one for one in sightings if one.evidence < FAINT), key=lambda one: -one.evidence)
    sightings = [one for one in sightings if one.evidence >= FAINT or one in faint[:MOST_FAINT_IN_MAP]]
    placed = [sighting for sighting in sightings if len(sighting.points)]
    found: list[Found] = []
    if placed:
        comparison, outlines = Comparison(placed, frames, unread), list[Outline]()
        groups = [(comparison.evidence(group), [placed[index] for index in group]) for group in comparison.groups()]
        for evidence, members in sorted(groups, key=lambda group: -group[0]):
            if evidence > least_evidence:
                voters = members if evidence > UNVOTED_EVIDENCE else members[:1]
                outline = Outline(_candidate(members, evidence, *agreed_points(voters, snapshot)))
                bounds = np.array([better.bounds for better in outlines])
                near = compress(outlines, meeting(bounds, outline.tree.mins - 0.05, outline.tree.maxes + 0.05))
                if not any(outline.repeats(better) for better in near):
                    outlines.append(outline)
                    found.append(Found(outline.candidate, members[0].region))
    # Without depth, views cannot be matched; the view that shows most of them stands for all.
    far = defaultdict(list)
    for one in sightings:
        if not len(one.points) and not any(_falls_in(candidate, one) for candidate, _ in found):
            far[one.region.frame].append(Found(_candidate([one], one.evidence, *one.region.lifted), one.region))
    found += max(far.values(), key=lambda in_view: sum(one.candidate.confidence for one in in_view), default=[])
    return sorted(found, key=lambda one: -one.candidate.confidence)


def _better_half(votes: list[float], silent_views: int) -> float:
    votes = votes + [FAINTEST] * silent_views
    return float(np.mean(votes[: (len(votes) + 1) // 2]))


def _candidate(members: Sequence[Sighting], evidence: float, points: Array, colors: Array) -> Candidate:
    votes: defaultdict[str, float] = defaultdict(float)
    for member in members:
        votes[member.label] += expit(member.evidence)
    label = max(votes, key=lambda name: votes[name])
    entry = nearest_entry(label)
    last_seen_s = max(member.region.frame.stamp_s for member in members)
    confidence = float(expit(evidence))
    # One view leaves its outline in doubt; several have voted on it.
    outlines = [members[0].region, *members[0].outlines] if len(members) == 1 else []
    fringe = np.concatenate([region.raw_points for region in outlines]) if outlines else None
    stands, frames = bool(entry and entry.stands_on_floor), tuple(member.region.frame for member in members)
    return Candidate(label, confidence, points, colors, last_seen_s, stands, fringe, frames)


def _falls_in(candidate: Candidate, sighting: Sighting) -> bool:
    """Whether a sighting without depth is this candidate, seen from farther away."""
    rows, columns, _, inside = sighting.region.frame.pixels_of(thinned(candidate.points, SAMPLE))
    return bool(inside.mean() > 0.4 and (inside & _widened(sighting)[rows, columns]).mean() > 0.4)


def _widened(sighting: Sighting) -> Array:
    return widened(sighting.region.mask, SLACK_PIXELS)
