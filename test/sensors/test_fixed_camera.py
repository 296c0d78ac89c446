from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ground3d_ros.mapping.build import build_map
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.sensors.fixed_camera import SETTLING_FRAMES, is_same_view, levelled
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError

FIXED = Settings(fixed_camera=True, voxel_size_m=0.02)


def tilt_error_deg(frame):
    return np.degrees(np.arccos(min(levelled(frame).map_from_camera[2, :3] @ frame.map_from_camera[2, :3], 1)))


@pytest.mark.parametrize("roll_deg", [0, -15])
@pytest.mark.parametrize("pitch_deg", [5, 30, 60, 89])
def test_up_and_height_come_from_the_floor(room, pitch_deg, roll_deg):
    pose = room.pose((-0.8, 0.1, 0.9), (-0.8 + 0.9 / np.tan(np.radians(pitch_deg)), 0.1, 0))
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("z", roll_deg, degrees=True).as_matrix()
    frame = room.frame(pose=pose, noise=np.random.default_rng(0))
    assert tilt_error_deg(frame) < 0.5
    assert levelled(frame).map_from_camera[2, 3] == pytest.approx(0.9, abs=0.01)


def test_a_bare_wall_is_not_taken_for_the_floor(room):
    assert tilt_error_deg(room.frame([], room.pose((0.2, 0, 1.25), (2, 0, 1.25)))) < 1


def test_up_is_right_on_real_frames(data):
    errors = [tilt_error_deg(next(read_frames(folder, Settings()))) for folder in sorted((data / "frames").iterdir())]
    assert np.median(errors) < 1 and max(errors) < 8


def test_things_may_move_before_a_fixed_camera(room):
    mapper, noise = Mapper(FIXED), np.random.default_rng(0)
    person = ((-0.6, -0.1, 0), (-0.4, 0.2, 1.7), (0, 200, 0))
    for boxes in ([room.crate], [room.crate, person], [room.mug]):
        assert mapper.integrate(replace(room.frame(boxes, noise=noise), map_from_camera=np.eye(4)))
    assert mapper.snapshot().up_is_estimated
    assert np.quantile(mapper.snapshot().points[:, 2], 0.1) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(("eye", "target"), [((-1.2, 0.04, 0.9), (0, 0.04, 0.1)), ((-1.2, 0, 0.9), (0, 0.05, 0.1))])
def test_a_camera_that_moved_is_not_fused_and_starts_anew_at_rest(room, eye, target):
    mapper, moved = Mapper(FIXED), room.frame(pose=room.pose(eye, target))
    assert mapper.integrate(room.frame())
    epoch = mapper.epoch
    assert not any(mapper.integrate(moved) for _ in range(SETTLING_FRAMES - 1))
    assert "moved" in mapper.problem and mapper.revision == 1
    assert mapper.integrate(moved)
    assert mapper.epoch != epoch and mapper.revision == 1


def test_all_but_one_step_round_a_plain_cabinet_are_noticed(data):
    frames = read_frames(data / "sequences/tum_fr3_cabinet", Settings())
    assert sum(is_same_view(*pair) for pair in pairwise(frames)) <= 1


@pytest.mark.parametrize("name", ["tum_fr3_cabinet", "tum_fr1_rpy"])
def test_a_moving_recording_is_refused_as_fixed(data, name):
    with pytest.raises(Ground3dError, match="camera moves"):
        build_map(data / "sequences" / name, FIXED)
