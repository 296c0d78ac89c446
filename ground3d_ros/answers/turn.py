"""One question, from its plan to its answer."""

import re
from dataclasses import replace

import numpy as np

from ground3d_ros.answers import wording
from ground3d_ros.answers.dialogue import Dialogue
from ground3d_ros.answers.finding import Finder
from ground3d_ros.answers.follow_ups import asked_again, continued
from ground3d_ros.answers.picks import pin_picks
from ground3d_ros.answers.replies import Reply, reply
from ground3d_ros.answers.selecting import NoAnswerError, Selector, likely
from ground3d_ros.answers.things import Thing
from ground3d_ros.backends.confidence import POSSIBLE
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
        selector = self._selector
        try:
            plan = continued(plan, selector)
            self._pin_request(plan)
            if plan.unchecked:
                selector.guess(f"I did not check {wording.joined(map(repr, plan.unchecked))}.")
            selector.needs_one_anchor = plan.intent in (Intent.LIST, Intent.COUNT)
            return self._conclude(plan, reply(plan, selector))
        except NoAnswerError as error:
            return self._give_up(plan, error)

    def by_picks(self, plan: Plan | None, grounding: Grounding) -> Answer:
        """A language model has resolved it, and its picks stand for the plan's targets."""
        request, selector = self._request, self._selector
        self._dialogue.history.append((request.question, grounding.words))
        words = re.sub(r"</?p>|<SEG>", "", grounding.words).strip()
        things = [thing for thing in self._finder.adopt(grounding.picks, Target()) if thing.has_depth]
        try:
            if not things:
                raise NoAnswerError(Status.UNSURE, "The model's reply selects no points, so nothing backs it.")
            if request.object_id and request.object_id not in {thing.id for thing in things}:
                selector.guess(f"The model did not select object {request.object_id}.")
            if request.point and min(thing.body.tree.query(request.point)[0] for thing in things) > POINT_REACH_M:
                selector.guess("The model selected nothing at that point.")
            plan = pin_picks(plan and asked_again(plan, self._dialogue), things, selector)
            answer = self._conclude(plan, reply(plan, selector))
        except NoAnswerError as error:
            answer = self._give_up(plan, error)
        return replace(answer, model_text=words)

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
                self._selector.guess(f"I know object {thing.id} as the {thing.label}, not the {target.noun}.")
            self._selector.pinned[target] = self._selector.fitting([thing], target)
        else:
            self._selector.pinned[target] = [self._pointed_at(target)]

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

    def _give_up(self, plan: Plan | None, error: NoAnswerError) -> Answer:
        self._dialogue.lose_thread(plan)
        if error.status is Status.NOT_FOUND and self._unread:
            return Answer(Status.UNSURE, f"{error} {self._unread}")
        return Answer(error.status, str(error))

    def _conclude(self, plan: Plan, said: Reply) -> Answer:
        choice, doubts, dialogue = self._selector.choice, self._selector.doubts, self._dialogue
        for caveat in self._finder.caveats:
            self._selector.guess(caveat)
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
        dialogue.focus, dialogue.guessed = tuple(thing.id for thing in said.things), self._selector.guessed
        meant = {**self._selector.referred, **self._selector.pinned}
        dialogue.meant = {
            target: tuple(thing.id for thing in found)
            for target, found in meant.items()
            if target != dialogue.undecided
        }
        if choice or said.lists:
            dialogue.listed = tuple(thing.id for thing in (choice.things if choice else said.things))
        elif not set(dialogue.focus) & set(dialogue.listed):
            dialogue.listed = ()
        return Answer(status, " ".join([text, *dict.fromkeys(doubts)]), said.verdict, objects, tuple(said.measurements))
