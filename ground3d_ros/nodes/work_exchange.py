"""Query leaves its understanding of each keyframe with perception, and takes it back after a restart or a load."""

import threading

from ground3d_ros import msg, srv
from ground3d_ros.backends.protocol import Remembering
from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import PATIENCE_S, Ground3dNode, call
from ground3d_ros.nodes.map_messages import read_understanding, understanding_message


class WorkExchange:
    """`send` and `fetch` block, so they must not run on the executor's thread."""

    def __init__(self, node: Ground3dNode) -> None:
        self._getter, self._keeper = names.GET_UNDERSTANDING.client(node), names.KEEP_UNDERSTANDING.client(node)
        self._lock = threading.Lock()
        self._epoch = 0
        self._makers: dict[int, str] = {}  # of what perception keeps, by fingerprint; empty where it keeps nothing
        self._settled: set[int] = set()  # sent or fetched in this epoch, whatever came of it

    def note(self, change: msg.MapChange) -> None:
        with self._lock:
            self._makers = dict(zip(change.fingerprints, change.makers, strict=True))
            self._settled = self._settled & self._makers.keys() if change.epoch == self._epoch else set()
            self._epoch = change.epoch

    def unsent(self, memory: Remembering) -> list[int]:
        understood = memory.understood()
        return [each for each in self._open(memory.maker, kept=False) if each in understood]

    def unfetched(self, memory: Remembering) -> list[int]:
        understood = memory.understood()
        return [each for each in self._open(memory.maker, kept=True) if each not in understood]

    def send(self, memory: Remembering) -> None:
        for each in self.unsent(memory):
            if understanding := memory.understanding(each):
                epoch, message = self._epoch, understanding_message(understanding)
                if call(self._keeper, srv.KeepUnderstanding.Request(understanding=message), PATIENCE_S) is None:
                    return
                self._settle(each, epoch)

    def fetch(self, memory: Remembering) -> int:
        """Returns how many came."""
        count = 0
        for each in self.unfetched(memory):
            epoch, reply = self._epoch, call(self._getter, srv.GetUnderstanding.Request(fingerprint=each), PATIENCE_S)
            if reply is None:
                break
            try:
                for message in reply.understanding:
                    memory.recall(read_understanding(message))
                    count += 1
            finally:
                self._settle(each, epoch)
        return count

    def _open(self, maker: str, kept: bool) -> list[int]:
        with self._lock:
            return [each for each, its in self._makers.items() if (its == maker) == kept and each not in self._settled]

    def _settle(self, fingerprint: int, epoch: int) -> None:
        with self._lock:
            if epoch == self._epoch:
                self._settled.add(fingerprint)
