"""Questions and answers about one labelled view. Every number is measured from the points that the view shows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
from numpy.random import Generator

from ground3d_ros.backends.point_language.clouds import NOTICEABLE_GAP_M, traits_of
from ground3d_ros.geometry.boxes import upright_box
from ground3d_ros.geometry.gaps import nearest_pair
from ground3d_ros.training.rooms.catalog import KINDS, PART_USES
from ground3d_ros.training.samples import NOTHING, Dialogue, Exchange
from ground3d_ros.types import Array

MOST_SUBJECTS = 8
CLEAR_LEAD = 3.0  # in noticeable steps: a nearer call is not asked about
USES = {kind.name: kind.use for kind in KINDS}
FIND = (
    *("Where is {a}?", "Find {a}.", "Mark {a}.", "Segment {a}.", "Show me {a}.", "Point out {a}.", "Locate {a}."),
    *("Pick up {a}.", "Go to {a}.", "I am looking for {a}.", "Can you highlight {a}?", "{a}"),
)
NEED = ("I need something to {use}.", "What could I use to {use}?", "Find something to {use}.")
PART_NEED = ("Which part of {a} do I {use}?", "What do I {use} on {a}?")
SIZE = ("How big is {a}?", "What are the dimensions of {a}?", "Measure {a}.", "What size is {a}?")
SIDES = {"length": "long", "width": "wide", "thickness": "thick", "height": "tall"}
SIDE = ("How {adjective} is {a}?", "What is the {side} of {a}?", "Mark {a} and give its {side}.")
GAP = ("How far is {a} from {b}?", "What is the distance between {a} and {b}?", "How much room is between {a} and {b}?")
LARGER = ("Which is bigger, {a} or {b}?", "Is {a} larger than {b}?")
NEARER = ("Which is nearer, {a} or {b}?", "Is {a} closer to me than {b}?", "Is {a} further from the camera than {b}?")
BESIDE = ("Is {a} left or right of {b}?", "Is {a} on the left of {b}?", "Is {a} to the right of {b}?")
EXISTS = ("Is there {a}?", "Do you see {a}?", "Is there {a} in the room?", "Can you find {a} anywhere?")
# The word that the answer uses, the trait and its sign, and how a question may put it.
PICKS = (
    ("leftmost", 0, 1, ("the leftmost {}", "the left {}", "the {} on the left")),
    ("rightmost", 0, -1, ("the rightmost {}", "the right {}", "the {} on the right")),
    ("farthest", 1, 1, ("the farthest {}", "the furthest {}", "the {} farthest from me")),
    ("nearest", 1, -1, ("the nearest {}", "the closest {}", "the {} nearest to me")),
    ("tallest", 2, 1, ("the tallest {}", "the taller {}")),
    ("shortest", 2, -1, ("the shortest {}", "the shorter {}")),
    ("biggest", 3, 1, ("the biggest {}", "the largest {}", "the bigger {}")),
    ("smallest", 3, -1, ("the smallest {}", "the smaller {}")),
)
BY_ANCHOR = ("the {} nearest to {}", "the {} closest to {}", "the {} next to {}")


@dataclass(frozen=True, eq=False)
class Item:
    """A labelled object or part."""

    id: int
    name: str
    seen: Array  # (N, 3) in the viewer's frame: x forward, y left, z up
    whole_id: int | None = None

    @cached_property
    def sides_m(self) -> dict[str, float]:
        """The paper's three sides go by size, whichever way they point."""
        size_m = upright_box(self.seen).size
        return dict(zip(SIDES, [*sorted(size_m, reverse=True), size_m[2]], strict=True))

    @cached_property
    def traits(self) -> Array:
        return traits_of(self.seen)

    def gap_m(self, other: "Item") -> float:
        return float(np.linalg.norm(np.subtract(*nearest_pair(self.seen, other.seen))))


