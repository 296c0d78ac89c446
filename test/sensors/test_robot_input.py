"""What the assembler and bags make of a robot's TF: its odometry, its fast turns and its own body."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from rosbags import rosbag2

from benchmarks.home import PAINTS, PaintBackend, base_at
from benchmarks.simulation import Block, photograph
from ground3d_ros.engine import Engine
from ground3d_ros.mapping.build import build_map
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.sensors.assembler import FrameAssembler
from ground3d_ros.sensors.cloud_views import BODY_FROM_OPTICAL
from ground3d_ros.sensors.clouds import cloud_fields
from ground3d_ros.sensors.frame import Pinhole, looking_at
from ground3d_ros.sensors.self_filter import parse_shapes
from ground3d_ros.sensors.transforms import pose_matrix
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError, Request

CAMERA, BASE_FROM_CAMERA = Pinhole(200.0, 200.0, 119.5, 89.5, 240, 180), looking_at((0, 0, 0.9), (1.3, 0, 0.1))
BOX = Block(1.3, 0, 0.4, 0.3, 0, 0.25, 0.3, color=PAINTS["box"])
WORLD = [Block(0, 0, 8, 8, -0.1, 0), Block(2.2, 0, 0.1, 6, 0, 2), BOX]
PAYLOAD = Block(0.7, 0.1, 0.1, 0.1, 0.4, 0.6, round=True, color=PAINTS["mug"])
HAND = pose_matrix((0.7, 0.1, 0.5), (0, 0, 0, 1))


def messages(ros, stamp_s, base, links, blocks=WORLD):
    """`base` is where the robot truly is, and `links` what TF says."""
    frame = photograph(blocks, CAMERA, base @ BASE_FROM_CAMERA)[0]
    links = [*links, ("base_link", "optical", BASE_FROM_CAMERA)]
    return [
        *(("/tf", ros.tf(*link, stamp_s)) for link in links),
        ("/color/camera_info", ros.info(CAMERA)),
        ("/color/image", ros.image(frame.color, "rgb8", stamp_s=stamp_s)),
        ("/depth/image", ros.image(frame.depth_m, "32FC1", stamp_s=stamp_s)),
    ]


def assembled(assembler, sent):
    receivers = {
        "/tf": lambda message: assembler.add_transforms(message, static=False),
        "/color/camera_info": assembler.add_color_info,
        "/color/image": assembler.add_color,
        "/depth/image": assembler.add_depth,
    }
    for topic, message in sent:
        receivers[topic](message)
    return assembler.take()


def test_a_bag_with_a_loop_closure_a_payload_and_a_fast_turn_gives_one_true_box(ros, tmp_path):
    sent, yaws = [], [0] * 12 + [0.1, 0.2, 0.3, 0.3, 0.2, 0.1, 0, 0]
    for step, yaw in enumerate(yaws):
        base, lagging = (base_at(0.01 * step, 0, each) for each in (yaw, (yaw + yaws[step - 1]) / 2))
        links = [("map", "odom", base_at(0, 0.3 * (step > 6))), ("base_link", "hand", HAND)]
        links.append(("odom", "base_link", lagging))
        x, y = (base @ HAND)[:2, 3]
        sent += messages(ros, 1 + step / 30, base, links, [*WORLD, replace(PAYLOAD, x=x, y=y)])
    with rosbag2.Writer(tmp_path / "bag", version=8) as writer:
        kinds = {topic: message.__msgtype__ for topic, message in sent}
        connections = {topic: writer.add_connection(topic, kind, typestore=ros.store) for topic, kind in kinds.items()}
        for time_ns, (topic, message) in enumerate(sent, 1):
            writer.write(connections[topic], time_ns, ros.store.serialize_cdr(message, kinds[topic]))
    snapshot = build_map(tmp_path / "bag", Settings(self_filter="hand cylinder 0.05 0.2"))
    engine = Engine(Settings(), PaintBackend())
    engine.update(snapshot)
    (found,) = engine.ask(Request("Where is the box?")).objects
    assert [*found.box.center[:2], *found.box.size[:2]] == pytest.approx([1.3, 0.3, 0.4, 0.3], abs=0.02)
    assert engine.ask(Request("Is there a mug?")).verdict is False
    assert snapshot.revision == len(yaws) - 8


@pytest.mark.parametrize("odometry_is_real", [True, False])
def test_odom_counts_only_if_it_carries_the_motion(ros, odometry_is_real):
    assembler = FrameAssembler(Settings())
    for step in range(2):
        poses = (np.eye(4), base_at(0.1 * step, 0))[:: 1 if odometry_is_real else -1]
        links = [("map", "robot/odom", poses[0]), ("robot/odom", "base_link", poses[1])]
        frame = assembled(assembler, messages(ros, 1.0 + step, np.eye(4), links))
    assert (frame.map_from_odom is not None) == odometry_is_real


@pytest.mark.parametrize(
    ("steps_deg", "skipped"),
    [([0.5] * 8 + [5] * 3 + [0.5] * 2, 3), ([0] * 8 + [2] * 4, 0), ([6] * 12, 0), ([0] * 8 + [40], 0)],
    ids=["a fast turn", "a slow one", "a thinned recording", "a gap"],
)
def test_frames_of_a_fast_turn_are_skipped(ros, steps_deg, skipped):
    assembler, mapper, refused = FrameAssembler(Settings()), Mapper(Settings(voxel_size_m=0.05)), []
    for step, yaw in enumerate(np.radians(np.cumsum(steps_deg))):
        base = base_at(0, 0, yaw)
        if not mapper.integrate(assembled(assembler, messages(ros, 1 + step / 30, base, [("map", "base_link", base)]))):
            refused.append("max_turn_rate_deg_s" in mapper.problem)
    assert refused == [True] * skipped


@pytest.mark.parametrize(
    "shapes",
    [
        "hand sphere 0.12",
        "hand box 0.1 0.1 0.2",
        " hand  Cylinder 0.05, 0.2 ;\n",
        "base_link box 0.1 0.1 0.2 at 0.7 0.1 0.5",
        "hand sphere 0.01; hand capsule 0.06 at 0 0 -0.1 to tip",
    ],
)
def test_the_robot_s_own_shapes_are_dropped_and_what_lies_behind_them_is_not(ros, shapes):
    links = [("map", "base_link", np.eye(4)), ("base_link", "hand", HAND)]
    links.append(("hand", "tip", pose_matrix((0, 0, 0.1), (0, 0, 0, 1))))
    sent = messages(ros, 1.0, np.eye(4), links, [*WORLD, PAYLOAD])
    whole, frame = (assembled(FrameAssembler(Settings(self_filter=text)), sent) for text in ("", shapes))
    own = (whole.color == PAYLOAD.color).all(axis=-1)
    assert own.sum() > 1000 and not frame.depth_m[own].any() and (frame.color[own] == 128).all()
    assert np.count_nonzero(frame.depth_m != whole.depth_m) < 1.35 * own.sum()


def test_a_cloud_in_a_body_frame_is_filtered_too(ros):
    frame = photograph([*WORLD, PAYLOAD], CAMERA, BASE_FROM_CAMERA)[0]
    v, u = np.nonzero(frame.depth_m)
    points = CAMERA.back_project(u, v, frame.depth_m[v, u]) @ BODY_FROM_OPTICAL[:3, :3].T
    assembler = FrameAssembler(Settings(self_filter="hand sphere 0.12", fixed_camera=True))
    assembler.add_transforms(ros.tf("base_link", "camera", BASE_FROM_CAMERA @ BODY_FROM_OPTICAL.T), static=True)
    assembler.add_transforms(ros.tf("base_link", "hand", HAND), static=True)
    fields = cloud_fields(points, frame.color[v, u], ros.field)
    assembler.add_cloud(SimpleNamespace(header=ros.header(frame="camera"), **fields))
    color = assembler.take().color
    assert (color == BOX.color).all(axis=-1).any() and not (color == PAYLOAD.color).all(axis=-1).any()


def test_no_frame_comes_while_a_link_of_the_robot_is_unknown(ros):
    assembler = FrameAssembler(Settings(self_filter="hnad sphere 0.1"))
    assert assembled(assembler, messages(ros, 1.0, np.eye(4), [("map", "base_link", np.eye(4))])) is None
    assert "self_filter needs the link 'hnad'" in assembler.problem


@pytest.mark.parametrize(
    "text",
    ["hand", "hand cone 1", "hand box 1 1", "hand sphere -1", "hand sphere nan", "hand sphere 120", "hand capsule 0.1"],
)
def test_a_wrong_shape_is_quoted(text):
    with pytest.raises(Ground3dError, match=f"cannot read '{text}'"):
        parse_shapes(f"arm sphere 0.1; {text}")
