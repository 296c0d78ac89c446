"""The perception node: camera topics in, a map and its changes out."""

import threading
import time
from collections import Counter
from dataclasses import replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from ground3d_ros import msg, srv
from ground3d_ros.mapping.changes import MapChange
from ground3d_ros.mapping.mapper import Mapper, warm_up
from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import PATIENCE_S, Ground3dNode, run
from ground3d_ros.nodes.camera_input import CameraInput
from ground3d_ros.nodes.map_messages import change_message, keyframe_message
from ground3d_ros.nodes.messages import cloud_message, header_message, tf_message
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

# Fusion catches up after a pause this many frames long. Past that it skips to the newest, so lag never builds up.
MAX_BACKLOG = 8


class PerceptionNode(Ground3dNode):
    def __init__(self) -> None:
        super().__init__("perception")
        self._frame_id = names.map_frame(self.settings)
        self._mapper = Mapper(self.settings)
        self._arrived = threading.Event()
        self._camera = CameraInput(self, self._arrived.set)
        self._fused = 0
        self._newest: Frame | None = None
        self._fixed_pose: Array | None = None
        self._fused_at_s: float | None = None  # on the steady clock; None until the kernels are compiled
        self._problem = ""
        self._clock_offset_s = 0.0
        self._sent = self._drawn = (self._mapper.epoch, 0)
        self._counted: tuple[float, Counter[str]] = (time.monotonic(), Counter())

        self._changes = names.CHANGES.advertise(self)
        self._map = names.MAP.advertise(self)
        self._taken = names.TAKEN.advertise(self)
        self._tf_static = names.TF_STATIC.advertise(self)
        self.create_service(srv.GetMap, names.GET_MAP, self._get_map, callback_group=MutuallyExclusiveCallbackGroup())
        self.create_service(srv.GetView, names.GET_VIEW, self._get_view)
        self.repeat(self._fuse)
        self.repeat(self._publish_change, self.settings.change_period_s)
        self.repeat(self._publish_map, self.settings.map_period_s)
        self.repeat(self._diagnose, 1.0)

    def _fuse(self) -> None:
        if self._fused_at_s is None:
            warm_up()
            self._fused_at_s = time.monotonic()
            self._taken.publish(header_message(self._frame_id, 0.0))
        self._arrived.clear()
        frame = self._camera.assembler.take(newest_only=self._camera.backlog > MAX_BACKLOG)
        if frame is None:
            self._arrived.wait(1.0)
            return
        self._clock_offset_s = frame.stamp_s - self.now_s()
        if self._mapper.integrate(frame):
            self._fused, self._newest = self._fused + 1, frame
            self._fused_at_s, self._problem = time.monotonic(), ""
        self._taken.publish(header_message(self._frame_id, frame.stamp_s))

    def _publish_change(self) -> None:
        epoch, revision = self._sent
        # Stamped first, so that the change holds every frame fused before its stamp.
        stamp_s = time.time()
        change = self._mapper.changes_since(revision, epoch)
        if self.settings.fixed_camera and change.new_keyframes:
            self._publish_fixed_pose(change)
        self._changes.publish(self._message(change, stamp_s))
        self._sent = change.epoch, change.revision

    async def _get_map(self, _: srv.GetMap.Request, response: srv.GetMap.Response) -> srv.GetMap.Response:
        stamp_s = time.time()
        response.state = await self.in_thread(lambda: self._message(self._mapper.changes_since(0), stamp_s))
        return response

    def _get_view(self, _: srv.GetView.Request, response: srv.GetView.Response) -> srv.GetView.Response:
        if view := self._newest:
            pose = view.map_from_camera if self._fixed_pose is None else self._fixed_pose
            response.view = [keyframe_message(0, replace(view, map_from_camera=pose))]
        return response

    def _message(self, change: MapChange, stamp_s: float) -> msg.MapChange:
        return change_message(change, header_message(self._frame_id, stamp_s), self._problem)

    def _publish_fixed_pose(self, change: MapChange) -> None:
        """The map hangs below the camera, which may well have a parent already."""
        keyframe = next(iter(change.new_keyframes.values()))
        self._fixed_pose = keyframe.map_from_camera
        if camera_frame := self.settings.optical_frame or self._camera.frame_id:
            parent = header_message(camera_frame, keyframe.stamp_s)
            self._tf_static.publish(tf_message(parent, self._frame_id, np.linalg.inv(keyframe.map_from_camera)))

    def _publish_map(self) -> None:
        if self._map.get_subscription_count() and self._drawn != (self._mapper.epoch, self._mapper.revision):
            snapshot = self._mapper.snapshot()
            header = header_message(self._frame_id, snapshot.stamp_s)
            self._map.publish(cloud_message(header, snapshot.points, snapshot.colors))
            self._drawn = snapshot.epoch, snapshot.revision

    def _diagnose(self) -> None:
        level, text = self._health()
        self.report(level, text, self._figures())

    def _health(self) -> tuple[bytes, str]:
        if self._fused_at_s is None:
            return DiagnosticStatus.OK, "Preparing fusion. The first start compiles it, which takes a while."
        assembler = self._camera.assembler
        if time.monotonic() - self._fused_at_s > PATIENCE_S:
            reason = assembler.problem or self._mapper.problem or "Frames have stopped coming; the map is kept."
            advice = self._camera.advice_on_loss() if self._fused else self._camera.advice_on_silence()
            self._problem = f"{reason} {advice}".strip()
            return DiagnosticStatus.WARN if self._fused else DiagnosticStatus.ERROR, self._problem
        if warnings := " ".join([*assembler.warnings, self._camera.advice_on_loss()]).strip():
            return DiagnosticStatus.WARN, warnings
        if abs(self._clock_offset_s) > PATIENCE_S:
            return DiagnosticStatus.WARN, (
                f"Images are stamped {self._clock_offset_s:+.0f} s from this node's clock, so max_age and "
                "observed_after will be wrong. For a bag or a simulator, set use_sim_time:=true."
            )
        if not self._fused:
            return DiagnosticStatus.OK, "Waiting for the camera."
        return DiagnosticStatus.OK, f"Fusing frames in the frame {self._frame_id}."

    def _figures(self) -> dict[str, int | float]:
        counts = self._camera.assembler.counts.copy()
        counts["fused"] = self._fused
        (then_s, before), now_s = self._counted, time.monotonic()
        self._counted = now_s, counts
        figures: dict[str, int | float] = {}
        for name in ("color", "depth", "cloud", "fused", "dropped", "malformed"):
            figures[f"{name}_frames"] = counts[name]
            figures[f"{name}_hz"] = round((counts[name] - before[name]) / (now_s - then_s), 1)
        return figures | {"evicted_blocks": self._mapper.evicted_blocks}


def main() -> None:
    run(PerceptionNode)
