"""A request, its answer and the answer's parts. Values are SI, positions in the map frame (z up)."""

from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Ground3dError(Exception):
    """A fault that the user can mend. The message names the cause and what to try."""


class Status(IntEnum):
    OK = 0
    AMBIGUOUS = 1
    UNSURE = 2
    STALE = 3
    NOT_FOUND = 4
    NOT_UNDERSTOOD = 5
    NO_DATA = 6
    NOT_READY = 7
    TIMEOUT = 8
    INVALID_REQUEST = 9
    FAILED = 10


class Quantity(str, Enum):
    HEIGHT = "height"  # extent along gravity
    LENGTH = "length"  # the longer horizontal side
    WIDTH = "width"  # the horizontal side that faces the viewer
    DEPTH = "depth"  # the other horizontal side
    THICKNESS = "thickness"  # the smallest side
    VOLUME = "volume"  # of the box, in cubic metres
    GAP = "gap"  # between the nearest surfaces of two things
    DISTANCE = "distance"  # from the viewer to the nearest surface
    ELEVATION = "elevation"  # of the underside above the floor
    COUNT = "count"


@dataclass(frozen=True, eq=False)
class Box:
    """An oriented box. In the map frame its third axis is up and its first the longer horizontal side."""

    center: Array  # (3,)
    rotation: Array  # (3, 3); the columns are the box's axes
    size: Array  # (3,) along those axes

    @property
    def pose(self) -> Array:
        """(4, 4), of its centre."""
        return np.vstack([np.column_stack([self.rotation, self.center]), [0, 0, 0, 1]])

    @property
    def corners(self) -> Array:
        """(8, 3). Bits 2, 1 and 0 of a row's index choose the far end of the first, second and third axis."""
        signs = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
        return np.asarray(self.center + (signs * self.size) @ self.rotation.T)


@dataclass(frozen=True, eq=False)
class GroundedObject:
    id: int  # positive; the same thing keeps it from question to question
    label: str
    confidence: float
    box: Box
    points: Array  # (N, 3) float32
    colors: Array  # (N, 3) uint8 RGB
    last_seen_s: float  # stamp of the newest frame known to show it


@dataclass(frozen=True, eq=False)
class Measurement:
    quantity: Quantity
    value: float
    sigma: float  # one standard deviation
    object_ids: tuple[int, ...]
    fully_seen: bool = True  # False when an end of the extent was hidden or out of view
    line: Array | None = None  # (2, 3) ends of the dimension line, for a length


@dataclass(frozen=True, eq=False)
class Grasp:
    """Where a parallel-jaw gripper closes on a thing."""

    object_id: int
    pose: Array  # (4, 4) map_from_tool, of the arm's tool link
    center: Array  # (3,) between the fingers' pads
    approach: Array  # (3,) the unit vector that the gripper moves in along
    contacts: Array  # (2, 3) where the pads meet the thing
    contacts_seen: bool  # False when one lies on a side that the camera did not see
    width: float  # of the thing between the pads
    opening: float  # between the fingers while they approach
    score: float  # 0 to 1; it ranks grasps and is no probability
    stamp_s: float  # of the view that it comes from


@dataclass(frozen=True, eq=False)
class Goal:
    """A place on the floor from which the arm reaches a thing."""

    object_id: int
    pose: Array  # (4, 4) map_from_base; its x faces the thing
    distance: float  # along the floor, from the base's centre to the thing
    clearance: float  # from the footprint to the nearest obstacle or unknown floor
    path_length: float  # from where the robot stands
    headroom_seen: bool  # False when the floor was seen free, but not all the space up to the robot's height
    score: float  # 0 to 1; it ranks goals


@dataclass(frozen=True, eq=False)
class CollisionShape:
    id: str  # the same for the same object id, so that a planning scene replaces the older shape
    object_id: int
    box: Box  # padded, and drawn out behind a side that was not seen
    stamp_s: float  # of the view that placed it


@dataclass(frozen=True)
class Request:
    question: str
    conversation_id: str = ""  # questions that share one can say "it"; empty keeps no dialogue
    object_id: int = 0  # what "it" or the question's first thing means; 0 for none
    point: tuple[float, float, float] | None = None  # a place on the thing meant
    max_age_s: float = 0.0  # a thing last seen longer ago is STALE; 0 for no limit
    now_s: float | None = None  # on the frames' clock; None means the newest frame's stamp
    grasps: bool = False  # wanted for the answer's first object, whatever the question
    goals: bool = False


@dataclass(frozen=True, eq=False)
class Answer:
    status: Status
    text: str
    verdict: bool | None = None  # for a yes/no question
    objects: tuple[GroundedObject, ...] = ()  # in the order asked; candidates best first
    measurements: tuple[Measurement, ...] = ()  # the asked one first
    grasps: tuple[Grasp, ...] = ()  # for the first object, best first; only when OK
    goals: tuple[Goal, ...] = ()  # for the first object, best first; only when OK or STALE
    collision_shapes: tuple[CollisionShape, ...] = ()  # of the first object, when grasps are wanted and it is OK
    no_grasp_reason: str = ""  # why there is none, when grasps were wanted
    no_goal_reason: str = ""
    model_text: str = ""  # a language model's own words; its numbers are not measured
    viewpoint: Array = field(default_factory=lambda: np.eye(4))  # map_from_viewer: x forward, y left, z up
    map_stamp_s: float = 0.0  # of the newest fused frame
    pending_keyframes: int = 0  # not yet understood when this was answered
    up_is_estimated: bool = False  # up came from a plane in view, not from a pose

    def unsafe(self, reason: str) -> "Answer":
        """With the reason said, and no status that a robot would act on."""
        status = Status.UNSURE if self.status in (Status.OK, Status.STALE) else self.status
        return replace(self, status=status, text=f"{self.text} {reason}")
