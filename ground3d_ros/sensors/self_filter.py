"""Takes the robot's own body out of a frame."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array, Ground3dError

MAX_SHAPES = 64
MAX_SIZE_M = 10.0
PADDING_M = 0.02  # for depth noise and the error of the camera's calibration
RIM_PIXELS = 2  # depth bleeds this far from an edge
SIZES = {"sphere": "RADIUS", "box": "X Y Z", "cylinder": "RADIUS LENGTH", "capsule": "RADIUS"}
ENTRY = re.compile(r"(\S+) (\S+) (.*?)(?: at (.*?))?(?: to (\S+))?", re.IGNORECASE)
FORMS = (
    "LINK sphere RADIUS, LINK box X Y Z, LINK cylinder RADIUS LENGTH or LINK capsule RADIUS to LINK, "
    "in metres, with 'at X Y Z' after the sizes for an offset, and ';' between shapes"
)


@dataclass(frozen=True)
class Shape:
    link: str
    kind: str
    sizes_m: tuple[float, ...]
    offset_m: tuple[float, ...]  # of its centre, or of a capsule's start
    end_link: str | None


def parse_shapes(text: str) -> list[Shape]:
    entries = [" ".join(entry.split()) for entry in re.split(r"[;\n]", text) if entry.strip()]
    if len(entries) > MAX_SHAPES or any(len(entry) > 500 for entry in entries):
        raise Ground3dError(f"self_filter takes up to {MAX_SHAPES} shapes of up to 500 characters.")
    return [_shape(entry) for entry in entries]


def _shape(entry: str) -> Shape:
    if match := ENTRY.fullmatch(entry):
        kind, sizes_m, offset_m = match[2].lower(), _numbers(match[3]), _numbers(match[4] or "0 0 0")
        is_whole = kind in SIZES and len(sizes_m) == len(SIZES[kind].split()) and len(offset_m) == 3
        if is_whole and (kind == "capsule") == bool(match[5]) and min(sizes_m) > 0:
            return Shape(match[1], kind, sizes_m, offset_m, match[5])
    raise Ground3dError(f"self_filter cannot read {entry!r}. Write {FORMS}.")


def _numbers(text: str) -> tuple[float, ...]:
    """Empty unless all are lengths that a robot could have."""
    try:
        values = tuple(map(float, text.replace(", ", " ").split()))
    except ValueError:
        return ()
    return values if all(abs(value) <= MAX_SIZE_M for value in values) else ()


def placed(shapes: Sequence[Shape], camera_from_link: Callable[[str], Array]) -> list[tuple[Array, Array]]:
    """Each shape's camera_from_shape, and the shape as a box whose sides are rounded and which is then grown.

    That is three half sides, a radius added about z, and a radius added all round.
    """
    solids = []
    for shape in shapes:
        pose, (first, *rest) = camera_from_link(shape.link).copy(), shape.sizes_m
        pose[:3, 3] += pose[:3, :3] @ shape.offset_m
        if shape.end_link:
            along = camera_from_link(shape.end_link)[:3, 3] - pose[:3, 3]
            pose[:3, :3], pose[:3, 3] = np.linalg.svd(along[None])[2].T, pose[:3, 3] + along / 2
            sizes_m = [math.hypot(*along) / 2, 0, 0, 0, first]
        elif shape.kind == "box":
            sizes_m = [size_m / 2 for size_m in shape.sizes_m] + [0, 0]
        else:
            sizes_m = [0, 0, rest[0] / 2, first, 0] if rest else [0, 0, 0, 0, first]
        solids.append((pose, np.add(sizes_m, [0, 0, 0, 0, PADDING_M])))
    return solids


def without(frame: Frame, solids: Sequence[tuple[Array, Array]]) -> Frame:
    """Depth inside the solids is unknown, and their colour grey. `frame` need not have its pose."""
    inside, depth_m = np.zeros(frame.depth_m.shape, bool), np.require(frame.depth_m, np.float32, ["C", "A", "W"])
    for camera_from_shape, sizes_m in solids:
        _mark(depth_m, frame.camera.values, np.linalg.inv(camera_from_shape), camera_from_shape[2, 3], sizes_m, inside)
    if not inside.any():
        return frame
    color, depth_m = np.array(frame.color, order="C"), depth_m.copy()
    _blank(inside, color, depth_m)
    return replace(frame, color=color, depth_m=depth_m)


@njit(cache=True, nogil=True, fastmath=True)
def _mark(depth_m: Array, lens: Array, pose: Array, center_m: float, sizes_m: Array, inside: Array) -> None:
    half_x, half_y, half_z, about_z, all_round = sizes_m
    reach_m = math.sqrt(half_x**2 + half_y**2 + half_z**2) + about_z + all_round
    near_m, far_m = max(center_m - reach_m, 0.0), center_m + reach_m
    for v in range(depth_m.shape[0]):
        row, down = depth_m[v], (v - lens[3]) / lens[1]
        for u in range(len(row)):
            if near_m < row[u] < far_m:
                right = (u - lens[2]) / lens[0]
                x = abs(pose[0, 3] + row[u] * (pose[0, 0] * right + pose[0, 1] * down + pose[0, 2])) - half_x
                y = abs(pose[1, 3] + row[u] * (pose[1, 0] * right + pose[1, 1] * down + pose[1, 2])) - half_y
                z = abs(pose[2, 3] + row[u] * (pose[2, 0] * right + pose[2, 1] * down + pose[2, 2])) - half_z
                aside = max(math.sqrt(max(x, 0) ** 2 + max(y, 0) ** 2) - about_z, 0)
                inside[v, u] |= aside**2 + max(z, 0) ** 2 <= all_round**2


@njit(cache=True, nogil=True)
def _blank(inside: Array, color: Array, depth_m: Array) -> None:
    height, width = inside.shape
    for v in range(height):
        for u in range(width):
            if inside[v, u]:
                left, right, above, below = max(u - 1, 0), min(u + 1, width - 1), max(v - 1, 0), min(v + 1, height - 1)
                rim = 0 if inside[v, left] & inside[v, right] & inside[above, u] & inside[below, u] else RIM_PIXELS
                for row in range(max(v - rim, 0), min(v + rim + 1, height)):
                    for column in range(max(u - rim, 0), min(u + rim + 1, width)):
                        depth_m[row, column] = 0
                        color[row, column, 0] = color[row, column, 1] = color[row, column, 2] = 128
