"""The steps of a question on a saved map, and on ten copies of it side by side.

python -m benchmarks.questions MAP.npz
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.timing import questions, row, seconds
from ground3d_ros import Scene
from ground3d_ros.backends.open_vocab import OpenVocabBackend
from ground3d_ros.language import parser
from ground3d_ros.mapping.saved import SavedMap
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.nodes.answer_messages import answer_message
from ground3d_ros.nodes.messages import cloud_message, header_message
from ground3d_ros.scene import open_map
from ground3d_ros.settings import Settings
from ground3d_ros.viewing.pictures import draw_answer

QUESTIONS = 40
COPIES = 10


def tiled(snapshot: Snapshot, copies: int) -> Snapshot:
    """It has as many times the things, too: a question about the chair has ten times the chairs to measure."""
    shifts = np.outer(np.arange(copies), [np.ptp(snapshot.points[:, 0]) + 1, 0, 0]).astype(np.float32)
    keyframes = []
    for shift in shifts:
        motion = np.eye(4)
        motion[:3, 3] = shift
        keyframes += [replace(one, map_from_camera=motion @ one.map_from_camera) for one in snapshot.keyframes.values()]
    repeated = {name: np.concatenate([getattr(snapshot, name)] * copies) for name in ("colors", "normals", "seen_s")}
    points = np.concatenate([snapshot.points + shift for shift in shifts])
    return replace(snapshot, points=points, keyframes=dict(enumerate(keyframes, 1)), **repeated)


def time_questions(scene: Scene) -> float:
    spent_s: Counter[str] = Counter()

    def clocked(step: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start_s = time.perf_counter()
            result = work(*arguments)
            spent_s[step] += time.perf_counter() - start_s
            return result

        return call

    with (
        patch.object(parser, "parse", clocked("parsing", parser.parse)),
        patch.object(OpenVocabBackend, "ground", clocked("grounding", OpenVocabBackend.ground)),
    ):
        times_s = [seconds(scene.ask, question) for question in questions(QUESTIONS)]
    spent_s["measuring and wording"] = sum(times_s) - spent_s.total()
    for step, time_s in spent_s.items():
        row(f"  {step}, mean", time_s / QUESTIONS)
    return float(np.median(times_s))


def time_the_rest(scene: Scene) -> None:
    for step, question in (
        ("a list of all things", "Describe the scene"),
        ("a grasp", "Pick up the nearest mug"),
        ("a navigation goal", "Go to the nearest table"),
    ):
        row(f"  {step}", seconds(scene.ask, question))
    question, header, snapshot = "How big is the nearest table?", header_message("map", 0.0), scene.snapshot
    answer = scene.ask(question)
    row("  an answer's picture", seconds(draw_answer, snapshot, answer, question))
    row("  an answer's message, with masks", seconds(answer_message, answer, question, header, True))
    row("  the map's message", seconds(cloud_message, header, snapshot.points, snapshot.colors))


def time_map(source: str, copies: int, usual_s: float) -> float:
    saved = open_map(source, Settings())
    snapshot = tiled(saved.snapshot, copies)
    print(f"{len(snapshot.points):,} points and {len(snapshot.keyframes)} keyframes:")
    settings = Settings(memory_budget_mb=copies * Settings.memory_budget_mb)
    scene = Scene(replace(SavedMap(snapshot), understanding=saved.understanding), settings)
    median_s = time_questions(scene)
    row("  a new question, median", median_s, f"{median_s / usual_s:.1f}x the usual size" if usual_s else "")
    time_the_rest(scene)
    return median_s


def main(source: str) -> None:
    usual_s = 0.0
    for copies in (1, COPIES):
        # A process for each, or the second would find every phrase embedded.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            usual_s = pool.submit(time_map, source, copies, usual_s).result()


if __name__ == "__main__":
    main(sys.argv[1])
