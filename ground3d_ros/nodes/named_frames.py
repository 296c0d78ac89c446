"""The TF frames that a question names, for its point and its answer."""

import time
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PointStamped

from ground3d_ros.nodes.answer_messages import moved
from ground3d_ros.nodes.base import PATIENCE_S
from ground3d_ros.nodes.messages import read_xyz
from ground3d_ros.sensors.transforms import TransformBuffer, TransformError, stamp_seconds
from ground3d_ros.types import Answer, Array, Ground3dError

MAX_FRAME_CHARS = 256


class NamedFrames:
    """Lives for one question. TF may reach this node seconds after the map does, so it waits for it."""

    def __init__(self, transforms: TransformBuffer, map_frame: str, deadline_s: float = 0.0) -> None:
        """The deadline is on the steady clock."""
        self._transforms, self._map_frame, self._deadline_s = transforms, map_frame, deadline_s
        self._doubt = ""

    def from_map(self, frame: str, role: str, stamp_s: float | None = None) -> Array:
        if len(frame) > MAX_FRAME_CHARS:
            raise Ground3dError(f"The {role} has a name of over {MAX_FRAME_CHARS} characters.")
        try:
            return self._transforms.lookup(frame or self._map_frame, self._map_frame, stamp_s)
        except TransformError as error:
            raise TransformError(f"The {role} {frame!r} cannot be used. {error}") from error

    def point_in_map(self, point: PointStamped, map_stamp_s: float) -> tuple[float, float, float] | None:
        frame, position, role = point.header.frame_id, read_xyz(point.point), "point's frame"
        if not frame and not any(position):
            return None
        if stamp_s := stamp_seconds(point.header.stamp):
            self._lag_s(frame, role, stamp_s)
            frame_from_map = self.from_map(frame, role, stamp_s)
        else:
            frame_from_map = self._newest(frame, role, map_stamp_s)
        x, y, z, _ = np.linalg.solve(frame_from_map, [*position, 1.0]).tolist()
        return x, y, z

    def placed(self, answer: Answer, frame: str) -> tuple[Answer, Answer]:
        """The answer in the map's frame and in this one. It is not safe to act on if TF was out of date."""
        role = "output frame"
        view_stamps_s = [shape.stamp_s for shape in answer.collision_shapes]
        newest = self._newest(frame, role, max([answer.map_stamp_s, *view_stamps_s]))
        as_viewed = None
        if view_stamps_s and not self._doubt:
            try:
                as_viewed = self.from_map(frame, role, view_stamps_s[0])
            except TransformError as error:
                self._doubt = str(error)
        answer = _without_targets(answer, self._doubt) if self._doubt else answer
        return answer, moved(answer, newest, as_viewed) if frame else answer

    def _newest(self, frame: str, role: str, needed_s: float) -> Array:
        if lag_s := self._lag_s(frame, role, needed_s):
            self._doubt = f"TF of the {role} {frame!r} is {lag_s:.1f} s behind the camera, so it may have moved since."
        return self.from_map(frame, role)

    def _lag_s(self, frame: str, role: str, stamp_s: float) -> float:
        """What is left after waiting. TF that is far behind has stopped, and is not waited for."""
        self.from_map(frame, role)  # names a frame that cannot be used
        ends = frame or self._map_frame, self._map_frame
        lag_s = self._transforms.lag_s(*ends, stamp_s)
        wait_s = min(self._deadline_s - time.monotonic(), PATIENCE_S)
        return self._transforms.lag_s(*ends, stamp_s, wait_s) if lag_s < PATIENCE_S else lag_s


def _without_targets(answer: Answer, reason: str) -> Answer:
    return replace(
        answer.unsafe(reason),
        grasps=(),
        goals=(),
        collision_shapes=(),
        no_grasp_reason=reason if answer.grasps else answer.no_grasp_reason,
        no_goal_reason=reason if answer.goals else answer.no_goal_reason,
    )
