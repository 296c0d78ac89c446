"""Keyframes labelled by open_vocab: propose, segment, back-project, filter."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.spatial import cKDTree

from ground3d_ros.backends.open_vocab.backend import OpenVocabBackend
from ground3d_ros.backends.open_vocab.networks import load_networks
from ground3d_ros.backends.open_vocab.vocabulary import BY_NAME, ENTRIES, STRUCTURE
from ground3d_ros.backends.point_language.naming import named_regions, outlines_of
from ground3d_ros.backends.protocol import Candidate, Query
from ground3d_ros.language.plan import Target
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.settings import Settings
from ground3d_ros.training.rooms.catalog import KINDS
from ground3d_ros.training.rooms.confusion import unrelated
from ground3d_ros.training.views import ABSENT_NAMES, Labelled, fused
from ground3d_ros.types import Array

SURE_ENOUGH = 0.5
REACH_VOXELS = 1.5
EVERYDAY = [entry.names[0] for entry in ENTRIES if entry.names[0] not in STRUCTURE]


class Labeller:
    def __init__(self, settings: Settings, hints: bool, wholes: int, rng: Generator) -> None:
        self._settings, self._hints, self._wholes, self._rng = settings, hints, wholes, rng
        self._backend = OpenVocabBackend(settings)
        self._parts_of = {
            BY_NAME[kind.name]: list(dict.fromkeys(s.part for s in kind.build(rng, *kind.most_m) if s.part))
            for kind in KINDS
        }

    def label(self, frame: Frame) -> Labelled | None:
        snapshot = fused(frame, self._settings)
        if not len(snapshot.points):
            return None
        self._backend.update(snapshot)
        while self._backend.pending:
            self._backend.work()
        guesses = self._find(Target())
        things = [thing for thing in guesses if thing.confidence >= SURE_ENOUGH]
        with_parts = [row for row, thing in enumerate(things) if self._parts_of.get(BY_NAME[thing.label])]
        parts = [(row, part) for row in with_parts[: self._wholes] for part in self._parts(things[row])]
        regions = named_regions(frame, load_networks(self._settings)) if self._hints else None
        return Labelled(
            frame,
            snapshot,
            _painted(snapshot, things),
            _painted(snapshot, [part for _, part in parts]),
            {row: thing.label for row, thing in enumerate(things)},
            {row: (whole, part.label) for row, (whole, part) in enumerate(parts)},
            [name for name in self._unseen(guesses) if not self._find(Target(name))][:ABSENT_NAMES],
            None if regions is None else outlines_of(regions, snapshot.points),
        )

    def _find(self, target: Target, whole: Candidate | None = None) -> list[Candidate]:
        picks = self._backend.ground(Query("", None, target=target, within=whole)).picks
        return [pick for pick in picks if len(pick.points) and pick.confidence > 0.1]

    def _parts(self, whole: Candidate) -> Iterator[Candidate]:
        for name in self._parts_of[BY_NAME[whole.label]]:
            found = self._find(Target(name.removesuffix("s").replace("shelve", "shelf")), whole)
            if len(sure := [part for part in found if part.confidence >= SURE_ENOUGH]) == 1:
                yield sure[0]

    def _unseen(self, guesses: list[Candidate]) -> list[str]:
        return unrelated(EVERYDAY, [guess.label for guess in guesses], ABSENT_NAMES, self._rng)


def _painted(snapshot: Snapshot, things: list[Candidate]) -> Array:
    """The row of each map point's thing. A smaller thing goes over a larger one: the mug over its table."""
    labels = np.full(len(snapshot.points), -1)
    for row in np.argsort([-len(thing.points) for thing in things]):
        tree, reach_m = cKDTree(things[row].points), REACH_VOXELS * snapshot.voxel_size_m
        labels[np.isfinite(tree.query(snapshot.points, distance_upper_bound=reach_m)[0])] = row
    return labels
