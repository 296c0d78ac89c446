"""Each preset against messages as its driver's source makes them. docs/camera.md has the versions."""

from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from ground3d_ros.sensors.assembler import FrameAssembler
from ground3d_ros.sensors.bag_topics import choose_topics
from ground3d_ros.sensors.cameras import Lens
from ground3d_ros.sensors.cloud_views import BODY_FROM_OPTICAL
from ground3d_ros.sensors.clouds import cloud_fields
from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.settings import Settings

PRESETS = Path(__file__).parents[2] / "config" / "cameras"
STRAIGHT, BARREL = (0.0,) * 5, (-0.15, 0.0, 0.0, 0.0, 0.0)
RATIONAL = (0.3, 0.02, 0.0, 0.0, 0.0, 0.2, 0.0, 0.0)
CHANNELS = {"rgb8": [0, 1, 2], "bgr8": [2, 1, 0], "bgra8": [2, 1, 0, 0]}


@dataclass(frozen=True)
class Stream:
    topic: str
    encoding: str
    d: tuple = STRAIGHT  # the distortion of its pixels
    model: str = "plumb_bob"
    declared_d: tuple = ()  # if its CameraInfo says otherwise


REALSENSE_DEPTH = Stream("/camera/camera/aligned_depth_to_color/image_raw", "16UC1", BARREL)
ORBBEC_COLOR = Stream("/camera/color/image_raw", "rgb8", RATIONAL)
DRIVERS = {  # the optical frame, colour and depth
    "realsense": (
        "camera_color_optical_frame",
        Stream("/camera/camera/color/image_raw", "rgb8", BARREL),
        REALSENSE_DEPTH,
    ),
    "zed": (
        "zed_left_camera_frame_optical",
        Stream("/zed/zed_node/rgb/color/rect/image", "bgra8"),
        Stream("/zed/zed_node/depth/depth_registered", "32FC1"),
    ),
    "orbbec": ("camera_color_optical_frame", ORBBEC_COLOR, Stream("/camera/depth/image_raw", "16UC1", (0.0,) * 8)),
    "oak": (
        "oak_rgb_camera_optical_frame",
        Stream("/oak/rgb/image_raw", "bgr8", (*BARREL, 0.0, 0.0, 0.0), "rational_polynomial"),
        Stream("/oak/stereo/image_raw", "16UC1", (0.0,) * 8, "rational_polynomial"),
    ),
    "gazebo": ("optical", Stream("/rgbd_camera/image", "rgb8"), Stream("/rgbd_camera/depth_image", "32FC1")),
}
OTHERS = {
    "D405 on an older driver": (
        "camera_color_optical_frame",
        Stream("/camera/camera/color/image_rect_raw", "rgb8", BARREL),
        REALSENSE_DEPTH,
    ),
    "Orbbec, version 1": (
        "camera_color_optical_frame",
        replace(ORBBEC_COLOR, model="rational_polynomial"),
        Stream("/camera/depth/image_raw", "16UC1", RATIONAL, "rational_polynomial", declared_d=(0.0,) * 8),
    ),
    "depth registered after rectifying": (
        "optical",
        Stream("/rgb/image_raw", "rgb8", BARREL),
        Stream("/depth_registered/image_rect", "16UC1", declared_d=BARREL),
    ),
}


@pytest.fixture(scope="module")
def truth(room):
    return room.frame()


@pytest.fixture
def published(ros, room):
    """A message of each of a driver's topics."""

    def publish(driver):
        optical_frame, *streams = driver
        v, u = np.indices((room.camera.height, room.camera.width))
        bent, messages = room.camera.back_project(u, v, np.ones(u.shape)), {}
        for stream in streams:
            rays = bent.copy()
            for _ in range(12 * any(stream.d)):
                reached = Lens(room.camera, stream.d).distort(rays[..., 0], rays[..., 1])
                rays[..., :2] += bent[..., :2] - np.dstack(reached)
            frame = room.frame(rays=rays)
            depths = {"32FC1": frame.depth_m, "16UC1": np.rint(1000 * frame.depth_m).astype(np.uint16)}
            pixels = depths.get(stream.encoding, frame.color[..., CHANNELS.get(stream.encoding, 0)])
            messages[stream.topic] = ros.image(pixels, stream.encoding, frame=optical_frame)
            info = ros.info(room.camera, stream.declared_d or stream.d, stream.model, frame=optical_frame)
            messages[stream.topic.rpartition("/")[0] + "/camera_info"] = info
        return messages

    return publish


