"""What a conversation remembers, so that "it" and "the other one" have a meaning."""

import sys
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass

from ground3d_ros.language.plan import Plan, Target

MOST_TURNS = 8


@dataclass
class Dialogue:
    focus: tuple[int, ...] = ()  # the ids that the last answer was about
    guessed: bool = False  # it was not sure that they were the things meant
    listed: tuple[int, ...] = ()  # the last ids that were offered to choose from, or listed
    plan: Plan | None = None  # the last question
    undecided: Target | None = None  # its target that several things fit
    meant: dict[Target, tuple[int, ...]] = field(default_factory=dict)  # what its pronouns and choices stood for
    history: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=MOST_TURNS))

    def lose_thread(self, plan: Plan | None) -> None:
        """After a question that found nothing, "it" must not fall back on an older thing, nor "and ...?" on an older
        question. One that was not understood may have been a try at an open choice, which then stays open."""
        self.focus = ()
        if plan or not self.undecided:
            self.plan, self.undecided, self.meant = plan, None, {}


class Dialogues:
    def __init__(self, budget_bytes: int) -> None:
        """The longest silent go first."""
        self.nbytes = self.evicted = 0
        self._budget_bytes = budget_bytes
        self._by_id: OrderedDict[str, tuple[Dialogue, int]] = OrderedDict()

    @contextmanager
    def open(self, conversation_id: str) -> Iterator[Dialogue]:
        """An empty id gets one that is not kept."""
        dialogue, size = self._by_id.pop(conversation_id, (Dialogue(), 0))
        self.nbytes -= size
        try:
            yield dialogue
        finally:
            if conversation_id:
                size = _size((conversation_id, dialogue))
                self._by_id[conversation_id] = dialogue, size
                self.nbytes += size
            while self.nbytes > self._budget_bytes:
                self.nbytes -= self._by_id.popitem(last=False)[1][1]
                self.evicted += 1


def _size(value: object) -> int:
    """Bytes, with all that it holds. What it holds twice counts twice."""
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    parts = value.items() if isinstance(value, dict) else value if isinstance(value, (tuple, deque)) else ()
    return sys.getsizeof(value) + sum(map(_size, parts))
