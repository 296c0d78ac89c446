"""The perception node over DDS, on a robot that holds something and whose SLAM closes a loop."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo

from benchmarks import home
from benchmarks.simulation import Block
from ground3d_ros.engine import Engine
from ground3d_ros.nodes import names
from ground3d_ros.nodes.map_follower import MapFollower
from ground3d_ros.nodes.messages import depth_message, header_message, image_message, tf_message
from ground3d_ros.sensors.cameras import camera_info_fields
from ground3d_ros.sensors.transforms import pose_matrix, stamp_seconds
from ground3d_ros.settings import Settings
from ground3d_ros.types import Request

PAYLOAD = Block(0.9, 0, 0.15, 0.15, 0.5, 0.7, color=home.PAINTS["box"])


def test_a_loop_closure_doubles_nothing_and_the_payload_is_not_mapped(robot):
    snapshots = [None]
    MapFollower(robot.node, lambda snapshot, *_: snapshots.append(snapshot))
    topics = [each.advertise(robot.node) for each in (names.TF, names.COLOR_INFO, names.COLOR, names.DEPTH)]
    taken_s = []
    names.TAKEN.subscribe(robot.node, lambda header: taken_s.append(stamp_seconds(header.stamp)))
    robot.start("perception", self_filter="hand box 0.15 0.15 0.2")

    def send(frame, base, stamp_s, correction_m=0.0):
        links = [
            ("map", "odom", home.base_at(correction_m, 0)),
            ("odom", "base_link", base),
            ("base_link", "eye", home.BASE_FROM_CAMERA),
            ("base_link", "hand", pose_matrix((PAYLOAD.x, 0, 0.6), (0, 0, 0, 1))),
        ]
        poses, *others = (tf_message(header_message(parent, stamp_s), *rest) for parent, *rest in links)
        poses.transforms += [other.transforms[0] for other in others]
        header = header_message("eye", stamp_s)
        info = CameraInfo(header=header, **camera_info_fields(frame.camera))
        messages = poses, info, image_message(header, frame.color), depth_message(header, frame)
        for topic, message in zip(topics, messages, strict=True):
            topic.publish(message)

    # Frames with no depth map nothing. Once one has been taken, the node has matched every topic.
    blind = home.view_from(base := home.base_at(0.5, 0.3, 0.5))
    blind = replace(blind, depth_m=0 * blind.depth_m)
    robot.wait_for(lambda: taken_s)
    robot.wait_for(lambda: 99.0 in taken_s or send(blind, base, 99.0))
    for step in range(12):
        base, stamp_s = home.base_at(0.5 + 0.01 * step, 0.3, 0.5), 100.0 + step
        x, y = (base @ [PAYLOAD.x, 0, 0, 1])[:2]
        frame = home.view_from(base, [*home.BLOCKS, replace(PAYLOAD, x=x, y=y, yaw=0.5)])
        send(frame, base, stamp_s, correction_m=0.3 * (step > 5))
        robot.wait_for(partial(taken_s.count, stamp_s))
    robot.wait_for(lambda: snapshots[-1] and snapshots[-1].stamp_s == stamp_s)

    engine = Engine(Settings(), home.PaintBackend())
    engine.update(snapshots[-1])
    (sofa,) = engine.ask(Request("Where is the sofa?")).objects
    assert np.quantile(sofa.points[:, 0], 0.01) == pytest.approx(1.8 + 0.3, abs=0.03)
    assert (frame.color == PAYLOAD.color).all(axis=-1).any()
    assert engine.ask(Request("Is there a box?")).verdict is False
    on_wall = snapshots[-1].points[snapshots[-1].points[:, 2] > 0.9]
    assert np.mean(np.abs(on_wall[:, 0] - 3.95) < 0.08) < np.mean(np.abs(on_wall[:, 0] - 4.25) < 0.08) / 5
