"""Putting things in order, and knowing when two are too close to call."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ground3d_ros.answers.measuring import gap, measure
from ground3d_ros.answers.relations import bearing
from ground3d_ros.answers.things import Thing
from ground3d_ros.language.plan import Axis, Rank
from ground3d_ros.types import Measurement, Quantity

# Each word's side of the box, or None for all of it, and whether it means more.
SIZE_WORDS = {
    **dict.fromkeys(("big", "large", "huge"), (None, True)),
    **dict.fromkeys(("small", "little", "tiny"), (None, False)),
    "tall": (2, True),
    "short": (2, False),
    "low": (2, False),
    "long": (0, True),
}


@dataclass(frozen=True)
class Standing:
    thing: Thing
    value: float
    sigma: float
    measurement: Measurement | None = None

    def ties(self, other: "Standing") -> bool:
        return bool(abs(self.value - other.value) < np.hypot(self.sigma, other.sigma))


def size_fit(thing: Thing, word: str, peers: Sequence[Thing]) -> float:
    """0 to 1. "The big box" is big among the boxes in view; alone, any box will do."""
    side, more = SIZE_WORDS[word]
    sizes_m = [one.body.box.size for one in (thing, *peers) if one.has_depth]
    if not thing.has_depth:
        return 0.5
    lengths_m = np.array([np.linalg.norm(size_m) if side is None else size_m[side] for size_m in sizes_m]) + 1e-3
    return float(lengths_m[0] / lengths_m.max() if more else lengths_m.min() / lengths_m[0]) ** 3


def standings(things: Sequence[Thing], rank: Rank, anchor: Thing | None, listed: Sequence[int]) -> list[Standing]:
    """In the rank's order. `anchor` is what a gap is to, None for the viewer; `listed` the last answer's ids."""
    middle = np.mean([thing.body.box.center for thing in things], axis=0)

    def standing(thing: Thing) -> Standing:
        body = thing.body
        if rank.by is Axis.LISTED:
            return Standing(thing, listed.index(thing.id) if thing.id in listed else len(listed), 0.1)
        if rank.by is Axis.CENTRAL:
            return Standing(thing, float(np.linalg.norm(body.box.center - middle)), 0.1 * body.box.size[0])
        if rank.by is Axis.RIGHTWARD:
            left = bearing(body.surroundings, body.sample, middle - body.surroundings.viewer)
            return Standing(thing, -float(np.median(left)), 0.3 * float(left.std()))
        if rank.by is Quantity.GAP and anchor:
            measured: Measurement | None = gap(thing, anchor)
        else:
            measured = measure(thing, Quantity.DISTANCE if rank.by is Quantity.GAP else Quantity(rank.by))
        if rank.by is Quantity.ELEVATION or not measured:  # needs no floor, and suits things that stand side by side
            return Standing(thing, float(body.box.center[2]), 0.01 + 0.1 * body.box.size[2], measured)
        return Standing(thing, measured.value, measured.sigma, measured)

    return sorted(map(standing, things), key=lambda entry: entry.value, reverse=rank.descending)
