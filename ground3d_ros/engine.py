"""Questions in, answers out, for a map that keeps changing. The query node and `Scene` both hold one."""

import gc
import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ground3d_ros.answers.dialogue import Dialogue, Dialogues
from ground3d_ros.answers.finding import Finder
from ground3d_ros.answers.identities import Identities
from ground3d_ros.answers.surroundings import Surroundings
from ground3d_ros.answers.targets import LiveRobot, Targets
from ground3d_ros.answers.turn import Turn
from ground3d_ros.backends import create_backend, fetch_backend
from ground3d_ros.backends.protocol import Backend, Query, Remembering
from ground3d_ros.language import parser
from ground3d_ros.language.plan import Intent, NotUnderstoodError, Plan
from ground3d_ros.mapping.budget import budget_of
from ground3d_ros.mapping.changes import Trust
from ground3d_ros.mapping.moves import move_between
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.settings import Settings
from ground3d_ros.types import Answer, Ground3dError, Request, Status

logger = logging.getLogger(__name__)

MAX_QUESTION_CHARS = 500
MAX_CONVERSATION_ID_CHARS = 200
CONVERSATIONS_SHARE = 0.1  # of the memory for dialogues; the things that they speak of take the rest
UNCONFIRMED = "The map was restored, and the camera's depth has yet to agree with it, so its origin may be another."


def fetch(settings: Settings) -> None:
    """Download all that `Engine(settings)` needs."""
    fetch_backend(settings)


class Engine:
    """One thread may call `work` while others update and ask. Questions are answered one at a time."""

    def __init__(self, settings: Settings, backend: Backend | None = None, live: LiveRobot | None = None) -> None:
        """Without `live`, grasps come from the keyframes, however old, and goals from the map's own floor."""
        self._settings, self._live = settings, live
        with _without_collection():
            self._backend = backend or create_backend(settings)
            parser.load()
        self.memory = self._backend if isinstance(self._backend, Remembering) else None
        self._surroundings: Surroundings | None = None
        self._answered_epoch: int | None = None
        self._identities = Identities()
        self._budget_bytes = budget_of(settings).dialogue_bytes
        self._dialogues = Dialogues(int(CONVERSATIONS_SHARE * self._budget_bytes))
        self._ids_in_use = 0
        self._asking = threading.Lock()

    def update(self, snapshot: Snapshot) -> None:
        if self._surroundings and (move := move_between(self._surroundings.snapshot, snapshot)):
            self._identities.note(move)
        self._backend.update(snapshot)
        self._surroundings = Surroundings(snapshot)

    @property
    def pending(self) -> int:
        return self._backend.pending

    def work(self) -> None:
        self._backend.work()

    def skip_ids(self, last_id: int) -> None:
        """Callers may still hold the ids of an earlier process, which must not come to mean other things."""
        self._ids_in_use = last_id

    def memory_use(self) -> tuple[dict[str, int], dict[str, int]]:
        """The bytes held, and the count of evictions, by kind."""
        held = {"dialogue": self._dialogues.nbytes + self._identities.nbytes}
        evicted = {"dialogues": self._dialogues.evicted, "objects": self._identities.evicted}
        if self.memory:
            held["feature"], evicted["features"] = self.memory.feature_bytes(), self.memory.evictions
        return held, evicted

    def ask(self, request: Request, trust: Trust = Trust.CONFIRMED) -> Answer:
        """Answers from what is understood so far. A failure comes back as a status, never as an exception."""
        try:
            check_request(request)
        except Ground3dError as error:
            return Answer(Status.INVALID_REQUEST, str(error))
        with self._asking:
            surroundings, pending = self._surroundings, self.pending
            if not surroundings or not (len(surroundings.snapshot.points) or surroundings.snapshot.keyframes):
                return Answer(Status.NO_DATA, "The map is empty: no frame with depth has been fused.")
            try:
                with self._dialogues.open(request.conversation_id) as dialogue:
                    answer, plan = self._answer(request, dialogue, surroundings, pending)
                answer = self._with_targets(answer, request, plan, surroundings, trust)
            except NotUnderstoodError as error:
                answer = Answer(Status.NOT_UNDERSTOOD, str(error))
            except Ground3dError as error:
                answer = Answer(Status.FAILED, str(error))
            except Exception as error:
                logger.exception("Answering %r failed", request.question)
                answer = Answer(Status.FAILED, f"Answering failed ({error!r}). The log has the traceback.")
            self._identities.keep_within(self._budget_bytes - self._dialogues.nbytes)
        snapshot = surroundings.snapshot
        note = " (Up is estimated from a level surface in view.)" * (snapshot.up_is_estimated and bool(answer.objects))
        return replace(
            answer,
            text=answer.text + note,
            viewpoint=snapshot.map_from_viewer.copy(),
            map_stamp_s=snapshot.stamp_s,
            pending_keyframes=pending,
            up_is_estimated=snapshot.up_is_estimated,
        )

    def _answer(
        self, request: Request, dialogue: Dialogue, surroundings: Surroundings, pending: int
    ) -> tuple[Answer, Plan | None]:
        """With the plan that was answered."""
        snapshot = surroundings.snapshot
        if snapshot.epoch != self._answered_epoch:
            self._identities.forget()
            self._answered_epoch = snapshot.epoch
        self._identities.follow_map(snapshot.revision)
        self._identities.last_id = max(self._identities.last_id, self._ids_in_use)
        try:
            plan = parser.parse(request.question)
        except NotUnderstoodError:
            if self._backend.needs_plan:
                dialogue.lose_thread(None)
                raise
            plan = None
        query = Query(request.question, plan, tuple(dialogue.history), request.point)
        finder = Finder(self._backend, query, surroundings, self._identities)
        if plan and self._backend.needs_plan:
            answer = Turn(request, finder, dialogue, _unread(surroundings, pending)).by_plan(plan)
        else:
            grounding = self._backend.ground(query)
            answer = Turn(request, finder, dialogue, grounding.caveat).by_picks(plan, grounding)
            if grounding.caveat not in answer.text:
                answer = replace(answer, text=f"{answer.text} {grounding.caveat}")
        # After "pick up the mug" and "the left one", the question that was answered is still the first.
        return answer, dialogue.plan if answer.objects else plan

    def _with_targets(
        self, answer: Answer, request: Request, plan: Plan | None, surroundings: Surroundings, trust: Trust
    ) -> Answer:
        if trust is Trust.CONFIRMED:
            return Targets(surroundings, self._settings, self._live).added_to(answer, request, plan)
        # It can tell what the saved map holds, but nothing that depends on where the robot is in it.
        acts = request.grasps or request.goals or (plan and plan.intent in (Intent.PICK, Intent.GO_TO))
        if acts or trust is Trust.DOUBTED or answer.status is Status.STALE:
            answer = answer.unsafe(UNCONFIRMED)
        answer = Targets(surroundings, self._settings, None).added_to(answer, request, plan)
        no_grasp, no_goal = (reason and UNCONFIRMED for reason in (answer.no_grasp_reason, answer.no_goal_reason))
        return replace(answer, no_grasp_reason=no_grasp, no_goal_reason=no_goal)


