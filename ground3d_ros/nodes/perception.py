"""The perception node: camera topics in, a map and its changes out."""

import logging
import os
import threading
import time
from collections import Counter
from dataclasses import replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus

from ground3d_ros import msg, srv
from ground3d_ros.mapping.changes import Trust
from ground3d_ros.mapping.keeper import MapKeeper
from ground3d_ros.mapping.mapper import warm_up
from ground3d_ros.mapping.understanding import fingerprint
from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import PATIENCE_S, Ground3dNode, run
from ground3d_ros.nodes.camera_input import CameraInput
from ground3d_ros.nodes.map_messages import MOST_PICTURES, change_message, keyframe_message
from ground3d_ros.nodes.map_services import MapServices
from ground3d_ros.nodes.messages import cloud_message, header_message, tf_message
from ground3d_ros.sensors.compiling import announce_compiling
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array, Ground3dError

logger = logging.getLogger(__name__)

# Fusion catches up after a pause this many frames long. Past that it skips to the newest, so lag never builds up.
MAX_BACKLOG = 8
PAUSED = f"Fusion is paused; call {names.PAUSE_FUSION.name} with false to resume."
UNCONFIRMED = (
    "The map was restored, and the camera's depth does not confirm it, so nothing is fused. Localise the robot, "
    f"turn it towards mapped things, or call {names.RESET_MAP.name}."
)


