"""Both nodes with the real models, on the demo's frame from a fixed camera."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped

from ground3d_ros import Scene, Status, msg, srv
from ground3d_ros.backends.open_vocab.backend import OpenVocabBackend
from ground3d_ros.backends.protocol import Query
from ground3d_ros.language.plan import Target
from ground3d_ros.mapping.budget import FEATURE_BYTES_PER_KEYFRAME
from ground3d_ros.mapping.saved import read_map
from ground3d_ros.nodes import names
from ground3d_ros.nodes.client import points_of
from ground3d_ros.nodes.messages import header_message, point_message
from ground3d_ros.nodes.replay import CAMERA_FRAME
from ground3d_ros.sensors.clouds import cloud_records
from ground3d_ros.sensors.transforms import stamp_seconds
from ground3d_ros.settings import Settings

HOW_TALL = "How tall is the motorcycle?"
FOUND = (Status.OK, Status.UNSURE)


@pytest.fixture(scope="module")
def robot(shared_robot, motorcycle):
    for node in ("perception", "query"):
        shared_robot.start(node, fixed_camera=True, maps_folder=shared_robot.folder)
    shared_robot.replay(motorcycle, fixed_camera=True)
    shared_robot.listen(names.READINESS)(lambda state: state.status != Status.NO_DATA and state.header.stamp.sec)
    return shared_robot


@pytest.fixture(scope="module")
def first(robot):
    """Asked without waiting for the models or the keyframe."""
    return robot.client.ask(HOW_TALL, timeout=3000)


def test_an_early_question_waits_for_the_first_keyframe(first):
    assert first.status in FOUND, first.text
    assert (first.header.frame_id, first.up_is_estimated, first.pending_keyframes) == ("ground3d_map", True, 0)
    assert first.measurements[0].quantity == msg.Measurement.HEIGHT
    assert first.measurements[0].value == pytest.approx(np.ptp(points_of(first.objects[0])[:, 2]), rel=0.2)


def test_every_answer_appears_on_the_topics(robot, first):
    reply = robot.client.ask(HOW_TALL, include_masks=False)
    assert reply.objects[0].point_count > 0 and not reply.objects[0].mask

    def this_one(message):
        return message.header == reply.header

    assert robot.listen(names.ANSWER)(this_one) == reply
    masks = cloud_records(robot.listen(names.MASKS)(this_one))
    assert masks["object_id"].ravel().tolist() == [first.objects[0].id] * len(points_of(first.objects[0]))
    markers = robot.listen(names.MARKERS)(lambda message: this_one(message.markers[0])).markers
    assert {each.ns for each in markers[1:]} == {"boxes", "labels", "dimensions", "values"}
    assert robot.listen(names.ANSWER_IMAGE)(this_one).encoding == "rgb8"


def test_points_in_the_camera_s_frame_lie_within_its_image(robot, first, motorcycle):
    answer = robot.client.ask(HOW_TALL, output_frame=CAMERA_FRAME)
    assert answer.header.frame_id == CAMERA_FRAME
    assert answer.measurements[0].value == first.measurements[0].value
    u, v, z = np.loadtxt(motorcycle / "intrinsics.txt") @ points_of(answer.objects[0]).T
    assert z.min() > 2 and np.all((abs(u / z - 370) < 380) & (abs(v / z - 250) < 260))


def test_an_unknown_output_frame_is_named(robot, first):
    answer = robot.client.ask(HOW_TALL, output_frame="gripper")
    assert answer.status == Status.INVALID_REQUEST and "output frame 'gripper'" in answer.text


def test_it_means_the_last_thing_or_the_one_with_the_id(robot, first):
    robot.client.ask(HOW_TALL)
    assert robot.client.ask("How long is it?").objects[0].id == first.objects[0].id
    robot.client.ask("Where is the bench?")
    assert robot.client.ask("How long is it?", object_id=first.objects[0].id).objects[0].id == first.objects[0].id


def test_a_click_in_rviz_asks_what_is_there(robot, first):
    points = points_of(first.objects[0])
    place = points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]
    clicks = names.CLICKED_POINT.advertise(robot.node)
    click = PointStamped(header=header_message(first.header.frame_id, 1.0), point=point_message(place))
    clicking = robot.node.create_timer(1.0, lambda: clicks.publish(click))
    answer = robot.listen(names.ANSWER)(lambda message: message.question == "What is this?")
    clicking.cancel()
    assert answer.objects, answer.text
    center, size = answer.objects[0].pose.position, answer.objects[0].size
    assert np.linalg.norm(place - [center.x, center.y, center.z]) <= np.linalg.norm([size.x, size.y, size.z]) / 2


def test_callers_at_once_each_get_their_own_answer(robot, first):
    sides = ["height", "length", "width", "depth"] * 2
    with ThreadPoolExecutor(8) as callers:
        answers = callers.map(lambda side: robot.client.ask(f"What is the {side} of the motorcycle?"), sides)
    assert [answer.measurements[0].quantity for answer in answers] == sides


def test_a_timeout_holds(robot, first):
    assert robot.client.ask("Where is the accordion?", timeout=1e-4).status == Status.TIMEOUT


def test_a_grasp_needs_a_view_of_the_last_two_seconds(robot, first):
    robot.wait_for(lambda: time.time() > stamp_seconds(first.map_stamp) + 2.5)
    answer = robot.client.ask("pick up the motorcycle")
    assert answer.status == Status.STALE and answer.no_grasp_reason.endswith("grasp_max_age_s is 2."), answer.text


def test_a_fixed_camera_s_newest_view_has_its_levelled_pose(robot, first):
    views = names.GET_VIEW.client(robot.node)
    robot.wait_for(views.service_is_ready)
    pose = views.call(srv.GetView.Request()).view[0].map_from_camera.reshape(4, 4)
    assert pose[2, 3] == pytest.approx(first.viewpoint.position.z) and pose[2, 3] > 0.3


def test_old_sightings_are_stale_and_observed_after_waits_for_a_newer_frame(robot, first, motorcycle):
    assert robot.client.ask(HOW_TALL, max_age=0.01).status == Status.STALE
    now_s = time.time()
    late = robot.client.ask(HOW_TALL, observed_after=now_s, timeout=0.5)
    assert late.status == Status.TIMEOUT and "observed_after" in late.text

    robot.start("replay", source=motorcycle, fixed_camera=True)
    fresh = robot.client.ask(HOW_TALL, observed_after=now_s, timeout=120)
    assert fresh.status in FOUND and stamp_seconds(fresh.map_stamp) > now_s


def test_a_saved_map_answers_as_the_live_one_did_without_a_look_at_its_keyframes(robot, first, motorcycle):
    client = robot.client
    client.wait_until_ready(all_keyframes=True)
    expected, looks = client.ask(HOW_TALL), robot.log("query").count("Understood a keyframe")
    assert "bike.npz" in client.save_map("bike")
    client.reset_map()
    assert client.ask("How long is it?", timeout=0.5).status == Status.NO_DATA

    client.load_map("bike")
    loaded = client.ask(HOW_TALL)
    assert (loaded.status, loaded.text, loaded.map_is_unconfirmed) == (expected.status, expected.text, True)
    np.testing.assert_array_equal(points_of(loaded.objects[0]), points_of(expected.objects[0]))
    assert robot.log("query").count("Understood a keyframe") == looks
    assert client.ask(HOW_TALL, output_frame=CAMERA_FRAME).status == Status.UNSURE
    assert "has yet to agree" in client.ask("pick up the motorcycle").no_grasp_reason

    saved = read_map(robot.folder / "bike.npz")
    backend = OpenVocabBackend(Settings())
    backend.update(saved.snapshot)
    backend.recall(replace(saved.understanding[0], maker="other weights"))
    backend.recall(replace(saved.understanding[0], arrays={"boxes": np.zeros(3)}))
    assert backend.pending == 1
    backend.recall(saved.understanding[0])
    assert backend.pending == 0 and backend.feature_bytes() < FEATURE_BYTES_PER_KEYFRAME
    (keyframe,), shift = saved.snapshot.keyframes.values(), np.eye(4)
    shift[0, 3] = 0.3
    query = Query("", None, target=Target("motorcycle"))
    before = backend.ground(query).picks[0].points
    moved = replace(keyframe, map_from_camera=shift @ keyframe.map_from_camera)
    backend.update(replace(saved.snapshot, keyframes={99: moved}, points=saved.snapshot.points + shift[:3, 3]))
    assert backend.pending == 0, "a loop closure must not cost the models' work"
    after = backend.ground(query).picks[0].points
    np.testing.assert_allclose(after.mean(axis=0), before.mean(axis=0) + shift[:3, 3], atol=0.01)

    offline = Scene.open(robot.folder / "bike.npz").ask(HOW_TALL)
    np.testing.assert_array_equal(offline.objects[0].points, points_of(expected.objects[0]))
    assert offline.measurements[0].value == expected.measurements[0].value
