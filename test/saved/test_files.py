"""The file format, and what a bad file or a bad disk can do."""

import resource
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from ground3d_ros import Ground3dError
from ground3d_ros.mapping.archive import read_arrays, write_arrays
from ground3d_ros.mapping.build import map_recording
from ground3d_ros.mapping.saved import read_map, write_map
from ground3d_ros.mapping.understanding import Understanding, fingerprint
from ground3d_ros.sensors.cloud_files import read_cloud_file
from ground3d_ros.settings import Settings

# Written by release 0.1. It is never to be replaced: a new version of the format adds a file beside it.
VERSION_1 = Path(__file__).with_name("version_1.npz")


def assert_same(one, other):
    for name in {each.name for each in fields(one)} - {"epoch", "keyframes"}:
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), name)
    assert list(one.keyframes) == list(other.keyframes)
    for first, second in zip(one.keyframes.values(), other.keyframes.values(), strict=True):
        assert (fingerprint(first), first.camera, first.stamp_s) == (fingerprint(second), second.camera, second.stamp_s)
        np.testing.assert_array_equal(first.map_from_camera, second.map_from_camera)


def test_a_saved_map_comes_back_whole_with_what_was_worked_out(start, frames):
    keeper = start(*frames)
    snapshot = keeper.mapper.snapshot()
    keeper.changes_since(0, 0)
    kept = Understanding(fingerprint(snapshot.keyframes[1]), "a model", {"mask": np.arange(6, dtype=np.uint8)})
    keeper.shelf.put(kept)
    keeper.shelf.put(Understanding(7, "of no keyframe", {}))
    keeper.save("kitchen")
    assert_same(read_map(keeper.folder.file("kitchen")).snapshot, snapshot)

    other = start()
    other.load("kitchen.npz")
    assert_same(other.mapper.snapshot(), snapshot)
    ((key, arrays),) = [(each.key, each.arrays) for each in other.shelf.all()]
    assert key == kept.key and arrays["mask"].tolist() == [0, 1, 2, 3, 4, 5]


def test_a_map_of_the_first_release_opens_and_is_mapped_on(start, room, frames):
    saved = read_map(VERSION_1)
    points = saved.snapshot.points
    assert np.percentile(points[room.within(points, room.crate, 0.06), 2], 99) == pytest.approx(0.3, abs=0.04)
    assert [each.key for each in saved.understanding] == [(fingerprint(saved.snapshot.keyframes[1]), "a model")]

    keeper = start(voxel_size_m=0.1, maps_folder=str(VERSION_1.parent), autosave=False)
    keeper.load(VERSION_1.stem)
    assert len(keeper.mapper.snapshot().points) == pytest.approx(len(points), rel=0.1)
    for frame in (frames[0], frames[0], frames[0], frames[2]):
        keeper.take(frame)
    assert keeper.fused == 4 and len(keeper.mapper.snapshot().points) > 1.2 * len(points)


def test_no_damage_gives_another_map(tmp_path):
    path, random = tmp_path / "map.npz", np.random.default_rng(0)
    write_map(path, read_map(VERSION_1))
    good, expected, refused = path.read_bytes(), read_arrays(path), 0
    index = good.index(b"PK\x01\x02")
    for place in [*random.integers(0, len(good), 100), *random.integers(index, len(good), 200)]:
        flipped = bytearray(good)
        flipped[place] ^= 1 << random.integers(8)
        for data in (flipped, good[:place]):
            path.write_bytes(data)
            try:
                arrays = read_arrays(path)
            except Ground3dError as error:
                refused += "is damaged" in str(error)
            else:  # such as in a date, which nothing reads
                np.testing.assert_equal(arrays, expected)
    assert refused > 450


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": np.array(2)}, "needs a newer ground3d_ros"),
        ({"format": np.array("other")}, "is no saved map"),
        ({"surface_colors": np.array([{"runs": "code"}])}, "allow_pickle"),
        ({"surface_points": np.full((4, 3), np.nan, np.float32)}, "surface_points"),
        ({"understanding_makers": np.zeros(1)}, "understanding_makers"),
        ({"block_shade": np.zeros(3)}, "block_shade"),
        ({}, "voxel_size_m of 0.1"),
    ],
)
def test_a_file_that_cannot_be_used_leaves_the_live_map_alone(start, frames, changes, words):
    keeper = start(frames[0], voxel_size_m=0.1 if changes else 0.05)
    before = keeper.mapper.snapshot()
    keeper.folder.create()
    with keeper.folder.file("bad").open("wb") as file:
        write_arrays(file, read_arrays(VERSION_1) | changes)
    with pytest.raises(Ground3dError, match=words):
        keeper.load("bad")
    assert keeper.mapper.epoch == before.epoch and keeper.take(frames[1]) and keeper.fused == 2


def test_a_disk_that_fills_up_loses_no_save(start, frames):
    keeper = start(*frames, autosave=False)
    keeper.save("kitchen")
    path = keeper.folder.file("kitchen")
    good, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    keeper.reset()
    keeper.take(frames[0])
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(Ground3dError, match=r"Cannot write .*kitchen"):
            keeper.save("kitchen")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == good


def test_a_kill_in_mid_save_loses_nothing_and_its_remains_are_cleared(tmp_path):
    path = tmp_path / "map.npz"
    write_map(path, read_map(VERSION_1))
    good = path.read_bytes()
    killed = (
        "import os, pathlib, sys; from ground3d_ros.mapping.archive import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as file: file.write(bytes(99999)); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", killed, path]).returncode == -9
    assert path.read_bytes() == good and len(list(tmp_path.iterdir())) == 2
    write_map(path, read_map(path))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["../up", "/tmp/x", "a/b", "..", ".hidden", "~", "a\0b", "a\nb", "x" * 300, "link"])
def test_names_stay_inside_the_maps_folder(start, frames, tmp_path, name):
    keeper = start(frames[0], voxel_size_m=0.1)
    keeper.folder.create()
    (keeper.folder.path / "link.npz").symlink_to(VERSION_1)
    for act in (keeper.save, keeper.load):
        with pytest.raises(Ground3dError, match=r"no name for a map|leads out"):
            act(name)
    assert {each.name for each in tmp_path.rglob("*")} == {"maps", "link.npz"}


def test_a_missing_map_is_met_with_those_that_exist(start, frames):
    keeper = start(frames[0])
    keeper.save(" Küche 2 ")
    with pytest.raises(Ground3dError, match="The maps there: Küche 2"):
        keeper.load("kitchen")


def test_the_command_exports_a_cloud_which_can_be_saved_as_a_map_in_turn(start, tmp_path):
    cloud = tmp_path / "room.ply"
    slow_imports = "{'torch', 'numba'} & set(sys.modules)"
    command = f"import sys; from ground3d_ros.cli.main import main; sys.exit(main() or {slow_imports} or 0)"
    subprocess.run([sys.executable, "-c", command, "map", VERSION_1, cloud], check=True)
    snapshot, exported = read_map(VERSION_1).snapshot, read_cloud_file(cloud)
    np.testing.assert_array_equal(exported.points.reshape(-1, 3), snapshot.points)
    np.testing.assert_array_equal(exported.colors.reshape(-1, 3), snapshot.colors)

    keeper, bare = start(), map_recording(cloud, Settings())
    keeper.folder.create()
    write_map(keeper.folder.file("bare"), bare)
    assert_same(read_map(keeper.folder.file("bare")).snapshot, bare.snapshot)
    with pytest.raises(Ground3dError, match="bare cloud"):
        keeper.load("bare")
