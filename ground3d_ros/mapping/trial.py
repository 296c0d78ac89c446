"""Whether a restored map is in the origin of today's poses."""

from collections import deque
from enum import Enum, auto

from ground3d_ros.mapping.agreement import AGREES, DISAGREES
from ground3d_ros.sensors.frame import Frame

AGREEING_FRAMES = 3
DISAGREEING_FRAMES = 30  # someone may walk by
UNDECIDED_FRAMES = 90


class Verdict(Enum):
    OPEN = auto()
    AGREES = auto()
    DISAGREES = auto()
    CANNOT_TELL = auto()


class Trial:
    """Frames are counted in a row; one that cannot tell breaks no row."""

    def __init__(self) -> None:
        self.frames: deque[Frame] = deque(maxlen=AGREEING_FRAMES)  # the newest, to be fused once it is decided
        self.is_doubted = False
        self._agreeing = self._disagreeing = self._judged = 0

    def judge(self, frame: Frame, agreement: float | None) -> Verdict:
        self._judged += 1
        if agreement is not None and agreement >= AGREES:
            self._agreeing, self._disagreeing = self._agreeing + 1, 0
        else:
            self.is_doubted = True
            if agreement is not None:
                self._agreeing, self._disagreeing = 0, self._disagreeing + (agreement < DISAGREES)
        self.frames.append(frame)
        if self._agreeing >= AGREEING_FRAMES:
            return Verdict.AGREES
        if self._disagreeing >= DISAGREEING_FRAMES:
            return Verdict.DISAGREES
        return Verdict.CANNOT_TELL if self._judged >= UNDECIDED_FRAMES else Verdict.OPEN
