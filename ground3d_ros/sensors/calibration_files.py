"""Intrinsics, poses and lists from text files, however they are spaced and punctuated."""

import re
from pathlib import Path

import numpy as np

from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.sensors.transforms import pose_matrix, pose_parts
from ground3d_ros.types import Array, Ground3dError

MAX_MATRIX_BYTES = 2**16
MAX_LIST_BYTES = 2**28
NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|inf|nan)", re.IGNORECASE)
DECORATION = str.maketrans(dict.fromkeys("[]()\"'", " ") | {"\N{MINUS SIGN}": "-"})


def read_lines(path: Path, max_bytes: int = MAX_LIST_BYTES) -> list[tuple[int, str]]:
    """Numbered lines, without comments and empty ones."""
    if path.stat().st_size > max_bytes:
        raise Ground3dError(f"{path} is over the limit of {max_bytes} bytes.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise Ground3dError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    lines = ((number, line.partition("#")[0].strip()) for number, line in enumerate(text.splitlines(), 1))
    return [(number, line) for number, line in lines if line]


def read_rows(path: Path, max_bytes: int = MAX_LIST_BYTES) -> list[list[float]]:
    """The rows of numbers. Lines that start with a word are titles."""
    rows = []
    for number, line in read_lines(path, max_bytes):
        words = re.split(r"[\s;]+", line.translate(DECORATION).strip(" \t;,"))
        # Among words that something else parts, a lone comma between digits is a decimal comma.
        if len(words) == 1 or not all(map(NUMBER.fullmatch, words)):
            words = [part for word in words for part in word.split(",") if part]
        if not words or not NUMBER.match(words[0]) or (words[0][0].isalpha() and not NUMBER.fullmatch(words[0])):
            continue
        if odd := [word for word in words if not NUMBER.fullmatch(word)]:
            raise Ground3dError(f"Line {number} of {path} has {odd[0]!r} where a number belongs.")
        rows.append([float(word.replace(",", ".")) for word in words])
    return rows


def read_intrinsics(path: Path, width: int, height: int) -> Pinhole:
    values = _read_matrix(path)
    if len(values) == 4:
        fx, fy, cx, cy = values
    elif len(values) in (9, 12, 16):
        (fx, _, cx), (_, fy, cy), last_row = np.reshape(values, (-1, 3 if len(values) == 9 else 4))[:3, :3].tolist()
        if last_row != [0, 0, 1]:
            raise Ground3dError(f"The third row of {path} must be 0 0 1. Is the matrix transposed?")
    else:
        raise Ground3dError(f"{path} has {len(values)} numbers; it needs a 3x3 camera matrix, or fx fy cx cy.")
    if not (0.1 < fx / width < 100 and 0.1 < fy / width < 100):
        raise Ground3dError(f"{path} gives focal lengths of {fx:g} and {fy:g}; they must be in pixels.")
    if not (0.3 < cx / width < 0.7 and 0.3 < cy / height < 0.7):
        raise Ground3dError(
            f"{path} puts the centre at {cx:g}, {cy:g}, far from the middle of a {width}x{height} image. "
            "Is it meant for images of another size?"
        )
    return Pinhole(fx, fy, cx, cy, width, height)


def read_pose(path: Path) -> Array | None:
    """map_from_camera. None if it is not finite, which is how recordings mark lost tracking."""
    values = _read_matrix(path)
    if len(values) not in (12, 16):
        raise Ground3dError(f"{path} has {len(values)} numbers; it needs a 4x4 or 3x4 camera-to-world matrix.")
    if not np.isfinite(values).all():
        return None
    if not np.allclose(values[12:] or [0, 0, 0, 1], [0, 0, 0, 1], atol=1e-6):
        raise Ground3dError(f"The last row of {path} must be 0 0 0 1. Is the matrix transposed?")
    pose = np.reshape(values, (-1, 4))
    rotation = pose[:3, :3]
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) or np.linalg.det(rotation) < 0:
        raise Ground3dError(f"The upper left 3x3 of {path} is not a rotation.")
    return pose_matrix(*pose_parts(pose))  # an exact rotation, as it would be after a trip through TF


def _read_matrix(path: Path) -> list[float]:
    rows = read_rows(path, MAX_MATRIX_BYTES)
    if len({len(row) for row in rows}) > 1:
        raise Ground3dError(f"The rows of {path} differ in length: {[len(row) for row in rows[:8]]} numbers.")
    return [value for row in rows for value in row]
