"""The part labels are sound, and the benchmark's measure rewards only the right points."""

import json

import numpy as np
import pytest

from benchmarks import parts
from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.types import Answer, GroundedObject, Status

FRAMES = json.loads(parts.LABELS.read_text())["frames"]


def square(low, high):
    return [[low, low], [high, low], [high, high], [low, high]]


def test_a_polygon_inside_another_is_a_hole():
    mask = parts.outline_mask([square(2, 12), square(4, 8)], (20, 30))
    assert mask.sum() == 100 - 16
    assert mask[2, 2] and not mask[5, 5] and not mask[12, 12]


def test_iou_ignores_the_tolerance_band_and_charges_for_all_else():
    camera = Pinhole(500, 500, 100, 100, 200, 200)
    wall = parts.Surface(Frame(None, np.ones((200, 200), np.float32), camera, np.eye(4), 0.0))
    outline = parts.outline_mask([square(20, 80)], (200, 200))
    right = wall.points[outline.ravel()]
    assert wall.iou(right[::3], outline) == 1
    assert wall.iou(right + np.array([0.2, 0.2, 0]), outline) == 0
    assert wall.iou(np.concatenate([right, right - [0, 0, 0.5]]), outline) == 0.5
    assert wall.iou(wall.points, outline) == pytest.approx(60**2 / (200**2 - 70**2 + 60**2), abs=0.002)


@pytest.mark.parametrize(
    ("status", "plural", "count"), [(Status.OK, True, 2), (Status.AMBIGUOUS, False, 1), (Status.NOT_FOUND, True, 0)]
)
def test_which_objects_of_an_answer_are_scored(status, plural, count):
    objects = tuple(GroundedObject(1, label, 1, None, np.zeros((1, 3)), None, 0) for label in ("leg", "leg", "table"))
    assert len(parts.chosen_points(Answer(status, "", objects=objects), plural)) == count


def test_a_third_of_the_frames_is_held_out():
    assert 3 * sum(frame["held_out"] for frame in FRAMES) == len({frame["name"] for frame in FRAMES})


def test_every_outline_covers_pixels_with_depth(data):
    for labelled in FRAMES:
        valid = parts.raw_frame(data / "frames" / labelled["name"]).depth_m > 0
        for part in labelled["parts"]:
            assert (parts.outline_mask(part["polygons"], valid.shape) & valid).sum() >= 50, part["question"]
