"""From a sentence to targets, through the engine, in a simulated room."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import home
from benchmarks.simulation import Block
from ground3d_ros.cli.output import as_json, as_text
from ground3d_ros.engine import Engine
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.settings import Settings
from ground3d_ros.types import Request, Status
from ground3d_ros.viewing.glyphs import GOAL_COLOR, GRASP_COLOR
from ground3d_ros.viewing.pictures import draw_answer


def mapped(frames):
    mapper = Mapper(Settings(voxel_size_m=0.02))
    for frame in frames:
        mapper.integrate(frame)
    return mapper.snapshot()


@pytest.fixture(scope="module")
def room():
    return mapped(map(home.view_from, [home.base_at(1.5, 0), *home.TOUR]))


@pytest.fixture
def asker(room):
    def make(snapshot=room, **settings):
        engine = Engine(Settings(**settings), home.PaintBackend())
        engine.update(snapshot)
        return lambda question, **fields: engine.ask(Request(question, "test", **fields))

    return make


def test_an_ambiguous_command_gives_no_target_until_it_is_settled(asker):
    ask = asker()
    unsettled = ask("pick up the mug", goals=True)
    assert (unsettled.status, unsettled.grasps, unsettled.goals, unsettled.collision_shapes) == (
        Status.AMBIGUOUS,
        (),
        (),
        (),
    )
    assert "AMBIGUOUS" in unsettled.no_grasp_reason and "AMBIGUOUS" in unsettled.no_goal_reason
    answer = ask("the left one")
    assert answer.status is Status.OK and answer.grasps and not answer.goals, answer.text
    for grasp in answer.grasps:
        assert np.linalg.norm(grasp.center[:2] - home.LEFT_MUG) < home.MUG_RADIUS_M + 0.01
        assert grasp.object_id == answer.objects[0].id


def test_targets_come_only_when_asked_for(asker):
    ask = asker()
    plain, both = ask("Where is the left mug?"), ask("Where is the left mug?", grasps=True, goals=True)
    assert not (plain.grasps or plain.goals or plain.collision_shapes or plain.no_grasp_reason or plain.no_goal_reason)
    assert both.grasps and both.goals and not (both.no_grasp_reason or both.no_goal_reason)
    assert len(json.loads(as_json("", both))["grasps"][0]["pose"]) == 4
    assert as_text(both).count("\n  grasp at") == len(both.grasps)


def test_the_collision_shape_holds_the_mug_and_keeps_its_id(asker):
    ask = asker()
    shape, again, other = (ask(f"pick up the {side} mug").collision_shapes[0] for side in ("left", "left", "right"))
    assert shape.id == again.id != other.id
    rim = [
        (block.x, block.y, height) for block in home.mug(*home.LEFT_MUG) for height in (block.bottom + 0.005, block.top)
    ]
    assert (np.abs((rim - shape.box.center) @ shape.box.rotation) < shape.box.size / 2).all()
    assert shape.box.size.max() < 0.16 and shape.box.corners[:, 2].min() > home.TABLE_TOP_M - 0.005


def test_a_stale_thing_gets_a_goal_and_no_grasp(asker):
    answer = asker()("pick up the left mug", max_age_s=1.0, now_s=60.0)
    assert answer.status is Status.STALE and answer.goals and not answer.grasps and "STALE" in answer.no_grasp_reason


def test_a_thing_too_wide_gets_a_reason(asker):
    answer = asker()("pick up the box")
    assert answer.status is Status.OK and not answer.grasps and answer.collision_shapes
    assert "too wide for the gripper's 8.5 cm" in answer.no_grasp_reason and answer.no_grasp_reason in answer.text


def test_nothing_found_gives_no_target(asker):
    ask = asker()
    for answer in ask("go to the piano"), ask("Is there a piano?", goals=True):
        assert not answer.goals and answer.no_goal_reason


def test_goals_keep_clear_of_the_table_s_top_and_face_the_mug(asker):
    goals = asker()("go to the right mug").goals
    assert goals and [goal.score for goal in goals] == sorted((goal.score for goal in goals), reverse=True)
    for goal in goals:
        place, offset = goal.pose[:2, 3], home.RIGHT_MUG - goal.pose[:2, 3]
        assert min(block.distance_m(place) for block in home.BLOCKS[1:]) > 0.3
        assert goal.distance == pytest.approx(np.linalg.norm(offset) - home.MUG_RADIUS_M, abs=0.04)
        assert offset @ goal.pose[:2, 0] > 0.995 * np.linalg.norm(offset)


def test_a_short_arm_gets_a_reason(asker):
    answer = asker(arm_reach_m=0.4)("go to the right mug")
    assert not answer.goals and "within 0.40 m" in answer.no_goal_reason


def test_a_table_is_not_taken_for_the_floor(asker):
    desk = [Block(2.2, 0, 1.2, 2, 0, home.TABLE_TOP_M), *home.mug(*home.LEFT_MUG)]
    frame = replace(home.view_from(home.base_at(1.4, 0), desk), map_from_base=None)
    answer = asker(mapped([frame]))("go to the mug")
    assert not answer.goals and "not seen the floor" in answer.no_goal_reason


@pytest.mark.parametrize(("radius_m", "verdict"), [(0.25, True), (0.65, False)])
def test_a_passage_gets_its_clearance_and_a_verdict(asker, radius_m, verdict):
    answer = asker(robot_radius_m=radius_m)("Can I get between the sofa and the table?")
    assert (answer.status, answer.verdict) == (Status.OK, verdict), answer.text
    assert answer.measurements[0].value == pytest.approx(home.WAY_M, abs=0.07)


def test_a_passage_as_wide_as_the_robot_is_too_close_to_call(asker):
    assert asker(robot_radius_m=home.WAY_M / 2)("Can I get between the sofa and the table?").status is Status.UNSURE


def test_a_bin_in_the_passage_blocks_it(asker):
    blocks = [*home.BLOCKS, Block(2.4, 0.6 + home.WAY_M / 2, 0.3, 0.3, 0, 0.4, round=True)]
    snapshot = mapped(home.view_from(base, blocks) for base in home.TOUR)
    answer = asker(snapshot)("Can I get between the sofa and the table?")
    assert answer.verdict is False and answer.measurements[0].value == pytest.approx(0.3, abs=0.07)


def test_pictures_show_the_best_grasp_and_goal(asker, room):
    ask = asker()
    for question, color in ("pick up the left mug", GRASP_COLOR), ("go to the box", GOAL_COLOR):
        answer = ask(question)
        drawn, bare = (draw_answer(room, each) for each in (answer, replace(answer, grasps=(), goals=())))
        assert (drawn == color).all(axis=2).sum() > 200 > (bare == color).all(axis=2).sum()
