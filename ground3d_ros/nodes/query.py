"""The query node: serves ask_scene from a copy of perception's map."""

import logging
import os
import time
from dataclasses import replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PointStamped
from rclpy.callback_groups import ReentrantCallbackGroup
from std_msgs.msg import Header

from ground3d_ros import msg, srv
from ground3d_ros.engine import MAX_QUESTION_CHARS, check_request
from ground3d_ros.mapping.changes import Trust
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.nodes import names
from ground3d_ros.nodes.answer_output import AnswerOutput
from ground3d_ros.nodes.base import PATIENCE_S, Ground3dNode, run
from ground3d_ros.nodes.floor_output import FloorOutput
from ground3d_ros.nodes.live_robot import RosRobot
from ground3d_ros.nodes.map_follower import MapFollower
from ground3d_ros.nodes.messages import header_message
from ground3d_ros.nodes.named_frames import NamedFrames
from ground3d_ros.nodes.responder import NO_PERCEPTION, RefusalError, Responder
from ground3d_ros.nodes.work_exchange import WorkExchange
from ground3d_ros.sensors.transforms import TransformBuffer, stamp_seconds
from ground3d_ros.settings.nodes import MAX_TIMEOUT_S
from ground3d_ros.types import Answer, Ground3dError, Request, Status

logger = logging.getLogger(__name__)

MAX_OPEN_QUESTIONS = 16
NICENESS = 10


def _failure(request: srv.AskScene.Request, text: str) -> dict[str, Any]:
    """For when even publishing a refusal fails."""
    return {"answer": msg.Answer(question=request.question[:MAX_QUESTION_CHARS], status=msg.Answer.FAILED, text=text)}


