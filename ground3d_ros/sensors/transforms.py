"""A TF tree over time, for nodes and bags alike."""

import bisect
import math
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ground3d_ros.types import Array, Ground3dError

JUMP_BACK_S = 1.0  # a stamp this far behind the newest is a new start, as when a bag loops
MAX_FRAMES = 10_000
MAX_GAP_S = 10.0  # between two transforms that are interpolated
OTHER_CLOCK_S = 60.0
SAME_TIME_S = 1e-6


class TransformError(Ground3dError):
    """TF cannot relate two frames at some time."""


class UnlinkedError(TransformError):
    """Nor at any other time."""


def stamp_seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def pose_matrix(translation: ArrayLike, quaternion_xyzw: ArrayLike) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(quaternion_xyzw).as_matrix(), translation
    return matrix


def pose_parts(matrix: Array) -> tuple[Array, Array]:
    """The translation, and the rotation as a quaternion x, y, z, w."""
    return np.array(matrix[:3, 3], float), Rotation.from_matrix(np.array(matrix[:3, :3])).as_quat()


def transform_values(transform: Any) -> tuple[float, ...]:
    """A Transform message as x, y, z and a quaternion."""
    shift, turn = transform.translation, transform.rotation
    return shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w


@dataclass
class _Link:
    parent: str
    static: bool
    stamps_s: list[float] = field(default_factory=list)
    poses: list[tuple[float, ...]] = field(default_factory=list)
    has_moved: bool = False

    def at(self, stamp_s: float) -> Array | None:
        index = 0 if self.static else bisect.bisect_left(self.stamps_s, stamp_s - SAME_TIME_S)
        if index == len(self.poses):
            return None
        after = self.poses[index]
        if self.static or self.stamps_s[index] <= stamp_s + SAME_TIME_S:
            return pose_matrix(after[:3], after[3:])
        gap_s = self.stamps_s[index] - self.stamps_s[index - 1]
        if not index or gap_s > MAX_GAP_S:
            return None
        before, share = self.poses[index - 1], (stamp_s - self.stamps_s[index - 1]) / gap_s
        start = Rotation.from_quat(before[3:])
        turn = Rotation.from_rotvec(share * (start.inv() * Rotation.from_quat(after[3:])).as_rotvec())
        return pose_matrix(np.add(before[:3], share * np.subtract(after[:3], before[:3])), (start * turn).as_quat())


