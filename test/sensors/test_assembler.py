from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from ground3d_ros.sensors.assembler import FrameAssembler
from ground3d_ros.sensors.cameras import Lens, _pixel_table, lens_of
from ground3d_ros.sensors.cloud_views import BODY_FROM_OPTICAL
from ground3d_ros.sensors.clouds import cloud_fields
from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.settings import Settings

NAMES = {"color": "/cam/color", "depth": "/cam/depth", "color_info": "/cam/info", "depth_info": "/cam/depth_info"}


@pytest.fixture(scope="module")
def truth(room):
    return room.frame()


@pytest.fixture
def camera(ros, truth):
    """An assembler that knows the calibration and the pose, and a function that sends it a pair of images."""

    def make(names=NAMES, posed=True, **settings):
        assembler = FrameAssembler(Settings(**settings), names)
        assembler.add_color_info(ros.info(truth.camera, stamp_s=0.0))
        if posed:
            assembler.add_transforms(ros.tf("map", "optical", truth.map_from_camera), static=True)

        def send(stamp_s=1.0, lag_s=0.0, color=truth.color, depth=truth.depth_m, frame="optical", depth_frame=None):
            assembler.add_color(ros.image(color, "rgb8", stamp_s=stamp_s - lag_s, frame=frame))
            encoding = "32FC1" if depth.dtype.kind == "f" else "16UC1"
            assembler.add_depth(ros.image(depth, encoding, stamp_s=stamp_s, frame=depth_frame or frame))

        return assembler, send

    return make


def agreement(frame, truth, within_m=0.03):
    """The share of all pixels whose depth is right."""
    return np.mean(np.abs(frame.depth_m - truth.depth_m) < within_m)


def test_a_frame_arrives_unchanged(camera, truth):
    assembler, send = camera()
    send()
    frame = assembler.take()
    np.testing.assert_array_equal(frame.color, truth.color)
    np.testing.assert_array_equal(frame.depth_m, truth.depth_m)
    np.testing.assert_allclose(frame.map_from_camera, truth.map_from_camera, atol=1e-12)
    assert (frame.camera, assembler.take(), assembler.problem, assembler.warnings) == (truth.camera, None, "", [])


def test_quiet_topics_are_named(ros, truth, camera):
    assembler = FrameAssembler(Settings(), NAMES)
    assembler.add_color(ros.image(truth.color, "rgb8"))
    assert assembler.take() is None
    assert [name in assembler.problem for name in NAMES.values()] == [False, True, True, False]
    assembler, send = camera()
    send()
    assembler.take()
    for step in range(2, 12):
        assembler.add_depth(ros.image(truth.depth_m, "32FC1", stamp_s=step))
        assert assembler.take() is None
    assert "any more on /cam/color" in assembler.problem


def test_depth_pairs_with_the_nearest_colour(camera, truth):
    assembler, send = camera()
    for index in range(3):
        send(1 + index / 30, lag_s=0.025, color=np.full_like(truth.color, index))
    assert [assembler.take().color[0, 0, 0] for _ in range(2)] == [1, 2]


def test_a_distant_pair_is_never_fused_and_its_offset_is_reported(camera):
    assembler, send = camera()
    for stamp_s in (2, 4, 6):
        send(stamp_s, lag_s=0.7)
        assert assembler.take() is None
    assert "0.700 s apart" in assembler.problem


def test_the_newest_frame_wins_and_drops_are_counted(camera):
    assembler, send = camera()
    for index in range(40):
        send(1 + index / 10)
    assert assembler.backlog == 30
    assert assembler.take(newest_only=True).stamp_s == pytest.approx(4.9)
    assert (assembler.counts["dropped"], assembler.take()) == (39, None)


def test_another_depth_unit_is_suspected_and_can_be_set(camera, truth):
    for unit_m, warned in ((0.001, True), (0.0001, False)):
        assembler, send = camera(depth_unit_m=unit_m)
        send(depth=(truth.depth_m * 10000).astype(np.uint16))
        assert (agreement(assembler.take(), truth) == 1) != warned
        assert any("depth_unit_m" in text for text in assembler.warnings) == warned


def test_infinite_depth_is_open_space_and_no_point(camera, truth):
    assembler, send = camera()
    send(depth=np.where(truth.depth_m > 2, np.float32(np.inf), truth.depth_m))
    frame = assembler.take()
    assert frame.depth_m.max() <= 2
    np.testing.assert_array_equal(frame.open_space, truth.depth_m > 2)