@dataclass(frozen=True)
class Mention:
    item: Item
    words: str  # in a question
    phrase: str  # in an answer
    anchor: "Mention | None" = None

    @property
    def tagged(self) -> str:
        return f"<p>{self.phrase}</p><SEG>" + (f" by the {self.anchor.tagged}" if self.anchor else "")

    @property
    def targets(self) -> tuple[tuple[str, int | str], ...]:
        level = "object" if self.item.whole_id is None else "part"
        return ((level, self.item.id), *(self.anchor.targets if self.anchor else ()))

    @property
    def triple(self) -> str:
        return " x ".join(f"{side_m:.2f} m" for side_m in list(self.item.sides_m.values())[:3])


class Asker:
    def __init__(self, items: Sequence[Item], in_view: Sequence[str], rng: Generator) -> None:
        """`in_view` names every object that shows at all, also those too small to be asked about."""
        self._rng, counts = rng, Counter(in_view)
        self._objects = [item for item in items if item.whole_id is None]
        # Beside an office chair, "the chair" could mean either.
        alone = [o for o in self._objects if sum(f" {name}".endswith(f" {o.name}") for name in in_view) == 1]
        self._named = self._some([Mention(item, f"the {item.name}", item.name) for item in alone], MOST_SUBJECTS)
        self._repeated = [name for name, count in counts.items() if count > 1]
        parts = [(whole, item) for whole in self._named for item in items if item.whole_id == whole.item.id]
        self._parts = [
            (whole, Mention(part, f"the {part.name} of {whole.words}", f"{whole.phrase} {part.name}"))
            for whole, part in self._some(parts, MOST_SUBJECTS)
        ]

    def dialogues(self, absent: Sequence[str], picks: bool) -> list[Dialogue]:
        """`picks` adds questions that choose among things of one name, as seen from the viewer."""
        parts = [part for _, part in self._parts]
        singles = [
            *(one for mention in self._named + parts for one in self._about(mention)),
            *self._uses(),
            *(one for a, b in self._some(list(permutations(self._named, 2)), 2) for one in self._pair(a, b)),
            *(one for a, b in self._some(list(permutations(parts, 2)), 1) for one in self._pair(a, b)),
            *self._existence(absent),
            *(self._picks() if picks else ()),
        ]
        return [*((one,) for one in singles), *self._talks()]

    def _about(self, a: Mention) -> Iterator[Exchange]:
        yield self._find(a)
        yield self._side(a)
        if self._rng.random() < 0.4:
            yield self._size(a)

    def _find(self, a: Mention, task: str = "named_grounding") -> Exchange:
        return self._ask(task, FIND, f"The {a.tagged}.", a)

    def _size(self, a: Mention) -> Exchange:
        return self._ask("scale_estimation", SIZE, f"The {a.tagged} is {a.triple}.", a)

    def _side(self, a: Mention) -> Exchange:
        side = self._one([*SIDES, "height"])
        answer = f"The {a.tagged} is {a.item.sides_m[side]:.2f} m {SIDES[side]}."
        return self._ask("grounded_dimension_reasoning", SIDE, answer, a, side=side, adjective=SIDES[side])

    def _uses(self) -> Iterator[Exchange]:
        for a in self._some([a for a in self._named if a.phrase in USES], 2):
            yield self._ask("functional_object_grounding", NEED, f"The {a.tagged}.", a, use=USES[a.phrase])
        for whole, part in self._some([pair for pair in self._parts if pair[1].item.name in PART_USES], 2):
            asked, use = replace(part, words=whole.words), PART_USES[part.item.name]
            yield self._ask("functional_part_grounding", PART_NEED, f"The {part.tagged}.", asked, use=use)

    def _pair(self, a: Mention, b: Mention) -> Iterator[Exchange]:
        gap = f"The {a.tagged} is {a.item.gap_m(b.item):.2f} m from the {b.tagged}."
        yield self._ask("distance_estimation", GAP, gap, a, b)
        left, further, _, larger = a.item.traits - b.item.traits
        if abs(larger) > CLEAR_LEAD and self._rng.random() < 0.3:
            verdict = f"The {(a if larger > 0 else b).phrase} is bigger."
            answer = f"The {a.tagged} is {a.triple} and the {b.tagged} is {b.triple}. {verdict}"
            yield self._ask("scale_comparison_size", LARGER, answer, a, b)
        if abs(further) > CLEAR_LEAD:
            answer = f"The {a.tagged} is {'further' if further > 0 else 'nearer'} than the {b.tagged}."
            yield self._ask("relative_depth_forward", NEARER, answer, a, b)
        if abs(left) > CLEAR_LEAD:
            answer = f"The {a.tagged} is {'left' if left > 0 else 'right'} of the {b.tagged}."
            yield self._ask("relative_position_forward_reasoning", BESIDE, answer, a, b)

    def _existence(self, absent: Sequence[str]) -> Iterator[Exchange]:
        """The phrase comes before the verdict, so that its mask can say no where the words do not."""
        cases = [(a.phrase, a.item.id, "") for a in self._some(self._named, 2)]
        for name, label, negation in [*cases, *((name, NOTHING, "not ") for name in absent)]:
            question = self._one(EXISTS).format(a=f"{'an' if name[0] in 'aeiou' else 'a'} {name}")
            answer = f"The <p>{name}</p><SEG> is {negation}here."
            yield Exchange("existence_verification", question, answer, (("object", label),))

    def _picks(self) -> Iterator[Exchange]:
        for name in self._repeated:
            if len(peers := [item for item in self._objects if item.name == name]) < 2:
                continue
            for word, trait, sign, wordings in self._some(PICKS, 4):
                if best := _clear_first(peers, [sign * peer.traits[trait] for peer in peers]):
                    a = Mention(best, self._one(wordings).format(name), f"{word} {name}")
                    task = "grounding_by_size" if trait > 1 else "grounding_by_relation"
                    yield replace(self._side(a), task=task) if self._rng.random() < 0.2 else self._find(a, task)
            for anchor in self._some(self._named, 1):
                if best := _clear_first(peers, [-peer.gap_m(anchor.item) / NOTICEABLE_GAP_M for peer in peers]):
                    a = Mention(best, self._one(BY_ANCHOR).format(name, anchor.words), f"adjacent {name}", anchor)
                    yield self._find(a, "grounding_by_relation")

    def _talks(self) -> Iterator[Dialogue]:
        for a in self._some(self._named, 2):
            it = replace(a, words="it")
            later = [self._side(it), self._side(it), self._size(it)]
            later += [next(self._pair(it, b)) for b in self._some([b for b in self._named if b is not a], 1)]
            later += [self._find(replace(p, words=f"its {p.item.name}")) for whole, p in self._parts if whole is a][:1]
            yield (self._find(a), *self._some(later, int(self._rng.integers(1, 3))))

    def _ask(self, task: str, wordings: Sequence[str], answer: str, *mentions: Mention, **words: str) -> Exchange:
        question = self._one(wordings).format(**dict(zip("ab", (m.words for m in mentions), strict=False)), **words)
        if self._rng.random() < 0.2:  # as people type
            question = question.lower().rstrip(".?")
        return Exchange(task, question, answer, tuple(target for mention in mentions for target in mention.targets))

    def _one(self, options: Sequence[str]) -> str:
        return options[int(self._rng.integers(len(options)))]

    def _some(self, options: Sequence[Any], most: int) -> list[Any]:
        return [options[index] for index in self._rng.permutation(len(options))[:most]]


def _clear_first(items: Sequence[Item], values: Sequence[float]) -> Item | None:
    *_, second, first = np.argsort(values)
    return items[first] if values[first] - values[second] > CLEAR_LEAD else None
