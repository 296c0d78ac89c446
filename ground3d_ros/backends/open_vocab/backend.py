"""The open_vocab backend."""

from collections import Counter

import numpy as np

from ground3d_ros.backends.open_vocab.images import upright
from ground3d_ros.backends.open_vocab.merging import merge
from ground3d_ros.backends.open_vocab.networks import load_networks
from ground3d_ros.backends.open_vocab.sightings import distinct_sightings
from ground3d_ros.backends.open_vocab.view import COSINE_SCALE, View
from ground3d_ros.backends.open_vocab.vocabulary import STRUCTURE
from ground3d_ros.backends.protocol import Candidate, Grounding, Query
from ground3d_ros.language.plan import Target
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.settings import Settings


def fetch(settings: Settings) -> None:
    load_networks(settings)


class OpenVocabBackend:
    needs_plan = True

    def __init__(self, settings: Settings) -> None:
        self._networks = load_networks(settings)
        self._snapshot: Snapshot | None = None
        self._views: dict[tuple[int, int], View] = {}  # by epoch and keyframe id; replaced, never written to
        self._attempts: Counter[tuple[int, int]] = Counter()

    def update(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    @property
    def pending(self) -> int:
        return sum(key not in self._views for key in _keys(self._snapshot))

    def work(self) -> None:
        """Understand the newest keyframe that is not understood yet."""
        snapshot = self._snapshot
        waiting = [key for key in reversed(_keys(snapshot)) if key not in self._views]
        if not snapshot or not waiting:
            return
        key = min(waiting, key=lambda key: self._attempts[key])  # one that fails must not hold up the others
        self._attempts[key] += 1
        view = View(upright(snapshot.keyframes[key[1]]), self._networks)
        view.everyday_regions()
        del self._attempts[key]
        views = self._views | {key: view}
        self._views = {kept: views[kept] for kept in _keys(self._snapshot) if kept in views}

    def ground(self, query: Query) -> Grounding:
        snapshot, understood = self._snapshot, self._views
        views = [understood[key] for key in _keys(snapshot) if key in understood]
        if not (snapshot and views and query.target):
            return Grounding()
        return Grounding(self._find(query.target, views, snapshot))

    def _find(self, target: Target, views: list[View], snapshot: Snapshot) -> list[Candidate]:
        nouns = target.kinds or ((target.noun,) if target.noun else ())
        phrases = self._networks.phrases(nouns) if nouns else self._networks.vocabulary
        if target.attributes:
            plain, marked = self._networks.contrast(target.attributes, target.noun or "thing")
        sightings = []
        for view in views:
            regions = list(dict.fromkeys([*view.everyday_regions(), *view.asked_regions(phrases)]))
            if regions:
                evidence = view.evidence(regions, phrases)
                sightings += distinct_sightings(regions, evidence, phrases.names)
        sightings = [sighting for sighting in sightings if nouns or sighting.label not in STRUCTURE]
        return merge(sightings, [view.frame for view in views], snapshot)


def _keys(snapshot: Snapshot | None) -> list[tuple[int, int]]:
    return [(snapshot.epoch, keyframe_id) for keyframe_id in snapshot.keyframes] if snapshot else []
