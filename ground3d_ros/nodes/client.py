"""Asking the running nodes from a script."""

import threading
import time
import uuid
from types import TracebackType
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import PointStamped
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from ground3d_ros import msg, srv
from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import call, spin
from ground3d_ros.nodes.messages import header_message, point_message, time_message
from ground3d_ros.sensors.clouds import decode_cloud
from ground3d_ros.sensors.transforms import stamp_seconds
from ground3d_ros.types import Array, Ground3dError

# The node answers by the timeout itself. Past this much more, it is gone.
REPLY_MARGIN_S = 5.0
ORDERS = names.SAVE_MAP, names.LOAD_MAP, names.RESET_MAP, names.PAUSE_FUSION
ORDER_WAIT_S = 300.0  # a large map on a slow disk


class SceneClient:
    """Blocking calls that are safe from any thread or callback: the client spins a ROS context of its own.

    Its questions share one conversation, so "it" means what it last asked about.
    """

    def __init__(self, namespace: str = "") -> None:
        self._conversation_id = uuid.uuid4().hex
        self._context = Context()
        # No arguments: those of the calling program would rename this node.
        rclpy.init(args=[], context=self._context)
        self.node = Node(f"scene_client_{self._conversation_id[:8]}", namespace=namespace, context=self._context)
        self._service = names.ASK_SCENE.client(self.node)
        self._orders = {each: each.client(self.node) for each in ORDERS}
        self._readiness: msg.Readiness | None = None
        names.READINESS.subscribe(self.node, self._note_readiness)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._closed = False
        self._spinner = threading.Thread(
            target=spin, args=(self.node, self._executor, lambda: self._closed), daemon=True
        )
        self._spinner.start()

    def wait_until_ready(self, timeout: float = 600.0, all_keyframes: bool = False) -> None:
        """Wait for the models and a first view or, with `all_keyframes`, for all that has been fused so far.

        Raises `Ground3dError`, naming the cause, when the time is up or the models cannot be loaded.
        """
        called_s, deadline_s = time.time(), time.monotonic() + timeout
        while True:
            state = self._readiness
            if state is None or not self._service.service_is_ready():
                reason = self._absence()
            elif state.status == msg.Answer.FAILED:
                raise Ground3dError(state.text)
            elif state.status != msg.Answer.OK:
                reason = state.text
            elif all_keyframes and stamp_seconds(state.header.stamp) < called_s:
                reason = "The newest map has not come from perception."
            elif all_keyframes and state.pending_keyframes:
                reason = f"{state.pending_keyframes} keyframes are still to be understood."
            else:
                return
            if time.monotonic() > deadline_s:
                raise Ground3dError(f"Not ready after {timeout:g} s. {reason}")
            time.sleep(0.05)

    def ask(
        self,
        question: str,
        *,
        object_id: int = 0,
        point: tuple[float, float, float] | None = None,
        output_frame: str = "",
        timeout: float = 60.0,
        max_age: float = 0.0,
        observed_after: float = 0.0,
        include_masks: bool = True,
        grasps: bool = False,
        goals: bool = False,
    ) -> msg.Answer:
        """The arguments are those of `AskScene`, in seconds; `point` is in the output frame.

        Always returns an answer, so branch on its status.
        """
        request = srv.AskScene.Request(
            question=question,
            conversation_id=self._conversation_id,
            object_id=object_id,
            output_frame=output_frame,
            timeout=float(timeout),
            max_age=float(max_age),
            observed_after=time_message(observed_after),
            include_masks=include_masks,
            grasps=grasps,
            goals=goals,
        )
        if point is not None:
            request.point = PointStamped(header=header_message(output_frame, 0.0), point=point_message(point))
        return self.call(request, timeout + REPLY_MARGIN_S)

    def call(self, request: srv.AskScene.Request, wait_s: float) -> msg.Answer:
        """Send a request of the caller's own making, and wait this long for the reply."""
        if not self._service.wait_for_service(REPLY_MARGIN_S):
            return msg.Answer(question=request.question, status=msg.Answer.NOT_READY, text=self._absence())
        if (reply := call(self._service, request, wait_s)) is None:
            text = "The query node did not reply. Is it still running?"
            return msg.Answer(question=request.question, status=msg.Answer.TIMEOUT, text=text)
        return reply.answer

    def save_map(self, name: str = "") -> str:
        """This and the next three return perception's words on what it did, or raise `Ground3dError`."""
        return self._order(names.SAVE_MAP, name=name)

    def load_map(self, name: str = "") -> str:
        return self._order(names.LOAD_MAP, name=name)

    def reset_map(self) -> str:
        return self._order(names.RESET_MAP)

    def pause_fusion(self, paused: bool = True) -> str:
        return self._order(names.PAUSE_FUSION, data=paused)

    def close(self) -> None:
        self._closed = True
        self._executor.wake()
        self._spinner.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def __enter__(self) -> "SceneClient":
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    def _order(self, service: names.Service, **fields: Any) -> str:
        client = self._orders[service]
        client.wait_for_service(REPLY_MARGIN_S)
        if (reply := call(client, service.type.Request(**fields), ORDER_WAIT_S)) is None:
            name = self.node.resolve_service_name(service.name)
            raise Ground3dError(f"No reply came from {name}. Is the perception node running?")
        if not reply.success:
            raise Ground3dError(reply.message)
        return str(reply.message)

    def _note_readiness(self, readiness: msg.Readiness) -> None:
        self._readiness = readiness

    def _absence(self) -> str:
        return f"Nothing serves {self.node.resolve_service_name(names.ASK_SCENE.name)}. Is the query node running?"


def points_of(thing: msg.GroundedObject) -> Array:
    """(N, 3) float32 in the answer's frame. Empty unless the question was asked with `include_masks`."""
    return decode_cloud(thing.mask[0]).points.reshape(-1, 3) if thing.mask else np.empty((0, 3), np.float32)
