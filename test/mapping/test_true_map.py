"""Answers about a simulated room that changes, from a robot whose localisation is imperfect. Default settings."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks import goals
from benchmarks.home import PAINTS, PaintBackend, base_at
from benchmarks.simulation import Block, photograph
from ground3d_ros import Status
from ground3d_ros.backends.protocol import Grounding
from ground3d_ros.engine import Engine
from ground3d_ros.mapping.changes import Replica
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.sensors.frame import Pinhole, looking_at
from ground3d_ros.settings import Settings
from ground3d_ros.types import Request

CAMERA = Pinhole(200.0, 200.0, 119.5, 89.5, 240, 180)
FLOOR = Block(0, 0, 6, 6, -0.1, 0)
WALL_M = 1.8
ROOM = (
    FLOOR,
    *(Block(side * (WALL_M + 0.05), 0, 0.1, 4, 0, 2) for side in (-1, 1)),
    *(Block(0, side * (WALL_M + 0.05), 4, 0.1, 0, 2) for side in (-1, 1)),
)
BOX = Block(0, 0, 0.4, 0.3, 0, 0.25, 0.3, color=PAINTS["box"])
MUG = Block(0, 0, 0.09, 0.09, 0, 0.1, round=True, color=PAINTS["mug"])
RATE_HZ = 10


def pose_at(time_s):
    """Round the middle of the room at 0.65 m/s, looking about."""
    eye = 1.3 * np.cos(time_s / 2), 1.3 * np.sin(time_s / 2), 0.9
    return looking_at(eye, (0.2 * np.sin(time_s), 0.2 * np.cos(0.7 * time_s), 0.2))


@cache
def view(blocks, step):
    stamp_s = step / RATE_HZ
    return photograph(blocks, CAMERA, pose_at(stamp_s), np.random.default_rng(step), stamp_s)[0]


class Paint(PaintBackend):
    def ground(self, query):
        """When a thing was last seen is left to the map."""
        return Grounding([replace(each, last_seen_s=0.0) for each in super().ground(query).picks])


class Robot:
    """Asks a copy of the map, as the query node does."""

    def __init__(self):
        self.mapper, self.replica, self.engine = Mapper(Settings()), Replica(), Engine(Settings(), Paint())

    def see(self, things, steps, room=ROOM):
        for step in steps:
            assert self.mapper.integrate(replace(view((*room, *things), step), stamp_s=self.mapper.revision / RATE_HZ))

    def see_from(self, frame, map_from_world, has_odometry, world_from_camera=None):
        pose = map_from_world @ (frame.map_from_camera if world_from_camera is None else world_from_camera)
        map_from_odom = map_from_world if has_odometry else None
        assert self.mapper.integrate(replace(frame, map_from_camera=pose, map_from_odom=map_from_odom))

    @property
    def points(self):
        assert self.replica.apply(self.mapper.changes_since(self.replica.revision))
        return self.replica.snapshot().points

    def ask(self, question, **request):
        assert len(self.points)
        self.engine.update(self.replica.snapshot())
        return self.engine.ask(Request(question, **request))

    def count_on(self, block):
        return np.count_nonzero((block.distance_m(self.points[:, :2]) < 0.02) & (self.points[:, 2] > 0.03))

    def assert_one_box(self, center, within_m):
        answer = self.ask("How tall is the box?")
        assert answer.status == Status.OK, answer.text
        box = answer.objects[0].box
        assert [*box.size[:2], answer.measurements[0].value] == pytest.approx([0.4, 0.3, 0.25], abs=0.02)
        assert np.linalg.norm(box.center[:2] - center[:2]) < within_m

    def assert_single_surfaces(self, map_from_world, within_m):
        points = (self.points - map_from_world[:3, 3]) @ map_from_world[:3, :3]
        points = points[points[:, 2] > 0.06]
        off_m = np.minimum(np.abs(np.abs(points[:, :2]).max(axis=1) - WALL_M), BOX.distance_m(points[:, :2]))
        assert len(points) > 20_000 and np.mean(off_m > within_m) < 0.005


@pytest.fixture
def robot():
    return Robot()


@pytest.mark.parametrize("later", [[20] * 10, range(21, 31), range(50, 60)], ids=["at rest", "moving", "from behind"])
@pytest.mark.parametrize(("name", "thing"), [("box", BOX), ("mug", MUG)])
def test_a_thing_that_is_taken_away_is_gone_within_ten_frames(robot, name, thing, later):
    robot.see([thing], range(0, 21, 2))
    assert robot.ask(f"Is there a {name}?").verdict
    robot.see([], later)
    answer = robot.ask(f"Is there a {name}?")
    assert (answer.status, answer.verdict) == (Status.OK, False) and robot.count_on(thing) < 10


@pytest.mark.parametrize("later", [[20] * 10, range(21, 31)], ids=["at rest", "moving"])
def test_a_flat_thing_comes_and_goes_by_its_colour(robot, later):
    robot.see([], range(0, 21, 2))
    robot.see([replace(BOX, length=0.2, width=0.14, top=0.015)], [20] * 10)
    assert robot.ask("Is there a box?").verdict
    robot.see([], later)
    assert robot.ask("Is there a box?").verdict is False


def test_colour_that_lies_beside_its_depth_outdates_nothing(robot):
    for step in range(0, 40, 2):
        frame = view((*ROOM, BOX), step)
        robot.mapper.integrate(replace(frame, color=np.roll(frame.color, 8, axis=1)))
    keyframes = robot.mapper.snapshot().keyframes
    assert max(keyframes) == len(keyframes)


def test_a_screen_that_keeps_changing_gets_few_keyframes(robot):
    for color in [PAINTS["box"], PAINTS["mug"]] * 6:
        robot.see([replace(BOX, color=color)], [0] * 8)
    assert max(robot.mapper.snapshot().keyframes) <= 5


@pytest.mark.parametrize("room", [ROOM, (FLOOR,)], ids=["in a room", "on a bare floor"])
@pytest.mark.parametrize("later", [[20] * 10, range(21, 31)], ids=["at rest", "moving"])
@pytest.mark.parametrize("shift_m", [0.12, 0.5])
def test_a_moved_thing_is_found_at_its_new_place_only(robot, shift_m, later, room):
    robot.see([BOX], range(12, 21), room)
    robot.see([replace(BOX, x=-shift_m)], later, room)
    robot.assert_one_box(np.array([-shift_m, 0]), 0.02)


def test_a_hidden_thing_stays_with_when_it_was_last_seen(robot):
    robot.see([BOX], [0] * 3)
    robot.see([BOX, Block(0.6, 0, 0.05, 0.8, 0, 0.7)], [0] * 30)
    assert robot.ask("Where is the box?").objects[0].last_seen_s == pytest.approx(0.2)
    assert robot.ask("Where is the box?", max_age_s=2.0).status == Status.STALE


@pytest.mark.parametrize("steps", [[0] * 34, range(34)], ids=["at rest", "moving"])
def test_a_passer_by_leaves_nothing_behind(robot, steps):
    walk = [Block(-0.7, y, 0.35, 0.35, 0, 1.7, round=True, color=PAINTS["sofa"]) for y in np.linspace(-0.9, 0.6, 24)]
    for index, step in enumerate(steps):
        robot.see([BOX, *walk[index : index + 1]], [step])
    robot.see([BOX], range(10) if steps[-1] else [])  # a second look at where it walked
    assert robot.ask("Is there a sofa?").verdict is False
    assert robot.count_on(Block(-0.7, 0, 0.4, 2.2, 0, 2)) < 50 and not robot.mapper.shifts
    robot.assert_one_box(np.zeros(2), 0.03)


@pytest.mark.parametrize("has_odometry", [True, False], ids=["odom", "no odom"])
@pytest.mark.parametrize("jump", [base_at(0.3, 0), base_at(-0.2, 0.2, 0.05)], ids=["shift", "shift and turn"])
def test_the_map_follows_a_jump_in_localisation(robot, jump, has_odometry):
    for step in range(40):
        robot.see_from(view((*ROOM, BOX), step), np.eye(4) if step < 30 else jump, has_odometry)
        if step == 29:
            epoch, _ = robot.mapper.epoch, robot.points
    robot.assert_one_box(jump[:3, 3], 0.03)
    robot.assert_single_surfaces(jump, 0.06)
    assert robot.mapper.epoch == epoch


@pytest.mark.parametrize("closed_at", [90, 126], ids=["before the start is in view", "back at the start"])
def test_a_loop_closure_spreads_the_drift_over_the_loop(robot, closed_at):
    for step in range(0, 140, 2):
        drift = base_at(*np.array([0.24, 0.18]) * min(step / closed_at, 1))
        frame = view((*ROOM, BOX), step)
        map_from_odom = np.linalg.inv(drift) if step >= closed_at else np.eye(4)
        robot.see_from(frame, map_from_odom, True, drift @ frame.map_from_camera)
    robot.assert_one_box(np.zeros(2), 0.04)
    robot.assert_single_surfaces(np.eye(4), 0.08)


@pytest.mark.parametrize("has_odometry", [True, False], ids=["odom", "no odom"])
@pytest.mark.parametrize(("axes", "period"), [([0, 0, 1], 1), ([1, 1, 1], 1), ([0, 0, 1], 5)])
def test_a_box_measures_true_under_jitter_and_stamp_error(robot, axes, period, has_odometry):
    rng = np.random.default_rng(period)
    for step in range(64):
        frame = view((*ROOM, BOX), step)
        pose = pose_at(frame.stamp_s + rng.choice([-0.03, 0.03]))
        if step % period == 0:
            jitter = np.eye(4)
            jitter[:3, :3] = Rotation.from_rotvec(rng.normal(0, 2, 3) * axes, degrees=True).as_matrix()
            jitter[:3, 3] = pose[:3, 3] - jitter[:3, :3] @ pose[:3, 3] + rng.normal(0, 0.03, 3) * [1, 1, axes[0]]
        robot.see_from(frame, jitter, has_odometry, pose)
    robot.assert_one_box(np.zeros(2), 0.08)


def test_a_lone_small_leap_is_taken_as_given(robot):
    for step in range(24):
        frame, correction = view((*ROOM, BOX), step), base_at(0.04 * (step >= 16), 0)
        robot.see_from(frame, correction, has_odometry=False)
    given = correction @ frame.map_from_camera
    assert robot.mapper.snapshot().map_from_viewer[:3, 3] == pytest.approx(given[:3, 3], abs=1e-9)


def test_views_far_apart_are_no_jump_though_they_look_alike(robot):
    for place_m in (0, 0, 0, 10, 10, 10, 10):
        robot.see_from(view((FLOOR,), 0), base_at(place_m, 0), has_odometry=False)
    assert np.mean(robot.points[:, 0] > 5) == pytest.approx(0.5, abs=0.05)


def test_sound_poses_are_taken_as_given(robot):
    robot.see([BOX], range(64))
    for keyframe in robot.mapper.snapshot().keyframes.values():
        np.testing.assert_array_equal(keyframe.map_from_camera, pose_at(keyframe.stamp_s))


@pytest.mark.parametrize("wrong_m", [0.04, 40.0, np.nan])
def test_depth_outside_the_camera_s_range_neither_adds_nor_clears(robot, wrong_m):
    robot.see([BOX], [0] * 3)
    frame, before = view((*ROOM, BOX), 0), robot.count_on(BOX)
    depth_m = np.where((frame.color == BOX.color).all(axis=-1), np.float32(wrong_m), frame.depth_m)
    assert all(robot.mapper.integrate(replace(frame, depth_m=depth_m)) for _ in range(14))
    assert robot.count_on(BOX) > 0.95 * before and list(robot.mapper.snapshot().keyframes) == [1]
    assert not robot.mapper.integrate(replace(frame, depth_m=np.full_like(depth_m, wrong_m)))
    assert "camera_range_m" in robot.mapper.problem


@pytest.mark.parametrize("seed", (1, 2))
def test_frames_that_lie_far_apart_keep_their_poses(seed):
    """One corner of a room fits another, so depth must not overrule them."""
    rng, settings = np.random.default_rng(seed), Settings(voxel_size_m=0.04)
    truth = goals.Truth(goals.make_room(rng), settings, rng)
    keyframes = goals.survey(truth.room, truth, settings, rng).keyframes.values()
    points = np.concatenate([one.points_in_map(*np.argwhere(one.depth_m)[::500].T[::-1]) for one in keyframes])
    assert np.percentile(np.min([block.distance_m(points[:, :2]) for block in truth.room.blocks], axis=0), 99) < 0.1
