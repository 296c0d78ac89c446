"""Numbers, names and places in words."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ground3d_ros.answers.relations import bearing
from ground3d_ros.answers.things import Thing
from ground3d_ros.geometry.gaps import nearest_pair
from ground3d_ros.language.plan import METRES_PER_UNIT, Constraint, Reference, Relation, Target
from ground3d_ros.types import Measurement, Quantity

RELATIONS = {
    Relation.LEFT_OF: "to the left of",
    Relation.RIGHT_OF: "to the right of",
    Relation.IN_FRONT_OF: "in front of",
    Relation.BEHIND: "behind",
    Relation.ON: "on",
    Relation.ABOVE: "above",
    Relation.UNDER: "under",
    Relation.IN: "in",
    Relation.BETWEEN: "between",
    Relation.NEAR: "near",
    Relation.FAR_FROM: "far from",
}
QUANTITIES = {
    Quantity.HEIGHT: "tall",
    Quantity.LENGTH: "long",
    Quantity.WIDTH: "wide",
    Quantity.DEPTH: "deep",
    Quantity.THICKNESS: "thick",
    Quantity.VOLUME: "in box volume",
    Quantity.GAP: "away",
    Quantity.DISTANCE: "away",
    Quantity.ELEVATION: "above the floor",
}
DIRECTIONS = {10: "straight ahead", 55: "ahead to the {}", 125: "to the {}", 160: "behind to the {}", 180: "behind"}
DECIMALS = {"m": 2, "cm": 1, "mm": 0, "in": 1, "ft": 2}


def amount(measurement: Measurement, unit: str = "") -> str:
    """Such as "0.73 ± 0.03 m tall"."""
    if measurement.quantity is Quantity.VOLUME:
        unit = unit if unit and measurement.value >= 0.1 * METRES_PER_UNIT[unit] ** 3 else ""
        unit = unit or ("m" if measurement.value >= 0.1 else "cm")
        scale, shown = METRES_PER_UNIT[unit] ** 3, f"{unit}³"
    else:
        unit = shown = unit or ("m" if measurement.value >= 0.3 else "cm")
        scale = METRES_PER_UNIT[unit]
    decimals = DECIMALS[unit]
    sigma = max(measurement.sigma / scale, 10**-decimals)
    bound = "" if measurement.fully_seen else "at most " if measurement.quantity is Quantity.ELEVATION else "at least "
    number = f"{measurement.value / scale:.{decimals}f} ± {sigma:.{decimals}f}"
    return f"{bound}{number} {shown} {QUANTITIES[measurement.quantity]}"


def place(thing: Thing) -> str:
    surroundings = thing.body.surroundings
    start, end = nearest_pair(surroundings.viewer[None], thing.body.points)
    left_deg = float(np.degrees(bearing(surroundings, thing.body.box.center)))
    direction = next(words for limit_deg, words in DIRECTIONS.items() if abs(left_deg) <= limit_deg)
    return f"{np.linalg.norm(end - start):.2f} m away, {direction.format('left' if left_deg > 0 else 'right')}"


def places(things: Sequence[Thing], most: int = 6) -> str:
    listed = [f"{thing.label} {thing.id} ({place(thing)})" for thing in things[:most]]
    return joined([*listed, f"{len(things) - most} more"] if len(things) > most else listed)


def described(target: Target) -> str:
    """The target in words, without an article."""
    noun = target.noun or (joined(target.kinds[:3], "or") if target.kinds else "thing")
    place = target.rank.place if target.rank else 1
    ordinal = ("", "second", "third")[place - 1] if 0 < place <= 3 else f"{place}th"
    words = [ordinal, *target.attributes, joined(target.colors), noun, str(target.object_id or "")]
    if target.part_of:
        words.append("on it" if the(target.part_of) == "it" else f"of {the(target.part_of)}")
    return " ".join(word for word in (*words, *map(clause, target.constraints)) if word)


def the(target: Target) -> str:
    if target.reference is Reference.VIEWER:
        return "me"
    return "it" if target.reference and not target.noun else f"the {described(target)}"


def name(thing: Thing, among: Sequence[Thing]) -> str:
    """Its label, and its id too if another has the same label."""
    shared = any(other.label == thing.label and other.id != thing.id for other in among)
    return f"{thing.label} {thing.id}" if shared else thing.label


def doubt(target: Target, guess: Thing) -> str:
    return f"I am not sure that this is {the(target) if target.noun else f'the {guess.label}'}."


def clause(constraint: Constraint) -> str:
    anchors = joined(the(anchor) + "s" * (anchor.plural and _takes_s(anchor)) for anchor in constraint.anchors)
    if constraint.relation is Relation.HOLDING:
        return f"{'without' if constraint.negated else 'with'} {anchors}"
    return f"{'not ' * constraint.negated}{RELATIONS[constraint.relation]} {anchors}"


def is_(subject: str) -> str:
    """Such as "mug is", or "scissors are"."""
    return f"{subject} {'are' if _is_plural(subject) else 'is'}"


def statement(subject: str, constraint: Constraint) -> str:
    """Such as "mug is on the table", or "mug has no handle"."""
    if constraint.relation is Relation.HOLDING:
        verb = f"{'have' if _is_plural(subject) else 'has'} {'no' if constraint.negated else 'the'}"
        return f"{subject} {verb} {joined(map(described, constraint.anchors))}"
    return f"{is_(subject)} {clause(constraint)}"


def _is_plural(subject: str) -> bool:
    noun = subject.partition(" of ")[0]
    return noun.endswith("s") and not noun.endswith(("ss", "us", "is", "as", "os", "lens"))


def _takes_s(target: Target) -> bool:
    return bool(target.noun) and the(target).endswith(target.noun) and target.noun[-1] not in "sxhfy"


def tally(things: Iterable[Thing]) -> str:
    counts = Counter(thing.label for thing in things)
    return joined(label if number == 1 else f"{label} ({number})" for label, number in counts.items())


def joined(words: Iterable[str], last: str = "and") -> str:
    *others, final = list(words) or [""]
    return f"{', '.join(others)} {last} {final}" if others else final
