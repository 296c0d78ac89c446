"""The open_vocab backend."""

import math
from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import compress
from weakref import WeakKeyDictionary

from ground3d_ros.backends.open_vocab.attributes import unverifiable, with_attributes
from ground3d_ros.backends.open_vocab.images import upright
from ground3d_ros.backends.open_vocab.merging import merge
from ground3d_ros.backends.open_vocab.networks import Phrases, load_networks
from ground3d_ros.backends.open_vocab.parts import CloseLook, best_view, lies_on, window
from ground3d_ros.backends.open_vocab.region import Region
from ground3d_ros.backends.open_vocab.sightings import FAINTEST, Sighting, distinct_sightings, sightings_in_map
from ground3d_ros.backends.open_vocab.view import View
from ground3d_ros.backends.open_vocab.views import Views
from ground3d_ros.backends.open_vocab.vocabulary import BY_NAME, STRUCTURE, split_compound
from ground3d_ros.backends.protocol import MOST_WHOLES, Candidate, Grounding, Query
from ground3d_ros.mapping.budget import budget_of
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.mapping.understanding import Understanding
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array

MOST_CLOSE_LOOKS = 8
MOST_PHRASES = 32
BEST_OF_MANY = 0.5  # among all nouns, one fits a region by chance more often than a given noun does
WORTH_SEGMENTING = -2.0  # log-odds of a box. Its mask seldom adds more than 1, and segmenting is most of a question
UNASKED_EVIDENCE = -0.5  # faint guesses at every noun would be most of the work and none of the answer


def fetch(settings: Settings) -> None:
    load_networks(settings)


def _scored(views: Sequence[View], phrases: Phrases) -> list[tuple[list[Region], Array]]:
    """Only promising boxes are segmented, but all those of the most promising view, which may hold the best guess."""
    prospects = {view: view.prospects(phrases) for view in views}
    likeliest = max(views, key=lambda view: max(prospects[view].values(), default=-math.inf))
    return [
        view.scored(phrases, [box for box, odds in boxes.items() if odds > WORTH_SEGMENTING or view is likeliest])
        for view, boxes in prospects.items()
    ]


