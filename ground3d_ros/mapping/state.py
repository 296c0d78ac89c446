"""The map as named plain arrays. Saved maps hold these, so later releases must go on reading them.

| name | type and shape | |
| --- | --- | --- |
| `voxel_size_m`, `stamp_s` | float64 | |
| `revision`, `evicted_blocks`, `evicted_keyframes`, `last_keyframe_id` | int64 | |
| `up_is_estimated` | bool | |
| `map_from_viewer` | float64 (4, 4) | |
| `block_coordinates` | int32 (B, 3) | of a block of 8x8x8 voxels, in blocks from the origin |
| `block_seen_s` | float64 (B,) | |
| `block_distance`, `block_shade` | float32 and uint32 (B, 512) | as in `Blocks`; z counts fastest |
| `keyframe_ids` | int64 (K,) | oldest picture first |
| `keyframe_lenses` | float64 (K, 4) | fx, fy, cx, cy |
| `keyframe_poses`, `keyframe_stamps_s` | float64 (K, 4, 4) and (K,) | |
| `keyframes/ID/color`, `keyframes/ID/depth_m` | uint8 (H, W, 3) and float32 (H, W) | |
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ground3d_ros.sensors.frame import Frame, Pinhole, is_rigid
from ground3d_ros.types import Array, Ground3dError

LARGEST = 1e15  # of a count, a stamp or a length


class Stored:
    """Hands out only arrays that are what they should be."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = arrays

    def array(
        self, name: str, kind: type, shape: tuple[int | None, ...], between: tuple[float, float] = (-LARGEST, LARGEST)
    ) -> Array:
        """None in `shape` stands for any length."""
        require(name in self._arrays, f"{name} is missing")
        array = np.asarray(self._arrays[name])
        fits = array.ndim == len(shape) and all(b in (None, a) for a, b in zip(array.shape, shape, strict=True))
        require(array.dtype == kind and fits, f"{name} is {array.dtype} of shape {array.shape}")
        in_range = not array.size or between[0] <= array.min().item() <= array.max().item() <= between[1]
        require(in_range, f"{name} has values out of range")
        return array

    def value(self, name: str, kind: type, between: tuple[float, float] = (0, LARGEST)) -> Any:
        return self.array(name, kind, (), between).item()


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Ground3dError(f"The saved map is damaged: {otherwise}.")


def keyframe_arrays(keyframes: Mapping[int, Frame]) -> dict[str, Array]:
    frames = keyframes.values()
    arrays = {
        "keyframe_ids": np.array(list(keyframes), np.int64),
        "keyframe_lenses": np.array([frame.camera.values for frame in frames]).reshape(-1, 4),
        "keyframe_poses": np.array([frame.map_from_camera for frame in frames]).reshape(-1, 4, 4),
        "keyframe_stamps_s": np.array([frame.stamp_s for frame in frames], float),
    }
    for number, frame in keyframes.items():
        arrays |= {f"keyframes/{number}/color": frame.color, f"keyframes/{number}/depth_m": frame.depth_m}
    return arrays


def stored_keyframes(stored: Stored) -> dict[int, Frame]:
    ids = stored.array("keyframe_ids", np.int64, (None,), (1, stored.value("last_keyframe_id", np.int64)))
    require(len(np.unique(ids)) == len(ids), "keyframe_ids repeat")
    lenses = stored.array("keyframe_lenses", np.float64, (len(ids), 4), (-1e6, 1e6))
    poses = stored.array("keyframe_poses", np.float64, (len(ids), 4, 4), (-1e6, 1e6))
    stamps_s = stored.array("keyframe_stamps_s", np.float64, (len(ids),))
    keyframes = {}
    for number, lens, pose, stamp_s in zip(ids.tolist(), lenses.tolist(), poses, stamps_s.tolist(), strict=True):
        depth_m = stored.array(f"keyframes/{number}/depth_m", np.float32, (None, None), (0, 1e6))
        color = stored.array(f"keyframes/{number}/color", np.uint8, (*depth_m.shape, 3))
        require(depth_m.size and min(lens[:2]) >= 1 and is_rigid(pose), f"keyframe {number} has no proper camera")
        color, depth_m = (np.require(image, requirements=["C", "A", "W"]) for image in (color, depth_m))
        camera = Pinhole(lens[0], lens[1], lens[2], lens[3], depth_m.shape[1], depth_m.shape[0])
        keyframes[number] = Frame(color, depth_m, camera, pose.copy(), stamp_s)
    return keyframes
