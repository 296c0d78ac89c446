"""A truncated signed distance field with colour, within a memory budget."""

from collections.abc import Iterable

import numpy as np

from ground3d_ros.mapping import extraction, fusion
from ground3d_ros.mapping.blocks import AXIS_BITS, FREE, REACH, SIDE, VOXELS, index, keep_only, make_blocks
from ground3d_ros.mapping.budget import budget_of
from ground3d_ros.mapping.state import Stored, require
from ground3d_ros.mapping.surface import Surface
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array, Ground3dError

BYTES_PER_BLOCK = 8 * VOXELS
DEPTH_NOISE_PER_M = 0.006  # times the square of the range: what noise and pose error stay under
VOXEL_INDICES = np.indices((SIDE,) * 3).reshape(3, -1).astype(float)
KEY_SHIFTS = np.array([2 * AXIS_BITS, AXIS_BITS, 0])


class Volume:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._blocks = make_blocks(budget_of(settings).voxel_bytes // BYTES_PER_BLOCK)
        self._frames = 0
        self._freed_keys = np.empty(0, np.int64)
        self._depth: Array = np.empty((0, 0), np.float32)
        self._pixels: Array = np.empty((0, 0), np.uint64)
        self._found = _point_arrays(64 * VOXELS)
        self.evicted_blocks = 0

    @property
    def size_bytes(self) -> int:
        return int(self._blocks.used[0]) * BYTES_PER_BLOCK

    def integrate(self, frame: Frame) -> None:
        per_m, camera = 1 / self._settings.voxel_size_m, frame.camera
        self._frames += 1
        self._pack(frame, per_m)
        lens = camera.values
        pose = frame.map_from_camera[:3] * [1, 1, 1, per_m]
        reach = self._settings.max_depth_m * per_m
        # At the end of the range, sampled pixels lie half a block apart.
        stride = min(max(round(SIDE / 2 * min(camera.fx, camera.fy) / reach), 1), 5)
        while not fusion.allocate(self._blocks, self._depth, lens, pose, reach, stride, self._frames):
            if not self._make_room():
                break
        slots, corners = fusion.in_view(self._blocks, self._depth, lens, pose, reach, self._frames)
        hit = slots[self._blocks.last_seen[slots] == self._frames]
        self._blocks.seen_s[hit] = frame.stamp_s
        offsets = (pose[:, :3].T @ VOXEL_INDICES).astype(np.float32)
        noise = DEPTH_NOISE_PER_M / per_m
        fusion.blend(self._blocks, slots, corners, offsets, self._pixels, lens, reach, noise, self._frames)

    def rebuild(self, keyframes: Iterable[Frame], new_from_old: Array) -> None:
        """Fuse the keyframes in place of all that is here. Each place keeps when it was last seen."""
        blocks, used = self._blocks, self._blocks.used[0]
        old_keys, old_seen_s = blocks.keys[:used].copy(), blocks.seen_s[:used].copy()
        self._freed_keys = np.union1d(self._freed_keys, old_keys)
        keep_only(blocks, np.zeros(used, bool))
        for keyframe in sorted(keyframes, key=lambda keyframe: keyframe.stamp_s):
            self.integrate(keyframe)
        block_m, used = SIDE * self._settings.voxel_size_m, blocks.used[0]
        centers = (_coordinates(blocks.keys[:used]) + 0.5) * block_m
        came_from = _keys(np.floor((centers - new_from_old[:3, 3]) @ new_from_old[:3, :3] / block_m))
        order = np.argsort(old_keys)
        known = np.flatnonzero(np.isin(came_from, old_keys))
        rows = order[np.searchsorted(old_keys, came_from[known], sorter=order)]
        blocks.seen_s[known] = np.maximum(blocks.seen_s[known], old_seen_s[rows])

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

    def arrays(self) -> dict[str, Array]:
        blocks, used = self._blocks, self._blocks.used[0]
        order = np.argsort(blocks.last_seen[:used], kind="stable")  # which is the order of eviction
        return {
            "evicted_blocks": np.array(self.evicted_blocks, np.int64),
            "block_coordinates": _coordinates(blocks.keys[order]).astype(np.int32),
            "block_seen_s": blocks.seen_s[order],
            "block_distance": blocks.distance[order],
            "block_shade": blocks.shade[order],
        }

    def restore(self, stored: Stored) -> None:
        """Fill a new volume."""
        coordinates = stored.array("block_coordinates", np.int32, (None, 3), (1 - REACH, REACH - 2))
        blocks, count = self._blocks, len(coordinates)
        if count > len(blocks.keys):
            needed_mb = self._settings.memory_budget_mb * count // len(blocks.keys) + 1
            raise Ground3dError(f"The saved map needs a memory_budget_mb of {needed_mb} or more.")
        blocks.keys[:count] = _keys(coordinates)
        require(len(np.unique(blocks.keys[:count])) == count, "block_coordinates repeat")
        blocks.seen_s[:count] = stored.array("block_seen_s", np.float64, (count,))
        blocks.distance[:count] = stored.array("block_distance", np.float32, (count, VOXELS), (-1.001, 1.001))
        blocks.shade[:count] = stored.array("block_shade", np.uint32, (count, VOXELS))
        blocks.occupied[:count] = ((blocks.shade[:count] >= 1 << 24) & (blocks.distance[:count] < FREE)).any(axis=1)
        blocks.last_seen[:count], blocks.changed[:count], blocks.used[0] = np.arange(-count, 0), True, count
        index(blocks)
        self.evicted_blocks, self._frames = (stored.value(name, np.int64) for name in ("evicted_blocks", "revision"))

    def _pack(self, frame: Frame, per_m: float) -> None:
        depth_m = frame.free_depth_m()
        if self._depth.shape != depth_m.shape:
            self._depth, self._pixels = np.empty(depth_m.shape, np.float32), np.empty(depth_m.shape, np.uint64)
        # One layout for every frame, so that the kernel is compiled once.
        depth_m, color = (
            np.require(depth_m, np.float32, ["C", "A", "W"]),
            np.require(frame.color, np.uint8, ["C", "A", "W"]),
        )
        fusion.pack_pixels(depth_m, color, per_m, self._depth, self._pixels)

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


def _coordinates(keys: Array) -> Array:
    return np.asarray((keys[:, None] >> KEY_SHIFTS) % (2 * REACH) - REACH)


def _keys(coordinates: Array) -> Array:
    return np.asarray(((coordinates.astype(np.int64) + REACH) << KEY_SHIFTS).sum(axis=1))


def _point_arrays(count: int) -> tuple[Array, ...]:
    return np.empty((count, 3), np.float32), np.empty((count, 3), np.uint8), np.empty((count, 3), np.float32)
