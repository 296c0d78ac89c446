"""One question, from its plan to its answer."""

import re
from dataclasses import replace

import numpy as np

from ground3d_ros.answers import wording
from ground3d_ros.answers.dialogue import Dialogue
from ground3d_ros.answers.finding import Finder
from ground3d_ros.answers.intents import Reply, reply
from ground3d_ros.answers.selecting import NoAnswerError, Selector, likely
from ground3d_ros.answers.things import POSSIBLE, SURE, Thing
from ground3d_ros.backends.protocol import Grounding
from ground3d_ros.language.plan import Intent, Plan, Reference, Target
from ground3d_ros.types import Answer, Request, Status

POINT_REACH_M = 0.1


class Turn:
    def __init__(self, request: Request, finder: Finder, dialogue: Dialogue, unread: str) -> None:
        """`unread` is a sentence on what the backend has not looked at, if anything."""
        self._request = request
        self._finder = finder
        self._dialogue = dialogue
        self._unread = unread
        self._selector = Selector(finder, dialogue)

    def by_plan(self, plan: Plan) -> Answer:
        """The shared code resolves the whole description."""
        try:
            plan = self._continued(plan)
            self._pin_request(plan)
            if plan.unchecked:
                self._selector.doubts.append(f"I did not check {wording.joined(map(repr, plan.unchecked))}.")
            return self._conclude(plan, reply(plan, self._selector))
        except NoAnswerError as error:
            return self._give_up(error)

    def by_picks(self, plan: Plan | None, grounding: Grounding) -> Answer:
        """A language model has resolved it; its picks stand for the plan's targets, in order."""
        self._dialogue.history.append((self._request.question, grounding.words))
        words = re.sub(r"</?p>|<SEG>", "", grounding.words).strip()
        things = [thing for thing in self._finder.adopt(grounding.picks, Target()) if thing.has_depth]
        try:
            if not things:
                raise NoAnswerError(Status.UNSURE, "The model's reply selects no points, so nothing backs it.")
            plan = self._pin_picks(plan, things)
            answer = self._conclude(plan, reply(plan, self._selector))
        except NoAnswerError as error:
            answer = self._give_up(error)
        return replace(answer, model_text=words)

    def _continued(self, plan: Plan) -> Plan:
        """The earlier question, if this one only settles or replaces its target."""
        dialogue, earlier = self._dialogue, self._dialogue.plan
        decided, dialogue.decided = dialogue.decided, {}
        if not earlier or plan.intent is not Intent.FIND:
            return plan
        if plan.follows_up and earlier.targets:
            if plan.unit and plan.targets == (Target(reference=Reference.IT),):  # "in inches?"
                for target, object_id in zip(earlier.targets, dialogue.focus, strict=False):
                    if not target.plural:
                        self._selector.pinned[target] = [self._known(object_id)]
                return replace(earlier, unit=plan.unit)
            targets = plan.targets + earlier.targets[len(plan.targets) :]
            return replace(earlier, targets=targets, unit=plan.unit or earlier.unit)
        target = plan.targets[0]
        chooses = target.reference in (Reference.ONE, Reference.OTHER) and len(plan.targets) == 1
        if dialogue.undecided and chooses:
            chosen = self._selector.one(target)
            if self._selector.choice:  # still several: the earlier question stays open
                self._selector.choice = replace(self._selector.choice, target=dialogue.undecided)
            dialogue.decided = decided | {dialogue.undecided: chosen.id}
            for settled, object_id in dialogue.decided.items():
                self._selector.pinned[settled] = [self._known(object_id)]
            return earlier
        return plan

    def _pin_request(self, plan: Plan) -> None:
        """An object id or a point says which thing the question's "it", or else its first thing, is."""
        request = self._request
        if not (request.object_id or request.point):
            return
        pronouns = [target for target in plan.walk() if target.reference is Reference.IT]
        if not (pronouns or plan.targets):
            return
        target = (pronouns or plan.targets)[0]
        if request.object_id:
            thing = self._known(request.object_id)
            while thing.whole_id == 0 and target.part_of:
                target = target.part_of
            if target.noun and not any(other.id == thing.id for other in self._named(target, thing)):
                self._selector.doubts.append(f"I know object {thing.id} as the {thing.label}, not the {target.noun}.")
        else:
            thing = self._pointed_at(target)
        self._selector.pinned[target] = [thing]

    def _named(self, target: Target, thing: Thing) -> list[Thing]:
        things = self._finder.find(target, self._finder.again(thing.whole_id))
        return [other for other in things if other.confidence >= min(POSSIBLE, thing.confidence)]

    def _known(self, object_id: int) -> Thing:
        thing = self._finder.again(object_id)
        if not thing:
            raise NoAnswerError(Status.NOT_FOUND, f"There is no object {object_id} in the map. Ask for it by name.")
        return thing

    def _pointed_at(self, target: Target) -> Thing:
        things = [thing for thing in self._selector.matches(replace(target, reference=None)) if thing.has_depth]
        reach_m = {thing.id: float(thing.body.tree.query(self._request.point)[0]) for thing in things}
        things = likely([thing for thing in things if reach_m[thing.id] < POINT_REACH_M])
        if not things:
            raise NoAnswerError(Status.NOT_FOUND, f"I recognise no {wording.described(target)} at that point.")
        # Within a sample's spacing the smaller thing is meant: the mug, not its table.
        return min(things, key=lambda thing: (reach_m[thing.id] // 0.02, np.prod(thing.body.box.size)))

    def _pin_picks(self, plan: Plan | None, things: list[Thing]) -> Plan:
        selector = self._selector
        if self._request.object_id:
            things[0] = self._known(self._request.object_id)
        if not plan or not plan.targets or plan.intent is Intent.IDENTIFY:
            plan = Plan(Intent.FIND, (Target(plural=True),))
        anchors = [*(plan.constraint.anchors if plan.constraint else ()), plan.rank and plan.rank.anchor]
        subjects = [t for t in (*plan.targets, *anchors) if t and t.reference is not Reference.VIEWER]
        if len(things) < len(subjects):
            text = f"The model's reply selects {len(things)} of the {len(subjects)} things asked about."
            raise NoAnswerError(Status.UNSURE, text)
        if plan.intent in (Intent.COUNT, Intent.LIST):
            selector.doubts.append("The model marks only some of the things that fit.")
        if any(thing.confidence < SURE for thing in things):
            selector.doubts.append("The model's masks are weak.")
        several = len(subjects) == 1 and (subjects[0].plural or plan.intent in (Intent.COUNT, Intent.LIST))
        for index, target in enumerate(subjects):
            # A weak mask is a guess at this thing, not evidence that there is none.
            own = things if several else [things[index]]
            selector.pinned[target] = [replace(thing, confidence=max(thing.confidence, POSSIBLE)) for thing in own]
        return plan

    def _give_up(self, error: NoAnswerError) -> Answer:
        self._dialogue.focus, self._dialogue.undecided = (), None  # "it" must not fall back on an older thing
        if error.status is Status.NOT_FOUND and self._unread:
            return Answer(Status.UNSURE, f"{error} {self._unread}")
        return Answer(error.status, str(error))

    def _conclude(self, plan: Plan, said: Reply) -> Answer:
        choice, doubts, dialogue = self._selector.choice, self._selector.doubts, self._dialogue
        if self._unread and (said.claims_all or any(target.rank for target in plan.walk())):
            doubts.append(self._unread)
        things, text = list(said.things), said.text
        status = Status.UNSURE if doubts else Status.OK
        if choice:
            status = Status.AMBIGUOUS
            things += [rival for rival in choice.things if rival.id not in {thing.id for thing in things}]
            text = f"{len(choice.things)} things fit: {wording.places(choice.things)}. Which one?"
            text += "" if plan.intent is Intent.FIND and not plan.targets[0].part_of else f" For the first: {said.text}"
        objects = tuple(thing.grounded() for thing in things)
        request = self._request
        now_s = self._finder.surroundings.snapshot.stamp_s if request.now_s is None else request.now_s
        age_s = max((now_s - found.last_seen_s for found in objects), default=0.0)
        if status is Status.OK and 0 < request.max_age_s < age_s:
            status = Status.STALE
            doubts.append(f"It was last seen {age_s:.1f} s ago.")
        dialogue.plan, dialogue.undecided = plan, choice.target if choice else None
        dialogue.focus = tuple(thing.id for thing in said.things)
        if choice or said.lists:
            dialogue.listed = tuple(thing.id for thing in (choice.things if choice else said.things))
        elif not set(dialogue.focus) & set(dialogue.listed):
            dialogue.listed = ()
        return Answer(status, " ".join([text, *dict.fromkeys(doubts)]), said.verdict, objects, tuple(said.measurements))
