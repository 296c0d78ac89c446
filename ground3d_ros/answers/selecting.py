"""From a description to the things that it means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

from ground3d_ros.answers import wording
from ground3d_ros.answers.colors import color_fit
from ground3d_ros.answers.dialogue import Dialogue
from ground3d_ros.answers.finding import Finder
from ground3d_ros.answers.ranking import SIZE_WORDS, Standing, size_fit, standings
from ground3d_ros.answers.relations import holds, holds_for_viewer, is_between
from ground3d_ros.answers.things import Thing
from ground3d_ros.backends.confidence import CLEAR, FAIR, IN_DOUBT, POSSIBLE, SURE, WORTH_NAMING
from ground3d_ros.backends.protocol import MOST_WHOLES
from ground3d_ros.language.plan import Constraint, Rank, Reference, Relation, Target
from ground3d_ros.language.things import PARTS, head
from ground3d_ros.types import Status

RIVAL_ODDS = 0.4  # a second thing that is not clear makes a name ambiguous if it has this share of the first's odds
UNSURE_BEFORE = "I was not sure of this thing when I found it."
SIDES = (Relation.LEFT_OF, Relation.RIGHT_OF, Relation.IN_FRONT_OF, Relation.BEHIND, Relation.FAR_FROM)


class NoAnswerError(Exception):
    """The question ends here, with this status and text."""

    def __init__(self, status: Status, text: str) -> None:
        super().__init__(text)
        self.status = status


@dataclass(frozen=True)
class Choice:
    """A target that several things fit."""

    target: Target
    things: Sequence[Thing]


class Selector:
    """Lives for one question, and notes on the way what makes its answer doubtful."""

    def __init__(self, finder: Finder, dialogue: Dialogue) -> None:
        self.finder = finder
        self.dialogue = dialogue
        self.pinned: dict[Target, Sequence[Thing]] = {}  # settled by the request, a follow-up or a language model
        self.chosen: list[Thing] = []
        self.choice: Choice | None = None
        self.doubts: list[str] = []
        self.guessed = False  # some doubt is about which things are meant
        self.needs_one_anchor = False  # "what is left of the mug" depends on which mug; "the chair by the mug" does not
        self.referred: dict[Target, Sequence[Thing]] = {}
        self._inspected: set[int] = set()
        self._anchors_of: dict[Target, list[Thing]] = {}

    def guess(self, doubt: str) -> None:
        self.doubts.append(doubt)
        self.guessed = True

    def doubt_outshone(self, things: Sequence[Thing], among: Sequence[Thing]) -> int:
        """Returns how many are doubted."""
        if doubted := [f"{thing.label} {thing.id}" for thing in things if is_outshone(thing, among[0])]:
            self.guess(f"I may have misnamed {wording.joined(doubted)}.")
        return len(doubted)

    def matches(self, target: Target) -> list[Thing]:
        """All that may fit, best first."""
        if target in self.pinned:
            return list(self.pinned[target])
        things = self.fitting(self._pool(target), target)
        things = self._ranked(target, target.rank, things) if target.rank else things
        if target.reference:
            self.referred[target] = likely(things)
        return things

    def fitting(self, things: list[Thing], target: Target) -> list[Thing]:
        """Those that may have the target's colours, size and relations, best first."""
        if target.colors:
            things = [
                _weigh(thing, color_fit(thing.body, target.colors) if thing.has_depth else 0.5) for thing in things
            ]
        for word in target.attributes:
            if word in SIZE_WORDS:
                things = [_weigh(thing, size_fit(thing, word, likely(things))) for thing in things]
        for constraint in target.constraints:
            things = [_weigh(thing, self.meets(thing, constraint)) for thing in things]
        return sorted((t for t in things if t.confidence >= WORTH_NAMING), key=lambda thing: -thing.confidence)

    def one(self, target: Target, besides: Sequence[Thing] = ()) -> Thing:
        return self.some(target, besides, plural=False)[0]

    def some(self, target: Target, besides: Sequence[Thing] = (), plural: bool | None = None) -> list[Thing]:
        """The thing meant, or for a plural all of them."""
        plural = target.plural if plural is None else plural
        things = _other_than(self.matches(target), besides)
        if not things:
            raise NoAnswerError(Status.NOT_FOUND, f"I have seen no {wording.described(target)}.")
        placed = [thing for thing in things if thing.has_depth]
        far = next((thing for thing in things if not thing.has_depth and thing.confidence >= SURE), None)
        if not placed or (far and not (placed[0].confidence >= SURE and _is_rival(placed[0], far))):
            text = f"I can see what may be {wording.the(target)}, but have no depth there: it is too near or far."
            raise NoAnswerError(Status.UNSURE, text)
        if far and not target.any_one and _is_rival(far, placed[0]):
            self.guess("I can see another, beyond depth range.")
        things = likely(placed)
        if things[0].confidence < SURE:
            self.guess(wording.doubt(target, things[0]))
        elif plural:
            self.doubt_outshone(things, things)
        elif not target.any_one:
            rivals = [thing for thing in things if _is_rival(thing, things[0])]
            if len(rivals) > 1:
                self.choice = self.choice or Choice(target, rivals)
        things = things if plural else things[:1]
        self.chosen += things
        return things

    def distinct(self, targets: Sequence[Target]) -> list[Thing]:
        """A different thing for each target. Where two names point at one thing, the surer name gets it."""
        order = list(range(len(targets)))
        if not any(target.reference is Reference.OTHER for target in targets):
            order.sort(key=lambda index: -_lead(self.matches(targets[index])))
        found: dict[int, list[Thing]] = {}
        for index in order:
            taken = [thing for things in found.values() for thing in things]
            found[index] = [self.one(targets[index], taken)] if len(targets) > 1 else self.some(targets[index])
        return [thing for index in sorted(found) for thing in found[index]]

    def meets(self, thing: Thing, constraint: Constraint) -> float:
        """0 to 1. With several things that fit an anchor, any of them will do."""
        if not thing.has_depth:
            return 0.5
        relation = constraint.relation
        if any(anchor.reference is Reference.VIEWER for anchor in constraint.anchors):
            if relation is Relation.BETWEEN:  # between the viewer and a thing is in front of that thing
                others = tuple(anchor for anchor in constraint.anchors if anchor.reference is not Reference.VIEWER)
                return self.meets(thing, replace(constraint, relation=Relation.IN_FRONT_OF, anchors=others))
            fit = holds_for_viewer(relation, thing.body)
            return 1 - fit if constraint.negated else fit
        if relation is Relation.HOLDING and all(head(anchor.noun) in PARTS for anchor in constraint.anchors):
            fit = min(self._has_part(thing, anchor, constraint) for anchor in constraint.anchors)
            return 1 - fit if constraint.negated else fit
        groups = [[a for a in self._anchors(anchor, constraint) if a.id != thing.id] for anchor in constraint.anchors]
        if relation is Relation.BETWEEN:
            pairs = combinations(groups[0], 2) if len(groups) == 1 else product(*groups[:2])
            fit = max((is_between(thing.body, a.body, b.body) for a, b in pairs if a.id != b.id), default=0.0)
        else:
            # Left of the mugs is left of them all; on the tables is on one of them.
            combine = [min if anchor.plural and relation in SIDES else max for anchor in constraint.anchors]
            fits = ([holds(relation, thing.body, anchor.body) for anchor in group] or [0.0] for group in groups)
            fit = min(over(values) for over, values in zip(combine, fits, strict=True))
        return 1 - fit if constraint.negated else fit

    def _has_part(self, thing: Thing, part: Target, constraint: Constraint) -> float:
        """A part that was not found may be on the far side, so its absence is never sure."""
        if thing.confidence < POSSIBLE:
            return 0.5
        if thing.id in self._inspected or len(self._inspected) < MOST_WHOLES:
            self._inspected.add(thing.id)
            if any(found.confidence >= SURE for found in self.fitting(self.finder.find(part, thing), part)):
                return 1.0
        if constraint.negated:
            self.guess(f"I saw no {wording.described(part)} on the {thing.label}, but may have missed it.")
        return IN_DOUBT + 0.04

    def order(self, things: Sequence[Thing], rank: Rank) -> list[Standing]:
        by_viewer = not rank.anchor or rank.anchor.reference is Reference.VIEWER
        anchor = None if by_viewer or not rank.anchor else self.one(rank.anchor)
        things = [thing for thing in things if not anchor or thing.id != anchor.id]
        return standings(things, rank, anchor, self.dialogue.listed) if things else []

    def _anchors(self, target: Target, constraint: Constraint) -> list[Thing]:
        if target in self.pinned or target not in self._anchors_of:  # nested relations would ask again for each thing
            self._anchors_of[target] = likely([thing for thing in self.matches(target) if thing.has_depth])
        things = self._anchors_of[target]
        if constraint.negated or constraint.relation is Relation.HOLDING:  # its absence is an answer too
            return [thing for thing in things if thing.confidence >= POSSIBLE]
        if not things:
            raise NoAnswerError(Status.NOT_FOUND, f"I have seen no {wording.described(target)}.")
        if things[0].confidence < SURE:
            self.guess(f"I am not sure that I have found {wording.the(target)}.")
        if target.plural or target.any_one:
            return things
        rivals = [thing for thing in things if _is_rival(thing, things[0])]
        if self.needs_one_anchor and len(rivals) > 1:
            self.choice = self.choice or Choice(target, rivals)
            return rivals[:1]
        return rivals

    def _pool(self, target: Target) -> list[Thing]:
        if target.reference is Reference.VIEWER:
            raise NoAnswerError(Status.NOT_UNDERSTOOD, "I can say where things are from here, but cannot see myself.")
        if target.object_id:  # "bin 3" may as well be a sign on the bin, so it must be one that was just listed
            known = target.object_id in (*self.dialogue.listed, *self.dialogue.focus)
            things = self.recall([target.object_id]) if known else []
            return [thing for thing in things if target.noun in ("", thing.label)]
        if target.reference:
            things = self._referred(target)
            if self.dialogue.guessed and any(thing.id in self.dialogue.focus for thing in things[:1]):
                self.guess(UNSURE_BEFORE)
            return things
        return self._named(target)

    def _named(self, target: Target) -> list[Thing]:
        if not target.part_of:
            return self.finder.find(target)
        wholes = self.some(target.part_of)
        if wholes[0].label == target.noun:  # after "its front wheel", "its wheels" are still the motorcycle's
            wholes = [self.finder.again(wholes[0].whole_id) or wholes[0]]
        if len(wholes) > MOST_WHOLES:
            self.doubts.append(f"I looked at only {MOST_WHOLES} of {len(wholes)} for {wording.the(target)}.")
        return [part for whole in wholes[:MOST_WHOLES] for part in self.finder.find(target, whole)]

    def _referred(self, target: Target) -> list[Thing]:
        dialogue, named = self.dialogue, bool(target.noun or target.kinds)
        if target.reference is Reference.OTHER:
            known = {*dialogue.focus[:1], *(thing.id for thing in self.chosen)}
            return [thing for thing in self._like_the_last(target) if thing.id not in known]
        if target.reference is Reference.ONE:
            things = self._like_the_last(target)
            return [thing for thing in things if thing.id in dialogue.listed] or things
        ids = dialogue.focus if not target.plural or len(dialogue.focus) > 1 else dialogue.listed or dialogue.focus
        if named:
            things = self._named(target)
            return [thing for thing in things if thing.id in ids and thing.confidence >= POSSIBLE] or things
        if dialogue.undecided:
            ids = dialogue.listed
        elif not target.plural and ids != dialogue.listed:
            ids = ids[:1]
        return self.recall(ids)

    def _like_the_last(self, target: Target) -> list[Thing]:
        if target.noun or target.kinds:
            return self._named(target)
        last = self.chosen[-1:] or self.recall(self.dialogue.listed or self.dialogue.focus[:1])
        words = replace(last[0].source, attributes=last[0].source.attributes + target.attributes)
        if len(last) > 1 and not target.attributes:
            return last
        return self.finder.find(words, self.finder.again(last[0].whole_id))

    def recall(self, ids: Sequence[int]) -> list[Thing]:
        if not ids:
            text = "I do not know which thing you mean. Name it, or ask with the conversation id of an earlier answer."
            raise NoAnswerError(Status.NOT_UNDERSTOOD, text)
        things = [thing for thing in map(self.finder.again, ids) if thing]
        if not things:
            raise NoAnswerError(Status.NOT_FOUND, "The thing that we spoke of is no longer in the map. Name it again.")
        return things

    def _ranked(self, target: Target, rank: Rank, things: list[Thing]) -> list[Thing]:
        placed = [thing for thing in things if thing.has_depth]
        order = self.order(likely(placed), rank) if placed else []
        if len(order) < rank.place:
            return []
        winner = order[rank.place - 1]
        self.doubt_outshone([winner.thing], placed)
        wider = self.order([t for t in placed if t.confidence >= min(POSSIBLE, winner.thing.confidence)], rank)
        if len(wider) >= rank.place and wider[rank.place - 1].thing.id != winner.thing.id:
            self.guess(f"There may be another {winner.thing.label}, which would change the order.")
        tied = [entry.thing for entry in order if entry is not winner and entry.ties(winner)]
        # They tie by the rank; how well each is recognised must not settle it.
        return [winner.thing, *(replace(thing, confidence=winner.thing.confidence) for thing in tied)]


