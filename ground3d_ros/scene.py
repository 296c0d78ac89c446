"""The Python API: open a recording and ask it questions, with no ROS."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ground3d_ros.engine import Engine
from ground3d_ros.mapping.saved import SavedMap, is_saved_map, read_map, write_map
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.settings import Settings
from ground3d_ros.types import Answer, Request


def open_map(source: str | Path, settings: Settings, progress: bool = False) -> SavedMap:
    if is_saved_map(path := Path(source).expanduser()):
        return read_map(path)
    from ground3d_ros.mapping.build import map_recording  # brings Numba, which a saved map does without

    return map_recording(source, settings, progress)


class Scene:
    """A finished map whose keyframes have all been understood. Models load once per process."""

    def __init__(self, source: Snapshot | SavedMap, settings: Settings, progress: bool = False) -> None:
        self._map = source if isinstance(source, SavedMap) else SavedMap(source)
        self.snapshot = self._map.snapshot
        self._engine = Engine(settings)
        self._engine.update(self.snapshot)
        if memory := self._engine.memory:
            for kept in self._map.understanding:
                memory.recall(kept)
        steps = self._engine.pending
        for _ in tqdm(range(steps), "Understanding", unit="keyframe", disable=not (progress and steps), leave=False):
            self._engine.work()

    @classmethod
    def open(cls, source: str | Path, backend: str = "open_vocab", progress: bool = False, **settings: Any) -> "Scene":
        """Open a saved map, or map a frame folder, bag or cloud file. Raises `Ground3dError`, naming the cause."""
        chosen = Settings.of({"backend": backend, **settings})
        return cls(open_map(source, chosen, progress), chosen, progress)

    def save(self, path: str | Path) -> None:
        """Write the map with what the models have worked out or, to a path that ends in .ply, its surface alone."""
        saved = self._map
        if memory := self._engine.memory:
            understood = map(memory.understanding, sorted(memory.understood()))
            saved = replace(saved, understanding=[each for each in understood if each])
        write_map(Path(path).expanduser().resolve(), saved)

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
