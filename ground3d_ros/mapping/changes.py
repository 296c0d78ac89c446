"""What travels between the map and a copy of it in another process."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.mapping.surface import Surface
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array


class Trust(IntEnum):
    """Whether the map is in the origin of today's poses. That of a restarted SLAM may be another."""

    CONFIRMED = 0  # it was made from them, or the camera's depth has agreed with it
    UNCHECKED = 1  # it was restored, and no frame has spoken against it
    DOUBTED = 2  # it was restored, and frames have come that do not confirm it


@dataclass(frozen=True, eq=False)
class MapChange:
    """Leads from one revision to a later one. The fields that a `Snapshot` has too mean the same."""

    epoch: int
    base_revision: int  # 0: this is the whole state
    revision: int
    block_keys: Array  # (B,) int64, ascending
    block_sizes: Array  # (B,) int32 points in each block; 0 removes it
    block_seen_s: Array  # (B,) float64
    points: Array
    colors: Array
    normals: Array
    keyframe_ids: tuple[int, ...]  # all that exist now, oldest first
    new_keyframes: Mapping[int, Frame]
    voxel_size_m: float
    map_from_viewer: Array
    stamp_s: float
    up_is_estimated: bool
    evicted_keyframes: int


class Replica:
    """Follows a `Mapper` through its changes, and gives the same snapshots."""

    def __init__(self) -> None:
        self._surface = Surface()
        self._snapshot: Snapshot | None = None

    @property
    def epoch(self) -> int:
        return self._snapshot.epoch if self._snapshot else 0

    @property
    def revision(self) -> int:
        return self._snapshot.revision if self._snapshot else 0

    def apply(self, change: MapChange) -> bool:
        """False after a gap, which only the whole state can close."""
        known = self._snapshot if change.epoch == self.epoch else None
        if known and change.revision <= known.revision:
            return True
        if change.base_revision > (known.revision if known else 0):
            return False
        keyframes = {**(known.keyframes if known else {}), **change.new_keyframes}
        if not keyframes.keys() >= set(change.keyframe_ids):
            return False
        patch = Surface(
            change.block_keys, change.block_sizes, change.block_seen_s, change.points, change.colors, change.normals
        )
        self._surface = (self._surface if change.base_revision else Surface()).patched(patch)
        self._snapshot = Snapshot(
            epoch=change.epoch,
            revision=change.revision,
            points=self._surface.points,
            colors=self._surface.colors,
            normals=self._surface.normals,
            voxel_size_m=change.voxel_size_m,
            keyframes={number: keyframes[number] for number in change.keyframe_ids},
            map_from_viewer=change.map_from_viewer,
            stamp_s=change.stamp_s,
            up_is_estimated=change.up_is_estimated,
            evicted_keyframes=change.evicted_keyframes,
            seen_s=np.repeat(self._surface.seen_s, self._surface.sizes),
        )
        return True

    def snapshot(self) -> Snapshot | None:
        """None until the first change."""
        return self._snapshot
