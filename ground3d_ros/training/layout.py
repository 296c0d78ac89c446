"""The Ground3D data set's folders, read and written. docs/training.md lists the files, and those that we add."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ground3d_ros.backends.point_language.clouds import Outline
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.training.samples import (
    NOTHING,
    Dialogue,
    Entry,
    Exchange,
    Sample,
    blaming,
    estimated_normals,
    read_json,
)
from ground3d_ros.types import Array, Ground3dError

FORMAT_VERSION = 1
MANIFEST = "dataset.json"
LEVELS = ("object", "part")
NUMERIC_TASKS = ("scale_estimation", "grounded_dimension_reasoning", "distance_estimation", "scale_comparison_size")
PICKING_TASKS = ("grounding_by_size", "grounding_by_relation")
TASKS = (
    *NUMERIC_TASKS,
    "functional_object_grounding",
    "functional_part_grounding",
    "relative_depth_forward",
    "relative_position_forward_reasoning",
    "existence_verification",
    # Ours. The authors' loader skips a task that it does not know.
    "named_grounding",
    *PICKING_TASKS,
)


@dataclass(frozen=True)
class Files:
    """Where one view's files lie."""

    root: Path
    scene: str
    number: str

    def array(self, name: str) -> Path:
        return self.root / "processed_data" / self.scene / f"frame_{self.number}_{name}"

    def questions(self, level: str) -> Path:
        folder = self.root / "refined_qa_data" / f"{level}_qa" / self.scene / "final_json_outputs"
        return folder / f"{self.number}_{level}_mapping.json"

    @property
    def dialogues(self) -> Path:
        return self.root / "refined_qa_data" / "multiturn_qa" / self.scene / f"frame_{self.number}_multi_conv.json"

    @property
    def image(self) -> Path:
        return self.root / "frame_images" / self.scene / f"{self.number}.jpg"

    @property
    def recording(self) -> Path:
        return self.root / "recordings" / self.scene / self.number

    def read(self) -> Sample:
        cloud = self._cloud()
        paths = {level: self.array(f"{level}_label.npy") for level in LEVELS}
        labels = {level: _ids(path, len(cloud.points)) for level, path in paths.items() if path.exists()}
        if not labels:
            raise Ground3dError(f"Neither {paths['object']} nor {paths['part'].name} exists, so no mask is known.")
        dialogues = [one for level in LEVELS for one in _read_questions(self.questions(level), level)]
        outlines, viewer = self._hints(len(cloud.points))
        images, recording = [self.image] * self.image.exists(), self.recording if self.recording.exists() else None
        return Sample(cloud, labels, dialogues + _read_dialogues(self.dialogues), outlines, viewer, images, recording)

    def write(self, sample: Sample, frame: Frame, labelled: str, keep_frame: bool) -> None:
        cloud = sample.cloud
        arrays: dict[str, Array] = {
            "vert": np.hstack([cloud.points, cloud.colors]).astype(np.float32),
            "sp_label": cloud.superpoints.astype(np.int64),
            "normal": cloud.normals.astype(np.float16),
            **{f"{level}_label": ids.astype(np.int32) for level, ids in sample.labels.items()},
        }
        for name, array in arrays.items():
            np.save(_with_folder(self.array(f"{name}.npy")), array)
        if sample.outlines is not None:
            covers = np.array([outline.covers for outline in sample.outlines], bool).reshape(-1, len(cloud.points))
            names = json.dumps([outline.names for outline in sample.outlines])
            np.savez_compressed(self.array("hints.npz"), covers=covers, names=names, viewer=sample.viewer)
        for level in LEVELS:
            entities: dict[str, Any] = {"labels": labelled}
            for one, *more in sample.dialogues:
                if not more and one.level == level:
                    entity = entities.setdefault(f"{level}_{one.targets[0][1]}", {})
                    entity.setdefault(one.task, []).append(_record(one, ("object",) * len(one.targets)))
            _write_json(self.questions(level), entities)
        talks = [[_record(one, [key for key, _ in one.targets]) for one in d] for d in sample.dialogues if len(d) > 1]
        talks_by_key = {f"conversation_{number}": talk for number, talk in enumerate(talks)}
        _write_json(self.dialogues, {"labels": labelled, "view": talks_by_key})
        Image.fromarray(frame.color).save(_with_folder(self.image), quality=92)
        if keep_frame:
            _write_frame(self.recording, frame)

    def _cloud(self) -> Cloud:
        vertices = _rows(self.array("vert.npy"), 6)
        points = np.ascontiguousarray(vertices[:, :3])
        superpoints = np.unique(_ids(self.array("sp_label.npy"), len(points)), return_inverse=True)[1]
        path = self.array("normal.npy")
        normals = _rows(path, 3, len(points)) if path.exists() else estimated_normals(points)
        return Cloud(points, vertices[:, 3:].clip(0, 255).round().astype(np.uint8), normals, superpoints)

    def _hints(self, count: int) -> tuple[list[Outline] | None, Array]:
        if not (path := self.array("hints.npz")).exists():
            return None, np.eye(4)
        with blaming(path), np.load(path) as stored:
            covers, names = stored["covers"].astype(bool), json.loads(str(stored["names"]))
            if covers.shape != (len(names), count):
                raise ValueError(f"its covers have the shape {covers.shape}, for {len(names)} names and {count} points")
            chances = [{name: float(chance) for name, chance in one.items()} for one in names]
            return [*map(Outline, covers, chances)], stored["viewer"].reshape(4, 4)


