"""The Python API: open a recording and ask it questions, with no ROS."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ground3d_ros.engine import Engine
from ground3d_ros.mapping.build import build_map
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.settings import Settings
from ground3d_ros.types import Answer, Request


class Scene:
    """A finished map whose keyframes have all been understood. Models load once per process."""

    def __init__(self, snapshot: Snapshot, settings: Settings, progress: bool = False) -> None:
        self.snapshot = snapshot
        self._engine = Engine(settings)
        self._engine.update(snapshot)
        steps = self._engine.pending
        for _ in tqdm(range(steps), "Understanding", unit="keyframe", disable=not (progress and steps), leave=False):
            self._engine.work()

    @classmethod
    def open(cls, source: str | Path, backend: str = "open_vocab", progress: bool = False, **settings: Any) -> "Scene":
        """Map a frame folder, bag or cloud file. Raises `Ground3dError`, naming the cause, if that fails."""
        chosen = Settings.of({"backend": backend, **settings})
        return cls(build_map(source, chosen, progress), chosen, progress)

    def ask(
        self,
        question: str,
        *,
        conversation_id: str = "scene",
        object_id: int = 0,
        point: Sequence[float] | None = None,
        max_age_s: float = 0.0,
        grasps: bool = False,
        goals: bool = False,
    ) -> Answer:
        """Questions form one dialogue unless given other conversation ids. `point` is in the map frame.

        `grasps` and `goals` ask for them whatever the question, as "pick up" and "go to" do.
        """
        place: Any = None if point is None else tuple(map(float, point))
        request = Request(question, conversation_id, object_id, place, max_age_s, grasps=grasps, goals=goals)
        return self._engine.ask(request)
