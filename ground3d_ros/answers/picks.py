"""Which of a language model's masks stands for which thing in the question."""

from dataclasses import replace

from ground3d_ros.answers.selecting import NoAnswerError, Selector
from ground3d_ros.answers.things import Thing
from ground3d_ros.backends.confidence import POSSIBLE, SURE
from ground3d_ros.language.plan import Intent, Plan, Reference, Target
from ground3d_ros.types import Status


def pin_picks(plan: Plan | None, things: list[Thing], selector: Selector) -> Plan:
    """Pins each of the plan's things to its masks, and returns the plan that can then be answered."""
    if not plan:
        selector.doubts.append("I could not tell what to measure; the model's own words are in model_text.")
    if any(thing.confidence < SURE for thing in things):
        selector.guess("The model's masks are weak.")
    # A weak mask is a guess at this thing, not evidence that there is none.
    things = [replace(thing, confidence=max(thing.confidence, POSSIBLE)) for thing in things]
    if not plan or not plan.targets or plan.intent is Intent.IDENTIFY:
        plan = Plan(Intent.FIND, (Target(plural=True),))
    if plan.intent in (Intent.COUNT, Intent.LIST):
        selector.doubts.append("The model marks only some of the things that fit.")

    mentioned = [target for target in dict.fromkeys(plan.walk()) if target.reference is not Reference.VIEWER]
    anchors = [*(plan.constraint.anchors if plan.constraint else ()), plan.rank and plan.rank.anchor]
    subjects = [target for target in (*plan.targets, *anchors) if target in mentioned]
    owned = _by_name(things, mentioned)
    # What the model calls by another name stands for the things still unaccounted for, in the order asked.
    unnamed = [thing for thing in things if not any(thing in own for own in owned.values())]
    for target in subjects:
        if not owned[target]:
            takes = len(unnamed) if target.plural and len(subjects) == 1 else 1
            owned[target], unnamed = unnamed[:takes], unnamed[takes:]
        if not owned[target]:
            raise NoAnswerError(Status.UNSURE, "The model's reply does not select all the things asked about.")
    selector.pinned.update({target: own for target, own in owned.items() if own})
    for target in subjects:
        for constraint in target.constraints:
            is_testable = all(owned.get(anchor, True) for anchor in constraint.anchors)
            if is_testable and max(selector.meets(thing, constraint) for thing in owned[target]) < 0.5:
                selector.guess("The model's masks do not lie as the question describes.")
    return plan


def _by_name(things: list[Thing], targets: list[Target]) -> dict[Target, list[Thing]]:
    """Masks of one name go in turn to the targets of that name, and the rest of them to the first."""
    owned: dict[Target, list[Thing]] = {target: [] for target in targets}
    for thing in things:
        label = f" {thing.label.lower()}"
        named = [
            target
            for target in targets
            if any(label.endswith((f" {noun}", f" {noun}s")) for noun in (target.noun, *target.kinds) if noun)
        ]
        if named:
            owned[next((target for target in named if not owned[target]), named[0])].append(thing)
    return owned
