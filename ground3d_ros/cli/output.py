"""An answer as text for people and as JSON for programs."""

import json
import math
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from ground3d_ros.types import Answer, Array, Goal, Grasp, GroundedObject


def as_text(answer: Answer) -> str:
    lines = [*map(_object_line, answer.objects), *map(_grasp_line, answer.grasps), *map(_goal_line, answer.goals)]
    return "\n".join([f"{answer.status.name}: {answer.text}", *lines])


def _object_line(thing: GroundedObject) -> str:
    size = " x ".join(f"{side_m:.3f}" for side_m in thing.box.size)
    return (
        f"  #{thing.id} {thing.label}: box {size} m at {_vector(thing.box.center)}, confidence {thing.confidence:.2f}"
    )


def _grasp_line(grasp: Grasp) -> str:
    where = f"at {_vector(grasp.center)} along {_vector(grasp.approach)}"
    unseen = "" if grasp.contacts_seen else ", a contact unseen"
    return f"  grasp {where}, opening {grasp.opening:.3f} m, score {grasp.score:.2f}{unseen}"


def _goal_line(goal: Goal) -> str:
    yaw_deg = math.degrees(math.atan2(goal.pose[1, 0], goal.pose[0, 0]))
    unseen = "" if goal.headroom_seen else ", headroom unseen"
    return f"  goal at {_vector(goal.pose[:3, 3])}, yaw {yaw_deg:.0f} deg, score {goal.score:.2f}{unseen}"


def _vector(values: Array) -> str:
    return f"({', '.join(f'{value:.3f}' for value in values)})"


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
