"""Asking a backend a data set's questions, through the engine that serves /ask_scene."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from tqdm import tqdm

from ground3d_ros.models.point_language.chat import without_tags
from ground3d_ros.scene import Scene, open_map
from ground3d_ros.sensors.cloud_files import ply_bytes
from ground3d_ros.settings import Settings
from ground3d_ros.training.layout import NUMERIC_TASKS
from ground3d_ros.training.metrics import Figure, Marked, figures_of, lengths_m
from ground3d_ros.training.samples import NOTHING, Dialogue, Entry, Exchange, Sample
from ground3d_ros.training.worst import WorstCases
from ground3d_ros.types import Answer, Array, Ground3dError

# The paper's sides go by size. The height is the box's upright side.
SIDE_WORDS = {"length": 0, "long": 0, "width": 1, "wide": 1, "thickness": 2, "thick": 2, "height": 3, "tall": 3}
SIDE = re.compile(rf"\b({'|'.join(SIDE_WORDS)})\b")


Opener = Callable[[Sample, Settings], AbstractContextManager[Any]]


@contextmanager
def scene_of(sample: Sample, settings: Settings) -> Iterator[Scene]:
    """From the sample's own frame, else from its cloud as a user would open it."""
    with tempfile.TemporaryDirectory() as folder:
        source = sample.recording or write_ply(sample, Path(folder, "cloud.ply"))
        yield Scene(open_map(source, settings), settings)


def evaluate(
    entries: Sequence[Entry],
    settings: Settings,
    most_views: int = 0,
    most_dialogues: int = 0,
    folder: Path | None = None,
    progress: bool = False,
    opener: Opener = scene_of,
) -> dict[str, Figure]:
    """A limit of 0 is none. The same limits choose the same questions for every backend."""
    rows = np.linspace(0, len(entries) - 1, min(most_views or len(entries), len(entries))).round().astype(int)
    worst, marked = WorstCases(folder) if folder else None, []
    for row in tqdm(rows, "Scoring", unit="view", disable=not progress, leave=False):
        sample = entries[row].load()
        dialogues = _askable(sample)
        order = np.random.default_rng(row).permutation(len(dialogues))[: most_dialogues or None]
        with opener(sample, settings) as scene:
            for number in order:
                for exchange in dialogues[number]:
                    answer = scene.ask(
                        exchange.question, conversation_id=f"{row}/{number}", point=sample.place_of(exchange)
                    )
                    marked.append(mark(entries[row].name, sample, exchange, answer, settings.voxel_size_m))
                    if worst:
                        worst.offer(marked[-1], scene.snapshot, answer, sample, exchange)
    if not marked:
        raise Ground3dError("These samples have no questions.")
    figures = figures_of(marked)
    if worst and folder:
        (folder / "answers.jsonl").write_text("".join(f"{json.dumps(asdict(one))}\n" for one in marked))
        worst.write(figures)
    return figures


def mark(name: str, sample: Sample, exchange: Exchange, answer: Answer, reach_m: float) -> Marked:
    """Masks pair with targets in order: a missing one is empty, and an extra one is dropped."""
    cloud, ious = sample.cloud, []
    # The anchor of "the chair by the table" is taught, and is no part of the answer.
    targets = exchange.targets[: 1 if exchange.task == "grounding_by_relation" else None]
    for index, target in enumerate(targets):
        if (snapped := sample.superpoints_of(target)[cloud.superpoints]).any():
            chosen = np.zeros(len(cloud.points), bool)
            if index < len(answer.objects) and len(points := answer.objects[index].points):
                chosen = np.isfinite(cKDTree(points).query(cloud.points, distance_upper_bound=reach_m)[0])
            ious.append([_iou(chosen, snapped), _iou(chosen, sample.points_of(target))])
    iou, exact_iou = np.mean(ious, axis=0).tolist() if ious else (None, None)
    references = [without_tags(text) for text in (exchange.answer, *exchange.other_answers)]
    true_m = lengths_m(references[0]) if exchange.task in NUMERIC_TASKS else []
    is_absent = exchange.task == "existence_verification" and all(label == NOTHING for _, label in targets)
    return Marked(
        name,
        exchange.task,
        exchange.level,
        exchange.question,
        references,
        answer.status.name,
        answer.text,
        answer.model_text,
        iou,
        exact_iou,
        is_absent,
        None if answer.verdict is None else bool(answer.verdict),
        true_m,
        _measured_m(exchange, answer, len(true_m)) if true_m else [],
    )


def _askable(sample: Sample) -> list[Dialogue]:
    """The captions of one object are one question with several right answers."""
    captions: dict[int, list[Exchange]] = {}
    for one, *_ in sample.dialogues:
        if one.pointed_id is not None and sample.points_of(("object", one.pointed_id)).any():
            captions.setdefault(one.pointed_id, []).append(one)
    merged = [(replace(one, other_answers=tuple(o.answer for o in others)),) for one, *others in captions.values()]
    return [talk for talk in sample.dialogues if talk[0].pointed_id is None] + merged


def _measured_m(exchange: Exchange, answer: Answer, count: int) -> list[float]:
    """From the answer's masks, by the data set's meaning of each side, which is not ours."""
    if exchange.task == "distance_estimation":
        return [float(measurement.value) for measurement in answer.measurements[:1]]
    sides = [[*sorted(found.box.size.tolist(), reverse=True), float(found.box.size[2])] for found in answer.objects]
    if count < 3 and (words := SIDE.findall(exchange.question.lower())):
        return [own[SIDE_WORDS[word]] for own in sides for word in words]
    return [side_m for own in sides for side_m in own[:3]]


def _iou(first: Array, second: Array) -> float:
    return float((first & second).sum() / (first | second).sum())


def write_ply(sample: Sample, path: Path) -> Path:
    path.write_bytes(ply_bytes(sample.cloud.points, sample.cloud.colors))
    return path
