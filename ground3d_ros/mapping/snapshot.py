"""The map at one moment. Nothing in it is written to afterwards."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ground3d_ros.geometry.runs import Runs
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array


@dataclass(frozen=True, eq=False)
class Snapshot:
    epoch: int  # changes when the map starts anew
    revision: int
    points: Array  # (N, 3) float32 on the fused surface
    colors: Array  # (N, 3) uint8 RGB
    normals: Array  # (N, 3) float32, towards the side that was seen
    voxel_size_m: float
    keyframes: Mapping[int, Frame]  # oldest first; an id is never reused within an epoch
    map_from_viewer: Array  # (4, 4) the robot's base or the newest camera pose, levelled: x forward, y left, z up
    stamp_s: float  # of the newest fused frame
    up_is_estimated: bool = False
    evicted_keyframes: int = 0  # dropped to stay within budget, with no newer view of their place
    # (N,) float64: the stamp of the newest frame whose depth fell on each point's block of 8x8x8 voxels
    seen_s: Array = field(default_factory=lambda: np.empty(0))
    views_are_drawn: bool = False  # from a bare cloud, and not photographed

    def within(self, low: Array, high: Array) -> Array:
        """The indices of the points between two corners."""
        return self._runs.within(low, high)

    @cached_property
    def _runs(self) -> Runs:
        return Runs(self.points)


def new_epoch() -> int:
    """Random, so that a restarted process never repeats one."""
    return 1 + secrets.randbits(62)