def test_a_short_buffer_is_counted_and_the_next_frame_comes(camera, ros, truth):
    assembler, send = camera()
    depth = ros.image(truth.depth_m, "32FC1")
    assembler.add_color(ros.image(truth.color, "rgb8"))
    assembler.add_depth(replace(depth, data=depth.data[:-1]))
    assert (assembler.take(), assembler.counts["malformed"]) == (None, 1)
    assert "too few" in assembler.problem
    send(2.0)
    assert assembler.take().stamp_s == 2.0 and not assembler.problem


def test_unregistered_depth_is_reprojected_or_refused(camera, ros, room, truth):
    lens, color_from_depth = Pinhole(170.0, 170.0, 161.0, 118.0, 320, 240), np.eye(4)
    color_from_depth[0, 3] = 0.05
    raw = room.frame(pose=truth.map_from_camera @ color_from_depth, camera=lens).depth_m
    assembler, send = camera()
    assembler.add_depth_info(ros.info(lens, frame="infrared"))
    send(depth=raw, depth_frame="infrared")
    assert assembler.take() is None and "align_depth.enable" in assembler.problem
    assembler.add_transforms(ros.tf("optical", "infrared", color_from_depth), static=True)
    send(2.0, depth=raw, depth_frame="infrared")
    assert agreement(assembler.take(), truth) > 0.97


def test_differently_named_frames_may_coincide(camera, ros, truth):
    assembler, send = camera()
    assembler.add_transforms(ros.tf("optical", "alias", np.eye(4)), static=True)
    send(depth_frame="alias")
    np.testing.assert_array_equal(assembler.take().depth_m, truth.depth_m)


def test_sizes_may_differ_and_depth_is_not_interpolated(camera, ros, room, truth):
    small = room.frame(camera=Pinhole(130.0, 195.0, 79.5, 89.5, 160, 180)).depth_m
    assembler, send = camera()
    assembler.add_color_info(ros.info(Pinhole(520.0, 780.0, 319.5, 359.5, 640, 720)))
    send(depth=small)
    frame = assembler.take()
    assert frame.camera == truth.camera and agreement(frame, truth) > 0.98
    assert np.isin(frame.depth_m, small).all()


def test_binning_and_region_of_interest(ros):
    info = ros.info(Pinhole(500.0, 500.0, 320.5, 240.5, 640, 480), binning=2, roi=(100, 40, 200, 400))
    assert lens_of(info, 200, 100, rectified=False).pinhole == Pinhole(250.0, 250.0, 110.0, 100.0, 200, 100)


def test_distortion_follows_the_published_formulas(truth):
    assert Lens(truth.camera, (0.1, 0.01, 0.02, 0.03, 0.001)).distort(0.6, 0.8) == pytest.approx((0.7374, 0.9632))
    assert Lens(truth.camera, (0, 0, 0, 0, 0, 0.25, 0, 0)).distort(0.6, 0.8) == pytest.approx((0.48, 0.64))
    assert Lens(truth.camera, (0.1, 0, 0, 0), True).distort(1.0, 0.0)[0] == pytest.approx(0.833845, abs=1e-5)


def test_a_raw_image_is_undistorted_and_registered_depth_with_it(camera, ros, room, truth):
    v, u = np.indices(truth.depth_m.shape)
    bent = truth.camera.back_project(u, v, np.ones(u.shape))
    rays = bent.copy()
    for _ in range(20):
        rays[..., :2] = bent[..., :2] / (1 - 0.15 * (rays[..., :2] ** 2).sum(axis=-1, keepdims=True))
    raw = room.frame(rays=rays)
    assembler, send = camera()
    assembler.add_color_info(ros.info(truth.camera, d=[-0.15, 0, 0, 0, 0]))
    assembler.add_depth_info(ros.info(truth.camera))
    send(color=raw.color, depth=raw.depth_m)
    frame = assembler.take()
    assert agreement(raw, truth) < 0.9 and agreement(frame, truth) > 0.99
    assert np.mean(frame.color == truth.color) > 0.95
    tables_made = _pixel_table.cache_info().misses
    send(2.0, color=raw.color, depth=raw.depth_m)
    assert assembler.take() and _pixel_table.cache_info().misses == tables_made


def test_a_rectified_image_follows_the_projection_matrix(camera, ros, truth):
    assembler, send = camera({"color": "/cam/image_rect_color"})
    assembler.add_color_info(ros.info(replace(truth.camera, fx=300.0), d=[0.3, 0, 0, 0, 0], projected=truth.camera))
    send()
    frame = assembler.take()
    assert frame.camera == truth.camera and agreement(frame, truth) == 1


