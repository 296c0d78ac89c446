from dataclasses import replace

import numpy as np
import pytest

from ground3d_ros.mapping.keyframes import MAX_PIXELS, Keyframes
from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings


def after(frames, keyframes=None, limit=64, budget_bytes=2**30):
    keyframes = keyframes or Keyframes(limit, budget_bytes, reach_m=5.0)
    for frame in frames:
        keyframes.consider(frame)
    return keyframes


def test_a_still_camera_on_a_still_scene_adds_none(room):
    noise = np.random.default_rng(0)
    assert list(after([room.frame(noise=noise) for _ in range(5)] * 8).frames) == [1]


@pytest.mark.parametrize(
    ("name", "least", "most", "misjudged"), [("7scenes_redkitchen", 10, 15, 2), ("tum_fr3_cabinet", 8, 10, 1)]
)
def test_a_real_lap_takes_few_and_a_second_lap_none(data, name, least, most, misjudged):
    frames = list(read_frames(data / "sequences" / name, Settings()))
    keyframes = after(frames)
    first_lap = list(keyframes.frames)
    assert least <= len(first_lap) <= most
    # Nothing moves, but a few keyframes disagree with later frames by more than is put down to pose error.
    assert max(first_lap) - len(first_lap) <= misjudged
    assert len(after(frames, keyframes).frames) == len(first_lap) and max(keyframes.frames) <= max(first_lap) + 1


def test_a_much_closer_look_is_kept_and_a_step_back_is_not(room):
    far, near = (room.frame(pose=room.pose((-1.6 * scale, 0, 1.6 * scale), (0, 0, 0)), boxes=[]) for scale in (1, 0.3))
    assert len(after([far, near]).frames) == 2
    assert len(after([far, room.frame(pose=room.pose((-1.4, 0, 1.4), (0, 0, 0)), boxes=[])]).frames) == 1


def test_a_small_turn_is_kept_once_the_camera_rests(room):
    turned = room.frame(pose=room.pose(target=(0, 0.17, 0.1)))
    keyframes = after([room.frame(), turned])
    assert len(keyframes.frames) == 1
    assert len(after([turned] * 10, keyframes).frames) == 2


def test_a_thing_that_is_put_down_gets_a_keyframe_which_goes_with_it(room):
    keyframes = after([room.frame()] + [room.frame([room.crate, room.mug])] * 30)
    assert [room.shown(frame, room.mug) > 100 for frame in keyframes.frames.values()] == [False, True]
    assert list(after([room.frame()] * 10, keyframes).frames) == [1]


def test_a_moved_thing_shows_at_its_new_place_only(room):
    moved = ((-0.04, 0.36, 0.0), (0.04, 0.44, 0.1), room.mug[2])
    frames = after([room.frame([room.mug])] + [room.frame([moved])] * 10).frames.values()
    assert sum(room.shown(frame, room.mug) for frame in frames) == 0
    assert [room.shown(frame, moved) > 100 and frame.depth_m.all() for frame in frames] == [True]


def test_an_outdated_keyframe_keeps_what_only_it_shows(room):
    close_up = room.frame(pose=room.pose((-0.5, -0.6, 0.4), (0, -0.6, 0)))
    frames = after([room.frame([room.crate, room.mug])] + [close_up] * 10).frames.values()
    assert not any(room.shown(frame, room.mug) or (frame.color == room.mug[2]).all(axis=-1).any() for frame in frames)
    assert max(room.shown(frame, room.crate) for frame in frames) > 0.8 * room.shown(room.frame(), room.crate)


def test_a_blanked_keyframe_stays_older_than_the_one_that_shows_the_change(room):
    """Or it would seem to see through the thing at its new place."""
    moved = ((-0.04, -0.74, 0.0), (0.04, -0.66, 0.1), room.mug[2])
    close_up = room.frame([moved], room.pose((-0.5, -0.6, 0.4), (0, -0.6, 0)), stamp_s=1.0)
    frames = after([room.frame([room.crate, room.mug])] + [close_up] * 10).frames
    assert 1 not in frames and [frame.stamp_s for frame in frames.values()][:2] == [0, 1]


def test_pose_error_outdates_nothing(room):
    frame = room.frame(pose=room.pose((-1.1, 0.2, 0.9)))
    frame.map_from_camera[:3, 3] += [0.0, 0.06, -0.03]
    assert 1 in after([room.frame()] + [frame] * 20).frames


def test_the_number_is_bounded_and_evictions_are_counted(room):
    keyframes = after((room.frame(pose=pose) for pose in room.orbit(6)), limit=4)
    assert (len(keyframes.frames), keyframes.evicted) == (4, 2)
    assert 6 in keyframes.frames


def test_a_large_image_is_kept_smaller_and_still_true(room):
    frame = room.frame()
    color, depth_m = (image.repeat(5, axis=0).repeat(5, axis=1) for image in (frame.color, frame.depth_m))
    large = replace(frame, color=color, depth_m=depth_m, camera=Pinhole(1300.0, 1300.0, 799.5, 599.5, 1600, 1200))
    kept = after([large]).frames[1]
    assert kept.depth_m.size < 1.01 * MAX_PIXELS
    assert room.shown(kept, room.crate) / kept.depth_m.size == pytest.approx(
        room.shown(frame, room.crate) / 76800, 0.02
    )
