"""What a conversation remembers, so that "it" and "the other one" have a meaning."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

from ground3d_ros.language.plan import Plan, Target

MOST_CONVERSATIONS = 256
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
    def __init__(self) -> None:
        self._by_id: OrderedDict[str, Dialogue] = OrderedDict()

    def get(self, conversation_id: str) -> Dialogue:
        if not conversation_id:
            return Dialogue()
        dialogue = self._by_id.setdefault(conversation_id, Dialogue())
        self._by_id.move_to_end(conversation_id)
        if len(self._by_id) > MOST_CONVERSATIONS:
            self._by_id.popitem(last=False)
        return dialogue