class TransformBuffer:
    """Safe to share between threads. Like tf2, it interpolates and never extrapolates."""

    def __init__(self, horizon_s: float = 30.0) -> None:
        """An endless horizon is for recordings, whose transforms may come in any order."""
        self._horizon_s = horizon_s
        self._jump_back_s = JUMP_BACK_S if math.isfinite(horizon_s) else math.inf
        self._links: dict[str, _Link] = {}  # by child
        self._lock = threading.Condition()

    def add(self, parent: str, child: str, stamp_s: float, parent_from_child: Array, static: bool = False) -> None:
        self.add_values(parent, child, stamp_s, tuple(np.concatenate(pose_parts(parent_from_child))), static)

    def add_message(self, message: Any, static: bool) -> None:
        for each in message.transforms:
            stamp_s, pose = stamp_seconds(each.header.stamp), transform_values(each.transform)
            self.add_values(each.header.frame_id, each.child_frame_id, stamp_s, pose, static)

    def add_values(self, parent: str, child: str, stamp_s: float, pose: tuple[float, ...], static: bool) -> None:
        """`pose` is x, y, z and a quaternion. What is not a rigid motion is ignored, as tf2 does."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if parent == child or not math.isfinite(sum(pose)) or abs(math.hypot(*pose[3:]) - 1) > 0.01:
            return
        with self._lock:
            link = self._links.get(child)
            if link is None and len(self._links) >= MAX_FRAMES:
                return
            continues = link and link.parent == parent and not (static or link.static)
            if not (link and continues) or stamp_s < link.stamps_s[-1] - self._jump_back_s:
                link = self._links[child] = _Link(parent, static)
            link.has_moved |= bool(link.poses) and link.poses[-1] != pose
            index = bisect.bisect_left(link.stamps_s, stamp_s)
            end = index + (link.stamps_s[index : index + 1] == [stamp_s])
            link.stamps_s[index:end], link.poses[index:end] = [stamp_s], [pose]
            expired = bisect.bisect_left(link.stamps_s, stamp_s - self._horizon_s)
            del link.stamps_s[:expired], link.poses[:expired]
            self._lock.notify_all()

    def clear(self) -> None:
        """Forget all but the static transforms, which are not sent again."""
        with self._lock:
            self._links = {child: link for child, link in self._links.items() if link.static}

    def frames(self) -> set[str]:
        with self._lock:
            return {*self._links, *(link.parent for link in self._links.values())}

    def odometry_frame(self, map_frame: str, frame: str) -> str | None:
        """The `odom` of REP 105 between the two, once it has carried some motion: a SLAM may keep it as a dummy."""
        with self._lock:
            ancestry = self._ancestry(frame.lstrip("/"))
            for child, odom, parent in zip(ancestry, ancestry[1:], ancestry[2:], strict=False):
                if parent == map_frame.lstrip("/") and "odom" in odom.lower() and self._links[child].has_moved:
                    return odom
            return None

    def lookup(self, target: str, source: str, stamp_s: float | None) -> Array:
        """target_from_source at this time, or for None at the newest time that every link has reached."""
        target, source = target.lstrip("/"), source.lstrip("/")
        with self._lock:
            up, down = self._way(target, source)
            stamp_s = self._reached_s(up + down, 0.0) if stamp_s is None else stamp_s
            failure = f"TF cannot place {source!r} in {target!r} at {stamp_s:.3f} s"
            return np.linalg.inv(self._chain(down, stamp_s, failure)) @ self._chain(up, stamp_s, failure)

    def lag_s(self, target: str, source: str, stamp_s: float, wait_s: float = 0.0) -> float:
        """How far the links between the two fall short of this time, after waiting for them to reach it."""

        def left_s() -> float:
            up, down = self._way(target.lstrip("/"), source.lstrip("/"))
            short_s = stamp_s - self._reached_s(up + down, stamp_s)
            return short_s if short_s > SAME_TIME_S else 0.0

        with self._lock:
            self._lock.wait_for(lambda: not left_s(), wait_s)
            return left_s()

    def _way(self, target: str, source: str) -> tuple[list[str], list[str]]:
        """The children of the links that lead up from each, source first, to the frame that they share."""
        up, down = self._ancestry(source), self._ancestry(target)
        shared = next((frame for frame in up if frame in down), None)
        if shared is None:
            raise UnlinkedError(
                f"TF does not link {target!r} to {source!r}: {self._whereabouts(down)}, and {self._whereabouts(up)}."
            )
        return up[: up.index(shared)], down[: down.index(shared)]

    def _reached_s(self, children: list[str], if_static_s: float) -> float:
        links = (self._links[child] for child in children)
        return min((link.stamps_s[-1] for link in links if not link.static), default=if_static_s)

    def _ancestry(self, frame: str) -> list[str]:
        frames = {frame: None}
        while frame in self._links and (frame := self._links[frame].parent) not in frames:
            frames[frame] = None
        return list(frames)

    def _whereabouts(self, ancestry: list[str]) -> str:
        if len(ancestry) > 1:
            return f"{ancestry[0]!r} hangs below {ancestry[-1]!r}"
        if any(link.parent == ancestry[0] for link in self._links.values()):
            return f"{ancestry[0]!r} is the root of a tree of its own"
        return f"nothing on /tf or /tf_static names {ancestry[0]!r}"

    def _chain(self, children: list[str], stamp_s: float, failure: str) -> Array:
        pose = np.eye(4)
        for child in children:
            link = self._links[child]
            if (step := link.at(stamp_s)) is None:
                first_s, last_s = link.stamps_s[0], link.stamps_s[-1]
                cause = f"{link.parent} -> {child} is known from {first_s:.3f} s to {last_s:.3f} s"
                if first_s < stamp_s < last_s:
                    cause += ", with a gap at that time"
                elif min(abs(stamp_s - first_s), abs(stamp_s - last_s)) > OTHER_CLOCK_S:
                    cause += ". It has stopped or runs on another clock: check use_sim_time on every node"
                raise TransformError(f"{failure}: {cause}.")
            pose = step @ pose
        return pose
