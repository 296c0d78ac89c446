"""Asking the backend for things, and giving them ids."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ground3d_ros.answers.identities import Identities
from ground3d_ros.answers.ranking import SIZE_WORDS
from ground3d_ros.answers.surroundings import Surroundings
from ground3d_ros.answers.things import Body, Thing
from ground3d_ros.backends.confidence import IN_DOUBT, WORTH_NAMING
from ground3d_ros.backends.protocol import Backend, Candidate, Query
from ground3d_ros.language.plan import Intent, Target
from ground3d_ros.types import Array

FLOOR_NOUNS = ("floor", "ground")


class Finder:
    """Lives for one question."""

    def __init__(self, backend: Backend, query: Query, surroundings: Surroundings, identities: Identities) -> None:
        self.query = query
        self.surroundings = surroundings
        self.caveats: list[str] = []
        self._backend = backend
        self._identities = identities
        self._found: dict[tuple[Target, int], list[Thing]] = {}

    def find(self, target: Target, whole: Thing | None = None) -> list[Thing]:
        """All that fit the target's own words, best first."""
        words = Target(target.noun, target.kinds, tuple(word for word in target.attributes if word not in SIZE_WORDS))
        key = words, whole.id if whole else 0
        if key not in self._found:
            if words.noun in FLOOR_NOUNS:
                picks = self._floor()
            elif words.noun == "wall":
                picks = [self._structure("wall", index) for index in self.surroundings.walls]
            else:
                query = replace(self.query, target=words, within=whole.body.candidate if whole else None)
                grounding = self._backend.ground(query)
                weighed = map(self._unless_floor, grounding.picks)
                picks = [pick for pick in weighed if pick.confidence >= WORTH_NAMING]
                if picks and grounding.caveat:
                    self.caveats.append(grounding.caveat)
            self._found[key] = self.adopt(picks, *key)
        return self._found[key]

    def adopt(self, picks: Sequence[Candidate], source: Target, whole_id: int = 0) -> list[Thing]:
        return self._identities.name([Body(pick, self.surroundings) for pick in picks], source, whole_id)

    def again(self, object_id: int) -> Thing | None:
        """A thing of an earlier answer as the map has it now. None if it is gone or was never known."""
        record = self._identities.record(object_id)
        if not record:
            return None
        if not self._backend.needs_plan:  # it cannot be asked for a name
            return Thing(object_id, record.candidate.confidence, Body(record.candidate, self.surroundings), Target())
        whole = self.again(record.whole_id) if 0 < record.whole_id < object_id else None
        return next((thing for thing in self.find(record.source, whole) if thing.id == object_id), None)

    def _unless_floor(self, pick: Candidate) -> Candidate:
        """Floorboards look much like a table's top. No table is flush with the floor, but this may not be the floor."""
        floor_m = self.surroundings.floor_m if pick.stands_on_floor and len(pick.points) else None
        if floor_m is None or np.percentile(pick.points[:, 2], 95) > floor_m + 0.06:
            return pick
        if self.surroundings.floor_is_sure:
            return replace(pick, confidence=0.0)
        # Who speaks of "the table" says that there is one; only who asks whether there is must be left in doubt.
        plan = self.query.plan
        is_asked = plan and plan.intent in (Intent.EXISTS, Intent.COUNT) and plan.targets[0].noun == pick.label
        return replace(pick, confidence=min(pick.confidence, IN_DOUBT)) if is_asked else pick

    def _floor(self) -> Sequence[Candidate]:
        snapshot, floor_m = self.surroundings.snapshot, self.surroundings.floor_m
        if floor_m is None:
            return []
        flat = (np.abs(snapshot.points[:, 2] - floor_m) < 0.04) & (snapshot.normals[:, 2] > 0.7)
        return [self._structure("floor", flat, 0.9 if self.surroundings.floor_is_sure else IN_DOUBT)]

    def _structure(self, label: str, chosen: Array, confidence: float = 0.9) -> Candidate:
        snapshot = self.surroundings.snapshot
        return Candidate(label, confidence, snapshot.points[chosen], snapshot.colors[chosen], 0.0)
