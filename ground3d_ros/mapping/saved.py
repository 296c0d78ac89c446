"""A map as a file. docs/maps.md describes the format; every later release must go on reading it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ground3d_ros.mapping.archive import MAGIC, read_arrays, replacing, write_arrays
from ground3d_ros.mapping.snapshot import Snapshot, new_epoch
from ground3d_ros.mapping.state import LARGEST, Stored, keyframe_arrays, require, stored_keyframes
from ground3d_ros.mapping.understanding import Understanding
from ground3d_ros.sensors.cloud_files import ply_bytes
from ground3d_ros.sensors.frame import is_rigid
from ground3d_ros.types import Array, Ground3dError

FORMAT, VERSION = "ground3d map", 1
SUFFIX, CLOUD_SUFFIX = ".npz", ".ply"


@dataclass(frozen=True, eq=False)
class SavedMap:
    snapshot: Snapshot
    state: Mapping[str, Array] = field(default_factory=dict)  # for `Mapper.restore`; a bare cloud has no voxels
    understanding: Sequence[Understanding] = ()


def is_saved_map(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return path.suffix.lower() == SUFFIX or file.read(len(MAGIC)) == MAGIC
    except OSError:  # opening it as a recording gives the cause
        return False


def write_map(path: Path, saved: SavedMap, make_way: Callable[[], object] | None = None) -> None:
    """A path that ends in .ply gets the surface alone. `make_way` is called just before an older file would go."""
    with replacing(path, make_way) as file:
        if path.suffix.lower() == CLOUD_SUFFIX:
            file.write(ply_bytes(saved.snapshot.points, saved.snapshot.colors, saved.snapshot.normals))
        else:
            write_arrays(file, _arrays(saved))


def read_map(path: Path) -> SavedMap:
    arrays = read_arrays(path)
    if str(arrays.get("format")) != FORMAT:
        raise Ground3dError(f"{path} holds arrays, but is no saved map.")
    try:
        stored = Stored(arrays)
        if (version := stored.value("version", np.int64)) > VERSION:
            raise Ground3dError(f"It has version {version} of the format, and needs a newer ground3d_ros.")
        state = {name: array for name, array in arrays.items() if not name.startswith(("surface_", "understanding"))}
        return SavedMap(
            _snapshot(Stored({"surface_is_bare": np.array(False), **arrays})), state, _understanding(arrays)
        )
    except Ground3dError as error:
        raise Ground3dError(f"Cannot open {path}. {error}") from error


def _arrays(saved: SavedMap) -> dict[str, Array]:
    """The surface is saved beside the voxels, so that asking needs no compiled code."""
    snapshot = saved.snapshot
    arrays = {
        "voxel_size_m": np.array(snapshot.voxel_size_m, float),
        "revision": np.array(snapshot.revision, np.int64),
        "stamp_s": np.array(snapshot.stamp_s, float),
        "up_is_estimated": np.array(snapshot.up_is_estimated),
        "map_from_viewer": np.asarray(snapshot.map_from_viewer, float),
        "evicted_keyframes": np.array(snapshot.evicted_keyframes, np.int64),
        "last_keyframe_id": np.array(max(snapshot.keyframes, default=0), np.int64),
        **keyframe_arrays(snapshot.keyframes),
        **saved.state,
        "format": np.array(FORMAT),
        "version": np.array(VERSION, np.int64),
        "surface_points": np.asarray(snapshot.points, np.float32),
        "surface_colors": snapshot.colors,
        "surface_normals": np.asarray(snapshot.normals, np.float32),
        "surface_seen_s": snapshot.seen_s,
        "surface_is_bare": np.array(snapshot.views_are_drawn),
        "understanding_fingerprints": np.array([each.fingerprint for each in saved.understanding], np.uint64),
        "understanding_makers": np.array([each.maker for each in saved.understanding], str),
    }
    for row, each in enumerate(saved.understanding):
        arrays |= {f"understanding/{row}/{name}": array for name, array in each.arrays.items()}
    return arrays


def _snapshot(stored: Stored) -> Snapshot:
    points = stored.array("surface_points", np.float32, (None, 3), (-1e8, 1e8))
    viewer = stored.array("map_from_viewer", np.float64, (4, 4))
    require(is_rigid(viewer), "map_from_viewer is no pose")
    return Snapshot(
        epoch=new_epoch(),
        revision=stored.value("revision", np.int64),
        points=points,
        colors=stored.array("surface_colors", np.uint8, points.shape),
        normals=stored.array("surface_normals", np.float32, points.shape),
        voxel_size_m=stored.value("voxel_size_m", np.float64, (1e-6, 1e3)),
        keyframes=stored_keyframes(stored),
        map_from_viewer=viewer,
        stamp_s=stored.value("stamp_s", np.float64, (-LARGEST, LARGEST)),
        up_is_estimated=stored.value("up_is_estimated", np.bool_),
        evicted_keyframes=stored.value("evicted_keyframes", np.int64),
        seen_s=stored.array("surface_seen_s", np.float64, (len(points),)),
        views_are_drawn=stored.value("surface_is_bare", np.bool_),
    )


def _understanding(arrays: Mapping[str, Array]) -> list[Understanding]:
    fingerprints = Stored(arrays).array("understanding_fingerprints", np.uint64, (None,), (0, 2**64))
    makers = arrays.get("understanding_makers", np.array(0))
    require(makers.dtype.kind == "U" and makers.shape == fingerprints.shape, "understanding_makers do not fit")
    by_folder: defaultdict[str, dict[str, Array]] = defaultdict(dict)
    for path, array in arrays.items():
        folder, _, name = path.rpartition("/")
        by_folder[folder][name] = array
    rows = enumerate(zip(fingerprints.tolist(), makers.tolist(), strict=True))
    return [Understanding(fingerprint, maker, by_folder[f"understanding/{row}"]) for row, (fingerprint, maker) in rows]
