from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ground3d_ros.mapping.agreement import AGREES, DISAGREES
from ground3d_ros.mapping.budget import budget_of
from ground3d_ros.mapping.changes import Replica
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError


def fused(frames, mapper=None, **settings):
    mapper = mapper or Mapper(Settings(**settings))
    assert all(map(mapper.integrate, frames)), mapper.problem
    return mapper


def shifted(frame, shift_m=(0, 0, 0), yaw_deg=0.0):
    pose = frame.map_from_camera.copy()
    pose[:3, :3] = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix() @ pose[:3, :3]
    pose[:3, 3] += shift_m
    return replace(frame, map_from_camera=pose)


def test_a_restored_map_is_the_same_and_goes_on_the_same(room):
    frames = [room.frame(pose=pose, stamp_s=float(n)) for n, pose in enumerate(room.orbit(4))]
    mapper, other, replica = fused(frames[:3]), fused(frames[3:]), Replica()
    state, epoch = mapper.state(), other.epoch
    other.restore(state)
    assert other.epoch not in (epoch, mapper.epoch)
    for more in ([], frames[3:]):
        assert replica.apply(fused(more, other).changes_since(replica.revision, replica.epoch))
        ours, theirs = fused(more, mapper).snapshot(), replica.snapshot()
        for name in ("points", "colors", "normals", "seen_s", "map_from_viewer", "stamp_s", "revision"):
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
        assert list(ours.keyframes) == list(theirs.keyframes)
    assert state["block_seen_s"].max() == 2


def test_every_damaged_array_is_refused_and_the_map_is_untouched(room):
    mapper = fused([room.frame()], voxel_size_m=0.05)
    state, epoch = mapper.state(), mapper.epoch
    faults = [{"block_coordinates": state["block_coordinates"] * factor} for factor in (0, 2**21)]
    faults += [{"keyframe_poses": state["keyframe_poses"] * 2}, {"keyframe_lenses": state["keyframe_lenses"] * 0}]
    faults += [{"keyframes/1/color": state["keyframes/1/color"][1:]}, {"block_shade": state["block_shade"][1:]}]
    for name, array in state.items():
        faults += [{name: None}, {name: array[None]}, {name: array.astype(np.int8)}]
        faults += [{name: array * array.dtype.type(np.nan)}] if array.dtype.kind == "f" else []
    for fault in faults:
        with pytest.raises(Ground3dError, match="damaged"):
            mapper.restore({name: array for name, array in (state | fault).items() if array is not None})
    assert (mapper.epoch, mapper.revision) == (epoch, 1)


def test_a_map_that_does_not_fit_the_settings_names_the_one_to_change(room):
    state = fused(room.frame(pose=pose) for pose in room.orbit(3)).state()
    with pytest.raises(Ground3dError, match=r"voxel_size_m of 0\.01"):
        Mapper(Settings(voxel_size_m=0.02)).restore(state)
    with pytest.raises(Ground3dError, match="memory_budget_mb") as error:
        Mapper(Settings(memory_budget_mb=20)).restore(state)
    Mapper(Settings(memory_budget_mb=int(str(error.value).split()[-3]))).restore(state)


def test_voxels_and_keyframes_stay_within_their_bytes(room):
    mapper = fused((room.frame(pose=pose) for pose in room.orbit(6)), memory_budget_mb=30)
    budget = budget_of(Settings(memory_budget_mb=30))
    assert sum(budget) <= 30 * 2**20
    assert 0 < mapper.voxel_bytes <= budget.voxel_bytes and 0 < mapper.keyframe_bytes <= budget.keyframe_bytes
    assert mapper.evicted_blocks and mapper.evicted_keyframes


def test_agreement_tells_the_same_origin_from_another(room):
    mapper, frame = fused(room.frame(pose=pose) for pose in room.orbit(4)), room.frame(pose=room.pose((-1, 0.7, 1)))
    assert mapper.agreement(frame) >= AGREES
    for other in ({"shift_m": (0.3, 0, 0)}, {"shift_m": (0, 0.3, 0)}, {"shift_m": (0, 0, 0.3)}, {"yaw_deg": 20}):
        assert mapper.agreement(shifted(frame, **other)) < DISAGREES, other
    assert mapper.revision == 4


@pytest.mark.parametrize("target", [(0.1, 0, 0), (2, 0, 0.2)], ids=["a floor", "a floor and one wall"])
def test_what_a_shift_would_not_change_is_no_agreement(room, target):
    frame = room.frame([], room.pose((0.5, 0, 0.9), target))
    assert fused([frame]).agreement(shifted(frame, (0, 0.3, 0))) is None
    assert Mapper(Settings()).agreement(frame) is None


def test_a_fixed_camera_goes_on_from_its_saved_view(room):
    frame, mapper = replace(room.frame(), map_from_camera=np.eye(4)), Mapper(Settings(fixed_camera=True))
    mapper.restore(fused([frame], fixed_camera=True).state())
    assert mapper.agreement(room.frame(pose=room.pose((-1.2, 0.5, 0.9)))) < DISAGREES
    assert mapper.agreement(frame) >= AGREES
    assert list(fused([frame] * 3, mapper).snapshot().keyframes) == [1]


def test_agreement_on_a_real_kitchen(data):
    frames = list(read_frames(data / "sequences/7scenes_redkitchen", Settings()))
    mapper = fused(frames[::4])
    assert np.mean([mapper.agreement(frame) >= AGREES for frame in frames[2::8]]) > 0.9
    assert all((mapper.agreement(shifted(frame, (0.2, 0.2, 0))) or 0) < AGREES for frame in frames[2::8])
