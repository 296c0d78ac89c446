import array
import json
import sys
from dataclasses import fields, replace
from operator import length_hint

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from scipy.spatial.transform import Rotation
from visualization_msgs.msg import Marker

from ground3d_ros import msg
from ground3d_ros.cli.output import as_json
from ground3d_ros.mapping.changes import Replica
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.mapping.understanding import Understanding, fingerprint
from ground3d_ros.nodes.answer_messages import answer_message, masks_message, moved, read_answer
from ground3d_ros.nodes.client import points_of
from ground3d_ros.nodes.map_messages import (
    MOST_PICTURES,
    change_message,
    grid_message,
    read_change,
    understanding_message,
)
from ground3d_ros.nodes.markers import markers_message
from ground3d_ros.nodes.messages import cloud_message, header_message, time_message
from ground3d_ros.planning.occupancy import Grid
from ground3d_ros.sensors.clouds import cloud_records
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.types import Answer, Box, CollisionShape, Goal, Grasp, GroundedObject, Measurement, Quantity, Status

HEADER = header_message("map", 12.5)


def over_the_wire(message):
    return deserialize_message(serialize_message(message), type(message))


def xyz(point):
    return np.array([point.x, point.y, point.z])


@pytest.fixture
def answer():
    box = Box(np.array([1.0, 2.0, 0.4]), Rotation.from_euler("z", 0.5).as_matrix(), np.array([0.6, 0.3, 0.8]))
    things = [
        GroundedObject(number, "chair", 0.9, box, box.corners[:size].astype("f4"), np.full((size, 3), 7, "u1"), 11.0)
        for number, size in ((5, 8), (9, 3))
    ]
    height = Measurement(Quantity.HEIGHT, 0.8, 0.01, (5,), line=box.corners[:2])
    return Answer(Status.OK, "Yes.", True, tuple(things), (height, Measurement(Quantity.COUNT, 2, 0, (5, 9))))


def test_the_constants_are_those_of_the_python_types():
    assert {each.name: getattr(msg.Answer, each.name) for each in Status} == {each.name: each for each in Status}
    assert [getattr(msg.Measurement, each.name) for each in Quantity] == [each.value for each in Quantity]


@pytest.mark.parametrize(
    ("kind", "message", "renamed"),
    [
        (Answer, msg.Answer, {}),
        (Measurement, msg.Measurement, {}),
        (Grasp, msg.Grasp, {"stamp_s": "pose"}),
        (Goal, msg.Goal, {}),
        (CollisionShape, msg.CollisionShape, {"box": "size", "stamp_s": "pose"}),
        (GroundedObject, msg.GroundedObject, {"box": "pose", "points": "mask", "colors": "mask"}),
    ],
)
def test_every_field_of_an_answer_has_a_place_in_its_message(kind, message, renamed):
    wanted = {renamed.get(entry.name, entry.name.removesuffix("_s")) for entry in fields(kind)}
    assert wanted <= message.get_fields_and_field_types().keys()


@pytest.mark.parametrize("seed", range(5))
def test_boxes_points_and_lines_move_together_into_the_output_frame(answer, seed):
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = Rotation.random(random_state=seed).as_matrix(), (seed, -2, 3)
    expected = answer.objects[0].box.corners @ motion[:3, :3].T + motion[:3, 3]

    message = over_the_wire(answer_message(moved(answer, motion), "", HEADER, include_masks=True))
    thing = message.objects[0]
    rotation = Rotation.from_quat([*xyz(thing.pose.orientation), thing.pose.orientation.w]).as_matrix()
    assert Box(xyz(thing.pose.position), rotation, xyz(thing.size)).corners == pytest.approx(expected)
    assert points_of(thing) == pytest.approx(expected, abs=1e-5)
    assert np.array([*map(xyz, message.measurements[0].line)]) == pytest.approx(expected[:2])
    assert xyz(message.viewpoint.position) == pytest.approx(motion[:3, 3])


@pytest.fixture
def with_targets(answer):
    box = answer.objects[0].box
    grasp = Grasp(5, box.pose, box.center, box.rotation[:, 2], box.corners[:2], False, 0.04, 0.06, 0.7, 12.25)
    goal, shape = Goal(5, box.pose, 0.6, 0.1, 2.0, True, 0.9), CollisionShape("ground3d_5", 5, box, 12.25)
    return replace(answer, grasps=(grasp,), goals=(goal,), collision_shapes=(shape,), no_goal_reason="None.")


def test_an_answer_comes_back_from_its_message(with_targets):
    received = read_answer(over_the_wire(answer_message(with_targets, "", HEADER, include_masks=True)))
    assert json.loads(as_json("", received)) == json.loads(as_json("", with_targets))


def test_grasps_move_by_the_transform_of_their_view_and_goals_by_the_newest(with_targets):
    newest, as_viewed = np.eye(4), np.eye(4)
    newest[0, 3], as_viewed[:3, :3] = 5, Rotation.from_euler("x", 1).as_matrix()
    before, after = with_targets, moved(with_targets, newest, as_viewed)
    grasp, box = after.grasps[0], after.collision_shapes[0].box
    assert after.goals[0].pose == pytest.approx(newest @ before.goals[0].pose)
    assert grasp.pose == pytest.approx(as_viewed @ before.grasps[0].pose) and box.pose == pytest.approx(grasp.pose)
    assert np.array([grasp.center, grasp.approach, *grasp.contacts]) == pytest.approx(
        np.array([box.center, box.rotation[:, 2], *box.corners[:2]])
    )


