"""What is said and measured for each kind of question."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ground3d_ros.answers import wording
from ground3d_ros.answers.colors import color_fit, color_shares
from ground3d_ros.answers.fitting import has_room
from ground3d_ros.answers.measuring import gap, is_tight, measure, whole_box
from ground3d_ros.answers.relations import holds
from ground3d_ros.answers.selecting import NoAnswerError, Selector, likely
from ground3d_ros.answers.things import CLEAR, POSSIBLE, SURE, Thing
from ground3d_ros.geometry.voxels import share_near
from ground3d_ros.language.plan import Constraint, Intent, Plan, Reference, Relation, Target
from ground3d_ros.types import Measurement, Quantity, Status

TOO_CLOSE = "It is too close to call."


@dataclass(frozen=True)
class Reply:
    text: str
    things: Sequence[Thing] = ()
    measurements: Sequence[Measurement] = ()
    verdict: bool | None = None
    claims_all: bool = False  # true only if nothing was missed: a "no", a count, a list
    lists: bool = False  # its things are a list that a follow-up may choose from


def reply(plan: Plan, selector: Selector) -> Reply:
    return _REPLIES[plan.intent](plan, selector)


def _find(plan: Plan, selector: Selector) -> Reply:
    things = list({thing.id: thing for target in plan.targets for thing in selector.some(target)}.values())
    distances = [distance for thing in things if (distance := measure(thing, Quantity.DISTANCE))]
    if len(things) == 1:
        return Reply(f"The {things[0].label} is {wording.place(things[0])}.", things, distances)
    plural = any(target.plural for target in plan.targets)
    return Reply(f"I see {wording.places(things)}.", things, distances, claims_all=plural, lists=True)


def _measure(plan: Plan, selector: Selector) -> Reply:
    if Quantity.GAP in plan.quantities:
        targets = [target for target in plan.targets if target.reference is not Reference.VIEWER]
        if len(targets) < len(plan.targets):
            return _measure(replace(plan, targets=tuple(targets), quantities=(Quantity.DISTANCE,)), selector)
        rank = targets[-1].rank
        if len(targets) == 2 and rank and rank.by is Quantity.DISTANCE and targets[1] not in selector.pinned:
            # In "how far is the chair from the nearest wall", the wall is nearest to the chair.
            nearest = replace(targets[1], rank=replace(rank, by=Quantity.GAP, anchor=targets[0]))
            plan = replace(plan, targets=(targets[0], nearest))
        first, second = _pair(plan, selector)
        between = gap(first, second)
        one, other = (wording.name(thing, (first, second)) for thing in (first, second))
        text = f"The {one} is {wording.amount(between, plan.unit)} from the {other}."
        return Reply(text, (first, second), _checked([between], selector))
    things = [thing for target in plan.targets for thing in selector.some(target)]
    asked: list[Measurement] = []
    extra: list[Measurement] = []
    sentences = []
    for thing in things:
        sides = whole_box(thing)
        own = [_quantity(thing, quantity) for quantity in plan.quantities] or list(sides)
        if plan.longest_side:
            own = [max(sides, key=lambda side: side.value)]
        sentences.append(
            f"The {wording.name(thing, things)} is {wording.joined(wording.amount(entry, plan.unit) for entry in own)}."
        )
        asked += own
        extra += [side for side in sides if side.quantity not in {entry.quantity for entry in own}]
    return Reply(" ".join(sentences), things, [*_checked(asked, selector), *extra], lists=len(things) > 1)


def _for_any(answer: Callable[[Plan, Selector], Reply]) -> Callable[[Plan, Selector], Reply]:
    """Makes a yes/no question about "any mug" hold if it does for one of them."""

    def answer_for_any(plan: Plan, selector: Selector) -> Reply:
        target = plan.targets[0]
        if not target.any_one or (plan.intent is Intent.COLOR and not plan.color):
            return answer(plan, selector)
        things, doubts = selector.some(target, plural=True), selector.doubts
        trials = []
        for thing in things:
            selector.pinned[target], selector.doubts = [thing], []
            trials.append((answer(plan, selector), selector.doubts))
        del selector.pinned[target]
        if passed := [trial for trial in trials if trial[0].verdict]:
            best, own_doubts = min(passed, key=lambda trial: len(trial[1]))
            selector.doubts = doubts + own_doubts
            return best
        selector.doubts = doubts + [doubt for _, own_doubts in trials for doubt in own_doubts]
        return Reply(f"No, none of these: {wording.tally(things)}.", things, verdict=False, claims_all=True, lists=True)

    return answer_for_any


def _exceeds(plan: Plan, selector: Selector) -> Reply:
    measured = _measure(plan, selector)
    asked = [entry for entry in measured.measurements if entry.quantity is measured.measurements[0].quantity]
    if any(abs(entry.value - plan.limit_m) < 2 * entry.sigma for entry in asked):
        selector.doubts.append(TOO_CLOSE)
    verdict = all((entry.value > plan.limit_m) == plan.over for entry in asked)
    return replace(measured, text=f"{_yes(verdict)} {measured.text}", verdict=verdict)


def _exists(plan: Plan, selector: Selector) -> Reply:
    target = plan.targets[0]
    matches = selector.matches(target)
    if not matches or matches[0].confidence < POSSIBLE:
        return Reply(f"No, I have seen no {wording.described(target)}.", verdict=False, claims_all=True)
    # Without depth there is no size to check the name against.
    if matches[0].confidence < (SURE if matches[0].has_depth else CLEAR):
        selector.guess(wording.doubt(target, matches[0]))
    things = [thing for thing in likely(matches) if thing.has_depth]
    where = wording.places(things) if things else "it is in view, but I have no depth there"
    return Reply(f"Yes: {where}.", things, verdict=True, lists=True)


def _count(plan: Plan, selector: Selector) -> Reply:
    target = plan.targets[0]
    matches = selector.matches(target)
    sure = [thing for thing in matches if thing.confidence >= SURE]
    maybe = sum(POSSIBLE <= thing.confidence < SURE for thing in matches)
    if maybe:
        selector.doubts.append(f"There may be {maybe} more.")
    things = [thing for thing in sure if thing.has_depth]
    if len(things) < len(sure):
        selector.doubts.append("Some are beyond depth range, where I cannot tell them apart.")
    number = Measurement(Quantity.COUNT, len(sure), 0.5 * maybe**0.5, tuple(thing.id for thing in things))
    text = f"I count {len(sure)}: {wording.places(things)}." if things else f"I count {len(sure)}."
    if not sure:
        text = f"I have seen no {wording.described(target)}."
    return Reply(text, things, [number], claims_all=True, lists=True)


def _list(plan: Plan, selector: Selector) -> Reply:
    target = plan.targets[0] if plan.targets else Target()
    things = [thing for thing in selector.matches(target) if thing.confidence >= SURE and thing.has_depth]
    where = "".join(f" {wording.clause(constraint)}" for constraint in target.constraints)
    if not things:
        return Reply(f"I recognise no {wording.described(target)}.".replace("no thing", "nothing"), claims_all=True)
    return Reply(f"I recognise{where}: {wording.tally(things)}.", things, claims_all=True, lists=True)


def _color(plan: Plan, selector: Selector) -> Reply:
    things = selector.some(plan.targets[0])
    text = " ".join(f"The {wording.name(thing, things)} is {_colors(thing)}." for thing in things)
    if not plan.color:
        return Reply(text, things)
    verdict = _decide(min(color_fit(thing.body, (plan.color,)) for thing in things), selector)
    return Reply(
        f"Yes, it is {plan.color}." if verdict and len(things) == 1 else f"{_yes(verdict)} {text}",
        things,
        verdict=verdict,
    )


def _describe(plan: Plan, selector: Selector) -> Reply:
    if not plan.targets:
        return _list(plan, selector)
    thing = selector.one(plan.targets[0])
    sides = whole_box(thing)
    size = wording.joined(wording.amount(side, plan.unit) for side in sides)
    return Reply(f"The {thing.label} is {_colors(thing)}, {wording.place(thing)}. It is {size}.", [thing], sides)


def _choose(plan: Plan, selector: Selector) -> Reply:
    assert plan.rank
    things = selector.distinct(plan.targets)
    order = selector.order(things, plan.rank)
    if len(order) < 2:
        raise NoAnswerError(
            Status.NOT_FOUND, f"I have seen only one {things[0].label}, and nothing to compare it with."
        )
    winner = order[min(plan.rank.place, len(order)) - 1]
    if any(entry is not winner and entry.ties(winner) for entry in order):
        selector.doubts.append(TOO_CLOSE)
    measured = [(entry.thing, entry.measurement) for entry in order if entry.measurement]
    facts = wording.joined(
        f"the {wording.name(thing, things)} is {wording.amount(entry, plan.unit)}" for thing, entry in measured
    )
    by_id = {thing.id: entry for thing, entry in measured}
    if plan.intent is Intent.COMPARE:
        verdict = winner.thing.id == things[0].id
        text = f"{_yes(verdict)[:-1]}: {facts}." if facts else _yes(verdict)
        return Reply(text, things, [by_id[thing.id] for thing in things if thing.id in by_id], verdict)
    things = [winner.thing, *(thing for thing in things if thing.id != winner.thing.id)]
    text = f"The {wording.name(winner.thing, things)}{': ' + facts if facts else ''}."
    return Reply(text, things, [by_id[thing.id] for thing in things if thing.id in by_id])


def _verify(plan: Plan, selector: Selector) -> Reply:
    assert plan.constraint
    constraint, target = plan.constraint, plan.targets[0]
    anchors = [anchor for anchor in constraint.anchors if anchor.reference is not Reference.VIEWER]
    if constraint.relation is Relation.HOLDING or any(one.plural or one.any_one for one in (target, *anchors)):
        subjects = selector.some(target, plural=target.plural or target.any_one)
        others: list[Thing] = []
    else:
        subject, *others = selector.distinct([target, *anchors])
        subjects = [subject]
        selector.pinned.update({anchor: [thing] for anchor, thing in zip(anchors, others, strict=True)})
    fits = [selector.meets(thing, constraint) for thing in subjects]
    verdict = _decide(max(fits) if target.any_one else min(fits), selector)
    subject = subjects[int(np.argmax(fits) if target.any_one else np.argmin(fits))]
    found = replace(constraint, negated=constraint.negated == verdict)
    text = f"{_yes(verdict)} The {wording.name(subject, subjects)} {wording.statement(found)}."
    things = [subject, *(thing for thing in subjects if thing is not subject), *others]
    return Reply(text, things, verdict=verdict, claims_all=not others and verdict != target.any_one and len(things) > 1)


def _direction(plan: Plan, selector: Selector) -> Reply:
    if len(plan.targets) < 2 or plan.targets[1].reference is Reference.VIEWER:
        return _find(replace(plan, targets=plan.targets[:1]), selector)
    first, second = _pair(plan, selector)
    groups = (
        (Relation.ON, Relation.IN, Relation.ABOVE, Relation.UNDER),
        (Relation.LEFT_OF, Relation.RIGHT_OF),
        (Relation.IN_FRONT_OF, Relation.BEHIND),
    )
    found = [next((r for r in group if holds(r, first.body, second.body) > 0.6), None) for group in groups]
    words = wording.joined(wording.RELATIONS[relation] for relation in found if relation)
    if not words:
        selector.doubts.append(TOO_CLOSE)
    text = f"The {first.label} is {words or 'in line with'} the {second.label}."
    return Reply(text, (first, second), [gap(first, second)])


def _fits(plan: Plan, selector: Selector) -> Reply:
    assert plan.constraint
    thing = selector.one(plan.targets[0])
    anchors = _anchors(plan.constraint, selector)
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


def _identify(plan: Plan, selector: Selector) -> Reply:
    thing = selector.one(plan.targets[0])
    # It may be known only by a class or a function, so the name that it would get unasked comes first.
    names = [other for other in selector.finder.find(Target()) if other.has_depth and other.confidence >= SURE]
    same = [
        other
        for other in names
        if min(share_near(a.body.points, b.body.tree, 0.03) for a, b in ((thing, other), (other, thing))) > 0.6
    ]
    label = same[0].label if same else thing.label
    return Reply(f"It is the {_colors(thing)} {label}, {wording.place(thing)}.", [thing])


def _anchors(constraint: Constraint, selector: Selector) -> list[Thing]:
    things = selector.distinct(constraint.anchors)
    if constraint.relation is Relation.BETWEEN and len(things) != 2:
        raise NoAnswerError(Status.NOT_FOUND, f"That needs two things, and I see {wording.places(things)}.")
    return things


def _pair(plan: Plan, selector: Selector) -> list[Thing]:
    return _anchors(Constraint(Relation.BETWEEN, plan.targets), selector)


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


def _decide(fit: float, selector: Selector) -> bool:
    if 0.3 < fit < 0.7:
        selector.doubts.append(TOO_CLOSE)
    return fit >= 0.5


def _colors(thing: Thing) -> str:
    shares = color_shares(thing.body)
    return wording.joined([color for color, share in shares.items() if share > 0.5 * max(shares.values())][:3])


def _yes(verdict: bool) -> str:
    return "Yes." if verdict else "No."


_REPLIES: dict[Intent, Callable[[Plan, Selector], Reply]] = {
    Intent.FIND: _find,
    Intent.PICK: _find,
    Intent.GO_TO: _find,
    Intent.MEASURE: _measure,
    Intent.EXCEEDS: _for_any(_exceeds),
    Intent.EXISTS: _exists,
    Intent.COUNT: _count,
    Intent.LIST: _list,
    Intent.COLOR: _for_any(_color),
    Intent.IDENTIFY: _identify,
    Intent.DESCRIBE: _describe,
    Intent.CHOOSE: _choose,
    Intent.COMPARE: _choose,
    Intent.VERIFY: _verify,
    Intent.DIRECTION: _direction,
    Intent.FITS: _fits,
}
