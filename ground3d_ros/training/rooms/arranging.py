"""A random room, and places to look at it from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ground3d_ros.sensors.frame import looking_at
from ground3d_ros.training.rooms.catalog import KINDS, Kind
from ground3d_ros.types import Array

TRIES = 12
ANOTHER_OF_ITS_KIND = 0.22


@dataclass(frozen=True, eq=False)
class Placed:
    kind: Kind
    size_m: Array
    foot_m: Array  # (3,) the middle of its underside
    yaw: float

    @cached_property
    def rotation(self) -> Array:
        return np.asarray(Rotation.from_euler("z", self.yaw).as_matrix())

    @cached_property
    def bounds(self) -> Array:
        half = np.abs(self.rotation) @ (self.size_m * (0.5, 0.5, 0))
        return np.array([self.foot_m - half, self.foot_m + half + (0, 0, self.size_m[2])])


@dataclass(frozen=True, eq=False)
class Room:
    half_m: Array  # (2,) from its middle to the walls
    things: list[Placed]


def arrange(rng: Generator) -> Room:
    room = Room(rng.uniform(1.8, 2.8, 2), [])
    for stands, count in (("back", rng.integers(5, 9)), ("free", rng.integers(6, 11)), ("hung", rng.integers(1, 4))):
        for kind in _kinds(stands, int(count), rng):
            _place(room, kind, None, rng)
    for carrier in [thing for thing in room.things if thing.kind.carries]:
        for kind in _kinds("top", int(rng.integers(3, 7)), rng):
            _place(room, kind, carrier, rng)
    return room


def camera_pose(room: Room, rng: Generator) -> Array:
    """map_from_camera. One view in four is a close one of what stands on a surface."""
    small = [thing for thing in room.things if thing.kind.stands == "top"]
    is_close = bool(small) and rng.random() < 0.25
    subjects = small if is_close else room.things
    for _ in range(20 * TRIES):
        aim = subjects[rng.integers(len(subjects))].bounds.mean(axis=0)
        reach_m, heading = rng.uniform(0.5, 0.9) if is_close else rng.uniform(2, 3.4), rng.uniform(0, 2 * np.pi)
        eye = np.array([*(aim[:2] + reach_m * np.array([np.cos(heading), np.sin(heading)])), rng.uniform(1.2, 1.65)])
        around = np.array([eye - 0.25, eye + 0.25])
        if (np.abs(eye[:2]) < room.half_m - 0.1).all() and not any(_meet(around, t.bounds) for t in room.things):
            break
    else:
        eye = np.array([0, 0, 2.2])
    aim[2] = aim[2] if is_close else rng.uniform(0.4, 0.8)
    return looking_at(eye, aim)


def _kinds(stands: str, count: int, rng: Generator) -> list[Kind]:
    fitting = [kind for kind in KINDS if kind.stands == stands]
    kinds: list[Kind] = []
    for index in np.resize(rng.permutation(len(fitting)), count):
        kinds.append(kinds[-1] if kinds and rng.random() < ANOTHER_OF_ITS_KIND else fitting[index])
    return kinds


def _place(room: Room, kind: Kind, carrier: Placed | None, rng: Generator) -> None:
    """Leaves it out if there is no room."""
    size_m = rng.uniform(kind.least_m, kind.most_m)
    for _ in range(TRIES):
        yaw = rng.uniform(0, 2 * np.pi)
        if carrier:
            spare_m = np.maximum(carrier.size_m[:2] - size_m[:2].max(), 0) / 2
            foot_m = carrier.foot_m + carrier.rotation @ (*rng.uniform(-spare_m, spare_m), carrier.size_m[2])
        elif kind.stands == "free":
            foot_m = np.array([*rng.uniform(-1, 1, 2) * (room.half_m - size_m[:2].max() / 2), 0])
        else:
            wall = int(rng.integers(4))
            yaw, along_m, out_m = wall * np.pi / 2, room.half_m[wall % 2], room.half_m[1 - wall % 2]
            height_m = rng.uniform(0.9, 1.3) if kind.stands == "hung" else 0
            foot_m = Rotation.from_euler("z", yaw).apply(
                (rng.uniform(-1, 1) * (along_m - size_m[0] / 2), out_m - size_m[1] / 2 - 0.01, height_m)
            )
        thing = Placed(kind, size_m, foot_m, yaw)
        bounds = thing.bounds
        if not any(other is not carrier and _meet(bounds, other.bounds) for other in room.things):
            room.things.append(thing)
            return


def _meet(first: Array, second: Array) -> bool:
    return bool(((first[0] < second[1]) & (second[0] < first[1])).all())
