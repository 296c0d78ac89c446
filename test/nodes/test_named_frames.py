"""A robot drives 2 m along x between 10 s and 11 s, and TF tells of it late."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped

from benchmarks.home import base_at
from ground3d_ros.nodes.messages import header_message, point_message
from ground3d_ros.nodes.named_frames import NamedFrames
from ground3d_ros.sensors.transforms import TransformBuffer
from ground3d_ros.types import Answer, Box, CollisionShape, Status

SHAPE = CollisionShape("ground3d_1", 1, Box(np.array([2.5, 0, 0]), np.eye(3), np.ones(3)), 11.0)
ANSWER = Answer(Status.OK, "There.", viewpoint=base_at(2, 0), map_stamp_s=11.0)


@pytest.fixture
def transforms():
    transforms = TransformBuffer()
    transforms.add("map", "base_link", 10.0, base_at(0, 0))
    return transforms


@pytest.fixture
def late(transforms):
    arrival = threading.Timer(0.1, transforms.add, ("map", "base_link", 11.0, base_at(2, 0)))
    arrival.start()
    yield NamedFrames(transforms, "map", time.monotonic() + 60)
    arrival.join()


def test_an_answer_waits_for_the_pose_at_the_map_s_newest_frame(late):
    _, answer = late.placed(ANSWER, "base_link")
    assert answer.status == Status.OK and answer.viewpoint == pytest.approx(np.eye(4))


def test_a_grasp_s_view_may_be_newer_than_the_map(late):
    _, answer = late.placed(replace(ANSWER, map_stamp_s=10.0, collision_shapes=(SHAPE,)), "base_link")
    assert answer.status == Status.OK and answer.collision_shapes[0].box.center == pytest.approx([0.5, 0, 0])


@pytest.mark.parametrize("stamp_s", [0.0, 11.0])
def test_a_point_waits_too(late, stamp_s):
    point = PointStamped(header=header_message("base_link", stamp_s), point=point_message([0.5, 0, 0]))
    assert late.point_in_map(point, 11.0) == pytest.approx((2.5, 0, 0))


def test_tf_that_never_comes_leaves_nothing_to_act_on(transforms):
    for answer in NamedFrames(transforms, "map").placed(replace(ANSWER, collision_shapes=(SHAPE,)), "base_link"):
        assert answer.status == Status.UNSURE and not answer.collision_shapes and "1.0 s behind" in answer.text


def test_so_does_a_point_that_was_placed_by_old_tf(transforms):
    frames = NamedFrames(transforms, "map")
    frames.point_in_map(PointStamped(header=header_message("base_link", 0.0)), 11.0)
    assert frames.placed(ANSWER, "")[1].status == Status.UNSURE


def test_so_does_tf_that_began_after_the_view(transforms):
    transforms.add("map", "arm", 12.0, base_at(2, 0))
    _, answer = NamedFrames(transforms, "map").placed(replace(ANSWER, collision_shapes=(SHAPE,)), "arm")
    assert answer.status == Status.UNSURE and not answer.collision_shapes and "known from 12.000 s" in answer.text


def test_a_static_frame_is_never_behind(transforms):
    transforms.add("map", "dock", 0.0, base_at(2, 0), static=True)
    assert NamedFrames(transforms, "map").placed(ANSWER, "dock")[1].status == Status.OK
