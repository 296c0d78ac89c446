"""When a question may go to the engine, and what to say while it may not."""

import logging
import threading
import time
from concurrent import futures

from ground3d_ros import msg
from ground3d_ros.answers.targets import LiveRobot
from ground3d_ros.engine import Engine
from ground3d_ros.mapping.changes import Trust
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.nodes.base import PATIENCE_S
from ground3d_ros.nodes.names import PREPARING
from ground3d_ros.nodes.work_exchange import WorkExchange
from ground3d_ros.settings import Settings
from ground3d_ros.types import Answer, Ground3dError, Request, Status

logger = logging.getLogger(__name__)

NO_PERCEPTION = "Nothing comes from the perception node. Is it running, in the same namespace and ROS domain?"


class RefusalError(Ground3dError):
    """A question gets this status and text in place of an answer."""

    def __init__(self, status: Status, text: str, passing: bool = False) -> None:
        super().__init__(text)
        self.status = status
        self.passing = passing  # it should clear by itself, so a question waits


class Responder:
    """Owns the engine. `work`, `exchange` and `update` have a thread each; any number may wait and ask."""

    def __init__(self, settings: Settings, live: LiveRobot, exchange: WorkExchange) -> None:
        self.trust = Trust.CONFIRMED
        self._settings, self._live, self._exchange = settings, live, exchange
        self._changed = threading.Condition()
        self._asker = futures.ThreadPoolExecutor(max_workers=1)
        self._engine: Engine | None = None
        self._load_failure = self._work_failure = ""
        self._snapshot: Snapshot | None = None
        self._in_gap = False
        self._camera_problem = ""
        self._heard_at_s = time.monotonic()
        self._heard_epoch = self._worked_in_epoch = self._last_object_id = 0

    @property
    def pending(self) -> int:
        if self._snapshot is None:
            return 0
        return self._engine.pending if self._engine else len(self._snapshot.keyframes)

    @property
    def unsent(self) -> int:
        """Keyframes that are understood, but would not be saved so."""
        return len(self._exchange.unsent(self._engine.memory)) if self._engine and self._engine.memory else 0

    def memory_use(self) -> tuple[dict[str, int], dict[str, int]]:
        return self._engine.memory_use() if self._engine else ({}, {})

    @property
    def hears_perception(self) -> bool:
        return time.monotonic() - self._heard_at_s < 2 * PATIENCE_S

    def update(self, snapshot: Snapshot | None, change: msg.MapChange) -> None:
        """Take word from perception. With no snapshot, a change was missed and the map is on its way."""
        with self._changed:
            self._heard_at_s, self._camera_problem, self._in_gap = time.monotonic(), change.problem, snapshot is None
            self._heard_epoch, self.trust = change.epoch, Trust(change.trust)
            self._last_object_id = change.last_object_id
            self._exchange.note(change)
            if snapshot is not None and snapshot is not self._snapshot:
                self._snapshot = snapshot if snapshot.revision else None
                if self._engine:
                    self._engine.update(snapshot)
            self._changed.notify_all()

    def work(self) -> None:
        """Load the models, or understand one keyframe, or wait for one that perception cannot give back."""
        if not self._engine and not self._load_failure:
            self._load()
        with self._changed:
            if not self._changed.wait_for(lambda: self.pending and self._engine and not self._is_fetching, 1.0):
                return
            engine, snapshot = self._engine, self._snapshot
        assert engine and snapshot
        started_s = time.monotonic()
        try:
            engine.work()
        except Exception as error:
            self._work_failure = f"The last try failed ({error!r}); the query node's log has the details."
            raise
        logger.info("Understood a keyframe in %.1f s; %d to go.", time.monotonic() - started_s, engine.pending)
        self._note_work(snapshot)

    def exchange(self) -> None:
        """On a thread of its own, so that a loaded map does not wait for a keyframe of the last one."""
        if self._engine and (memory := self._engine.memory) and (snapshot := self._snapshot) and not self._in_gap:
            started_s = time.monotonic()
            if count := self._exchange.fetch(memory):
                logger.info("Took back %d understood keyframes in %.1f s.", count, time.monotonic() - started_s)
                self._note_work(snapshot)
            self._exchange.send(memory)

    @property
    def _is_fetching(self) -> bool:
        memory = self._engine and self._engine.memory
        return self._in_gap or bool(memory and self.hears_perception and self._exchange.unfetched(memory))

    def _note_work(self, snapshot: Snapshot) -> None:
        with self._changed:
            self._work_failure = ""
            if snapshot.epoch == self._heard_epoch:
                self._worked_in_epoch = snapshot.epoch
            self._changed.notify_all()

    def obstacle(self, observed_after_s: float = 0.0) -> RefusalError | None:
        """Why a question cannot be answered now. What the user must mend comes first."""
        snapshot = self._snapshot
        if self._load_failure:
            return RefusalError(Status.FAILED, f"{self._load_failure} Then restart the query node.")
        if not self.hears_perception and (snapshot is None or self._in_gap):
            return RefusalError(Status.NO_DATA, NO_PERCEPTION)
        if self._in_gap:
            return RefusalError(Status.NOT_READY, "The map is still on its way from perception.", passing=True)
        if snapshot is None and self._camera_problem not in ("", PREPARING):
            return RefusalError(Status.NO_DATA, f"Nothing has been mapped. {self._camera_problem}")
        if not self._engine:
            return RefusalError(Status.NOT_READY, "The models are loading; a first start downloads them.", passing=True)
        if snapshot is None:
            text = f"No camera frame has been fused yet. {self._camera_problem}"
            return RefusalError(Status.NO_DATA, text.strip(), passing=True)
        if self._worked_in_epoch != snapshot.epoch and self.pending:
            if self._work_failure:
                return RefusalError(Status.FAILED, f"No keyframe has been understood. {self._work_failure}")
            return RefusalError(Status.NOT_READY, "The first keyframe is still being understood.", passing=True)
        if observed_after_s and snapshot.stamp_s <= observed_after_s:
            cause = self._camera_problem if self.hears_perception else NO_PERCEPTION
            text = f"The newest frame is {observed_after_s - snapshot.stamp_s:.1f} s older than observed_after. {cause}"
            return RefusalError(Status.TIMEOUT, text.strip(), passing=True)
        return None

    def wait_until_ready(self, deadline_s: float, observed_after_s: float) -> Snapshot:
        """The map to answer from. The deadline is on the steady clock."""
        with self._changed:
            while obstacle := self.obstacle(observed_after_s):
                left_s = deadline_s - time.monotonic()
                if not obstacle.passing or left_s <= 0:
                    raise obstacle
                self._changed.wait(min(left_s, 1.0))
            assert self._snapshot
            return self._snapshot

    def ask(self, request: Request, snapshot: Snapshot, deadline_s: float, in_other_frame: bool) -> Answer:
        """One question at a time, in order of arrival. The snapshot is what `wait_until_ready` gave."""
        assert self._engine
        self._engine.skip_ids(self._last_object_id)
        # TF knows only today's origin.
        trust = Trust.DOUBTED if in_other_frame and self.trust is Trust.UNCHECKED else self.trust
        asked = self._asker.submit(self._engine.ask, request, trust)
        try:
            answer = asked.result(timeout=max(deadline_s - time.monotonic(), 0))
        except futures.TimeoutError:
            cause = "Earlier questions used up" if asked.cancel() else "Answering took longer than"
            raise RefusalError(Status.TIMEOUT, f"{cause} the timeout. Ask again, or allow more time.") from None
        if self._heard_epoch != snapshot.epoch:
            raise RefusalError(Status.NOT_READY, "The map was reset or replaced during the question. Ask again.")
        return answer

    def _load(self) -> None:
        started_s = time.monotonic()
        try:
            engine = Engine(self._settings, live=self._live)
        except Exception as error:
            logger.error("The models did not load: %s", error, exc_info=not isinstance(error, Ground3dError))
            self._load_failure = f"The models did not load: {error}"
            return
        logger.info("Loaded the %s backend in %.0f s.", self._settings.backend, time.monotonic() - started_s)
        with self._changed:
            if self._snapshot:
                engine.update(self._snapshot)
            self._engine = engine
            self._changed.notify_all()
