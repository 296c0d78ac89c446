"""The perception and replay nodes, which need no model."""

import io
import time
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from PIL import Image as Picture
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ground3d_ros import Ground3dError
from ground3d_ros.mapping.build import build_map
from ground3d_ros.nodes import names
from ground3d_ros.nodes.map_follower import MapFollower
from ground3d_ros.nodes.messages import header_message, image_message, tf_message
from ground3d_ros.sensors.cameras import camera_info_fields
from ground3d_ros.sensors.clouds import decode_cloud
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings


class Copy:
    """Follows the map as the query node does."""

    def __init__(self, robot):
        self.snapshot, self.gaps = None, 0
        self.follower = MapFollower(robot.node, self.take)

    def take(self, snapshot, _):
        self.snapshot, self.gaps = snapshot, self.gaps + (snapshot is None)

    @property
    def revision(self):
        return self.snapshot.revision if self.snapshot else 0


def test_a_replay_drops_no_frame_and_every_listener_gets_the_same_map(robot, wall):
    expected = build_map(wall, Settings())
    early = Copy(robot)
    perception = robot.start("perception", change_period_s=0.1, map_period_s=0.2)
    robot.replay(wall)
    robot.wait_for(lambda: early.revision == 40)
    late = Copy(robot)
    robot.wait_for(lambda: late.revision == 40)

    assert late.gaps, "a late listener must have fetched the whole state"
    for copy in (early, late):
        np.testing.assert_allclose(copy.snapshot.points, expected.points, atol=1e-4)
        assert list(copy.snapshot.keyframes) == list(expected.keyframes)
    cloud = robot.listen(names.MAP)()
    assert cloud.header.frame_id == "map"
    assert np.median(decode_cloud(cloud).colors.reshape(-1, 3), axis=0) == pytest.approx([200, 30, 10], abs=2)
    assert "libtorch" not in Path(f"/proc/{perception.pid}/maps").read_text()

    robot.interrupt(perception)
    assert "Traceback" not in robot.log("perception")

    old_epoch = early.snapshot.epoch
    robot.start("perception")
    robot.wait_for(lambda: early.snapshot and early.snapshot.epoch != old_epoch)
    assert (len(early.snapshot.points), len(early.snapshot.keyframes)) == (0, 0)


def test_a_best_effort_compressed_camera_is_followed_past_malformed_frames_and_a_wrong_clock(robot, wall):
    frame = next(read_frames(wall, Settings()))
    jpeg = io.BytesIO()
    Picture.fromarray(frame.color).save(jpeg, "JPEG")
    # Nothing publishes /clock, so whatever ran on the node's own time would stand still.
    robot.start("perception", "-r", "color/image:=/eye/image/compressed", use_sim_time=True)
    robot.listen(names.TAKEN)()
    color = robot.node.create_publisher(CompressedImage, "/eye/image/compressed", qos_profile_sensor_data)
    depth = robot.node.create_publisher(Image, names.DEPTH.name, qos_profile_sensor_data)
    info = robot.node.create_publisher(CameraInfo, names.COLOR_INFO.name, qos_profile_sensor_data)
    pose = names.TF_STATIC.advertise(robot.node)
    pose.publish(tf_message(header_message("map", 0), "eye_optical_frame", frame.map_from_camera))
    cut_short = True

    def send():
        header = header_message("eye_optical_frame", time.time())
        image = image_message(header, frame.depth_m)
        image.data = image.data[:100] if cut_short else image.data
        info.publish(CameraInfo(header=header, **camera_info_fields(frame.camera)))
        color.publish(CompressedImage(header=header, format="jpeg", data=jpeg.getvalue()))
        depth.publish(image)

    robot.node.create_timer(0.1, send)
    robot.diagnosis("perception", lambda _, values: values["malformed_frames"] != "0" == values["fused_frames"])
    cut_short = False
    status = robot.diagnosis("perception", lambda _, values: int(values["fused_frames"]) > 3)
    assert status.level != DiagnosticStatus.ERROR
    status = robot.diagnosis("perception", lambda status, _: "use_sim_time is true" in status.message)
    assert status.level == DiagnosticStatus.WARN


@pytest.mark.parametrize(
    ("node", "settings", "words"),
    [
        ("perception", {"voxel_size": 0.02}, "Did you mean 'voxel_size_m'?"),
        ("query", {"backend": "fast3d"}, "open_vocab, ground3d, fase3d"),
        ("perception", {"start_map": "attic"}, "attic.npz. The maps there: none"),
        ("replay", {}, "set source"),
        ("replay", {"source": "/no/such/folder"}, "/no/such/folder"),
    ],
)
def test_a_bad_setting_ends_the_node_with_its_cause(robot, node, settings, words):
    assert robot.exit_code(robot.start(node, **settings)) == 1
    assert words in robot.log(node)
    assert "Traceback" not in robot.log(node)


def test_pause_save_reset_load_and_the_save_at_the_end(robot, wall, tmp_path):
    copy, client, maps = Copy(robot), robot.client, tmp_path / "maps"
    settings = {"maps_folder": maps, "change_period_s": 0.1, "replay_rate_hz": 1000.0}
    perception = robot.start("perception", **settings)
    robot.listen(names.TAKEN)()
    client.pause_fusion()
    robot.replay(wall, **settings)
    assert robot.diagnosis("perception", lambda _, values: values["depth_frames"] == "40").message.count("paused")
    with pytest.raises(Ground3dError, match="empty"):
        client.save_map("wall")
    client.pause_fusion(False)
    robot.replay(wall)
    robot.wait_for(lambda: copy.revision == 40)
    points = copy.snapshot.points

    for name in ("wall", "wall.ply"):
        assert str(maps / name) in client.save_map(name)
    with pytest.raises(Ground3dError, match="no name for a map"):
        client.save_map("../wall")
    client.reset_map()
    robot.wait_for(lambda: copy.snapshot and not copy.revision)
    client.load_map("wall")
    robot.wait_for(lambda: copy.revision == 40)
    np.testing.assert_array_equal(copy.snapshot.points, points)

    client.reset_map()
    robot.wait_for(lambda: copy.snapshot and not copy.revision)
    robot.replay(wall)
    robot.wait_for(lambda: copy.revision == 40)
    robot.interrupt(perception)
    old_epoch = copy.snapshot.epoch
    robot.start("perception", **settings)
    robot.wait_for(lambda: copy.revision == 40 and copy.snapshot.epoch != old_epoch)
