"""Autosave, and when a restored map is trusted."""

import os
import time
from dataclasses import replace

import numpy as np
import pytest

from ground3d_ros import Ground3dError
from ground3d_ros.mapping.changes import Trust
from ground3d_ros.mapping.folder import KEPT_AUTOSAVES
from ground3d_ros.mapping.saved import read_map
from ground3d_ros.mapping.trial import DISAGREEING_FRAMES, UNDECIDED_FRAMES
from ground3d_ros.mapping.understanding import Shelf, Understanding, fingerprint


def in_new_origin(frame):
    shift = np.eye(4)
    shift[:2, 3] = 0.3, -0.2
    return replace(frame, map_from_camera=shift @ frame.map_from_camera)


def files(keeper):
    return {path.name: path.read_bytes() for path in keeper.folder.path.iterdir()}


@pytest.fixture
def good(start, frames):
    """The bytes of yesterday's autosave."""
    keeper = start(*frames[:3])
    keeper.autosave()
    return files(keeper)["autosave.npz"]


def test_mapping_goes_on_from_the_autosave_once_depth_agrees(start, frames, good):
    keeper = start(frames[0], frames[0])
    keeper.autosave()
    assert (keeper.trust, keeper.mapper.revision, files(keeper)) == (Trust.UNCHECKED, 3, {"autosave.npz": good})
    keeper.take(frames[0])
    assert (keeper.trust, keeper.mapper.revision) == (Trust.CONFIRMED, 6)
    keeper.autosave()
    assert list(files(keeper)) == ["autosave.npz"] and start().mapper.revision == 6


def test_a_new_origin_begins_a_new_map_and_keeps_the_old(start, frames, good):
    keeper, moved = start(), in_new_origin(frames[0])
    restored = keeper.mapper.snapshot()
    for _ in range(DISAGREEING_FRAMES - 1):
        keeper.take(moved)
    assert keeper.trust is Trust.DOUBTED and keeper.mapper.revision == restored.revision
    keeper.take(moved)
    assert (keeper.trust, keeper.mapper.revision) == (Trust.CONFIRMED, 1)
    keeper.autosave()
    assert good in files(keeper).values() and files(keeper)["autosave.npz"] != good


def test_a_map_that_was_asked_for_waits_until_the_robot_is_localised(start, frames, good):
    keeper = start(autosave=False)
    keeper.load("")
    for frame in [in_new_origin(frames[0])] * (UNDECIDED_FRAMES + 1):
        keeper.take(frame)
    assert (keeper.trust, keeper.fused) == (Trust.DOUBTED, 0)
    for frame in [frames[1]] * 3:
        keeper.take(frame)
    assert (keeper.trust, keeper.fused) == (Trust.CONFIRMED, 3)


def test_a_robot_that_starts_facing_a_wall_gets_its_map_back_when_it_turns(start, room, frames, good):
    wall = room.frame(pose=room.pose((1.4, 0, 2.0), (2, 0, 2.0)), stamp_s=100.0, camera=frames[0].camera)
    keeper = start()
    restored = keeper.mapper.snapshot()
    for frame in [wall] * UNDECIDED_FRAMES:
        keeper.take(frame)
    assert keeper.fused == 1 and not room.within(keeper.mapper.snapshot().points, room.crate).any()
    for frame in [replace(frames[0], stamp_s=200.0)] * 30:
        keeper.take(frame)
    shown = {fingerprint(keyframe) for keyframe in keeper.mapper.snapshot().keyframes.values()}
    assert shown >= {fingerprint(keyframe) for keyframe in (*restored.keyframes.values(), wall)}