def entries(folder: Path, split: str) -> list[Entry]:
    """`folder` holds processed_data/, or folders that do, as the published data set's scannet/ and scannetpp/."""
    roots = [path.parent for pattern in ("processed_data", "*/processed_data") for path in sorted(folder.glob(pattern))]
    if not roots:
        raise Ground3dError(
            f"{folder} is no data set: it holds no processed_data folder. `ground3d dataset` makes one."
        )
    return [Entry(str(files.array("vert.npy")), files.read) for root in roots for files in _views(root, split)]


def write_lists(root: Path, scenes: Mapping[str, Sequence[str]], labelled: str) -> None:
    """Written last, so that a data set that was cut short is not taken for a whole one."""
    _write_json(root / MANIFEST, {"version": FORMAT_VERSION, "labels": labelled})
    for split, names in scenes.items():
        _list(root, split).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


def _list(root: Path, split: str) -> Path:
    return root / f"part_ground3d_{split}.txt"


def _views(root: Path, split: str) -> Iterator[Files]:
    if (manifest := root / MANIFEST).exists():
        with blaming(manifest):
            if (version := read_json(manifest)["version"]) != FORMAT_VERSION:
                raise Ground3dError(f"{manifest} has format version {version}; this release reads {FORMAT_VERSION}.")
    if not (listed := _list(root, split)).exists():
        raise Ground3dError(
            f"{root} lacks {listed.name}, the list of its scenes. If `ground3d dataset` was cut short, delete the "
            "folder and make it again."
        )
    with blaming(listed):
        scenes = [line.strip() for line in listed.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    for scene in scenes:
        if not (paths := sorted((root / "processed_data" / scene).glob("frame_*_vert.npy"))):
            raise Ground3dError(f"{listed} names {scene}, but processed_data/{scene} holds no frame_*_vert.npy.")
        yield from (Files(root, scene, path.name.removeprefix("frame_").removesuffix("_vert.npy")) for path in paths)


def _rows(path: Path, width: int, count: int | None = None) -> Array:
    with blaming(path):
        array = np.load(path).astype(np.float32)
        if array.ndim != 2 or not len(array) or array.shape != (count or len(array), width):
            raise ValueError(f"it has the shape {array.shape}, and needs ({count or 'N'}, {width})")
        if not np.isfinite(array).all():
            raise ValueError("it holds numbers that are not finite")
        return np.asarray(array)


def _ids(path: Path, count: int) -> Array:
    with blaming(path):
        ids = np.load(path)
        if ids.shape != (count,) or ids.dtype.kind not in "iu":
            raise ValueError(f"it holds {ids.dtype} of shape {ids.shape}, and needs {count} integers, one a point")
        return np.asarray(ids)


def _read_questions(path: Path, level: str) -> list[Dialogue]:
    with blaming(path):
        return [
            (_exchange(task, record, {"object_id": level}),)
            for task, records in _groups(path)
            if task in TASKS
            for record in records
        ]


def _read_dialogues(path: Path) -> list[Dialogue]:
    with blaming(path):
        keys = {f"{level}_id": level for level in LEVELS}
        talks = [
            tuple(_exchange("dialogue", turn, keys) for turn in turns if set(turn) != {"raw_model_output"})
            for _, turns in _groups(path)
            if isinstance(turns, list)
        ]
        return [talk for talk in talks if talk]


def _groups(path: Path) -> list[tuple[str, Any]]:
    content = read_json(path) if path.exists() else {}
    return [pair for entity in content.values() if isinstance(entity, dict) for pair in entity.items()]


def _exchange(task: str, record: Mapping[str, Any], levels: Mapping[str, str]) -> Exchange:
    question, answer = record["question"], record["answer"]
    if not (isinstance(question, str) and isinstance(answer, str) and question.strip() and answer.strip()):
        raise ValueError(f"the question {question!r} and its answer {answer!r} must both be text")
    targets = [
        (levels[key], label if label == NOTHING else int(label))
        for key, ids in record.items()
        if key in levels and ids is not None
        for label in (ids if isinstance(ids, list) else [ids])
    ]
    return Exchange(task, question, answer, tuple(targets))


def _record(exchange: Exchange, keys: Sequence[str]) -> dict[str, Any]:
    record: dict[str, Any] = {"question": exchange.question, "answer": exchange.answer}
    for key, (_, label) in zip(keys, exchange.targets, strict=True):
        record.setdefault(f"{key}_id", []).append(label)
    return record


def _write_frame(folder: Path, frame: Frame) -> None:
    camera, depth_mm = frame.camera, np.rint(frame.depth_m * 1000)
    Image.fromarray(frame.color).save(_with_folder(folder / "color" / "000000.png"))
    depth = Image.fromarray(np.where(depth_mm < 2**16, depth_mm, 0).astype(np.uint16))
    depth.save(_with_folder(folder / "depth" / "000000.png"))
    np.savetxt(_with_folder(folder / "pose" / "000000.txt"), frame.map_from_camera)
    np.savetxt(folder / "intrinsics.txt", np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]))


def _write_json(path: Path, content: Any) -> None:
    _with_folder(path).write_text(json.dumps(content, indent=1), encoding="utf-8")


def _with_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
