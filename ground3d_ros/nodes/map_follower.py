"""Keeping a copy of perception's map."""

import logging
import time
from collections import deque
from collections.abc import Callable

from rclpy.node import Node
from rclpy.task import Future

from ground3d_ros import msg, srv
from ground3d_ros.mapping.changes import Replica
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.mapping.understanding import fingerprint
from ground3d_ros.nodes import names
from ground3d_ros.nodes.map_messages import read_change, read_keyframe
from ground3d_ros.sensors.frame import Frame

logger = logging.getLogger(__name__)

FIRST_WAIT_S = 15.0
MAX_HELD_CHANGES = 64


class MapFollower:
    """Applies each change, and fetches the whole state after a gap. Runs on the executor's thread."""

    def __init__(self, node: Node, on_change: Callable[[Snapshot | None, msg.MapChange], None]) -> None:
        """`on_change` gets the map with each message, or None while there is a gap."""
        self._on_change = on_change
        self._replica = Replica()
        self._pictures: dict[int, Frame] = {}  # by fingerprint: those that need not travel again
        # Changes go on while the whole state travels; dropping them would open the next gap.
        self._held: deque[msg.MapChange] = deque(maxlen=MAX_HELD_CHANGES)
        self._client = names.GET_MAP.client(node)
        self._fetch: Future | None = None
        self._fetch_expires_s, self._wait_s = 0.0, FIRST_WAIT_S
        names.CHANGES.subscribe(node, self._take)

    def _take(self, message: msg.MapChange) -> None:
        if self._replica.apply(read_change(message, self._pictures)) and (snapshot := self._replica.snapshot()):
            self._held.clear()
            self._pictures = {fingerprint(keyframe): keyframe for keyframe in snapshot.keyframes.values()}
            self._on_change(snapshot, message)
        else:
            if not self._held:
                logger.info("Fetching the whole map from perception.")
            self._held.append(message)
            self._on_change(None, message)
            self._fetch_state()

    def _fetch_state(self) -> None:
        if self._fetch is not None:
            if time.monotonic() < self._fetch_expires_s:
                return
            self._client.remove_pending_request(self._fetch)
            self._fetch = None
            self._wait_s *= 2  # a large map on a slow link
        if self._client.service_is_ready():
            self._fetch_expires_s = time.monotonic() + self._wait_s
            self._fetch = self._client.call_async(srv.GetMap.Request(fingerprints=list(self._pictures)))
            self._fetch.add_done_callback(self._take_state)

    def _take_state(self, fetch: Future) -> None:
        self._fetch, self._wait_s = None, FIRST_WAIT_S
        reply, held = fetch.result(), list(self._held)
        # The gap has closed meanwhile, or perception has failed, and the next change asks again.
        if not held or not (reply.state or reply.pictures):
            return
        wanted = set(held[-1].fingerprints)
        self._pictures = {key: frame for key, frame in self._pictures.items() if key in wanted or reply.state}
        self._pictures |= {each.fingerprint: read_keyframe(each) for each in reply.pictures}
        if not reply.state:
            self._fetch_state()
        elif (state := reply.state[0]).epoch == held[-1].epoch:  # else it is of a map that has since ended
            self._held.clear()
            for message in (state, *(each for each in held if each.epoch == state.epoch)):
                self._take(message)
