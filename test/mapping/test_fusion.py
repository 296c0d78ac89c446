from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree

from ground3d_ros.mapping.changes import Replica
from ground3d_ros.mapping.mapper import HISTORY, Mapper
from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.settings import Settings


def fused(frames, mapper=None, **settings):
    mapper = mapper or Mapper(Settings(**settings))
    for frame in frames:
        assert mapper.integrate(frame), mapper.problem
    return mapper


def assert_same(one, other):
    for name in ("points", "colors", "normals", "seen_s", "map_from_viewer", "stamp_s", "revision"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), name)
    assert list(one.keyframes) == list(other.keyframes)


def test_one_frame_gives_a_full_surface_and_one_keyframe(room):
    frame = room.frame()
    snapshot = fused([frame]).snapshot()
    v, u = np.mgrid[3:237:3, 3:317:3].reshape(2, -1)
    assert np.mean(cKDTree(snapshot.points).query(frame.points_in_map(u, v))[0] < 0.012) > 0.98
    (keyframe,) = snapshot.keyframes.values()
    np.testing.assert_array_equal(keyframe.depth_m, frame.depth_m)


def test_a_box_has_its_size_colour_and_outward_normals(room):
    snapshot = fused(room.frame(pose=pose) for pose in room.orbit(8)).snapshot()
    on_box = room.within(snapshot.points, room.crate, margin=0.1)
    points = snapshot.points[on_box]
    np.testing.assert_allclose(np.quantile(points, 0.999, axis=0), room.crate[1], atol=0.01)
    np.testing.assert_allclose(np.quantile(points, 0.001, axis=0)[:2], room.crate[0][:2], atol=0.01)
    np.testing.assert_array_equal(np.median(snapshot.colors[on_box], axis=0), room.crate[2])
    assert np.mean((snapshot.normals[on_box] * (points - [0, 0, 0.15])).sum(axis=1) > 0) > 0.98
    np.testing.assert_allclose(np.linalg.norm(snapshot.normals, axis=1), 1, atol=1e-3)


def test_the_surface_moves_with_the_poses(room, random_pose):
    frame, moved = room.frame(), random_pose()
    there = fused([replace(frame, map_from_camera=moved @ frame.map_from_camera)]).snapshot().points
    distances_m, _ = cKDTree(fused([frame]).snapshot().points).query((there - moved[:3, 3]) @ moved[:3, :3])
    assert np.mean(distances_m < 0.012) > 0.97


def test_depth_that_bleeds_across_an_edge_makes_no_surface(room):
    depth_m = np.full((240, 320), 1.0, np.float32)
    depth_m[:, 160:163], depth_m[:, 163:] = [1.25, 1.5, 1.75], 2.0
    z = (
        fused([replace(room.frame(), depth_m=depth_m, map_from_camera=np.eye(4))], voxel_size_m=0.004)
        .snapshot()
        .points[:, 2]
    )
    assert set(np.round(z, 1).tolist()) == {1.0, 2.0}


def test_a_stray_sighting_goes_with_the_next_frames(room):
    mapper = fused([room.frame([room.mug]), *[room.frame([])] * 2])
    assert room.within(mapper.snapshot().points, room.mug).sum() < 5


def test_far_depth_stays_in_keyframes_only(room):
    frame = room.frame()
    snapshot = fused([frame], max_depth_m=1.5).snapshot()
    assert frame.project(snapshot.points)[2].max() < 1.55
    assert snapshot.keyframes[1].depth_m.max() == frame.depth_m.max() > 3


@pytest.mark.parametrize("thing", ["crate", "mug"])
def test_a_removed_thing_is_gone_within_ten_frames(room, thing):
    box, noise = getattr(room, thing), np.random.default_rng(0)
    mapper = fused([room.frame([box], noise=noise) for _ in range(4)] * 10)
    assert room.within(mapper.snapshot().points, box).sum() > 100
    snapshot = fused([room.frame([], noise=noise) for _ in range(10)], mapper).snapshot()
    assert not room.within(snapshot.points, box).any()
    assert [room.shown(keyframe, box) for keyframe in snapshot.keyframes.values()] == [0]


def test_open_space_clears_and_unknown_depth_does_not(room):
    frame = room.frame()
    on_box = (frame.color == room.crate[2]).all(axis=-1)
    hole = replace(frame, depth_m=np.where(on_box, np.float32(0), frame.depth_m))
    mapper = fused([frame] * 5 + [hole] * 10)
    before = room.within(mapper.snapshot().points, room.crate).sum()
    after = room.within(fused([replace(hole, open_space=on_box)] * 10, mapper).snapshot().points, room.crate).sum()
    assert before > 1500 and after < before / 20


def test_a_passer_by_leaves_nothing_and_what_was_hidden_stays(room):
    still = room.frame()
    mapper = fused([still] * 3)
    before = mapper.snapshot()
    walk = [room.frame([room.crate, ((-0.6, y, 0), (-0.4, y + 0.3, 1.7), (0, 200, 0))]) for y in np.arange(-1, 1, 0.1)]
    after = fused(walk + [still] * 10, mapper).snapshot()
    assert cKDTree(before.points).query(after.points)[0].max() < 0.02
    assert cKDTree(after.points).query(before.points)[0].max() < 0.02
    assert list(after.keyframes) == [1]