class OpenVocabBackend:
    needs_plan = True

    def __init__(self, settings: Settings) -> None:
        self._networks = load_networks(settings)
        self._views = Views(self._networks)
        self._budget_bytes = budget_of(settings).feature_bytes
        self.maker, self.evictions = self._views.maker, 0
        self._snapshot: Snapshot | None = None
        self._attempts: WeakKeyDictionary[Frame, int] = WeakKeyDictionary()
        self._found: dict[tuple[tuple[str, ...], ...], list[Candidate]] = {}
        self._found_for: object = None
        self._close_looks: dict[tuple[Frame, tuple[int, ...]], CloseLook] = {}  # the most recent last

    def update(self, snapshot: Snapshot) -> None:
        self._views.follow(snapshot.keyframes.values())
        self._snapshot = snapshot

    @property
    def pending(self) -> int:
        return len(self._views.waiting())

    def work(self) -> None:
        """Understand the newest keyframe that is not understood yet."""
        if not (waiting := self._views.waiting()):
            return
        # One that fails must not hold up the others.
        keyframe = min(reversed(waiting), key=lambda keyframe: self._attempts.get(keyframe, 0))
        self._attempts[keyframe] = self._attempts.get(keyframe, 0) + 1
        view = View(upright(keyframe), self._networks)
        for region in compress(view.everyday_regions, view.everyday_evidence.max(axis=1) > FAINTEST):
            _ = region.own_mask  # lifted now, so that no question about an everyday thing waits for it
        self._views.add(keyframe, view)
        self._keep_within_budget()

    def understood(self) -> Set[int]:
        return self._views.fingerprints()

    def understanding(self, fingerprint: int) -> Understanding | None:
        return self._views.understanding(fingerprint)

    def recall(self, kept: Understanding) -> None:
        self._views.recall(kept)

    def feature_bytes(self) -> int:
        return sum(view.nbytes for view in (*self._views.ready(), *(look.view for look in self._close_looks.values())))

    def ground(self, query: Query) -> Grounding:
        doubted = unverifiable(query.target.attributes if query.target else ())
        caveat = f"I cannot be sure whether a thing is {' or '.join(doubted)}." if doubted else ""
        picks = self._picks(query)
        self._keep_within_budget()
        return Grounding(picks, caveat=caveat)

    def _picks(self, query: Query) -> list[Candidate]:
        snapshot, views, target = self._snapshot, self._views.ready(), query.target
        if not (snapshot and views and target):
            return []
        # A class such as "furniture" is looked for by its kinds, and by its own name only if the networks know it.
        named = target.noun in BY_NAME if target.kinds else bool(target.noun)
        nouns = tuple(dict.fromkeys((target.noun,) * named + target.kinds))
        if query.within and nouns:
            return self._parts(nouns, target.attributes, query.within, views, snapshot)
        found = self._wholes(nouns, target.attributes, views, snapshot)
        if query.within:  # "the parts of the chair"
            return [part for part in found if lies_on(part, query.within)]
        # "door handle" names a part and its whole in one.
        whole_noun, part_noun = split_compound(target.noun)
        if whole_noun and not target.kinds:
            wholes = self._wholes((whole_noun,), (), views, snapshot)
            wholes = [whole for whole in wholes if whole.confidence > 0.3 and len(whole.points)]
            if 0 < len(wholes) <= MOST_WHOLES:
                parts = [
                    replace(part, label=target.noun, confidence=min(part.confidence, whole.confidence))
                    for whole in wholes
                    for part in self._parts((part_noun,), target.attributes, whole, views, snapshot)
                ]
                found = parts + [other for other in found if not any(lies_on(other, whole) for whole in wholes)]
        return sorted(found, key=lambda candidate: -candidate.confidence)

    def _keep_within_budget(self) -> None:
        """Drops what is quickest to work out again. The count of keyframes bounds the rest."""
        views = self._views.ready()
        steps = [view.shed_points for view in views] + [self._shed_close_look] * len(self._close_looks)
        for shed in steps + [view.shed_asked_regions for view in views]:
            if (before := self.feature_bytes()) <= self._budget_bytes:
                break
            shed()
            self.evictions += self.feature_bytes() < before

    def _shed_close_look(self) -> None:
        self._close_looks = dict(list(self._close_looks.items())[1:])

    def _wholes(
        self, nouns: tuple[str, ...], attributes: tuple[str, ...], views: Sequence[View], snapshot: Snapshot
    ) -> list[Candidate]:
        """Remembered until the map or the views change, since a dialogue asks for the same things again."""
        state = snapshot, tuple(views)
        if state != self._found_for or len(self._found) > MOST_PHRASES:
            self._found, self._found_for = {}, state
        if (nouns, attributes) not in self._found:
            frames, unread = [view.frame for view in views], self._views.waiting()
            found = merge(
                self._sightings(nouns, views), frames, snapshot, FAINTEST if nouns else UNASKED_EVIDENCE, unread
            )
            self._found[nouns, attributes] = with_attributes(found, attributes, self._networks)
        return self._found[nouns, attributes]

    def _sightings(self, nouns: Sequence[str], views: Sequence[View]) -> list[Sighting]:
        """Without nouns, of whatever the vocabulary names."""
        if nouns:
            return sightings_in_map(_scored(views, self._networks.phrases(nouns)), nouns)
        scored = [(view.everyday_regions, view.everyday_evidence - BEST_OF_MANY) for view in views]
        found = (one for each in scored for one in distinct_sightings(*each, self._networks.vocabulary.names))
        return [one for one in found if one.label not in STRUCTURE and one.evidence > UNASKED_EVIDENCE]

    def _parts(
        self,
        nouns: Sequence[str],
        attributes: Sequence[str],
        whole: Candidate,
        views: Sequence[View],
        snapshot: Snapshot,
    ) -> list[Candidate]:
        view = best_view(whole, nouns, views, self._networks)
        if not view:
            return []
        look = self._close_look(whole, view)
        found = merge(look.sightings(nouns, whole.label), [look.view.frame], snapshot)
        parts = with_attributes(found, attributes, self._networks)
        return [replace(part, stands_on_floor=False) for part in parts if len(part.points)]

    def _close_look(self, whole: Candidate, view: View) -> CloseLook:
        key = view.keyframe, window(whole, view.keyframe)
        looks = dict(self._close_looks)
        look = looks.pop(key, None) or CloseLook(whole, view.keyframe, self._networks)
        self._close_looks = dict([*looks.items(), (key, look)][-MOST_CLOSE_LOOKS:])
        return look
