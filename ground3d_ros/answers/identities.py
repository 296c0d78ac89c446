"""Ids that stay with a thing from question to question, whatever it is called."""

import math
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.spatial import cKDTree

from ground3d_ros.answers.things import FEWEST_POINTS, Body, Thing
from ground3d_ros.backends.protocol import Candidate
from ground3d_ros.geometry.boxes import meeting
from ground3d_ros.geometry.voxels import share_near, thinned
from ground3d_ros.language.plan import Target
from ground3d_ros.mapping.moves import Move

RECORD_BYTES, POINT_BYTES = 2000, 56  # a point, its colour and its place in the tree
MOST_MOVES = 256  # of the map between two questions; after more, all ids are forgotten
SAME, RENAMING_COST = 0.6, 0.15  # in shares of the points


@dataclass(frozen=True, eq=False)
class Record:
    candidate: Candidate  # thinned
    source: Target
    whole_id: int
    tree: cKDTree

    @property
    def nbytes(self) -> int:
        return RECORD_BYTES + POINT_BYTES * len(self.candidate.points)


class Identities:
    def __init__(self) -> None:
        self.last_id = self.nbytes = self.evicted = 0
        self._records: OrderedDict[int, Record] = OrderedDict()
        self._moves: deque[Move] = deque(maxlen=MOST_MOVES + 1)

    def note(self, move: Move) -> None:
        """May be called during a question."""
        self._moves.append(move)

    def follow_map(self, revision: int) -> None:
        """Or a jump of the map would give a thing's id to its neighbour."""
        if len(self._moves) > MOST_MOVES:
            self.evicted += len(self._records)
            self.forget()
        while self._moves and self._moves[0].revision <= revision:
            move = self._moves.popleft()
            for object_id, record in list(self._records.items()):
                candidate = replace(record.candidate, points=move.applied(record.candidate.points))
                self._records[object_id] = replace(record, candidate=candidate, tree=cKDTree(candidate.points))

    def forget(self) -> None:
        """Ids are not used again, so an old one can never name a new thing."""
        self._records.clear()
        self._moves.clear()

    def keep_within(self, budget_bytes: int) -> None:
        """The things longest not spoken of go first. Call it between questions."""
        self.nbytes = sum(record.nbytes for record in self._records.values())
        while self.nbytes > budget_bytes:
            self.nbytes -= self._records.popitem(last=False)[1].nbytes
            self.evicted += 1

    def record(self, object_id: int) -> Record | None:
        return self._records.get(object_id)

    def name(self, bodies: Sequence[Body], source: Target, whole_id: int = 0) -> list[Thing]:
        """The bodies as things, each with the id of the known thing in its place, or a new one."""
        ids = list(self._records)
        bounds = np.array([(record.tree.mins, record.tree.maxes) for record in self._records.values()])
        things: list[Thing] = []
        for body in bodies:
            object_id = 0
            if len(body.points) >= FEWEST_POINTS:
                taken = {thing.id for thing in things}
                is_near = meeting(bounds, body.tree.mins - 0.02, body.tree.maxes + 0.02)
                nearby = [known for known in compress(ids, is_near) if known not in taken]
                likeness, known_id = max(((self._likeness(body, known), known) for known in nearby), default=(0, 0))
                object_id = known_id if likeness > SAME else self.last_id + 1
                self.last_id = max(self.last_id, object_id)
            words = source if source.noun or source.kinds else replace(source, noun=body.candidate.label)
            things.append(Thing(object_id, body.candidate.confidence, body, words, whole_id))
        for thing in things:
            if thing.id:
                self._remember(thing)
        return things

    def _likeness(self, body: Body, known_id: int) -> float:
        record = self._records[known_id]
        size_m, known_size_m = (math.dist(tree.maxes, tree.mins) for tree in (body.tree, record.tree))
        is_namesake = record.candidate.label == body.candidate.label
        if not is_namesake and max(size_m, known_size_m) > 3 * min(size_m, known_size_m):
            return 0.0
        reach_m = min(max(0.04 * size_m, 0.012), 0.06)
        ours = share_near(body.points, record.tree, reach_m)
        if not is_namesake and ours - RENAMING_COST <= SAME:
            return 0.0
        shares = ours, share_near(record.candidate.points, body.tree, reach_m)
        # A thing grows as more of it is seen. Under another name, one inside the other is a part.
        return max(shares) + 0.2 * min(shares) if is_namesake else min(shares) - RENAMING_COST

    def _remember(self, thing: Thing) -> None:
        candidate, known = thing.body.candidate, self._records.get(thing.id)
        # A weak guess under another name must not change how a known thing is found again.
        if not known or known.source == thing.source or candidate.confidence >= known.candidate.confidence:
            kept = thinned(np.arange(len(candidate.points)), 1000)
            points, colors = candidate.points[kept], candidate.colors[kept]
            candidate = replace(candidate, points=points, colors=colors, fringe=None, outlined_in=())
            self._records[thing.id] = Record(candidate, thing.source, thing.whole_id, cKDTree(candidate.points))
        self._records.move_to_end(thing.id)
