"""A simulated room, and a backend that tells its things by their paint, so that tests of planning need no models.

Run as a program, it is the query node or the `ground3d` command with that backend.
"""

import sys

import numpy as np

from benchmarks.simulation import Block, photograph
from ground3d_ros import engine
from ground3d_ros.backends.protocol import Candidate, Grounding
from ground3d_ros.geometry.voxels import clusters
from ground3d_ros.sensors.frame import Pinhole, looking_at

PAINTS = {"mug": (200, 40, 40), "table": (170, 120, 60), "sofa": (50, 80, 170), "box": (60, 170, 70)}
CAMERA = Pinhole(330.0, 330.0, 239.5, 179.5, 480, 360)
CAMERA_HEIGHT_M, TABLE_TOP_M, MUG_RADIUS_M, MUG_HEIGHT_M = 1.25, 0.72, 0.043, 0.1
LEFT_MUG, RIGHT_MUG = np.array([2.2, 0.15]), np.array([2.2, -0.15])
WAY_M = 0.9  # between the table and the sofa


def mug(x, y):
    return [
        Block(
            x + MUG_RADIUS_M * np.cos(a),
            y + MUG_RADIUS_M * np.sin(a),
            0.006,
            0.023,
            TABLE_TOP_M,
            TABLE_TOP_M + MUG_HEIGHT_M,
            a,
            color=PAINTS["mug"],
        )
        for a in np.arange(12) * np.pi / 6
    ]


BLOCKS = [
    Block(1.5, 0.5, 6, 6, -0.1, 0, color=(190, 185, 175)),
    Block(4.0, 0.5, 0.1, 6, 0, 2.4),
    *(Block(1.5, y, 6, 0.1, 0, 2.4) for y in (-2.5, 3.5)),
    Block(2.4, 0, 0.8, 1.2, TABLE_TOP_M - 0.04, TABLE_TOP_M, color=PAINTS["table"]),
    *(Block(x, y, 0.05, 0.05, 0, 0.7, color=PAINTS["table"]) for x in (2.05, 2.75) for y in (-0.55, 0.55)),
    Block(2.6, 1.0 + WAY_M, 1.6, 0.8, 0, 0.6, color=PAINTS["sofa"]),
    Block(1.5, -1.1, 0.3, 0.25, 0, 0.3, color=PAINTS["box"]),
    *mug(*LEFT_MUG),
    *mug(*RIGHT_MUG),
]


def base_at(x, y, yaw=0.0):
    return np.array([[np.cos(yaw), -np.sin(yaw), 0, x], [np.sin(yaw), np.cos(yaw), 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])


BASE_FROM_CAMERA = looking_at([0, 0, CAMERA_HEIGHT_M], [1.9, 0, 0])
TOUR = [base_at(0.4, 1.0), base_at(0.4, -0.2, -0.5), base_at(0, 0)]


def view_from(base, blocks=BLOCKS, seed=0):
    return photograph(blocks, CAMERA, base @ BASE_FROM_CAMERA, np.random.default_rng(seed), map_from_base=base)[0]


class PaintBackend:
    needs_plan, pending = True, 0

    def __init__(self, settings=None):
        self.snapshot = None

    def update(self, snapshot):
        self.snapshot = snapshot

    def ground(self, query):
        noun, points, keyframes = query.target.noun, [], list(self.snapshot.keyframes.values())
        if noun not in PAINTS:
            return Grounding()
        for frame in keyframes:
            rows, columns = np.nonzero((frame.color == PAINTS[noun]).all(axis=2) & (frame.depth_m > 0))
            points.append(frame.points_in_map(columns, rows))
        points = np.concatenate(points)
        # Ragged edges put some pixels on what lies behind, and those are few and far between.
        labels = clusters(points, 0.02 if noun == "mug" else 0.05)
        sizes = np.bincount(labels)
        parts = [points[labels == label] for label in np.flatnonzero(sizes > max(sizes.max(initial=0) / 5, 30))]
        stamp_s, paint = keyframes[-1].stamp_s, np.uint8(PAINTS[noun])
        return Grounding([Candidate(noun, 0.95, part, np.tile(paint, (len(part), 1)), stamp_s) for part in parts])


if __name__ == "__main__":
    engine.create_backend = PaintBackend
    if "--ros-args" in sys.argv:
        from ground3d_ros.nodes.query import main
    else:
        from ground3d_ros.cli.main import main
    sys.exit(main())
