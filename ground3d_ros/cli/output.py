"""An answer as text for people and as JSON for programs."""

import json
import math
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from ground3d_ros.types import Answer, GroundedObject


def as_text(answer: Answer) -> str:
    return "\n".join([f"{answer.status.name}: {answer.text}", *map(_object_line, answer.objects)])


def _object_line(thing: GroundedObject) -> str:
    size = " x ".join(f"{side_m:.3f}" for side_m in thing.box.size)
    center = ", ".join(f"{coordinate_m:.3f}" for coordinate_m in thing.box.center)
    return f"  #{thing.id} {thing.label}: box {size} m at ({center}), confidence {thing.confidence:.2f}"


def as_json(question: str, answer: Answer) -> str:
    """One line, with the fields of `Answer`. An object's points are counted, not listed."""
    return json.dumps({"question": question, **_plain(answer)})


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        record = {entry.name: getattr(value, entry.name) for entry in fields(value)}
        if isinstance(value, GroundedObject):
            record["point_count"] = len(record.pop("points"))
            del record["colors"]
        return {name: _plain(part) for name, part in record.items()}
    if isinstance(value, Enum):
        return value.value if isinstance(value, str) else value.name
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, tuple | list):
        return [_plain(part) for part in value]
    if isinstance(value, float):
        return round(value, 9) if math.isfinite(value) else None  # JSON has no infinity
    return value