class PerceptionNode(Ground3dNode):
    def __init__(self) -> None:
        super().__init__("perception")
        self._frame_id = names.map_frame(self.settings)
        self._keeper = MapKeeper(self.settings, self._autosave_name())
        self._mapper = self._keeper.mapper
        self._arrived = threading.Event()
        self._camera = CameraInput(self, self._arrived.set)
        self._newest: Frame | None = None
        self._fixed_pose: Array | None = None
        self._hung: tuple[int, str] | None = None  # the epoch whose frame was last hung below a camera's
        self._fused_at_s: float | None = None  # on the steady clock; None until the kernels are compiled
        self._problem, self._autosave_problem = names.PREPARING, ""
        self._sending = threading.Lock()
        self._clock_offset_s = 0.0
        self._sent = self._drawn = (self._mapper.epoch, 0)
        self._counted: tuple[float, Counter[str]] = (time.monotonic(), Counter())

        self._changes = names.CHANGES.advertise(self)
        self._map = names.MAP.advertise(self)
        self._taken = names.TAKEN.advertise(self)
        self._tf_static = names.TF_STATIC.advertise(self)
        self._last_object_id = 0
        names.ANSWER.subscribe(self, self._note_answer)
        names.GET_MAP.serve(self, self._get_map)
        names.GET_VIEW.serve(self, self._get_view)
        self._map_services = MapServices(self, self._keeper, self._publish_change)
        self.repeat(self._fuse)
        self.repeat(self._publish_change, self.settings.change_period_s)
        self.repeat(self._publish_map, self.settings.map_period_s)
        self.repeat(self._autosave, self.settings.autosave_period_s)
        self.repeat(self._diagnose, 1.0)

    def finish(self) -> None:
        if self._map_services.started.is_set():
            self._autosave()

    def _autosave_name(self) -> str:
        """Each robot that this machine may run has its own."""
        domain = os.environ.get("ROS_DOMAIN_ID", "").lstrip("0")
        return "-".join(filter(None, ["autosave", domain, *self.get_namespace().split("/")]))

    def _start(self) -> None:
        announce_compiling()
        try:
            warm_up()
            self._restore()
        except Exception as error:
            logger.error("%s", error, exc_info=not isinstance(error, (Ground3dError, OSError)))
            self.exit_code = 1
            self.stopping.set()
            return
        self._fused_at_s, self._problem = time.monotonic(), ""
        self._map_services.started.set()
        self._taken.publish(header_message(self._frame_id, 0.0))

    def _restore(self) -> None:
        if self.settings.start_map:
            logger.info("%s", self._keeper.load(self.settings.start_map))
            return
        try:
            self._keeper.restore_autosave()
        except Exception as error:
            is_expected = isinstance(error, (Ground3dError, OSError))
            logger.warning("%s A new map begins, and that file is kept.", error, exc_info=not is_expected)

    def _autosave(self) -> None:
        try:
            self._keeper.autosave()
            self._autosave_problem = ""
        except (Ground3dError, OSError) as error:
            self._autosave_problem = f"Autosave fails. {error}"
            logger.error("%s", self._autosave_problem)

    def _fuse(self) -> None:
        if self._fused_at_s is None:
            self._start()
            return
        self._arrived.clear()
        frame = self._camera.assembler.take(newest_only=self._camera.assembler.backlog > MAX_BACKLOG)
        if frame is None:
            self._arrived.wait(1.0)
            return
        self._clock_offset_s = frame.stamp_s - self.now_s()
        if self._keeper.take(frame):
            self._newest, self._fused_at_s, self._problem = frame, time.monotonic(), ""
        self._taken.publish(header_message(self._frame_id, frame.stamp_s))

    def _publish_change(self) -> None:
        with self._sending:
            change, _ = self._change_since(*self._sent)
            if self.settings.fixed_camera and change.trust == Trust.CONFIRMED:
                self._publish_fixed_pose()
            self._changes.publish(change)
            self._sent = change.epoch, change.revision

    async def _get_map(self, request: srv.GetMap.Request, _: srv.GetMap.Response) -> srv.GetMap.Response:
        def reply() -> srv.GetMap.Response:
            (state, keyframes), held = self._change_since(0, 0), set(request.fingerprints)
            came_with_it = {each.fingerprint for each in state.new_keyframes if each.color.data}
            lacking = [each for each in keyframes if fingerprint(each) not in held | came_with_it]
            pictures = [keyframe_message(0, each) for each in lacking[:MOST_PICTURES]]
            return srv.GetMap.Response(pictures=pictures, state=[state] if len(lacking) <= MOST_PICTURES else [])

        return await self.in_thread(reply)

    def _get_view(self, _: srv.GetView.Request, response: srv.GetView.Response) -> srv.GetView.Response:
        if view := self._newest:
            pose = view.map_from_camera if self._fixed_pose is None else self._fixed_pose
            response.view = [keyframe_message(0, replace(view, map_from_camera=pose))]
        return response

    def _change_since(self, epoch: int, revision: int) -> tuple[msg.MapChange, list[Frame]]:
        """With its new keyframes."""
        # Stamped first, so that the change holds every frame fused before its stamp.
        header = header_message(self._frame_id, time.time())
        change, trust, makers = self._keeper.changes_since(revision, epoch)
        message = change_message(change, header, self._hindrance() or self._problem)
        message.clock_s, message.trust, message.last_object_id = self.now_s(), int(trust), self._last_object_id
        message.fingerprints, message.makers = list(makers), list(makers.values())
        return message, list(change.new_keyframes.values())

    def _note_answer(self, answer: msg.Answer) -> None:
        """So that a restarted query node gives out no id a second time."""
        self._last_object_id = max([self._last_object_id, *(thing.id for thing in answer.objects)])

    def _hindrance(self) -> str:
        return PAUSED if self._keeper.paused else UNCONFIRMED if self._keeper.trust is Trust.DOUBTED else ""

    def _publish_fixed_pose(self) -> None:
        """The map hangs below the camera, which may well have a parent already."""
        camera_frame = self.settings.optical_frame or self._camera.frame_id
        if self._hung == (self._mapper.epoch, camera_frame):
            return
        snapshot = self._mapper.snapshot()
        if keyframe := next(iter(snapshot.keyframes.values()), None):
            self._fixed_pose, self._hung = keyframe.map_from_camera, (snapshot.epoch, camera_frame)
            if camera_frame:
                parent = header_message(camera_frame, keyframe.stamp_s)
                self._tf_static.publish(tf_message(parent, self._frame_id, np.linalg.inv(keyframe.map_from_camera)))

    def _publish_map(self) -> None:
        if self._map.get_subscription_count() and self._drawn != (self._mapper.epoch, self._mapper.revision):
            snapshot = self._mapper.snapshot()
            header = header_message(self._frame_id, snapshot.stamp_s)
            self._map.publish(cloud_message(header, snapshot.points, snapshot.colors))
            self._drawn = snapshot.epoch, snapshot.revision

    def _diagnose(self) -> None:
        figures = self._figures()  # first, so that the verdict is no older than they are
        self.report(*self._health(), figures)

    def _health(self) -> tuple[bytes, str]:
        if self._fused_at_s is None:
            return DiagnosticStatus.OK, names.PREPARING
        assembler = self._camera.assembler
        if time.monotonic() - self._fused_at_s > PATIENCE_S:
            reason = self.failure or assembler.problem or self._mapper.problem
            reason = reason or "Frames have stopped coming; the map is kept."
            advice = self._camera.advice_on_loss() if self._keeper.fused else self._camera.advice_on_silence()
            self._problem = f"{reason} {advice}".strip()
            level = DiagnosticStatus.WARN if self._keeper.fused else DiagnosticStatus.ERROR
            return level, f"{self._hindrance()} {self._problem}".strip()
        warnings = [self._hindrance(), self._autosave_problem, *assembler.warnings, self._camera.advice_on_loss()]
        if any(warnings):
            return DiagnosticStatus.WARN, " ".join(filter(None, warnings))
        if abs(self._clock_offset_s) > PATIENCE_S:
            advice = "For a bag or a simulator, set use_sim_time:=true."
            if self.get_parameter("use_sim_time").value:
                advice = "use_sim_time is true: publish the images' time on /clock, or set it to false."
            return DiagnosticStatus.WARN, (
                f"Images are stamped {self._clock_offset_s:+.0f} s from this node's clock, so max_age and "
                f"observed_after will be wrong. {advice}"
            )
        if not self._keeper.fused:
            return DiagnosticStatus.OK, "Waiting for the camera."
        return DiagnosticStatus.OK, f"Fusing frames in the frame {self._frame_id}."

    def _figures(self) -> dict[str, int | float]:
        counts = self._camera.assembler.counts.copy()
        counts["fused"] = self._keeper.fused
        (then_s, before), now_s = self._counted, time.monotonic()
        self._counted = now_s, counts
        figures: dict[str, int | float] = {}
        for name in ("color", "depth", "cloud", "fused", "dropped", "malformed"):
            figures[f"{name}_frames"] = counts[name]
            figures[f"{name}_hz"] = round((counts[name] - before[name]) / (now_s - then_s), 1)
        mapper, shelf = self._mapper, self._keeper.shelf
        held = {"voxel": mapper.voxel_bytes, "keyframe": mapper.keyframe_bytes, "feature": shelf.nbytes}
        evicted = {"blocks": mapper.evicted_blocks, "keyframes": mapper.evicted_keyframes, "features": shelf.refusals}
        return figures | {"map_shifts": mapper.shifts} | self.memory_figures(held, evicted)


def main() -> None:
    run(PerceptionNode)
