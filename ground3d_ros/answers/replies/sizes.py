"""Replies to how big, how far, and whether it fits."""

from dataclasses import replace

import numpy as np

from ground3d_ros.answers import wording
from ground3d_ros.answers.fitting import has_room
from ground3d_ros.answers.measuring import gap, is_tight, longest, measure, whole_box
from ground3d_ros.answers.replies.common import TOO_CLOSE, Reply, anchors_of, pair_of, yes_or_no
from ground3d_ros.answers.selecting import NoAnswerError, Selector
from ground3d_ros.answers.things import Thing
from ground3d_ros.language.plan import Plan, Reference, Relation
from ground3d_ros.types import Measurement, Quantity, Status


def to_measure(plan: Plan, selector: Selector) -> Reply:
    if Quantity.GAP in plan.quantities:
        targets = [target for target in plan.targets if target.reference is not Reference.VIEWER]
        if len(targets) < len(plan.targets):
            return to_measure(replace(plan, targets=tuple(targets), quantities=(Quantity.DISTANCE,)), selector)
        rank = targets[-1].rank
        if len(targets) == 2 and rank and rank.by is Quantity.DISTANCE and targets[1] not in selector.pinned:
            # In "how far is the chair from the nearest wall", the wall is nearest to the chair.
            nearest = replace(targets[1], rank=replace(rank, by=Quantity.GAP, anchor=targets[0]))
            plan = replace(plan, targets=(targets[0], nearest))
        first, second = pair_of(plan, selector)
        between = gap(first, second)
        one, other = (wording.name(thing, (first, second)) for thing in (first, second))
        text = f"The {wording.is_(one)} {wording.amount(between, plan.unit)} from the {other}."
        return Reply(text, (first, second), _checked([between], selector))
    things = [thing for target in plan.targets for thing in selector.some(target)]
    asked: list[Measurement] = []
    extra: list[Measurement] = []
    sentences = []
    for thing in things:
        sides = whole_box(thing)
        own = [_quantity(thing, quantity) for quantity in plan.quantities] or list(sides)
        if plan.longest_side:
            own = [longest(thing.body, sides)]
        amounts = wording.joined(wording.amount(entry, plan.unit) for entry in own)
        sentences.append(f"The {wording.is_(wording.name(thing, things))} {amounts}.")
        asked += own
        extra += [side for side in sides if side.quantity not in {entry.quantity for entry in own}]
    return Reply(" ".join(sentences), things, [*_checked(asked, selector), *extra], lists=len(things) > 1)


def to_exceeds(plan: Plan, selector: Selector) -> Reply:
    measured = to_measure(plan, selector)
    asked = [entry for entry in measured.measurements if entry.quantity is measured.measurements[0].quantity]
    if any(abs(entry.value - plan.limit_m) < 2 * entry.sigma for entry in asked):
        selector.doubts.append(TOO_CLOSE)
    verdict = all((entry.value > plan.limit_m) == plan.over for entry in asked)
    return replace(measured, text=f"{yes_or_no(verdict)} {measured.text}", verdict=verdict)


def to_fits(plan: Plan, selector: Selector) -> Reply:
    assert plan.constraint
    thing = selector.one(plan.targets[0])
    anchors = anchors_of(plan.constraint, selector)
    length, height = _quantity(thing, Quantity.LENGTH), _quantity(thing, Quantity.HEIGHT)
    sides = sorted(whole_box(thing)[:2], key=lambda side: -side.value)
    size_m, sigma_m = np.array([(side.value, side.sigma) for side in (*sides, height)]).T
    measurements = [length, sides[1], height]
    relation, anchor = plan.constraint.relation, anchors[0]
    sizes_m = [size_m, size_m + 2 * sigma_m, np.maximum(size_m - 2 * sigma_m, 0.005)]
    if relation is Relation.BETWEEN:
        measurements.insert(0, room := gap(*anchors[:2]))
        verdicts: list[bool | None] = [
            bool(size[1] < room.value + slack * room.sigma) for size, slack in zip(sizes_m, (0, -1, 1), strict=True)
        ]
    elif relation is Relation.IN:
        verdicts = [bool((np.sort(size) < np.sort(anchor.body.box.size)).all()) for size in sizes_m]
        if verdicts[0] or not all(side.fully_seen for side in whole_box(anchor)):
            selector.doubts.append(f"I have measured only what I saw of the outside of the {anchor.label}.")
    else:
        verdicts = [has_room(thing.body, size, anchor.body, under=relation is Relation.UNDER) for size in sizes_m]
    if verdicts[0] is None:
        selector.doubts.append("I have not seen the surface that it would stand on.")
    elif len(set(verdicts)) > 1:
        selector.doubts.append(TOO_CLOSE)
    fit = f"would {'' if verdicts[0] else 'not '}fit {wording.clause(plan.constraint)}"
    text = f"The {thing.label} {fit}." if verdicts[0] is not None else f"I cannot tell whether the {thing.label} fits."
    return Reply(text, [thing, *anchors], measurements, verdicts[0])


def _quantity(thing: Thing, quantity: Quantity) -> Measurement:
    measurement = measure(thing, quantity)
    if not measurement:
        raise NoAnswerError(Status.NOT_FOUND, f"I see the {thing.label} but no floor. Point the camera at the floor.")
    return measurement


def _checked(measurements: list[Measurement], selector: Selector) -> list[Measurement]:
    for measurement in measurements:
        if measurement.quantity is Quantity.ELEVATION and not selector.finder.surroundings.floor_is_sure:
            selector.doubts.append("That is above the lowest surface that I have seen, which may not be the floor.")
        if not measurement.fully_seen:
            selector.doubts.append(f"An end of its {measurement.quantity.value} was hidden or out of view.")
        elif not is_tight(measurement):
            selector.doubts.append("The number is too rough to act on; a closer look would help.")
    return measurements
