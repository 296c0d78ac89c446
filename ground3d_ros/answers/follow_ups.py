"""Questions that lean on the one before: "the left one", "and the table?", "in inches?"."""

from dataclasses import replace

from ground3d_ros.answers.dialogue import Dialogue
from ground3d_ros.answers.selecting import UNSURE_BEFORE, Selector
from ground3d_ros.language.plan import Intent, Plan, Reference, Target


def continued(plan: Plan, selector: Selector) -> Plan:
    """The earlier question if this one only settles or replaces its target, with its pronouns meaning what they did."""
    dialogue, earlier = selector.dialogue, selector.dialogue.plan
    if not earlier or plan.intent is not Intent.FIND:
        return plan
    meant = dict(dialogue.meant)
    if plan.follows_up and plan.unit and plan.targets == (Target(reference=Reference.IT),):
        again = replace(earlier, unit=plan.unit)
    elif dialogue.undecided and len(plan.targets) == 1 and _chooses(plan.targets[0], dialogue.undecided, selector):
        meant[dialogue.undecided] = (selector.one(plan.targets[0]).id,)
        if selector.choice:  # still several: the earlier question stays open
            selector.choice = replace(selector.choice, target=dialogue.undecided)
        again = earlier
    elif plan.follows_up and earlier.targets:
        meant = {target: ids for target, ids in meant.items() if target not in set(plan.walk())}
        again = asked_again(plan, dialogue)
    else:
        return plan
    for target in again.walk():
        if meant.get(target):
            selector.pinned[target] = selector.recall(meant[target])
            if dialogue.guessed and target != dialogue.undecided:
                selector.guess(UNSURE_BEFORE)
    return again


def _chooses(target: Target, undecided: Target, selector: Selector) -> bool:
    """Whether it picks from the things on offer, rather than asking where something is."""
    if not target.noun:
        return target.reference in (Reference.ONE, Reference.OTHER) or bool(target.object_id)
    narrows = target != Target(target.noun) and not target.plural and not target.part_of
    labels = {thing.label for thing in selector.recall(selector.dialogue.listed)}
    if not narrows or target.noun not in {undecided.noun, *labels}:
        return False
    return any(thing.id in selector.dialogue.listed for thing in selector.matches(target)[:1])


def asked_again(plan: Plan, dialogue: Dialogue) -> Plan:
    """For "and the table?", the last question about the table. Any other plan is returned as it is."""
    earlier = dialogue.plan
    if not (plan.follows_up and earlier and earlier.targets):
        return plan
    old, new = earlier.targets[0], plan.targets[0]
    if earlier.intent in (Intent.EXISTS, Intent.COUNT, Intent.LIST) and old.constraints and not new.constraints:
        if earlier.intent is Intent.LIST and not (old.noun or old.kinds):  # "what is on the table", "and the shelf?"
            new = replace(old, constraints=(replace(old.constraints[0], anchors=(new,)), *old.constraints[1:]))
        else:  # "is there a mug on the table", "and a bowl?"
            new = replace(new, constraints=old.constraints)
    targets = (new, *plan.targets[1:], *earlier.targets[len(plan.targets) :])
    return replace(earlier, targets=targets, unit=plan.unit or earlier.unit)