def test_an_uncalibrated_camera_is_refused(camera, ros, truth):
    assembler, send = camera()
    assembler.add_color_info(ros.info(replace(truth.camera, fx=0.0, fy=0.0)))
    send()
    assert assembler.take() is None and "not calibrated" in assembler.problem


def test_a_body_frame_is_suspected_and_can_be_overridden(camera, ros, truth):
    for override in ("", "optical"):
        assembler, send = camera(optical_frame=override)
        assembler.add_transforms(ros.tf("optical", "link", BODY_FROM_OPTICAL.T), static=True)
        send(frame="link")
        assert np.allclose(assembler.take().map_from_camera, truth.map_from_camera) == bool(override)
        assert any("body frame" in text for text in assembler.warnings) != bool(override)


@pytest.mark.parametrize("eye", [(-1.2, 0.0, 0.1), (-1.0, 0.0, 1.1), (-0.3, 0.0, 1.2)])
def test_a_body_frame_is_suspected_however_far_it_looks_down_and_a_rolled_optical_one_is_not(camera, ros, room, eye):
    on_its_side = np.eye(4)[[1, 0, 2, 3]] * [1, -1, 1, 1]
    for axes, is_body in ((BODY_FROM_OPTICAL.T, True), (np.eye(4), False), (on_its_side, False)):
        assembler, send = camera()
        assembler.add_transforms(ros.tf("map", "link", room.pose(eye) @ axes), static=True)
        send(frame="link")
        assert assembler.take() and bool(assembler.warnings) == is_body


def test_a_frame_waits_for_the_transform_at_its_own_stamp(camera, ros):
    assembler, send = camera(posed=False)
    ahead = np.eye(4)
    ahead[0, 3] = 1.0
    assembler.add_transforms(ros.tf("base_link", "optical", np.eye(4)), static=True)
    assembler.add_transforms(ros.tf("map", "base_link", np.eye(4), 0.9), static=False)
    send(1.0)
    assert assembler.take() is None
    assembler.add_transforms(ros.tf("map", "base_link", ahead, 1.3), static=False)
    frame = assembler.take()
    assert frame.map_from_camera[0, 3] == frame.map_from_base[0, 3] == pytest.approx(0.25)


def test_missing_tf_names_both_frames_and_is_never_taken_as_fixed(camera):
    assembler, send = camera(posed=False)
    send()
    assert assembler.take() is None
    assert all(part in assembler.problem for part in ("'map'", "'optical'", "fixed_camera:=true"))
    assembler, send = camera(posed=False, fixed_camera=True)
    send()
    assert assembler.take()


def test_a_jump_back_in_time_clears_tf_and_queues(camera, ros, truth):
    assembler, send = camera(posed=False)
    for stamp_s in (1.0, 9.0):
        assembler.add_transforms(ros.tf("map", "optical", np.eye(4), stamp_s), static=False)
    send(9.0)
    send(2.0)
    assert assembler.take() is None and "jumped back by 7.0 s" in assembler.warnings[0]
    assembler.add_transforms(ros.tf("map", "optical", truth.map_from_camera, 2.0), static=False)
    assert assembler.take().stamp_s == 2.0


@pytest.mark.parametrize("organised", [True, False])
@pytest.mark.parametrize("axes", [np.eye(4), BODY_FROM_OPTICAL])
def test_a_cloud_becomes_a_frame(ros, room, truth, axes, organised):
    v, u = np.indices(truth.depth_m.shape).reshape(2, -1)
    points = truth.camera.back_project(u, v, truth.depth_m[v, u]) @ axes[:3, :3].T
    fields = cloud_fields(points, truth.color[v, u], ros.field)
    fields |= {"height": 240, "width": 320, "row_step": 320 * 16} if organised else {}
    assembler = FrameAssembler(Settings())
    assembler.add_transforms(ros.tf("map", "camera", truth.map_from_camera @ axes.T), static=True)
    assembler.add_cloud(SimpleNamespace(header=ros.header(frame="camera"), **fields))
    frame = assembler.take()
    v, u = np.nonzero((frame.color == room.crate[2]).all(axis=-1))
    assert len(v) == pytest.approx((truth.color == room.crate[2]).all(axis=-1).sum(), rel=0.1)
    np.testing.assert_allclose(frame.points_in_map(u, v).max(axis=0), room.crate[1], atol=0.02)