def test_a_no_differs_from_no_verdict():
    verdicts = [answer_message(Answer(Status.OK, "", each), "", HEADER).verdict for each in (True, False, None)]
    assert verdicts == [msg.Answer.VERDICT_YES, msg.Answer.VERDICT_NO, msg.Answer.VERDICT_NONE]


def test_masks_carry_each_point_s_object_id(answer):
    assert cloud_records(masks_message(answer.objects, HEADER))["object_id"].ravel().tolist() == [5] * 8 + [9] * 3


def test_no_object_still_gives_a_valid_cloud():
    cloud = over_the_wire(masks_message((), HEADER))
    assert (cloud.width, cloud.header.frame_id) == (0, "map")
    assert {"x", "y", "z", "rgb", "object_id"} <= {field.name for field in cloud.fields}


def test_markers_clear_the_last_answer_and_draw_each_box_s_twelve_edges(answer):
    markers = over_the_wire(markers_message(answer, HEADER)).markers
    assert markers[0].action == Marker.DELETEALL
    assert len({(each.ns, each.id) for each in markers}) == len(markers)
    ends = np.array([*map(xyz, markers[1].points)])
    assert sorted(np.linalg.norm(ends[::2] - ends[1::2], axis=1)) == pytest.approx([0.3] * 4 + [0.6] * 4 + [0.8] * 4)
    assert [each.text for each in markers if each.text] == ["chair #5", "chair #9", "0.80 +- 0.01 m tall"]


def test_a_time_just_under_a_second_carries():
    assert (time_message(1.9999999999).sec, time_message(1.9999999999).nanosec) == (2, 0)


def test_large_fields_are_handed_over_as_arrays(room):
    """rclpy takes an `array.array` whole. Anything else it copies or, on Humble, checks element by element."""

    def large_kinds(build):
        kinds = set()

        def watch(frame, event, _):
            if event == "call" and ".msg._" in frame.f_globals["__name__"]:
                given = [*frame.f_locals.get("kwargs", {}).values(), frame.f_locals.get("value")]
                kinds.update(type(each) for each in given if length_hint(each) > 1000)

        sys.setprofile(watch)
        try:
            build()
        finally:
            sys.setprofile(None)
        return kinds

    mapper = Mapper(Settings(voxel_size_m=0.05))
    mapper.integrate(room.frame())
    change, cells = mapper.changes_since(0), np.zeros((50, 50), np.int8)
    assert change.new_keyframes and bytes in large_kinds(lambda: msg.Understanding(arrays=cells.tobytes()))
    for build in (
        lambda: change_message(change, HEADER, ""),
        lambda: cloud_message(HEADER, change.points, change.colors),
        lambda: grid_message(Grid(cells, 0.05, np.eye(4)), HEADER),
        lambda: understanding_message(Understanding(1, "maker", {"cells": cells})),
    ):
        assert large_kinds(build) == {array.array}


def test_a_map_change_travels_with_nothing_lost(wall):
    mapper = Mapper(Settings())
    for frame in read_frames(wall, Settings()):
        open_space = frame.depth_m > 1.54
        mapper.integrate(replace(frame, depth_m=frame.depth_m * ~open_space, open_space=open_space))
    sent = mapper.changes_since(0)
    sent = replace(sent, new_keyframes=dict(list(sent.new_keyframes.items())[:MOST_PICTURES]))
    received = read_change(over_the_wire(change_message(sent, HEADER, "")))

    assert len(sent.points) and len(sent.new_keyframes) > 1
    for entry in fields(sent):
        if entry.name != "new_keyframes":
            np.testing.assert_array_equal(getattr(received, entry.name), getattr(sent, entry.name), entry.name)
    for number, frame in sent.new_keyframes.items():
        for name in ("color", "depth_m", "camera", "map_from_camera", "stamp_s", "open_space"):
            np.testing.assert_array_equal(getattr(received.new_keyframes[number], name), getattr(frame, name), name)


def test_many_keyframes_travel_without_pixels_and_wait_for_them(room):
    mapper, replica = Mapper(Settings(voxel_size_m=0.05)), Replica()
    mapper.integrate(room.frame())
    many = {number: room.frame(pose=pose) for number, pose in enumerate(room.orbit(MOST_PICTURES + 1), 1)}
    sent = replace(mapper.changes_since(0), keyframe_ids=tuple(many), new_keyframes=many)
    message = over_the_wire(change_message(sent, HEADER, ""))
    assert not any(each.color.data for each in message.new_keyframes)
    assert not replica.apply(read_change(message))

    elsewhere = {fingerprint(frame): replace(frame, map_from_camera=np.eye(4)) for frame in many.values()}
    assert replica.apply(read_change(message, elsewhere))
    for number, frame in replica.snapshot().keyframes.items():
        assert frame.color is many[number].color
        np.testing.assert_array_equal(frame.map_from_camera, many[number].map_from_camera)
