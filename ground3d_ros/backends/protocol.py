"""What every backend does: take a map change, and pick points for a question."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ground3d_ros.language.plan import Plan, Target
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.mapping.understanding import Understanding
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

MOST_WHOLES = 4  # looked at for their parts in one question; each can cost as much as a keyframe


@dataclass(frozen=True, eq=False)
class Candidate:
    label: str
    confidence: float  # 0 to 1: the chance that these points are the thing named
    points: Array  # (N, 3) float32 in the map frame; empty for a thing in view but beyond depth range
    colors: Array  # (N, 3) uint8 RGB
    last_seen_s: float
    stands_on_floor: bool = False  # its kind does, so it reaches the floor even where its feet are hidden
    fringe: Array | None = None  # (M, 3) points that may be more of it; they widen its uncertainties
    outlined_in: tuple[Frame, ...] = ()  # the only views that can tell where it ends; empty for all keyframes


@dataclass(frozen=True)
class Query:
    question: str
    plan: Plan | None  # None only for a backend that does not need one
    history: tuple[tuple[str, str], ...] = ()  # earlier questions, each with the backend's own words
    point: tuple[float, float, float] | None = None
    # A backend that needs a plan is asked once per target, for all that fit its noun, kinds and attributes.
    # Colours, relations, ranks and references are left to the caller.
    target: Target | None = None
    within: Candidate | None = None  # the whole, when the target is a part


@dataclass(frozen=True)
class Grounding:
    picks: Sequence[Candidate] = ()  # for a target, best first; for a whole question, in the order of the reply
    words: str = ""
    caveat: str = ""  # a sentence on what the backend left unread or cannot tell


class Backend(Protocol):
    """One thread may call `work` while another calls `update` or `ground`. Models load on construction."""

    needs_plan: bool  # False: it reads whole questions, also those that have no plan

    def update(self, snapshot: Snapshot) -> None:
        """Take the newest map and return at once."""

    @property
    def pending(self) -> int:
        """Steps of background work that are left."""

    def work(self) -> None:
        """Do one step of background work, if there is one."""

    def ground(self, query: Query) -> Grounding: ...


@runtime_checkable
class Remembering(Protocol):
    """A backend may also hand out its background work, and take it back in another process."""

    maker: str
    evictions: int  # times that it has dropped features to stay within its share of the memory budget

    def feature_bytes(self) -> int: ...

    def understood(self) -> Set[int]:
        """The fingerprints of the keyframes that need no more work."""

    def understanding(self, fingerprint: int) -> Understanding | None: ...

    def recall(self, kept: Understanding) -> None:
        """Use it in place of work, if it is this maker's and fits a keyframe."""