class QueryNode(Ground3dNode):
    def __init__(self) -> None:
        super().__init__("query")
        self._clock_offset_s = 0.0
        robot = RosRobot(self, lambda frame: NamedFrames(self._transforms, self._map_frame).from_map(frame, "frame"))
        self._responder = Responder(self.settings, robot, WorkExchange(self))
        self._transforms = TransformBuffer()
        self._output = AnswerOutput(self)
        self._floor = FloorOutput(self)
        self._answer_log = self.get_logger().get_child("answers")
        self._readiness = names.READINESS.advertise(self)
        self._map_header = header_message(names.map_frame(self.settings), 0.0)
        self._open_questions = self._answered = 0

        self.listen_to_tf(self._transforms.add_message)
        self._follower = MapFollower(self, self._take_map)
        names.CLICKED_POINT.subscribe(self, self._identify)
        names.ASK_SCENE.serve(self, self._serve, ReentrantCallbackGroup(), _failure)
        self.repeat(self._responder.work)
        self.repeat(self._responder.exchange, 0.1)
        self.repeat(self._diagnose, 0.5)

    @property
    def _map_frame(self) -> str:
        return str(self._map_header.frame_id)

    def now_s(self) -> float:
        """On perception's clock, which is the frames', where that of this machine is another."""
        return super().now_s() + self._clock_offset_s

    def _take_map(self, snapshot: Snapshot | None, change: msg.MapChange) -> None:
        # A change that is a little behind has merely been on its way.
        offset_s = change.clock_s - super().now_s()
        self._clock_offset_s = 0.0 if -PATIENCE_S < offset_s < 0 else offset_s
        self._responder.update(snapshot, change)
        self._map_header = change.header
        self._floor.update(snapshot, change.header.frame_id)

    def _identify(self, point: PointStamped) -> None:
        # RViz stamps a click by its own clock, which need not be the robot's.
        point.header = header_message(point.header.frame_id, 0.0)
        request = srv.AskScene.Request(question="What is this?", conversation_id="rviz", point=point)
        # Not awaited here, which would hold up the map and TF: they share this callback's group.
        self.executor.create_task(self._serve(request, srv.AskScene.Response()))

    async def _serve(self, request: srv.AskScene.Request, response: srv.AskScene.Response) -> srv.AskScene.Response:
        self._open_questions += 1
        try:
            if self._open_questions > MAX_OPEN_QUESTIONS:
                busy = Answer(Status.NOT_READY, f"{MAX_OPEN_QUESTIONS} questions are waiting. Ask again later.")
                response.answer = self._publish(request, busy)
            else:
                response.answer = await self.in_thread(lambda: self._reply(request))
        finally:
            self._open_questions -= 1
            self._answered += 1
        return response

    def _reply(self, request: srv.AskScene.Request) -> msg.Answer:
        try:
            return self._answer(request)
        except RefusalError as refusal:
            answer = Answer(refusal.status, str(refusal), pending_keyframes=self._responder.pending)
        except Ground3dError as error:
            answer = Answer(Status.INVALID_REQUEST, str(error))
        except Exception as error:
            logger.exception("Answering failed.")
            answer = Answer(Status.FAILED, f"Answering failed ({error!r}). The query node's log has the details.")
        return self._publish(request, answer)

    def _answer(self, request: srv.AskScene.Request) -> msg.Answer:
        if not 0 <= request.timeout <= MAX_TIMEOUT_S:
            raise Ground3dError(f"The timeout lies between 0 and {MAX_TIMEOUT_S:.0f} s, not at {request.timeout}.")
        deadline_s = time.monotonic() + (request.timeout or self.settings.timeout_s)
        asked = Request(request.question, request.conversation_id, request.object_id, max_age_s=request.max_age)
        check_request(asked)

        snapshot = self._responder.wait_until_ready(deadline_s, stamp_seconds(request.observed_after))
        frames = NamedFrames(self._transforms, self._map_frame, deadline_s)
        frames.from_map(request.output_frame, "output frame")  # a wrong name is refused before the work
        asked = replace(asked, point=frames.point_in_map(request.point, snapshot.stamp_s), now_s=self.now_s())
        asked = replace(asked, grasps=request.grasps, goals=request.goals)
        if request.max_age and (ahead_s := snapshot.stamp_s - self.now_s()) > PATIENCE_S:
            cause = f"The map's newest frame is stamped {ahead_s:.0f} s ahead of the clock, so no age is known."
            raise RefusalError(Status.FAILED, f"{cause} Check use_sim_time, or ask without max_age.")
        named = {request.output_frame, request.point.header.frame_id} - {"", self._map_frame}
        answer = self._responder.ask(asked, snapshot, deadline_s, in_other_frame=bool(named))
        answer, in_output_frame = frames.placed(answer, request.output_frame)
        return self._publish(request, answer, snapshot, in_output_frame)

    def _publish(
        self,
        request: srv.AskScene.Request,
        answer: Answer,
        snapshot: Snapshot | None = None,
        in_output_frame: Answer | None = None,
    ) -> msg.Answer:
        question = request.question[:MAX_QUESTION_CHARS]
        self._answer_log.info(f"{question!r} -> {answer.status.name}: {answer.text}")
        header = header_message(self._map_frame, self.now_s())
        self._output.show(answer, question, header, snapshot)
        if request.output_frame and in_output_frame:
            answer, header = in_output_frame, Header(frame_id=request.output_frame, stamp=header.stamp)
        is_unconfirmed = self._responder.trust is not Trust.CONFIRMED
        return self._output.publish(answer, question, header, is_unconfirmed, request.include_masks)

    def _diagnose(self) -> None:
        # The header is read first, so that what follows is at least as new as it says.
        header, obstacle, pending = self._map_header, self._responder.obstacle(), self._responder.pending
        pending += self._responder.unsent
        status, text = int(obstacle.status if obstacle else Status.OK), str(obstacle or "")
        self._readiness.publish(msg.Readiness(header=header, status=status, text=text, pending_keyframes=pending))
        if obstacle:
            level = DiagnosticStatus.OK if obstacle.passing else DiagnosticStatus.ERROR
        elif not self._responder.hears_perception:
            level, text = DiagnosticStatus.WARN, f"Answering from the last map. {NO_PERCEPTION}"
        else:
            level = DiagnosticStatus.OK
            text = f"Ready for questions on {self.resolve_service_name(names.ASK_SCENE.name)}."
        figures = {"pending_keyframes": pending, "open_questions": self._open_questions, "answered": self._answered}
        figures |= self.memory_figures(*self._responder.memory_use())
        self.report(level, text, {"backend": self.settings.backend, **figures})


def main() -> None:
    os.nice(NICENESS)  # the models must not take the processor from fusion, or from the robot
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # nor spin while fusion has one of their cores
    run(QueryNode)
