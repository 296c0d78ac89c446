"""ScanQA, SQA3D, ScanRefer and Nr3D, in their published files, on ScanNet's scans."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ground3d_ros.backends.fase3d import CAPTION_QUESTION
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.sensors.cloud_files import read_cloud_file
from ground3d_ros.training.samples import Dialogue, Entry, Exchange, Sample, blaming, estimated_normals, read_json
from ground3d_ros.types import Ground3dError

SCENE_NAME = re.compile(r"[\w-]+")


def entries(files: Sequence[Path], scans: Path | None) -> list[Entry]:
    """One for each scan, with the questions of all the files."""
    by_scene: dict[str, list[Dialogue]] = defaultdict(list)
    for path in files:
        for scene, exchange in read_exchanges(path):
            by_scene[scene].append((exchange,))
    if scans is None or not scans.is_dir():
        raise Ground3dError(
            f"{files[0]} asks about ScanNet's rooms. Give their folder, which holds scene*/, as --scans."
        )
    return [Entry(str(scans / name), partial(_scan, scans / name, talks)) for name, talks in sorted(by_scene.items())]


def read_exchanges(path: Path) -> list[tuple[str, Exchange]]:
    """Each with its scan's name. The format is told from the content."""
    with blaming(path):
        found = list(_exchanges(path))
        for scene, one in found:
            if not (SCENE_NAME.fullmatch(scene) and one.question.strip() and one.answer.strip()):
                raise ValueError(f"the entry about {scene!r}, {one.question!r}, lacks a scan's name or some text")
        return found


def _exchanges(path: Path) -> Iterator[tuple[str, Exchange]]:
    if path.suffix.lower() in (".mcap", ".bag", ".db3", ".ply", ".pcd", ".npz"):
        raise Ground3dError(f"{path} is no data set or question file. `ground3d dataset` makes one from a recording.")
    if path.suffix.lower() == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                yield from _described("nr3d", row["scan_id"], row["target_id"], row["instance_type"], row["utterance"])
    elif isinstance(content := read_json(path), dict):
        yield from _situated(path, content)
    else:
        for row in content:
            if "description" in row:
                name = row["object_name"].replace("_", " ")
                yield from _described("scanrefer", row["scene_id"], row["object_id"], name, row["description"])
            else:
                first, *others = row["answers"]
                yield row["scene_id"], Exchange("scanqa", row["question"], first, other_answers=tuple(others))


def _described(task: str, scene: str, label: str, name: str, description: str) -> Iterator[tuple[str, Exchange]]:
    """Ground3D-LMM grounds a description, and Fase3D writes it."""
    yield scene, Exchange(f"{task}_grounding", description, f"The <p>{name}</p><SEG>.", (("object", int(label)),))
    yield scene, Exchange(f"{task}_captioning", CAPTION_QUESTION, description, pointed_id=int(label))


def _situated(path: Path, content: dict[str, Any]) -> Iterator[tuple[str, Exchange]]:
    if "annotations" in content:  # read together with its questions, so that a wildcard may name both
        return
    questions = content["questions"]
    with blaming(beside := path.with_name(path.name.replace("questions", "sqa_annotations"))):
        answers = {row["question_id"]: row["answers"][0]["answer"] for row in read_json(beside)["annotations"]}
        replies = [answers[row["question_id"]] for row in questions]
    for row, reply in zip(questions, replies, strict=True):
        yield row["scene_id"], Exchange("sqa3d", f"{row['situation']} {row['question']}", reply)


def _scan(folder: Path, dialogues: Sequence[Dialogue]) -> Sample:
    """ScanNet's own segments are the superpoints."""
    with blaming(path := folder / f"{folder.name}_vh_clean_2.ply"):
        mesh = read_cloud_file(path)
        if mesh.colors is None or not mesh.valid.all():
            raise ValueError("every vertex needs a colour and a finite position")
    points = np.asarray(mesh.points, np.float32).reshape(-1, 3)
    with blaming(path := folder / f"{folder.name}_vh_clean_2.0.010000.segs.json"):
        segments = np.array(read_json(path)["segIndices"], np.int64).reshape(len(points))
    objects = np.full(len(points), -1)
    with blaming(path := folder / f"{folder.name}.aggregation.json"):
        for group in read_json(path)["segGroups"]:
            objects[np.isin(segments, group["segments"])] = group["objectId"]
    superpoints = np.unique(segments, return_inverse=True)[1]
    cloud = Cloud(points, mesh.colors.reshape(-1, 3), estimated_normals(points), superpoints)
    images = sorted((folder / "color").glob("*.jpg"), key=lambda image: image.stem.zfill(12))
    return Sample(cloud, {"object": objects}, dialogues, images=images)
