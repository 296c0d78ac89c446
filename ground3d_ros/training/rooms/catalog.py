"""Furniture and table-top things as solids with named parts. x is across, the front faces -y, and z = 0 is the foot."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from ground3d_ros.types import Array

# Each kind is made of what it usually is, so colour says something of the kind, as it does in a home.
MATERIALS = {
    "wood": ((150, 105, 60), (105, 68, 40), (195, 160, 110), (125, 60, 35)),
    "fabric": ((60, 80, 140), (150, 45, 45), (110, 112, 118), (70, 120, 110), (120, 70, 130)),
    "white": ((235, 235, 232), (220, 224, 228)),
    "linen": ((230, 225, 215), (170, 195, 225), (225, 180, 190)),
    "black": ((25, 25, 28), (45, 45, 52)),
    "metal": ((165, 168, 172), (120, 124, 130)),
    "leaf": ((45, 120, 45), (80, 145, 55)),
    "card": ((190, 150, 95), (170, 130, 85)),
    "shade": ((245, 230, 170), (240, 235, 210)),
    "paint": ((210, 40, 40), (40, 90, 200), (235, 200, 40), (50, 160, 80), (235, 130, 35), (230, 230, 230)),
}


@dataclass(frozen=True)
class Solid:
    part: str  # empty for a thing that has no parts
    shape: str  # box, cylinder or ellipsoid
    center_m: tuple[float, float, float]
    size_m: tuple[float, float, float]
    material: str


Solids = Iterator[Solid]


@dataclass(frozen=True)
class Kind:
    name: str
    build: Callable[[Generator, float, float, float], Solids]
    stands: str  # free (on the floor), back (on the floor, against a wall), hung or top
    least_m: tuple[float, float, float]
    most_m: tuple[float, float, float]
    use: str  # completes "something to ..."
    carries: bool = False  # things stand on it


def paint(material: str, rng: Generator) -> Array:
    return np.clip(rng.choice(MATERIALS[material]) * rng.uniform(0.85, 1.1) + rng.normal(0, 6, 3), 0, 255)


def _box(part: str, material: str, w: float, d: float, low: float, high: float, x: float = 0, y: float = 0) -> Solid:
    return Solid(part, "box", (x, y, (low + high) / 2), (w, d, high - low), material)


def _round(part: str, material: str, w: float, low: float, high: float, x: float = 0, y: float = 0) -> Solid:
    return Solid(part, "cylinder", (x, y, (low + high) / 2), (w, w, high - low), material)


def _legs(material: str, w: float, d: float, h: float, side: float) -> Solids:
    for x, y in product((side - w, w - side), (side - d, d - side)):
        yield _box("legs", material, side, side, 0, h, x / 2, y / 2)


def _chair(rng: Generator, w: float, d: float, h: float) -> Solids:
    seat, material = rng.uniform(0.42, 0.48), str(rng.choice(["wood", "wood", "paint"]))
    yield _box("seat", material, w, d, seat - 0.05, seat)
    yield _box("backrest", material, w, 0.04, seat, h, y=d / 2 - 0.02)
    yield from _legs(material, w, d, seat - 0.05, 0.04)


def _office_chair(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield _box("seat", "black", w, d, 0.42, 0.52)
    yield _box("backrest", "black", 0.9 * w, 0.08, 0.56, h, y=d / 2 - 0.04)
    yield from (_round("base", "metal", 0.06, 0, 0.42), _round("base", "metal", w, 0.02, 0.07))
    yield from (_box("armrests", "black", 0.05, 0.6 * d, 0.66, 0.7, x) for x in (-w / 2, w / 2))


def _stool(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield _round("seat", "paint", w, h - 0.06, h)
    yield from _legs("metal", 0.7 * w, 0.7 * w, h - 0.06, 0.035)


def _table(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield _box("top", "wood", w, d, h - rng.uniform(0.03, 0.07), h)
    yield from _legs("wood", w - 0.08, d - 0.08, h - 0.03, rng.uniform(0.04, 0.08))


def _desk(rng: Generator, w: float, d: float, h: float) -> Solids:
    material, side = str(rng.choice(["white", "metal"])), rng.choice([-1, 1])
    yield _box("top", material, w, d, h - 0.04, h)
    yield _box("drawers", material, 0.4, d - 0.06, 0, h - 0.04, side * (w / 2 - 0.22))
    yield _box("legs", material, 0.04, d - 0.06, 0, h - 0.04, -side * (w / 2 - 0.04))


def _sofa(rng: Generator, w: float, d: float, h: float) -> Solids:
    arm = rng.uniform(0.12, 0.22)
    yield _box("seat", "fabric", w - 2 * arm, d, 0.04, rng.uniform(0.4, 0.46))
    yield _box("backrest", "fabric", w - 2 * arm, 0.22, 0.4, h, y=d / 2 - 0.11)
    yield from (_box("armrests", "fabric", arm, d, 0.04, 0.75 * h, x / 2) for x in (arm - w, w - arm))


def _bed(rng: Generator, w: float, d: float, h: float) -> Solids:
    top = rng.uniform(0.48, 0.6)
    yield from (_box("frame", "wood", w, d, 0.05, 0.25), _box("mattress", "linen", w - 0.04, d - 0.08, 0.25, top))
    yield _box("headboard", "wood", w, 0.06, 0.25, h, y=d / 2 - 0.03)


def _cabinet(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_box("body", "wood", w, d, 0, h - 0.03), _box("top", "wood", w + 0.03, d + 0.03, h - 0.03, h))
    yield _box("doors", "wood", w - 0.06, 0.03, 0.08, h - 0.06, y=-d / 2)
    yield from (_box("handles", "metal", 0.025, 0.05, 0.55 * h, 0.8 * h, x, -d / 2 - 0.03) for x in (-0.05, 0.05))


def _bookshelf(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield _box("frame", "wood", w, 0.02, 0, h, y=d / 2)
    yield from (_box("frame", "wood", 0.03, d, 0, h, x) for x in (-w / 2, w / 2))
    yield from (_box("shelves", "wood", w, d, z, z + 0.03) for z in np.linspace(0.05, h - 0.03, rng.integers(4, 7)))


def _refrigerator(rng: Generator, w: float, d: float, h: float) -> Solids:
    material = str(rng.choice(["white", "metal"]))
    yield from (_box("body", material, w, d, 0, h), _box("door", material, w, 0.06, 0.06, h, y=-d / 2 - 0.03))
    yield _box("handle", "black", 0.04, 0.05, 0.45 * h, 0.75 * h, 0.4 * w, -d / 2 - 0.09)


def _lamp(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_round("base", "metal", 0.7 * w, 0, 0.04), _round("pole", "metal", 0.04, 0, h - 0.2))
    yield _round("shade", "shade", w, h - rng.uniform(0.22, 0.35), h)


def _trash_can(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_round("body", "metal", w, 0, h - 0.04), _round("lid", "black", w + 0.02, h - 0.04, h))


def _plant(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield _round("pot", "card", 0.55 * w, 0, 0.3 * h)
    for z in np.linspace(0.45, 0.85, 6):
        x, y = rng.uniform(-0.25, 0.25, 2) * w
        yield Solid("leaves", "ellipsoid", (x, y, z * h), (0.6 * w, 0.6 * w, 0.3 * h), "leaf")


def _toilet(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_round("base", "white", 0.7 * w, 0, 0.3, y=-0.1), _round("seat", "white", w, 0.3, 0.43, y=-0.12))
    yield _box("tank", "white", w, 0.2, 0.35, h, y=d / 2 - 0.1)


def _door(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_box("panel", "wood", w, d, 0, h), _box("handle", "metal", 0.14, 0.06, 1, 1.04, 0.36 * w, -d))


def _screen(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield _box("screen", "black", w, 0.04, 0.25 * h, h)
    yield from (_box("stand", "metal", 0.05, 0.03, 0, 0.3 * h, y=0.03), _box("stand", "metal", 0.4 * w, d, 0, 0.02))


def _laptop(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_box("keyboard", "metal", w, d, 0, 0.025), _box("screen", "black", w, 0.015, 0.025, h, y=d / 2))


def _mug(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_round("body", "paint", w, 0, h), _box("handle", "paint", 0.04, 0.015, 0.2 * h, 0.8 * h, w / 2 + 0.015))


def _bottle(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_round("body", "leaf", w, 0, 0.7 * h), _round("neck", "leaf", 0.4 * w, 0.7 * h, 0.92 * h))
    yield _round("cap", "paint", 0.45 * w, 0.92 * h, h)


def _kettle(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_round("body", "metal", w, 0, 0.9 * h), _round("lid", "black", 0.7 * w, 0.9 * h, h))
    yield _box("handle", "black", 0.05, 0.03, 0.2 * h, 0.9 * h, w / 2 + 0.025)


def _bowl(rng: Generator, w: float, d: float, h: float) -> Solids:
    yield from (_round("", "white", w * (0.55 + 0.15 * ring), ring * h / 4, (ring + 1) * h / 4) for ring in range(4))


def _plain(shape: str, material: str) -> Callable[[Generator, float, float, float], Solids]:
    return lambda _, w, d, h: iter([Solid("", shape, (0, 0, h / 2), (w, d, h), material)])


KINDS = (
    Kind("chair", _chair, "free", (0.4, 0.4, 0.75), (0.52, 0.5, 1.05), "sit on at dinner"),
    Kind("office chair", _office_chair, "free", (0.48, 0.46, 0.9), (0.6, 0.56, 1.25), "sit on at work"),
    Kind("stool", _stool, "free", (0.3, 0.3, 0.42), (0.42, 0.42, 0.75), "perch on"),
    Kind("table", _table, "free", (0.8, 0.6, 0.68), (1.7, 1.0, 0.8), "eat at", carries=True),
    Kind("desk", _desk, "back", (1.1, 0.55, 0.7), (1.7, 0.8, 0.78), "work at", carries=True),
    Kind("sofa", _sofa, "back", (1.4, 0.8, 0.75), (2.3, 1.0, 0.95), "relax on"),
    Kind("bed", _bed, "back", (0.9, 1.9, 0.8), (1.7, 2.1, 1.2), "sleep in"),
    Kind("cabinet", _cabinet, "back", (0.5, 0.38, 0.6), (1.3, 0.55, 1.1), "keep dishes in", carries=True),
    Kind("bookshelf", _bookshelf, "back", (0.6, 0.26, 1.2), (1.2, 0.38, 2.0), "keep books on"),
    Kind("refrigerator", _refrigerator, "back", (0.55, 0.55, 1.4), (0.85, 0.7, 1.9), "keep food cold"),
    Kind("toilet", _toilet, "back", (0.36, 0.62, 0.7), (0.44, 0.72, 0.85), "flush"),
    Kind("door", _door, "back", (0.75, 0.08, 1.95), (0.95, 0.12, 2.1), "leave the room by"),
    Kind("lamp", _lamp, "free", (0.3, 0.3, 1.2), (0.48, 0.48, 1.7), "light the room"),
    Kind("trash can", _trash_can, "free", (0.24, 0.24, 0.3), (0.4, 0.4, 0.7), "throw rubbish in"),
    Kind("plant", _plant, "free", (0.4, 0.4, 0.6), (0.7, 0.7, 1.4), "water"),
    Kind("box", _plain("box", "card"), "free", (0.25, 0.25, 0.2), (0.6, 0.5, 0.5), "pack things in"),
    Kind("picture", _plain("box", "paint"), "hung", (0.35, 0.08, 0.3), (0.9, 0.1, 0.7), "decorate a wall"),
    Kind("television", _plain("box", "black"), "hung", (0.8, 0.1, 0.48), (1.4, 0.16, 0.8), "watch films on"),
    Kind("monitor", _screen, "top", (0.42, 0.16, 0.36), (0.62, 0.2, 0.5), "plug a computer into"),
    Kind("laptop", _laptop, "top", (0.28, 0.2, 0.2), (0.38, 0.26, 0.26), "type on"),
    Kind("mug", _mug, "top", (0.075, 0.075, 0.08), (0.11, 0.11, 0.13), "drink coffee from"),
    Kind("bottle", _bottle, "top", (0.065, 0.065, 0.2), (0.1, 0.1, 0.34), "pour wine from"),
    Kind("kettle", _kettle, "top", (0.14, 0.14, 0.18), (0.19, 0.19, 0.26), "boil water"),
    Kind("bowl", _bowl, "top", (0.14, 0.14, 0.06), (0.26, 0.26, 0.11), "eat soup from"),
    Kind("book", _plain("box", "fabric"), "top", (0.14, 0.2, 0.03), (0.22, 0.3, 0.07), "read"),
    Kind("ball", _plain("ellipsoid", "paint"), "top", (0.12, 0.12, 0.12), (0.14, 0.14, 0.14), "play catch with"),
)
PART_USES = {
    "seat": "sit on",
    "backrest": "lean against",
    "armrests": "rest my arms on",
    "top": "put things on",
    "shelves": "put things on",
    "handle": "hold",
    "handles": "pull",
    "mattress": "lie on",
    "screen": "look at",
    "keyboard": "type on",
    "lid": "lift",
    "cap": "unscrew",
    "doors": "open",
    "door": "open",
    "drawers": "pull out",
}
