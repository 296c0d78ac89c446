"""One cloud with its labels and questions, whichever files it came from."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ground3d_ros.backends.point_language.clouds import Outline
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.types import Array, Ground3dError

PHRASE = re.compile(r"<p>(.+?)</p>", re.DOTALL)
NOTHING = "none"  # in place of an id: the phrase names a thing that is not there
NORMAL_NEIGHBOURS = 16
MAX_JSON_BYTES = 512 << 20


@dataclass(frozen=True)
class Exchange:
    task: str
    question: str
    answer: str  # with its tags
    targets: tuple[tuple[str, int | str], ...] = ()  # for each phrase: "object" or "part", and an id or NOTHING
    other_answers: tuple[str, ...] = ()  # that are as right
    pointed_id: int | None = None  # the object at whose centre the question points

    def __post_init__(self) -> None:
        phrases = PHRASE.findall(self.answer)
        if not len(phrases) == self.answer.count("<p>") == self.answer.count("</p>"):
            raise ValueError(f"the tags <p> and </p> do not enclose phrases in {self.answer!r}")

    @property
    def level(self) -> str:
        return "part" if any(level == "part" for level, _ in self.targets) else "object"


Dialogue = tuple[Exchange, ...]


@dataclass(frozen=True, eq=False)
class Sample:
    cloud: Cloud
    labels: Mapping[str, Array]  # for "object" and "part": (N,) ids, -1 for none
    dialogues: Sequence[Dialogue]
    outlines: Sequence[Outline] | None = None
    viewer: Array = field(default_factory=lambda: np.eye(4))  # cloud_from_viewer; known where there are outlines
    images: Sequence[Path] = ()
    recording: Path | None = None  # the frame that the cloud was fused from

    def points_of(self, target: tuple[str, int | str]) -> Array:
        level, label = target
        is_known = level in self.labels and label not in (NOTHING, -1)
        return np.asarray(self.labels[level] == label) if is_known else np.zeros(len(self.cloud.points), bool)

    def superpoints_of(self, target: tuple[str, int | str]) -> Array:
        """Those that it fills by more than half, as in the paper's loss and metrics."""
        return np.asarray(np.bincount(self.cloud.superpoints, self.points_of(target)) > self.cloud.sizes / 2)

    def place_of(self, exchange: Exchange) -> tuple[float, float, float] | None:
        if exchange.pointed_id is None:
            return None
        points = self.cloud.points[self.points_of(("object", exchange.pointed_id))]
        x, y, z = map(float, (points.min(axis=0) + points.max(axis=0)) / 2)
        return x, y, z


@dataclass(frozen=True, eq=False)
class Entry:
    """A sample that is yet to be read."""

    name: str
    load: Callable[[], Sample]


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever goes wrong in reading a file is reported with its name."""
    try:
        yield
    except OSError as error:
        raise Ground3dError(f"{path} cannot be read: {error.strerror or error}.") from error
    except KeyError as error:
        raise Ground3dError(f"{path} is malformed: an entry lacks {error}.") from error
    except Ground3dError:
        raise
    except Exception as error:  # NumPy's, zip's and JSON's errors share no base class
        raise Ground3dError(f"{path} is malformed: {error}.") from error


def require_existing(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise Ground3dError(f"{path} does not exist.")


def read_json(path: Path) -> Any:
    with blaming(path):
        if path.stat().st_size > MAX_JSON_BYTES:
            raise ValueError(f"it is larger than {MAX_JSON_BYTES >> 20} MB")
        return json.loads(path.read_bytes())


def estimated_normals(points: Array) -> Array:
    """For a cloud that comes without. They face the middle of the room, at its upper third."""
    count = min(NORMAL_NEIGHBOURS, len(points))
    around = points[cKDTree(points).query(points, k=list(range(1, count + 1)))[1]]
    around -= around.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][..., 0]
    eye = points.min(axis=0) + np.ptp(points, axis=0) * (0.5, 0.5, 0.67) + (0, 0, 0.3)
    return np.where(((eye - points) * normals).sum(axis=1, keepdims=True) < 0, -normals, normals).astype(np.float32)
