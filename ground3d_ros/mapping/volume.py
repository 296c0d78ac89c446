"""A truncated signed distance field with colour, within a memory budget."""

import numpy as np

from ground3d_ros.mapping import extraction, fusion
from ground3d_ros.mapping.blocks import SIDE, VOXELS, keep_only, make_blocks
from ground3d_ros.mapping.surface import Surface
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array

BYTES_PER_BLOCK = 8 * VOXELS
DEPTH_NOISE_PER_M = 0.006  # times the square of the range: what noise and pose error stay under
VOXEL_INDICES = np.indices((SIDE,) * 3).reshape(3, -1).astype(float)


class Volume:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._blocks = make_blocks(settings.voxel_budget_mb * 2**20 // BYTES_PER_BLOCK)
        self._frames = 0
        self._freed_keys = np.empty(0, np.int64)
        self._depth: Array = np.empty((0, 0), np.float32)
        self._pixels: Array = np.empty((0, 0), np.uint64)
        self._found = _point_arrays(64 * VOXELS)
        self.evicted_blocks = 0

    def integrate(self, frame: Frame) -> None:
        per_m, camera = 1 / self._settings.voxel_size_m, frame.camera
        self._frames += 1
        self._pack(frame, per_m)
        lens = np.array([camera.fx, camera.fy, camera.cx, camera.cy], float)
        pose = frame.map_from_camera[:3] * [1, 1, 1, per_m]
        reach = self._settings.max_depth_m * per_m
        # At the end of the range, sampled pixels lie half a block apart.
        stride = int(np.clip(round(SIDE / 2 * min(camera.fx, camera.fy) / reach), 1, 4))
        while not fusion.allocate(self._blocks, self._depth, lens, pose, reach, stride, self._frames):
            if not self._make_room():
                break
        slots, corners = fusion.in_view(self._blocks, self._depth, lens, pose, reach, self._frames)
        hit = slots[self._blocks.last_seen[slots] == self._frames]
        self._blocks.seen_s[hit], self._blocks.changed[hit] = frame.stamp_s, True
        offsets = (pose[:, :3].T @ VOXEL_INDICES).astype(np.float32)
        fusion.blend(self._blocks, slots, corners, offsets, self._pixels, lens, reach, DEPTH_NOISE_PER_M / per_m)

    def take_patch(self) -> Surface:
        """The surface of every block that changed since the last call. Its arrays last until the next call."""
        keys = np.unique(extraction.take_changed(self._blocks, self._freed_keys))
        self._freed_keys = self._freed_keys[:0]
        sizes, seen_s = np.zeros(len(keys), np.int32), np.zeros(len(keys))
        done = count = 0
        while True:
            room = [array[count:] for array in self._found]
            done += extraction.extract(
                self._blocks, keys[done:], self._settings.voxel_size_m, sizes[done:], seen_s[done:], *room
            )
            count = int(sizes.sum())
            if done == len(keys):
                return Surface(keys, sizes, seen_s, *(array[:count] for array in self._found))
            self._found = tuple(np.concatenate([array, array]) for array in self._found)

    def _pack(self, frame: Frame, per_m: float) -> None:
        depth_m = frame.free_depth_m()
        if self._depth.shape != depth_m.shape:
            self._depth, self._pixels = np.empty(depth_m.shape, np.float32), np.empty(depth_m.shape, np.uint64)
        # One layout for every frame, so that the kernel is compiled once.
        depth_m, color = (
            np.require(depth_m, np.float32, ["C", "A", "W"]),
            np.require(frame.color, np.uint8, ["C", "A", "W"]),
        )
        fusion.pack_pixels(depth_m, color, per_m, self._settings.min_depth_m, self._depth, self._pixels)

    def _make_room(self) -> bool:
        """Free an eighth of the pool: empty blocks, then the longest unseen. False if this frame needs them all."""
        blocks = self._blocks
        spare = np.flatnonzero(blocks.last_seen < self._frames)
        order = np.lexsort((blocks.last_seen[spare], blocks.occupied[spare]))
        freed = spare[order[: len(blocks.keys) // 8]]
        self.evicted_blocks += int(blocks.occupied[freed].sum())
        self._freed_keys = np.union1d(self._freed_keys, blocks.keys[freed])
        keep = np.ones(len(blocks.keys), bool)
        keep[freed] = False
        keep_only(blocks, keep)
        return len(freed) > 0


def _point_arrays(count: int) -> tuple[Array, ...]:
    return np.empty((count, 3), np.float32), np.empty((count, 3), np.uint8), np.empty((count, 3), np.float32)
