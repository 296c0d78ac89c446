"""Camera and TF messages in; posed, registered frames out, or the reason why none come."""

import threading
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ground3d_ros.sensors.fixed_camera import FIXED_HINT
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.sensors.registration import Registration
from ground3d_ros.sensors.self_filter import parse_shapes, placed, without
from ground3d_ros.sensors.transforms import (
    JUMP_BACK_S,
    OTHER_CLOCK_S,
    TransformBuffer,
    TransformError,
    UnlinkedError,
    stamp_seconds,
)
from ground3d_ros.sensors.turning import Turning
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array, Ground3dError

QUEUE_LENGTH = 30
SURELY_NEAREST_S = 0.002  # no other image can lie closer in time, so there is no need to wait for one
WARNING_FRAMES = 100
PLAUSIBLE_MEDIAN_M = (0.1, 15.0)


@dataclass(frozen=True, eq=False)
class _Stamped:
    stamp_s: float
    message: Any


@dataclass(frozen=True, eq=False)
class _Ready:
    measured: _Stamped  # depth or a cloud
    color: _Stamped | None
    camera_frame: str
    map_from_camera: Array
    solids: list[tuple[Array, Array]]  # the robot's own, in the camera's frame


class FrameAssembler:
    """The `add_` calls only queue, from any thread. `take` decodes, from one thread."""

    def __init__(
        self, settings: Settings, names: Mapping[str, str] | None = None, recorded: TransformBuffer | None = None
    ) -> None:
        """`names` gives each stream's topic. `recorded` holds all of a recording's transforms, read ahead."""
        self.transforms = recorded or TransformBuffer()
        self.counts: Counter[str] = Counter()
        self._settings, self._live = settings, recorded is None
        self._registration = Registration(names or {}, self.transforms, settings.depth_unit_m)
        self._queues: dict[str, deque[_Stamped]] = {stream: deque() for stream in ("color", "depth", "cloud")}
        self._newest_s: dict[str, float] = {}
        self._since_frame: Counter[str] = Counter()
        self._failure = ""
        self._warned_at: dict[str, tuple[int, str]] = {}
        self._shapes, self._turning = parse_shapes(settings.self_filter), Turning(settings.max_turn_rate_deg_s)
        self._lock = threading.Lock()

    def add_color(self, message: Any) -> None:
        self._queue("color", message)

    def add_depth(self, message: Any) -> None:
        self._queue("depth", message)

    def add_cloud(self, message: Any) -> None:
        self._queue("cloud", message)

    def add_color_info(self, message: Any) -> None:
        self._registration.infos["color"] = message

    def add_depth_info(self, message: Any) -> None:
        self._registration.infos["depth"] = message

    def add_transforms(self, message: Any, static: bool) -> None:
        self.transforms.add_message(message, static)

    @property
    def problem(self) -> str:
        """Why no frame comes. Empty while they do."""
        if self._failure:
            return self._failure
        if self.counts["cloud"] and not self.counts["depth"]:
            return ""
        quiet = [stream for stream in ("color", "depth") if not self.counts[stream]]
        quiet += ["color_info"] * ("color" not in self._registration.infos)
        if quiet:
            return f"Nothing has arrived on {' or '.join(map(self._registration.describe, quiet))}."
        for stream, other in (("color", "depth"), ("depth", "color")):
            if not self._since_frame[stream] and self._since_frame[other] > 5:
                return f"Nothing arrives any more on {self._registration.describe(stream)}."
        return ""

    @property
    def backlog(self) -> int:
        """Depth images or clouds that wait to be taken."""
        return len(self._queues["depth"]) + len(self._queues["cloud"])

    @property
    def warnings(self) -> list[str]:
        """What looks wrong with recent frames."""
        return [text for at, text in list(self._warned_at.values()) if self.counts["assembled"] < at + WARNING_FRAMES]

    def take(self, newest_only: bool = False, ended: bool = False) -> Frame | None:
        """The oldest frame that is ready, or the newest. `ended` says that no more messages will come."""
        while ready := self._next_ready(newest_only, ended):
            message, color, registration = ready.measured.message, ready.color, self._registration
            try:
                frame = registration.of_images(color.message, message) if color else registration.of_cloud(message)
            except Ground3dError as error:
                self._failure = str(error)
                self.counts["dropped" if isinstance(error, TransformError) else "malformed"] += 1
                continue
            self._failure = ""
            self._since_frame.clear()
            self.counts["assembled"] += 1
            if not color and self._is_optical(ready.camera_frame):
                # Gazebo's clouds have x forward even when they name the optical frame.
                frame = replace(frame, map_from_camera=np.eye(4))
            if ready.solids:
                # A cloud may come in a body frame, and then its image has a pose within that.
                to_image = np.linalg.inv(frame.map_from_camera)
                frame = without(frame, [(to_image @ pose, sizes_m) for pose, sizes_m in ready.solids])
            if not self._settings.fixed_camera:
                frame = self._turning.judged(self._in_map(frame, ready))
            self._inspect(frame, ready.camera_frame)
            return frame
        return None

    def _frame_of(self, message: Any) -> str:
        return self._settings.optical_frame or str(message.header.frame_id)

    def _is_optical(self, camera_frame: str) -> bool:
        return "optical" in camera_frame or bool(self._settings.optical_frame)

    def _warn(self, subject: str, text: str) -> None:
        self._warned_at[subject] = self.counts["assembled"], text

    def _queue(self, stream: str, message: Any) -> None:
        stamp_s, queue = stamp_seconds(message.header.stamp), self._queues[stream]
        with self._lock:
            if (jump_s := self._newest_s.get(stream, stamp_s) - stamp_s) > JUMP_BACK_S:
                self._warn("time", f"Time jumped back by {jump_s:.1f} s. TF and queues were cleared; the map is kept.")
                self._drop(stream, len(queue))
                if self._live and stream != "color":
                    self.transforms.clear()
            self._newest_s[stream] = stamp_s
            self.counts[stream] += 1
            self._since_frame[stream] += 1
            queue.append(_Stamped(stamp_s, message))
            self._drop(stream, len(queue) - QUEUE_LENGTH)

    def _drop(self, stream: str, count: int) -> None:
        for _ in range(count):
            self._queues[stream].popleft()
            self.counts["dropped"] += stream != "color"

    def _next_ready(self, newest_only: bool, ended: bool) -> _Ready | None:
        """Depth or a cloud, its colour and its pose. What is not ready stays queued until a later one is."""
        with self._lock:
            images = self.counts["depth"] and self.counts["color"] and "color" in self._registration.infos
            stream = "depth" if images else "cloud"
            waiting, colors = list(self._queues[stream]), self._queues["color"]
            for index in sorted(range(len(waiting)), reverse=newest_only):
                measured = waiting[index]
                color = self._partner(measured, is_final=ended or index < len(waiting) - 1) if images else None
                if images and not color:
                    continue
                camera_frame = self._frame_of((color or measured).message)
                try:
                    pose = self._pose(camera_frame, measured.stamp_s)
                    solids = placed(self._shapes, partial(self._link_pose, camera_frame, measured.stamp_s))
                except TransformError as error:
                    self._failure = str(error)
                    continue
                self._drop(stream, index)
                self._queues[stream].popleft()
                if color:
                    self._drop("color", colors.index(color))
                return _Ready(measured, color, camera_frame, pose, solids)
            return None

    def _partner(self, depth: _Stamped, is_final: bool) -> _Stamped | None:
        colors = self._queues["color"]
        color = min(reversed(colors), key=lambda each: abs(each.stamp_s - depth.stamp_s))
        offset_s = depth.stamp_s - color.stamp_s
        if offset_s > SURELY_NEAREST_S and color is colors[-1] and not is_final:
            return None
        if abs(offset_s) <= self._settings.max_stamp_offset_s:
            return color
        if self._since_frame["color"]:
            offset_s = min(abs(one.stamp_s - other.stamp_s) for one in self._queues["depth"] for other in colors)
            advice = "Turn on the driver's synchronisation, or for a still scene raise max_stamp_offset_s."
            self._failure = (
                f"Colour and depth are stamped {abs(offset_s):.3f} s apart, and pairs need "
                f"{self._settings.max_stamp_offset_s:g} s or less. "
                + (advice if abs(offset_s) < OTHER_CLOCK_S else "They run on different clocks.")
            )
        else:
            self._failure = ""
        return None

    def _pose(self, camera_frame: str, stamp_s: float) -> Array:
        if self._settings.fixed_camera:
            return np.eye(4)
        try:
            return self.transforms.lookup(self._settings.map_frame, camera_frame, stamp_s)
        except UnlinkedError as error:
            raise UnlinkedError(f"{error} Publish the missing link or set map_frame. {FIXED_HINT}") from None

    def _link_pose(self, camera_frame: str, stamp_s: float, link: str) -> Array:
        try:
            return self.transforms.lookup(camera_frame, link, stamp_s)
        except TransformError as error:
            raise TransformError(f"self_filter needs the link {link!r}. {error}") from None

    def _in_map(self, frame: Frame, ready: _Ready) -> Frame:
        odom = self.transforms.odometry_frame(self._settings.map_frame, ready.camera_frame)
        return replace(
            frame,
            map_from_camera=ready.map_from_camera @ frame.map_from_camera,
            map_from_base=self._pose_if_known(self._settings.base_frame, frame.stamp_s),
            map_from_odom=self._pose_if_known(odom, frame.stamp_s) if odom else None,
        )

    def _pose_if_known(self, link: str, stamp_s: float) -> Array | None:
        try:
            return self.transforms.lookup(self._settings.map_frame, link, stamp_s)
        except TransformError:
            return None

    def _inspect(self, frame: Frame, camera_frame: str) -> None:
        sample = frame.depth_m[::16, ::16]
        median_m = float(np.median(sample[sample > 0])) if sample.any() else 1.0
        if not PLAUSIBLE_MEDIAN_M[0] < median_m < PLAUSIBLE_MEDIAN_M[1]:
            self._warn("unit", f"The median depth is {median_m:.3g} m. If that is wrong, set depth_unit_m.")
        # However far a body frame is pitched down, its y stays level and its z leans up.
        _, y_rise, z_rise = frame.map_from_camera[2, :3]
        looks_up = z_rise > (0.1 if abs(y_rise) < 0.2 else 0.7) and not self._settings.fixed_camera
        if looks_up and not self._is_optical(camera_frame):
            self._warn(
                "frame",
                f"The camera seems to face upwards, so {camera_frame!r} may be a body frame (x forward). "
                "Set optical_frame to one with z forward, x right and y down.",
            )
