"""The kernels that find the surface in the voxels: one point in each voxel where the distance changes sign."""

import math

import numpy as np

from ground3d_ros.mapping.blocks import (
    ABSENT,
    AXIS_BITS,
    FREE,
    SIDE,
    VOXELS,
    Blocks,
    coordinates_of,
    f32,
    kernel,
    probe,
)
from ground3d_ros.types import Array

PADDED = SIDE + 2  # a block with one layer of each face's neighbour
STEPS = (PADDED * PADDED, PADDED, 1)
VOXEL_STEPS = (SIDE * SIDE, SIDE, 1)
KEY_STEPS = (1 << (2 * AXIS_BITS), 1 << AXIS_BITS, 1)
UNSEEN = 2.0


@kernel
def take_changed(blocks: Blocks, freed_keys: Array) -> Array:
    """The keys of the blocks whose surface may differ now: the changed, the freed, and their neighbours."""
    table, keys = blocks.table, blocks.keys
    affected = blocks.changed[: blocks.used[0]].copy()
    for key in np.concatenate((keys[: len(affected)][affected], freed_keys)):
        for step in KEY_STEPS:
            for neighbour in (key - step, key + step):
                slot = table[probe(table, keys, neighbour)]
                if slot != ABSENT:
                    affected[slot] = True
    blocks.changed[: len(affected)] = False
    return np.concatenate((keys[: len(affected)][affected], freed_keys))


@kernel
def _load(blocks: Blocks, key: int, slot: int, field: Array) -> None:
    """Fill the padded `field` with the distances in and around one block."""
    distance, shade, table, keys = blocks.distance, blocks.shade, blocks.table, blocks.keys
    for x in range(SIDE):
        for y in range(SIDE):
            source, target = (x * SIDE + y) * SIDE, (x + 1) * STEPS[0] + (y + 1) * STEPS[1] + 1
            for z in range(SIDE):
                voxel = np.uint64(source + z)
                field[np.uint64(target + z)] = distance[slot, voxel] if shade[slot, voxel] >> 24 else f32(UNSEEN)
    for axis in range(3):
        first, second = (axis + 1) % 3, (axis + 2) % 3
        for side in range(2):
            neighbour = table[probe(table, keys, key + (2 * side - 1) * KEY_STEPS[axis])]
            source = (1 - side) * (SIDE - 1) * VOXEL_STEPS[axis]
            target = side * (SIDE + 1) * STEPS[axis] + STEPS[first] + STEPS[second]
            source_a, source_b, target_a, target_b = (
                VOXEL_STEPS[first],
                VOXEL_STEPS[second],
                STEPS[first],
                STEPS[second],
            )
            for a in range(SIDE):
                for b in range(SIDE):
                    value = f32(UNSEEN)
                    if neighbour != ABSENT:
                        voxel = np.uint64(source + a * source_a + b * source_b)
                        value = distance[neighbour, voxel] if shade[neighbour, voxel] >> 24 else value
                    field[np.uint64(target + a * target_a + b * target_b)] = value


@kernel
def _crossing(here: float, there: float) -> float:
    """The size of the step between two voxels if a surface lies there, else 0.

    A step from open space straight to behind a surface is the shadow of an edge, not a surface.
    """
    low, high = min(here, there), max(here, there)
    return high - low if (low < f32(0)) & (high >= f32(0)) & (high < f32(FREE)) else f32(0)


@kernel
def _slope(before: float, here: float, after: float) -> float:
    has_before, has_after = before < f32(1), after < f32(1)
    rise = (after if has_after else here) - (before if has_before else here)
    return rise * f32(0.5) if has_before & has_after else rise


@kernel
def extract(
    blocks: Blocks,
    keys: Array,
    voxel_size_m: float,
    sizes: Array,
    seen_s: Array,
    points: Array,
    colors: Array,
    normals: Array,
) -> int:
    """Write the surface of these blocks while the arrays have room. Returns how many blocks were done."""
    field, crossed = np.full(PADDED**3, UNSEEN, f32), np.zeros(PADDED**3, np.uint8)
    next_x, next_y, next_z = field[STEPS[0] :], field[STEPS[1] :], field[STEPS[2] :]
    found, shade, count = np.empty(VOXELS + 1, np.uint32), blocks.shade, 0
    for n, key in enumerate(keys):
        if count + VOXELS > len(points):
            return n
        slot = blocks.table[probe(blocks.table, blocks.keys, key)]
        sizes[n] = 0
        if slot == ABSENT or not blocks.occupied[slot]:
            continue
        _load(blocks, key, slot, field)
        for i in range(PADDED**3 - STEPS[0]):
            here = field[i]
            crossed[i] = _crossing(here, next_x[i]) + _crossing(here, next_y[i]) + _crossing(here, next_z[i]) > 0
        size = 0
        for voxel in range(VOXELS):
            found[np.uint64(size)] = voxel
            size += crossed[_padded(voxel)]
        bx, by, bz = coordinates_of(key)
        for k in range(size):
            voxel, out = found[k], np.uint64(count + k)
            at = _padded(voxel)
            here, after_x, after_y, after_z = field[at], next_x[at], next_y[at], next_z[at]
            step_x, step_y, step_z = _crossing(here, after_x), _crossing(here, after_y), _crossing(here, after_z)
            step = max(step_x, step_y, step_z)
            on_x = step_x == step
            on_y = (step_y == step) & ~on_x
            shift = abs(here) / step
            points[out, 0] = (bx * SIDE + (voxel >> 6) + shift * on_x) * voxel_size_m
            points[out, 1] = (by * SIDE + ((voxel >> 3) & 7) + shift * on_y) * voxel_size_m
            points[out, 2] = (bz * SIDE + (voxel & 7) + shift * ~(on_x | on_y)) * voxel_size_m
            nx = _slope(field[at - np.uint64(STEPS[0])], here, after_x)
            ny = _slope(field[at - np.uint64(STEPS[1])], here, after_y)
            nz = _slope(field[at - np.uint64(STEPS[2])], here, after_z) + f32(1e-9)  # never a zero vector
            scale = f32(1) / math.sqrt(nx * nx + ny * ny + nz * nz)
            normals[out, 0], normals[out, 1], normals[out, 2] = nx * scale, ny * scale, nz * scale
            packed = shade[slot, voxel]
            colors[out, 0], colors[out, 1], colors[out, 2] = packed & 255, (packed >> 8) & 255, (packed >> 16) & 255
        sizes[n], seen_s[n] = size, blocks.seen_s[slot]
        count += size
    return len(keys)


@kernel
def _padded(voxel: int) -> np.uint64:
    return np.uint64(((voxel >> 6) + 1) * STEPS[0] + (((voxel >> 3) & 7) + 1) * STEPS[1] + (voxel & 7) + 1)
