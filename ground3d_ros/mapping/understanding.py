"""What models have worked out about a keyframe. The map keeps it without knowing what it means."""

import threading
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

_fingerprints: WeakKeyDictionary[Frame, int] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Understanding:
    fingerprint: int  # of the keyframe
    maker: str  # names the backend, its weights and the arrays' layout; no other maker reads them
    arrays: Mapping[str, Array]

    @property
    def key(self) -> tuple[int, str]:
        return self.fingerprint, self.maker

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())


class Shelf:
    """Holds the understanding of the keyframes that exist, within a budget. Safe to share between threads."""

    def __init__(self, budget_bytes: int) -> None:
        self.additions = self.refusals = 0
        self._budget_bytes = budget_bytes
        self._held: dict[int, Understanding | None] = {}  # by fingerprint
        self._lock = threading.RLock()

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.all())

    def all(self) -> list[Understanding]:
        with self._lock:
            return [each for each in self._held.values() if each]

    def makers(self) -> dict[int, str]:
        """By each keyframe's fingerprint; empty where nothing is held."""
        with self._lock:
            return {key: each.maker if each else "" for key, each in self._held.items()}

    def get(self, wanted: int) -> Understanding | None:
        return self._held.get(wanted)

    def follow(self, keyframes: Iterable[Frame]) -> None:
        with self._lock:
            self._held = {each: self._held.get(each) for each in map(fingerprint, keyframes)}

    def put(self, new: Understanding) -> None:
        with self._lock:
            if new.fingerprint not in self._held:
                return
            others = sum(each.nbytes for each in self.all() if each.fingerprint != new.fingerprint)
            if others + new.nbytes > self._budget_bytes:
                self.refusals += 1
            else:
                self._held[new.fingerprint] = new
                self.additions += 1


def fingerprint(keyframe: Frame) -> int:
    """Of its pixels alone, so that it outlasts a new id, a new epoch and a corrected pose."""
    if keyframe not in _fingerprints:
        color, depth = (zlib.crc32(np.ascontiguousarray(each).data) for each in (keyframe.color, keyframe.depth_m))
        _fingerprints[keyframe] = color << 32 | depth
    return _fingerprints[keyframe]
