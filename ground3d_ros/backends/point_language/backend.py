"""A question goes to the language model, region by region, and the best reply's masks become picks."""

import threading
from dataclasses import replace
from functools import lru_cache
from weakref import WeakSet

import torch

from ground3d_ros.backends.point_language.doubts import doubt_about
from ground3d_ros.backends.point_language.naming import Namer
from ground3d_ros.backends.point_language.reading import Reading
from ground3d_ros.backends.protocol import Grounding, Query
from ground3d_ros.language.plan import Plan, Reference
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.models import checkpoints
from ground3d_ros.models.checkpoints import Checkpoint
from ground3d_ros.models.device import choose_device
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.generation import Speaker
from ground3d_ros.models.point_language.placement import enough_memory
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError

MAX_EARLIER_TURNS, MAX_REFERRED_TURNS = 8, 1
DOUBTED_CONFIDENCE = 0.4

# Scenes that share a model also share its decoding cache.
_speaking = threading.Lock()


def open_checkpoint(name: str, encoder: str, settings: Settings) -> Checkpoint:
    checkpoint = Checkpoint.open(checkpoints.find(name), settings.checkpoint_variant, settings.language_model)
    if checkpoint.design.encoder != encoder:
        raise Ground3dError(f"The checkpoint {name} is for the backend {checkpoint.design.encoder}, not {encoder}.")
    return checkpoint


@lru_cache(maxsize=2)  # one for each backend
def _speaker(checkpoint: Checkpoint, device: torch.device, precision: str) -> Speaker:
    return Speaker(checkpoint.load(device, precision))


class PointLanguageBackend:
    """A region is read at its first question and kept until the map changes. Only hints are background work."""

    needs_plan = False

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        with _speaking:
            self._speaker = _speaker(checkpoint, choose_device(settings.device), settings.precision)
        self._settings = settings
        self._namer = Namer(checkpoint.design, settings) if checkpoint.design.hint_width else None
        self._tried: WeakSet[Frame] = WeakSet()
        self._snapshot: Snapshot | None = None
        self._reading: Reading | None = None

    def update(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    @property
    def pending(self) -> int:
        return len(self._waiting())

    def work(self) -> None:
        if self._namer and (waiting := self._waiting()):
            try:
                self._namer.regions(waiting[-1])
            finally:
                self._tried.add(waiting[-1])  # one that fails must not hold up the others

    def _waiting(self) -> list[Frame]:
        frames = self._snapshot.keyframes.values() if self._snapshot and self._namer else ()
        return [frame for frame in frames if frame not in self._tried]

    def ground(self, query: Query) -> Grounding:
        snapshot = self._snapshot
        if snapshot is None or not len(snapshot.points):
            return Grounding()
        with _speaking, torch.inference_mode(), enough_memory():
            if self._reading is None or not self._reading.survey.still_shows(snapshot):
                self._reading = Reading(snapshot, self._speaker, self._settings, self._namer)
            return self._answer(self._reading, query)

    def _answer(self, reading: Reading, query: Query) -> Grounding:
        survey = reading.survey
        regions = [survey.region_around(query.point)] if query.point else survey.regions(self._settings.max_regions)
        place = query.point if self._speaker.network.takes_places else None
        # Shown its own answer to the same words, a model repeats it, though the map or the point has changed.
        history = [Turn(question, words) for question, words in query.history if words and question != query.question]
        if not self._speaker.network.design.whole_dialogue:
            history = history[-MAX_REFERRED_TURNS:] if _refers_back(query.plan) else []
        outcomes = []
        for region in regions:
            reply = reading.ask(region, [*history[-MAX_EARLIER_TURNS:], Turn(query.question, place=place)])
            picks = reading.picks(region, reply)
            # Any reply with points comes before any without.
            merit = reply.likelihood * min(pick.confidence for pick in picks) if picks else reply.likelihood - 2
            outcomes.append((merit, region, reply, picks))
        _, region, reply, picks = max(outcomes, key=lambda outcome: outcome[0])
        cut = "" if reply.finished else "The model's reply was cut at max_reply_tokens."
        if doubt := doubt_about(query, reply.phrases, region.cloud.hints) if region.cloud.hints else "":
            picks = [replace(pick, confidence=min(pick.confidence, DOUBTED_CONFIDENCE)) for pick in picks]
        return Grounding(picks, reply.text, " ".join(filter(None, (doubt, reading.caveat(regions), cut))))


def _refers_back(plan: Plan | None) -> bool:
    return (
        not plan or plan.follows_up or any(target.reference not in (None, Reference.VIEWER) for target in plan.walk())
    )
