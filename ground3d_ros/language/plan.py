"""What a question asks for, as types."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from ground3d_ros.types import Ground3dError, Quantity

COLORS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "beige", "black", "white", "grey")
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


class NotUnderstoodError(Ground3dError):
    """The question has no plan. The message names the words that were not understood."""


class Intent(Enum):
    FIND = auto()  # one or more targets; a bare phrase too, which is how a follow-up chooses
    MEASURE = auto()  # `quantities` of each target, all three sides if empty; GAP takes exactly two targets
    EXISTS = auto()  # one target
    COUNT = auto()  # one target
    LIST = auto()  # one target, often without a noun: "what is on the table?"
    COLOR = auto()  # one target; with `color` set, a yes/no question
    IDENTIFY = auto()  # one target: "what is it?"
    DESCRIBE = auto()  # the scene if there is no target
    CHOOSE = auto()  # which of two or more targets comes first by `rank`
    COMPARE = auto()  # yes/no: the first of two targets comes before the second by `rank`
    EXCEEDS = auto()  # yes/no: one quantity, as in MEASURE, is over `limit_m` (under it if not `over`)
    VERIFY = auto()  # yes/no: the one target meets `constraint`
    DIRECTION = auto()  # where the first target is as seen against the second, which may be the viewer
    FITS = auto()  # yes/no: the one target would fit ON, IN, UNDER or BETWEEN the anchors of `constraint`
    PICK = auto()  # one target
    GO_TO = auto()  # one target


class Relation(Enum):
    LEFT_OF = auto()
    RIGHT_OF = auto()
    IN_FRONT_OF = auto()
    BEHIND = auto()
    ON = auto()
    ABOVE = auto()
    UNDER = auto()
    IN = auto()
    HOLDING = auto()  # "the table with a mug on it", "the chair with wheels"
    BETWEEN = auto()  # two anchors, or one plural
    NEAR = auto()
    FAR_FROM = auto()


class Reference(Enum):
    IT = auto()  # "it", "that", "them"; "that chair" also has a noun
    ONE = auto()  # "the left one", "the red one": among the things last spoken of
    OTHER = auto()  # "the other one", "the other mug"
    VIEWER = auto()  # "you", "me", "the camera", "the robot"


class Axis(Enum):
    RIGHTWARD = auto()  # rises from the viewer's left to right
    LISTED = auto()  # the order of the last answer: "the second one"
    CENTRAL = auto()  # rises away from the middle of the group


@dataclass(frozen=True)
class Rank:
    """An ordering. "Second tallest" is Rank(HEIGHT, descending=True, place=2); "biggest" goes by VOLUME."""

    by: Quantity | Axis  # GAP is to `anchor`; DISTANCE is from the viewer
    descending: bool = False
    place: int = 1
    anchor: "Target | None" = None


@dataclass(frozen=True)
class Constraint:
    relation: Relation
    anchors: tuple["Target", ...]
    negated: bool = False


@dataclass(frozen=True)
class Target:
    noun: str = ""  # lower case, singular, compounds whole: "coffee table". Empty for any thing
    kinds: tuple[str, ...] = ()  # nouns to look for in its place, for a function or a class such as "furniture"
    attributes: tuple[str, ...] = ()  # looks other than colour: "wooden", "round"
    colors: tuple[str, ...] = ()  # from COLORS
    part_of: "Target | None" = None
    constraints: tuple[Constraint, ...] = ()
    rank: Rank | None = None
    reference: Reference | None = None
    plural: bool = False  # all that fit are meant
    any_one: bool = False  # "a chair", "something to sit on": several that fit are no ambiguity
    object_id: int = 0  # "mug 7", as an earlier answer listed it
    unchecked: tuple[str, ...] = ()  # words that describe it but fit no field: "in the corner"

    def walk(self) -> Iterator["Target"]:
        """This target and every one that its description mentions."""
        yield self
        for other in (self.part_of, *_anchors(self.constraints, self.rank)):
            if other:
                yield from other.walk()


@dataclass(frozen=True)
class Plan:
    intent: Intent
    targets: tuple[Target, ...] = ()
    quantities: tuple[Quantity, ...] = ()
    longest_side: bool = False  # MEASURE the longest of the three sides, whichever it is
    rank: Rank | None = None
    constraint: Constraint | None = None
    color: str = ""
    limit_m: float = 0.0
    over: bool = True
    unit: str = ""  # a key of METRES_PER_UNIT when one was asked for
    follows_up: bool = False  # "and the table?": a FIND that asks the last question again, of these targets
    passage: bool = False  # a MEASURE of the GAP that asks whether the robot gets through it

    @property
    def unchecked(self) -> tuple[str, ...]:
        """Descriptions that nothing tests. An answer names them and is no better than unsure."""
        return tuple(dict.fromkeys(words for target in self.walk() for words in target.unchecked))

    def walk(self) -> Iterator[Target]:
        for target in (*self.targets, *_anchors((self.constraint,) if self.constraint else (), self.rank)):
            yield from target.walk()


def _anchors(constraints: tuple[Constraint, ...], rank: Rank | None) -> Iterator[Target]:
    for constraint in constraints:
        yield from constraint.anchors
    if rank and rank.anchor:
        yield rank.anchor
