"""Perception's services for its map's files, for pausing, and for keeping query's work."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from ground3d_ros import msg, srv
from ground3d_ros.mapping.keeper import MapKeeper
from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import PATIENCE_S, Ground3dNode
from ground3d_ros.nodes.map_messages import read_understanding, understanding_message
from ground3d_ros.sensors.transforms import stamp_seconds
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

QUERY_WAIT_S = 2 * PATIENCE_S


def _refusal(_: Any, text: str) -> dict[str, Any]:
    return {"success": False, "message": text}


class MapServices:
    def __init__(self, node: Ground3dNode, keeper: MapKeeper, announce: Callable[[], None]) -> None:
        """`announce` tells query of the map as it is now."""
        self.started = threading.Event()  # the autosave has been restored, or will not be
        self._node, self._keeper, self._announce = node, keeper, announce
        self._heard, self._query_stamp_s = threading.Condition(), 0.0  # of the last change that query took in
        self._readiness = names.READINESS.subscribe(node, self._note_readiness)
        self._serve(names.SAVE_MAP, lambda request: keeper.save(request.name))
        self._serve(names.LOAD_MAP, lambda request: keeper.load(request.name))
        self._serve(names.RESET_MAP, lambda _: keeper.reset())
        names.PAUSE_FUSION.serve(node, self._pause, failure=_refusal)
        names.KEEP_UNDERSTANDING.serve(node, self._keep)
        names.GET_UNDERSTANDING.serve(node, self._give)

    def _serve(self, service: names.Service, act: Callable[[Any], str]) -> None:
        def outcome(request: Any) -> tuple[bool, str]:
            self.started.wait()
            epoch = self._keeper.mapper.epoch
            try:
                message = act(request)
            except (Ground3dError, OSError) as error:
                logger.error("%s: %s", service.name, error)
                return False, str(error)
            logger.info("%s", message)
            try:
                if self._keeper.mapper.epoch != epoch:
                    self._tell_query()
            except Exception:  # the deed is done all the same
                logger.exception("Telling the query node of it failed.")
            return True, message

        async def respond(request: Any, response: Any) -> Any:
            response.success, response.message = await self._node.in_thread(lambda: outcome(request))
            return response

        service.serve(self._node, respond, failure=_refusal)

    def _tell_query(self) -> None:
        """Waits until it has heard, or the caller's next question could overtake the news and be about the old map."""
        done_s = time.time()
        self._announce()
        if self._node.count_publishers(self._readiness.topic_name):
            with self._heard:
                if not self._heard.wait_for(lambda: self._query_stamp_s >= done_s, QUERY_WAIT_S):
                    logger.warning("The query node has not confirmed the new map within %g s.", QUERY_WAIT_S)

    def _note_readiness(self, readiness: msg.Readiness) -> None:
        with self._heard:
            self._query_stamp_s = stamp_seconds(readiness.header.stamp)
            self._heard.notify_all()

    def _pause(self, request: Any, response: Any) -> Any:
        self._keeper.pause(request.data)
        response.success, response.message = True, "Fusion is paused." if request.data else "Fusion goes on."
        return response

    def _keep(self, request: srv.KeepUnderstanding.Request, response: Any) -> Any:
        try:
            self._keeper.shelf.put(read_understanding(request.understanding))
        except Ground3dError as error:
            logger.warning("%s", error)
        return response

    def _give(self, request: srv.GetUnderstanding.Request, response: Any) -> Any:
        if kept := self._keeper.shelf.get(request.fingerprint):
            response.understanding = [understanding_message(kept)]
        return response
