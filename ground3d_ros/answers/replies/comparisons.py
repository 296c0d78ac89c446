"""Replies to which, and to how things lie to one another."""

from dataclasses import replace

import numpy as np

from ground3d_ros.answers import wording
from ground3d_ros.answers.measuring import gap
from ground3d_ros.answers.relations import holds
from ground3d_ros.answers.replies.common import TOO_CLOSE, Reply, decide, pair_of, yes_or_no
from ground3d_ros.answers.replies.presence import to_find
from ground3d_ros.answers.selecting import NoAnswerError, Selector
from ground3d_ros.answers.things import Thing
from ground3d_ros.language.plan import Intent, Plan, Reference, Relation
from ground3d_ros.types import Status


def to_choose(plan: Plan, selector: Selector) -> Reply:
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
        f"the {wording.is_(wording.name(thing, things))} {wording.amount(entry, plan.unit)}"
        for thing, entry in measured
    )
    by_id = {thing.id: entry for thing, entry in measured}
    if plan.intent is Intent.COMPARE:
        verdict = winner.thing.id == things[0].id
        text = f"{yes_or_no(verdict)[:-1]}: {facts}." if facts else yes_or_no(verdict)
        return Reply(text, things, [by_id[thing.id] for thing in things if thing.id in by_id], verdict)
    things = [winner.thing, *(thing for thing in things if thing.id != winner.thing.id)]
    text = f"The {wording.name(winner.thing, things)}{': ' + facts if facts else ''}."
    return Reply(text, things, [by_id[thing.id] for thing in things if thing.id in by_id])


def to_verify(plan: Plan, selector: Selector) -> Reply:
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
    verdict = decide(max(fits) if target.any_one else min(fits), selector)
    subject = subjects[int(np.argmax(fits) if target.any_one else np.argmin(fits))]
    found = replace(constraint, negated=constraint.negated == verdict)
    text = f"{yes_or_no(verdict)} The {wording.statement(wording.name(subject, subjects), found)}."
    things = [subject, *(thing for thing in subjects if thing is not subject), *others]
    return Reply(text, things, verdict=verdict, claims_all=not others and verdict != target.any_one and len(things) > 1)


def to_direction(plan: Plan, selector: Selector) -> Reply:
    if len(plan.targets) < 2 or plan.targets[1].reference is Reference.VIEWER:
        return to_find(replace(plan, targets=plan.targets[:1]), selector)
    first, second = pair_of(plan, selector)
    groups = (
        (Relation.ON, Relation.IN, Relation.ABOVE, Relation.UNDER),
        (Relation.LEFT_OF, Relation.RIGHT_OF),
        (Relation.IN_FRONT_OF, Relation.BEHIND),
    )
    found = [next((r for r in group if holds(r, first.body, second.body) > 0.6), None) for group in groups]
    words = wording.joined(wording.RELATIONS[relation] for relation in found if relation)
    if not words:
        selector.doubts.append(TOO_CLOSE)
    text = f"The {wording.is_(first.label)} {words or 'in line with'} the {second.label}."
    return Reply(text, (first, second), [gap(first, second)])