def check_request(request: Request) -> None:
    """Raises `Ground3dError` if no map could answer it."""
    if not isinstance(request.question, str) or not request.question.strip():
        raise Ground3dError("The question is empty. Ask something like 'How tall is the chair?'.")
    if len(request.question) > MAX_QUESTION_CHARS:
        raise Ground3dError(f"The question has {len(request.question)} characters; the limit is {MAX_QUESTION_CHARS}.")
    if len(request.conversation_id) > MAX_CONVERSATION_ID_CHARS:
        raise Ground3dError(f"The conversation id is longer than {MAX_CONVERSATION_ID_CHARS} characters.")
    if request.point is not None and (len(request.point) != 3 or not all(map(math.isfinite, request.point))):
        raise Ground3dError("The point must be three finite numbers.")
    if not request.max_age_s >= 0:
        raise Ground3dError("The maximum age must be zero (no limit) or more.")


@contextmanager
def _without_collection() -> Iterator[None]:
    """Importing torch and transformers makes a million objects that stay, which each collection would go through."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _unread(surroundings: Surroundings, pending: int) -> str:
    """Why something may have been missed, if anything."""
    snapshot = surroundings.snapshot
    if pending:
        return f"I have yet to look at {pending} of {len(snapshot.keyframes)} views."
    if snapshot.evicted_keyframes:
        return f"{snapshot.evicted_keyframes} old views were dropped to stay within max_keyframes and memory_budget_mb."
    if surroundings.is_featureless:
        return "The map has no colour or is too dark, so I can recognise little in it."
    if snapshot.views_are_drawn:
        return "I have only pictures drawn from a cloud, in which things are easily missed."
    return ""