def likely(things: Sequence[Thing]) -> list[Thing]:
    """The sure ones, or else the best guess."""
    return [thing for thing in things if thing.confidence >= SURE] or list(things[:1])


def is_outshone(thing: Thing, best: Thing) -> bool:
    """The more views a map has, the more look-alikes just pass for a thing in one of them."""
    return SURE <= thing.confidence < FAIR and not _is_rival(thing, best)


def _other_than(things: list[Thing], taken: Sequence[Thing]) -> list[Thing]:
    return [thing for thing in things if thing.id not in {other.id for other in taken}]


def _weigh(thing: Thing, fit: float) -> Thing:
    """A clause that clearly holds costs nothing; one that is half true leaves the thing in doubt."""
    return replace(thing, confidence=thing.confidence * min(fit / 0.8, 1.0) ** 1.5)


def _is_rival(thing: Thing, best: Thing) -> bool:
    """Whether it could as well be the one meant. Being a more typical example makes a thing no more so."""
    odds, best_odds = (one.confidence / (1.001 - one.confidence) for one in (thing, best))
    return thing.confidence >= CLEAR or odds >= RIVAL_ODDS * best_odds


def _lead(things: Sequence[Thing]) -> float:
    """How much is lost by taking the second best."""
    best, second = [*(thing.confidence for thing in things[:2]), 1e-3, 1e-3][:2]
    return best * (1 - second) / (second * (1.001 - best))
