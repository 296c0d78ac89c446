"""What the kinds of question share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ground3d_ros.answers import wording
from ground3d_ros.answers.selecting import NoAnswerError, Selector
from ground3d_ros.answers.things import Thing
from ground3d_ros.language.plan import Constraint, Intent, Plan, Relation
from ground3d_ros.types import Measurement, Status

TOO_CLOSE = "It is too close to call."


@dataclass(frozen=True)
class Reply:
    text: str
    things: Sequence[Thing] = ()
    measurements: Sequence[Measurement] = ()
    verdict: bool | None = None
    claims_all: bool = False  # true only if nothing was missed: a "no", a count, a list
    lists: bool = False  # its things are a list that a follow-up may choose from


def for_any(answer: Callable[[Plan, Selector], Reply]) -> Callable[[Plan, Selector], Reply]:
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


def anchors_of(constraint: Constraint, selector: Selector) -> list[Thing]:
    things = selector.distinct(constraint.anchors)
    if constraint.relation is Relation.BETWEEN and len(things) != 2:
        raise NoAnswerError(Status.NOT_FOUND, f"That needs two things, and I see {wording.places(things)}.")
    return things


def pair_of(plan: Plan, selector: Selector) -> list[Thing]:
    return anchors_of(Constraint(Relation.BETWEEN, plan.targets), selector)


def decide(fit: float, selector: Selector) -> bool:
    if 0.3 < fit < 0.7:
        selector.doubts.append(TOO_CLOSE)
    return fit >= 0.5


def yes_or_no(verdict: bool) -> str:
    return "Yes." if verdict else "No."
