"""A rendered, fused room whose things are known, so that answers can be held to the true values."""

import numpy as np
import pytest

from ground3d_ros.backends.protocol import Candidate, Grounding
from ground3d_ros.engine import Engine
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.settings import Settings
from ground3d_ros.types import Request

WOOD, RED, BLUE, DARK = (120, 80, 40), (200, 20, 20), (20, 40, 200), (25, 25, 25)
LEGS = [((x, y, 0), (x + 0.05, y + 0.05, 0.7), WOOD) for x in (0, 0.65) for y in (-0.6, 0.55)]
HANDLE = ((-0.03, -1.15, 0.3), (0.0, -0.95, 0.33), DARK)
# The last view is from -x, so +y is on the left.
THINGS = [
    ("table", [((0, -0.6, 0.7), (0.7, 0.6, 0.74), WOOD), *LEGS]),
    ("mug", [((0.1, 0.35, 0.74), (0.18, 0.43, 0.84), RED)]),
    ("mug", [((0.1, -0.45, 0.74), (0.18, -0.37, 0.88), BLUE)]),
    ("laptop", [((0.35, -0.3, 0.74), (0.6, 0.05, 0.79), DARK)]),
    ("box", [((0.1, -0.15, 0), (0.35, 0.15, 0.25), RED)]),
    ("cabinet", [((0, -1.3, 0), (0.5, -0.8, 0.5), (220, 220, 220)), HANDLE]),
    ("chair", [((-0.1, 0.85, 0), (0.35, 1.3, 0.9), BLUE)]),
]
EYES = [(1.7, 1.0, 1.5), (1.7, -1.0, 1.5), (-1.0, -1.8, 1.5), (-1.0, 1.8, 1.5), (-1.8, 0.0, 1.3)]


class TrueNames:
    """A backend that knows the truth. `confidence` overrides a label's, and `hidden` labels are not found."""

    needs_plan = True
    pending = 0
    things = THINGS

    def __init__(self):
        self.confidence, self.hidden = {}, set()

    def update(self, snapshot):
        self.snapshot = snapshot

    def work(self):
        self.pending = 0

    def ground(self, query):
        nouns = query.target.kinds or (query.target.noun,)
        things = [("handle", [HANDLE])] * (query.within.label == "cabinet") if query.within else self.things
        named = [thing for thing in things if (thing[0] in nouns or nouns == ("",)) and thing[0] not in self.hidden]
        return Grounding([candidate for thing in named if len((candidate := self.candidate(*thing)).points)])

    def candidate(self, label, boxes):
        points, snapshot = self.snapshot.points, self.snapshot
        lows = [np.add(low, (-0.008, -0.008, -0.008 if label in ("table", "handle") else 0.012)) for low, _, _ in boxes]
        inside = [
            ((points > low) & (points < np.add(box[1], 0.008))).all(1) for low, box in zip(lows, boxes, strict=True)
        ]
        chosen = np.any(inside, axis=0) & (points[:, 2] > 0.012)
        confidence, views = self.confidence.get(label, 0.9), tuple(snapshot.keyframes.values())
        return Candidate(label, confidence, points[chosen], snapshot.colors[chosen], 0.0, outlined_in=views)


class Asker:
    def __init__(self, snapshot, backend):
        self.backend, self.snapshot = backend, snapshot
        self.engine = Engine(Settings(), backend)
        self.engine.update(snapshot)

    def __call__(self, question, conversation_id="test", **request):
        return self.engine.ask(Request(question, conversation_id, **request))


@pytest.fixture(scope="session")
def fuse(room):
    def fuse(eyes, target=(0.3, 0, 0.4), focal_px=420.0):
        mapper, boxes = Mapper(Settings()), [box for _, boxes in THINGS for box in boxes]
        camera, noise = Pinhole(focal_px, focal_px, 319.5, 239.5, 640, 480), np.random.default_rng(0)
        for stamp_s, eye in enumerate(eyes):
            mapper.integrate(
                room.frame(boxes, room.pose(eye, target), 10.0 * stamp_s, camera, noise=None if stamp_s else noise)
            )
        return mapper.snapshot()

    return fuse


@pytest.fixture(scope="session")
def furnished(fuse):
    return fuse(EYES)


@pytest.fixture
def asker():
    return lambda snapshot: Asker(snapshot, TrueNames())


@pytest.fixture
def ask(asker, furnished):
    return asker(furnished)
