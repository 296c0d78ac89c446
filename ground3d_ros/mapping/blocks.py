"""A hash table from blocks of 8x8x8 voxels to their slots in a pool."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from ground3d_ros.types import Array

SIDE = 8
VOXELS = SIDE**3
AXIS_BITS = 21
REACH = 1 << (AXIS_BITS - 1)  # blocks from the origin, along each axis, that a key can name
ABSENT = -1
FREE = 0.99  # a distance from here up says only that no surface is near

# In a kernel these casts keep the arithmetic at 32 bits, and stand in for float and int.
f32: Any = np.float32
i32: Any = np.int32
u32: Any = np.uint32

# Kernels release the GIL, and leave out the checks for NaN and zero that would stop loops from vectorising.
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class Blocks(NamedTuple):
    """One array per field, indexed by slot. Pages that were never written take no memory."""

    table: Array  # slots by hash, with linear probing; at most half full
    keys: Array
    distance: Array  # (slots, 512) to the surface, in truncation distances; positive on the seen side
    shade: Array  # (slots, 512) uint32: red, green, blue, then weight and doubts, from the lowest byte up
    last_seen: Array  # the number of the last frame that showed a surface in the block
    seen_s: Array  # and its stamp
    occupied: Array  # False once the block holds only free or unseen space
    changed: Array  # since its surface was last extracted
    used: Array  # (1,) slots below this are taken


def make_blocks(capacity: int) -> Blocks:
    return Blocks(
        table=np.full(1 << (2 * capacity).bit_length(), ABSENT, np.int32),
        keys=np.zeros(capacity, np.int64),
        distance=np.zeros((capacity, VOXELS), np.float32),
        shade=np.zeros((capacity, VOXELS), np.uint32),
        last_seen=np.zeros(capacity, np.int64),
        seen_s=np.zeros(capacity),
        occupied=np.zeros(capacity, np.bool_),
        changed=np.zeros(capacity, np.bool_),
        used=np.zeros(1, np.int64),
    )


@kernel
def key_of(x: int, y: int, z: int) -> int:
    return ((x + REACH) << (2 * AXIS_BITS)) | ((y + REACH) << AXIS_BITS) | (z + REACH)


@kernel
def coordinates_of(key: int) -> tuple[int, int, int]:
    mask = 2 * REACH - 1
    return (key >> (2 * AXIS_BITS)) - REACH, ((key >> AXIS_BITS) & mask) - REACH, (key & mask) - REACH


@kernel
def probe(table: Array, keys: Array, key: int) -> int:
    """The row of the table that holds this key's slot, or the vacant row where it belongs."""
    mask = len(table) - 1
    row = int((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(38)) & mask
    while table[row] != ABSENT and keys[table[row]] != key:
        row = (row + 1) & mask
    return row


@kernel
def keep_only(blocks: Blocks, keep: Array) -> None:
    """Free the slots that are not marked, filling the gaps from the end of the pool."""
    used = len(keep)
    for slot in range(len(keep) - 1, -1, -1):
        if not keep[slot]:
            used -= 1
            blocks.keys[slot] = blocks.keys[used]
            blocks.last_seen[slot] = blocks.last_seen[used]
            blocks.seen_s[slot] = blocks.seen_s[used]
            blocks.occupied[slot] = blocks.occupied[used]
            blocks.changed[slot] = blocks.changed[used]
            for voxel in range(VOXELS):
                blocks.distance[slot, voxel] = blocks.distance[used, voxel]
                blocks.shade[slot, voxel] = blocks.shade[used, voxel]
                blocks.distance[used, voxel] = 0
                blocks.shade[used, voxel] = 0
    blocks.used[0] = used
    index(blocks)


@kernel
def index(blocks: Blocks) -> None:
    """Fill the table anew from the keys."""
    blocks.table[:] = ABSENT
    for slot in range(blocks.used[0]):
        blocks.table[probe(blocks.table, blocks.keys, blocks.keys[slot])] = slot