def test_after_a_reset_no_save_is_overwritten_and_none_comes_back(start, frames):
    keeper = start(*frames)
    keeper.autosave()
    keeper.save("kitchen")
    before = sorted(files(keeper).values())
    assert "kept as autosave." in keeper.reset()
    keeper.autosave()
    with pytest.raises(Ground3dError, match="empty"):
        keeper.save("kitchen")
    assert sorted(files(keeper).values()) == before and start().mapper.revision == 0

    keeper.take(frames[0])
    kept = keeper.save("kitchen").split("kept as ")[1].removesuffix(".")
    assert "kept as" not in keeper.save("kitchen")
    assert [read_map(keeper.folder.file(name)).snapshot.revision for name in ("kitchen", kept)] == [1, 4]


def test_a_damaged_autosave_is_named_and_kept(start, frames, good):
    keeper = start()
    keeper.reset()
    keeper.folder.file("autosave").write_bytes(good[:-50])
    with pytest.raises(Ground3dError, match=r"autosave\.npz is damaged"):
        keeper.restore_autosave()
    keeper.take(frames[0])
    keeper.autosave()
    assert good[:-50] in files(keeper).values()


def test_old_autosaves_are_thinned_out_but_the_largest_stays(start, frames, good):
    keeper = start()
    for _ in range(KEPT_AUTOSAVES + 3):
        keeper.reset()
        keeper.take(frames[0])
        keeper.autosave()
    assert len(files(keeper)) == KEPT_AUTOSAVES + 2 and good in files(keeper).values()


def test_the_map_last_set_aside_is_kept_though_the_clock_has_gone_back(start, frames, good):
    keeper = start()
    for day in range(1, KEPT_AUTOSAVES + 2):
        older = keeper.folder.path / f"autosave.2099010{day}-000000.npz"
        older.write_bytes(good + b"larger")
        os.utime(older, (time.time() + day * 86400,) * 2)
    keeper.reset()
    keeper.take(frames[0])
    keeper.autosave()
    assert good in files(keeper).values()


def test_a_start_under_smaller_limits_does_not_overwrite_the_fuller_map(start, frames, good):
    keeper = start(*[frames[0]] * 3, max_keyframes=1)
    keeper.autosave()
    assert good in files(keeper).values() and files(keeper)["autosave.npz"] != good


@pytest.mark.parametrize("name", ["kitchen.npz", "kitchen.ply"])
def test_a_file_that_someone_else_wrote_is_kept(start, frames, name):
    keeper = start(frames[0])
    keeper.save(name)
    keeper.folder.file(name).write_bytes(b"copied here")
    keeper.save(name)
    assert b"copied here" in files(keeper).values()


@pytest.mark.parametrize("leave", [lambda keeper: keeper.reset(), lambda keeper: keeper.load("first")])
def test_leaving_a_map_keeps_what_came_after_its_last_autosave(start, frames, leave):
    keeper = start(frames[0])
    keeper.save("first")
    keeper.take(frames[1])
    leave(keeper)
    assert [read_map(path).snapshot.revision for path in keeper.folder.path.glob("autosave*")] == [2]


def test_a_covered_camera_decides_nothing(start, frames, good):
    keeper, covered = start(), replace(frames[0], depth_m=0 * frames[0].depth_m)
    assert not any(keeper.take(covered) for _ in range(UNDECIDED_FRAMES + 1)) and "covered" in keeper.mapper.problem
    assert (keeper.trust, files(keeper)) == (Trust.UNCHECKED, {"autosave.npz": good})


def test_a_replay_neither_restores_nor_replaces_the_autosave(start, frames, good):
    keeper = start(frames[3], source="a recording")
    keeper.autosave()
    assert keeper.mapper.revision == 1
    keeper.reset()
    assert files(keeper) == {"autosave.npz": good}


def test_the_shelf_keeps_within_its_budget_and_forgets_with_the_keyframes(frames):
    shelf = Shelf(250)
    shelf.follow(frames)
    for frame in frames[:3]:
        shelf.put(Understanding(fingerprint(frame), "a model", {"values": np.zeros(100, np.uint8)}))
    assert (shelf.nbytes, shelf.refusals) == (200, 1)
    shelf.follow(frames[1:])
    assert list(shelf.makers().values()) == ["a model", "", ""]