def test_each_point_knows_when_it_was_last_seen(room):
    screen = ((-0.6, -0.4, 0), (-0.55, 0.4, 0.8), (0, 200, 0))
    snapshot = fused([room.frame(stamp_s=5.0), room.frame([room.crate, screen], stamp_s=9.0)]).snapshot()
    assert set(snapshot.seen_s[room.within(snapshot.points, room.crate)]) == {5.0}
    assert set(snapshot.seen_s[room.within(snapshot.points, screen)]) == {9.0}


def test_the_budget_holds_by_evicting_the_longest_unseen(room):
    frames = [room.frame(pose=pose, stamp_s=float(index)) for index, pose in enumerate(room.orbit(4))]
    mapper = fused(frames, memory_budget_mb=30)
    snapshot, unbounded = mapper.snapshot(), fused(frames).snapshot()
    assert mapper.evicted_blocks > 0
    assert len(mapper.changes_since(0).block_keys) * 4096 <= 12 * 2**20
    assert (snapshot.seen_s == 0).sum() < (unbounded.seen_s == 0).sum() / 10
    newest = fused(frames[-1:]).snapshot().points
    assert np.mean(cKDTree(snapshot.points).query(newest)[0] < 0.012) > 0.99


@pytest.mark.parametrize("budget_mb", [20, 640])
def test_a_replica_equals_the_map_whenever_it_looks(room, budget_mb):
    rng = np.random.default_rng(1)
    frames = [room.frame(pose=pose, stamp_s=float(n), noise=rng) for n, pose in enumerate(room.orbit(5))]
    frames += [room.frame([], stamp_s=9.0)] * 9
    mapper, replica = Mapper(Settings(memory_budget_mb=budget_mb)), Replica()
    for frame in frames:
        mapper.integrate(frame)
        if rng.random() < 0.5:
            mapper.snapshot()
        if rng.random() < 0.6:
            assert replica.apply(mapper.changes_since(replica.revision))
            assert_same(replica.snapshot(), mapper.snapshot())
    assert replica.revision > 5
    assert_same(mapper.snapshot(), fused(frames, memory_budget_mb=budget_mb).snapshot())


def test_only_changes_travel_and_gaps_are_noticed(room):
    frames = [room.frame(pose=pose) for pose in room.orbit(4)]
    mapper = fused(frames)
    whole = mapper.changes_since(0)
    change = fused(frames[:1], mapper).changes_since(whole.revision)
    assert 0 < len(change.points) < len(whole.points) / 2 and not change.new_keyframes
    assert not len(mapper.changes_since(mapper.revision).block_keys)
    replica = Replica()
    assert not replica.apply(change)
    assert all(map(replica.apply, [whole, change, whole]))
    assert_same(replica.snapshot(), mapper.snapshot())
    mapper.reset()
    assert replica.apply(fused(frames[1:2] * 6, mapper).changes_since(replica.revision, replica.epoch))
    assert_same(replica.snapshot(), mapper.snapshot())


def test_too_old_a_revision_brings_the_whole_state(room):
    mapper, frame = Mapper(Settings(voxel_size_m=0.05)), room.frame()
    for _ in range(HISTORY + 3):
        fused([frame], mapper).snapshot()
    assert [mapper.changes_since(revision).base_revision for revision in (1, 10)] == [0, 10]


def test_the_viewer_is_the_base_or_else_the_levelled_camera(room):
    frame = room.frame(pose=room.pose((0, -1, 1), (0, 0, 0)))
    np.testing.assert_allclose(
        fused([frame]).snapshot().map_from_viewer[:3, [0, 3]].T, [[0, 1, 0], [0, -1, 1]], atol=1e-9
    )
    np.testing.assert_allclose(fused([replace(frame, map_from_base=np.eye(4))]).snapshot().map_from_viewer, np.eye(4))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"map_from_camera": np.full((4, 4), np.nan)}, "pose"),
        ({"depth_m": np.ones((2, 2), np.float32)}, "differ"),
        ({"depth_m": np.zeros((240, 320), np.float32)}, "empty"),
        ({"stamp_s": np.nan}, "stamp"),
        *(
            (
                {"camera": Pinhole(**{"fx": 260, "fy": 260, "cx": 160, "cy": 120, name: value}, width=320, height=240)},
                "pixels",
            )
            for name in ("fx", "fy", "cx", "cy")
            for value in (np.nan, np.inf, 1e300, 1e12, -1e5, *(0, 1e-300, 3.5) * (name[0] == "f"))
        ),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(room, fault, cause):
    mapper = Mapper(Settings())
    assert not mapper.integrate(replace(room.frame(), **fault))
    assert cause in mapper.problem and mapper.revision == 0
