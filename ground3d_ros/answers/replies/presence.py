"""Replies to where, whether, how many and what."""

from ground3d_ros.answers import wording
from ground3d_ros.answers.colors import color_fit, color_shares
from ground3d_ros.answers.measuring import measure, whole_box
from ground3d_ros.answers.replies.common import Reply, decide, yes_or_no
from ground3d_ros.answers.selecting import Selector, is_outshone, likely
from ground3d_ros.answers.things import Thing
from ground3d_ros.backends.confidence import CLEAR, POSSIBLE, SURE
from ground3d_ros.geometry.voxels import share_near
from ground3d_ros.language.plan import Plan, Target
from ground3d_ros.types import Measurement, Quantity


def to_find(plan: Plan, selector: Selector) -> Reply:
    things = list({thing.id: thing for target in plan.targets for thing in selector.some(target)}.values())
    distances = [distance for thing in things if (distance := measure(thing, Quantity.DISTANCE))]
    if len(things) == 1:
        return Reply(f"The {wording.is_(things[0].label)} {wording.place(things[0])}.", things, distances)
    plural = any(target.plural for target in plan.targets)
    return Reply(f"I see {wording.places(things)}.", things, distances, claims_all=plural, lists=True)


def to_exists(plan: Plan, selector: Selector) -> Reply:
    target = plan.targets[0]
    matches = selector.matches(target)
    if not matches or matches[0].confidence < POSSIBLE:
        return Reply(f"No, I have seen no {wording.described(target)}.", verdict=False, claims_all=True)
    # Without depth there is no size to check the name against.
    if matches[0].confidence < (SURE if matches[0].has_depth else CLEAR):
        selector.guess(wording.doubt(target, matches[0]))
    things = [thing for thing in likely(matches) if thing.has_depth and not is_outshone(thing, matches[0])]
    where = wording.places(things) if things else "it is in view, but I have no depth there"
    return Reply(f"Yes: {where}.", things, verdict=True, lists=True)


def to_count(plan: Plan, selector: Selector) -> Reply:
    target = plan.targets[0]
    matches = selector.matches(target)
    sure = [thing for thing in matches if thing.confidence >= SURE]
    maybe = sum(POSSIBLE <= thing.confidence < SURE for thing in matches)
    if maybe:
        selector.doubts.append(f"There may be {maybe} more.")
    maybe += selector.doubt_outshone(sure, sure)
    things = [thing for thing in sure if thing.has_depth]
    if len(things) < len(sure):
        selector.doubts.append("Some are beyond depth range, where I cannot tell them apart.")
    number = Measurement(Quantity.COUNT, len(sure), 0.5 * maybe**0.5, tuple(thing.id for thing in things))
    text = f"I count {len(sure)}: {wording.places(things)}." if things else f"I count {len(sure)}."
    if not sure:
        text = f"I have seen no {wording.described(target)}."
    return Reply(text, things, [number], claims_all=True, lists=True)


def to_list(plan: Plan, selector: Selector) -> Reply:
    target = plan.targets[0] if plan.targets else Target()
    things = [thing for thing in selector.matches(target) if thing.confidence >= SURE and thing.has_depth]
    where = "".join(f" {wording.clause(constraint)}" for constraint in target.constraints)
    if not things:
        return Reply(f"I recognise no {wording.described(target)}.".replace("no thing", "nothing"), claims_all=True)
    return Reply(f"I recognise{where}: {wording.tally(things)}.", things, claims_all=True, lists=True)


def to_color(plan: Plan, selector: Selector) -> Reply:
    things = selector.some(plan.targets[0])
    text = " ".join(f"The {wording.is_(wording.name(thing, things))} {_colors(thing)}." for thing in things)
    if not plan.color:
        return Reply(text, things)
    verdict = decide(min(color_fit(thing.body, (plan.color,)) for thing in things), selector)
    return Reply(
        f"Yes, it is {plan.color}." if verdict and len(things) == 1 else f"{yes_or_no(verdict)} {text}",
        things,
        verdict=verdict,
    )


def to_describe(plan: Plan, selector: Selector) -> Reply:
    if not plan.targets:
        return to_list(plan, selector)
    thing = selector.one(plan.targets[0])
    sides = whole_box(thing)
    size = wording.joined(wording.amount(side, plan.unit) for side in sides)
    text = f"The {wording.is_(thing.label)} {_colors(thing)}, {wording.place(thing)}, and {size}."
    return Reply(text, [thing], sides)


def to_identify(plan: Plan, selector: Selector) -> Reply:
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


def _colors(thing: Thing) -> str:
    shares = color_shares(thing.body)
    return wording.joined([color for color, share in shares.items() if share > 0.5 * max(shares.values())][:3])