def assembled(ros, truth, topics, messages):
    assembler = FrameAssembler(Settings(), topics)
    optical_frame = messages[topics["color"]].header.frame_id
    assembler.add_transforms(ros.tf("map", optical_frame, truth.map_from_camera), static=True)
    for stream, topic in topics.items():
        getattr(assembler, f"add_{stream}")(messages[topic])
    return assembler.take(), assembler


def topics_of(preset):
    return yaml.safe_load((PRESETS / f"{preset}.yaml").read_text())["topics"]


@pytest.mark.parametrize("name", [*sorted(path.stem for path in PRESETS.glob("*.yaml")), *OTHERS])
def test_a_preset_and_a_bag_of_its_driver_give_true_depth_under_true_colour(ros, truth, published, name):
    messages = published((DRIVERS | OTHERS)[name])
    topics = choose_topics(messages, Settings())
    assert name in OTHERS or topics == topics_of(name)
    frame, assembler = assembled(ros, truth, topics, messages)
    measured = frame.depth_m > 0
    assert measured.mean() > 0.9 and not assembler.warnings
    assert np.mean(np.abs(frame.depth_m - truth.depth_m)[measured] < 0.03) > 0.99
    assert np.mean((frame.color == truth.color)[measured]) > 0.95
    assert frame.color[measured].any(axis=-1).all()  # undistorting leaves black corners, which must not be mapped


def test_a_bag_with_an_oak_s_raw_and_rectified_colour_needs_no_choice(published):
    messages = published(DRIVERS["oak"])
    messages["/oak/rgb/image_rect"] = messages["/oak/rgb/image_raw"]
    assert choose_topics(messages, Settings()) == topics_of("oak")


def test_gazebo_s_placeholder_calibration_is_refused_unless_it_fits_the_image(ros, truth, published):
    messages, placeholder = published(DRIVERS["gazebo"]), Pinhole(277.0, 277.0, 160.0, 120.0, 320, 240)
    messages["/rgbd_camera/camera_info"] = ros.info(placeholder)
    assert assembled(ros, truth, topics_of("gazebo"), messages)[0].camera == placeholder
    messages["/rgbd_camera/camera_info"] = ros.info(replace(placeholder, width=640, height=480))
    frame, assembler = assembled(ros, truth, topics_of("gazebo"), messages)
    assert frame is None and "<intrinsics>" in assembler.problem


@pytest.mark.parametrize(("named", "optical_frame"), [("optical", ""), ("link", ""), ("link", "optical")])
def test_gazebo_s_cloud_has_x_forward_whichever_frame_it_names(ros, truth, named, optical_frame):
    v, u = np.indices(truth.depth_m.shape).reshape(2, -1)
    points = truth.camera.back_project(u, v, truth.depth_m[v, u]) @ BODY_FROM_OPTICAL[:3, :3].T
    fields = cloud_fields(points, truth.color[v, u], ros.field) | {"height": 240, "width": 320, "row_step": 320 * 16}
    assembler = FrameAssembler(Settings(optical_frame=optical_frame))
    assembler.add_transforms(ros.tf("map", "optical", truth.map_from_camera), static=True)
    assembler.add_transforms(ros.tf("optical", "link", BODY_FROM_OPTICAL.T), static=True)
    assembler.add_cloud(SimpleNamespace(header=ros.header(frame=named), **fields))
    np.testing.assert_allclose(assembler.take().points_in_map(u, v), truth.points_in_map(u, v), atol=1e-3)
