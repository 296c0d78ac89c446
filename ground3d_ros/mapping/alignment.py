"""Fits a frame's depth to that of keyframes by ICP.

Surfaces are matched point to plane. That lets a box slide along its one visible side, so points on an outline are also
pulled out of whatever a keyframe saw to be free.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ground3d_ros.mapping.blocks import kernel
from ground3d_ros.mapping.samples import Samples, normal_at
from ground3d_ros.types import Array

POINTS_PER_KIND = 110  # on outlines, and facing along each axis: a floor must not drown a box's sides
OUTLINE = 3
OUTLINE_STEP = 0.05  # of the depth
TARGETS = 3
LEAST_SHOWN = 60
GATES_M = np.array([0.3, 0.2, 0.15, 0.1, 0.07, 0.05, 0.04, 0.03, 0.03, 0.03])  # one for each round
FINE_ROUNDS = 3
FITS_M, NOISE_PER_M2 = 0.012, 0.003
GOOD_FIT, CLEAR_GAIN = 0.7, 0.1  # shares of the points
SAME_NORMAL = 0.7
STIFFNESS = 0.5  # in points: what the view does not pin down stays as guessed
SETTLED_M = 0.003
SEARCH = np.array([(math.cos(a), math.sin(a)) for a in np.arange(8) * math.pi / 4])
SHOWN, MATCHED, FITTING = 1, 2, 3  # what the keyframes make of a point

Vector = tuple[float, float, float]


class Fit(NamedTuple):
    map_from_camera: Array
    share_before: float  # of the points that the keyframes show, those that lay on their surface at the start
    share: float


class Aligner:
    def __init__(self, view: Samples) -> None:
        self._view = view
        self._targets: list[Samples] = []

    @cached_property
    def _points(self) -> Array:
        view = self._view
        return _chosen_points(view.frame.depth_m, view.lens, view.frame.map_from_camera, view.step)

    def choose(self, keyframes: Sequence[Samples]) -> None:
        """Fit to the few of these that show most of the view."""
        probes = self._view.points[:: 1 + len(self._view.points) // 100].copy()
        shown = [_shown(probes, each.frame.depth_m, each.lens, each.frame.map_from_camera) for each in keyframes]
        self._targets = [keyframes[index] for index in np.argsort(shown, kind="stable")[::-1][:TARGETS] if shown[index]]

    def fit(self, guess: Array) -> Fit | None:
        """None if the keyframes show too little of the frame."""
        if not self._targets:
            return None
        pose = np.array(guess, float, order="C")
        before, after, shown = _iterate(
            self._points,
            pose,
            tuple(target.frame.depth_m for target in (self._targets * TARGETS)[:TARGETS]),
            np.array([[*target.lens, target.step] for target in self._targets]),
            np.array([target.frame.map_from_camera for target in self._targets]),
        )
        return Fit(pose, before, after) if shown >= LEAST_SHOWN else None


@kernel
def _chosen_points(depth_m: Array, lens: Array, pose: Array, step: int) -> Array:
    """(N, 6) points and normals in the camera's frame. On an outline the normal is zero."""
    height, width = depth_m.shape
    found, counts = np.empty((4, (height // step + 1) * (width // step + 1), 6), np.float32), np.zeros(4, np.int64)
    for v in range(step, height, step):
        for u in range(step * (1 + v // step % 2), width, 2 * step):
            normal = normal_at(depth_m, lens, u, v, step)
            x, y, z = _turned(pose, normal)
            if x or y or z:
                _note(found, counts, 2 if z * z > 0.5 else int(abs(y) > abs(x)), u, v, depth_m[v, u], lens, normal)
        row, last = depth_m[v], 2
        for u in range(2, width - 2):
            if row[u] > 0:
                if abs(row[u] - row[last]) > OUTLINE_STEP * row[u] and u - last < 3 * step and row[last] > 0:
                    edge, inner = (u, u + 1) if row[u] < row[last] else (last, last - 1)
                    if abs(row[inner] - row[edge]) < OUTLINE_STEP / 3 * row[edge] and counts[OUTLINE] < found.shape[1]:
                        _note(found, counts, OUTLINE, inner, v, row[inner], lens, (0.0, 0.0, 0.0))
                last = u
    points, n = np.empty((4 * POINTS_PER_KIND, 6)), 0
    for kind in range(4):
        taken = min(counts[kind], POINTS_PER_KIND)
        for k in range(taken):
            for i in range(6):
                points[n, i] = found[kind, k * counts[kind] // taken, i]
            n += 1
    return points[:n]


@kernel
def _note(found: Array, counts: Array, kind: int, u: int, v: int, z: float, lens: Array, normal: Vector) -> None:
    n = counts[kind]
    found[kind, n, 0], found[kind, n, 1], found[kind, n, 2] = _lifted(u, v, z, lens)
    found[kind, n, 3], found[kind, n, 4], found[kind, n, 5] = normal
    counts[kind] += 1


@kernel
def _lifted(u: float, v: float, z: float, lens: Array) -> Vector:
    return (u - lens[2]) / lens[0] * z, (v - lens[3]) / lens[1] * z, float(z)


@kernel
def _turned(pose: Array, vector: Vector) -> Vector:
    x, y, z = vector
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@kernel
def _pixel(x: float, y: float, z: float, depth_m: Array, lens: Array, pose: Array) -> tuple[int, int, float]:
    """A map point's column, row and depth in a keyframe. The depth is 0 if that pixel measured nothing."""
    x, y, z = x - pose[0, 3], y - pose[1, 3], z - pose[2, 3]
    depth = pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z
    if depth < 0.05:
        return 0, 0, 0.0
    u = (pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z) / depth * lens[0] + lens[2] + 0.5
    v = (pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z) / depth * lens[1] + lens[3] + 0.5
    if not (0 <= u < depth_m.shape[1] and 0 <= v < depth_m.shape[0]) or depth_m[int(v), int(u)] <= 0:
        return 0, 0, 0.0
    return int(u), int(v), depth


@kernel
def _shown(points: Array, depth_m: Array, lens: Array, pose: Array) -> int:
    count = 0
    for n in range(len(points)):
        u, v, z = _pixel(points[n, 0], points[n, 1], points[n, 2], depth_m, lens, pose)
        count += z > 0 and abs(depth_m[v, u] - z) < 2 * GATES_M[0]
    return count


@kernel
def _iterate(
    points: Array, pose: Array, depths_m: tuple[Array, ...], lenses: Array, poses: Array
) -> tuple[float, float, int]:
    """Moves `pose`. Returns the share that fits before and after, and how many points the keyframes show."""
    before, share, moved = 0.0, 0.0, np.zeros(6)
    shown = turn = 0
    while turn < len(GATES_M):
        system, states = np.zeros((6, 7)), np.zeros(len(points), np.uint8)
        for k in range(len(poses)):
            _gather(points, pose, depths_m[k], lenses[k], poses[k], GATES_M[turn], system, states)
        shown = fitting = 0
        for state in states:
            shown, fitting = shown + (1 if state else 0), fitting + (1 if state == FITTING else 0)
        share = fitting / max(shown, 1)
        before = share if turn == 0 else before
        moved_m = _step(system, pose, moved)
        if moved_m < SETTLED_M and turn >= len(GATES_M) - FINE_ROUNDS:
            break
        turn = max(turn + 1, len(GATES_M) - FINE_ROUNDS) if moved_m < 5 * SETTLED_M and share > 0.7 else turn + 1
    return before, share, shown


@kernel
def _gather(
    points: Array, pose: Array, depth_m: Array, lens: Array, target: Array, gate_m: float, system: Array, states: Array
) -> None:
    """Add one keyframe to the normal equations of a turn about the camera and a shift."""
    for n in range(len(points)):
        if states[n] >= MATCHED:
            continue
        x, y, z = _turned(pose, (points[n, 0], points[n, 1], points[n, 2]))
        u, v, depth = _pixel(x + pose[0, 3], y + pose[1, 3], z + pose[2, 3], depth_m, lens, target)
        if depth <= 0:
            continue
        noise_m = NOISE_PER_M2 * max(depth, points[n, 2]) ** 2
        ours = _turned(pose, (points[n, 3], points[n, 4], points[n, 5]))
        is_free = depth_m[v, u] > depth + 2 * (FITS_M + noise_m)
        if ours[0] or ours[1] or ours[2]:
            normal, ray = normal_at(depth_m, lens, u, v, int(lens[4])), _lifted(u, v, depth_m[v, u] - depth, lens)
            off_m, (a, b, c) = normal[0] * ray[0] + normal[1] * ray[1] + normal[2] * ray[2], _turned(target, normal)
            if a * ours[0] + b * ours[1] + c * ours[2] < SAME_NORMAL:
                states[n] |= is_free
                continue
            states[n] |= off_m < 2 * GATES_M[0]  # farther behind, it is merely hidden
            a, b, c = (a + ours[0]) / 2, (b + ours[1]) / 2, (c + ours[2]) / 2
        elif is_free:
            states[n] = SHOWN
            off_m, way = _way_out(depth_m, lens, u, v, depth, gate_m)
            a, b, c = _turned(target, way)
        else:
            continue
        if abs(off_m) < gate_m + noise_m:
            states[n] = FITTING if abs(off_m) < FITS_M + noise_m else MATCHED
            weight = (1 - (off_m / (gate_m + noise_m)) ** 2) ** 2 / (1 + noise_m / FITS_M) ** 2
            row = (y * c - z * b, z * a - x * c, x * b - y * a, a, b, c, off_m)
            for i in range(6):
                for j in range(7):
                    system[i, j] += weight * row[i] * row[j]


@kernel
def _way_out(depth_m: Array, lens: Array, u: int, v: int, depth: float, gate_m: float) -> tuple[float, Vector]:
    """How far it is from a point in free space to the nearest surface found around it, and the direction."""
    here, nearest_m, way = _lifted(u, v, depth, lens), 2 * GATES_M[0], (0.0, 0.0, 0.0)
    radius = 1.0
    while radius < min(gate_m, nearest_m) / depth * lens[0]:
        for k in range(len(SEARCH)):
            column, row = int(u + 0.5 + radius * SEARCH[k, 0]), int(v + 0.5 + radius * SEARCH[k, 1])
            is_inside = 0 <= column < depth_m.shape[1] and 0 <= row < depth_m.shape[0]
            if is_inside and abs(depth_m[row, column] - depth) < nearest_m:
                there = _lifted(column, row, depth_m[row, column], lens)
                x, y, z = there[0] - here[0], there[1] - here[1], there[2] - here[2]
                distance_m = math.sqrt(x * x + y * y + z * z)
                if distance_m < nearest_m:
                    nearest_m, way = distance_m, (x / distance_m, y / distance_m, z / distance_m)
        radius = radius * 1.3 + 0.7
    return nearest_m, way


@kernel
def _step(system: Array, pose: Array, moved: Array) -> float:
    """Solve the normal equations in place, and move the pose by the result. Returns about how far."""
    for i in range(6):
        system[i, i] += STIFFNESS
        system[i, 6] -= STIFFNESS * moved[i]
    for i in range(6):  # positive definite, so no pivoting
        for j in range(6):
            factor = system[j, i] / system[i, i] if j != i else 0.0
            for k in range(7):
                system[j, k] -= factor * system[i, k]
    squares = 0.0
    for i in range(6):
        system[i, 6] /= system[i, i]
        moved[i] += system[i, 6]
        squares += system[i, 6] ** 2
    for axis in range(3):
        first, second, cos, sin = (axis + 1) % 3, (axis + 2) % 3, math.cos(system[axis, 6]), math.sin(system[axis, 6])
        for k in range(3):
            one, other = pose[first, k], pose[second, k]
            pose[first, k], pose[second, k] = cos * one - sin * other, sin * one + cos * other
        pose[axis, 3] += system[3 + axis, 6]
    return math.sqrt(squares)
