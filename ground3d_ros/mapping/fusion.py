"""The kernels that fuse one frame into the voxels. Lengths are in voxels, and `lens` is fx, fy, cx, cy."""

import math

import numpy as np

from ground3d_ros.mapping.blocks import (
    ABSENT,
    FREE,
    SIDE,
    VOXELS,
    Blocks,
    coordinates_of,
    f32,
    i32,
    kernel,
    key_of,
    probe,
    u32,
)
from ground3d_ros.types import Array

TRUNCATION = 4.0
MAX_WEIGHT, MAX_DOUBTS = 31, 7  # five bits and three
DOUBT = MAX_WEIGHT + 1
LEAST_CHANGE = 0.3  # of the truncation
EDGE_STEP = 0.04  # a step to the next pixel of this share of the depth is an edge
TILE = 16  # pixels
BLOCK_RADIUS = (SIDE - 1) / 2 * math.sqrt(3)
LATTICE = np.array([(x * SIDE + y) * SIDE + z for x in (4, 0, 7) for y in (4, 0, 7) for z in (4, 0, 7)])
MARGIN = 1.5  # around a measured point, so that both sides of its surface have voxels


def within_range(depth_m: Array, near_m: float, far_m: float) -> tuple[Array, int]:
    """The depth with 0 for all other values, NaN included, and how many are left. A copy only if there are others."""
    depth_m = np.require(depth_m, np.float32, ["C", "A", "W"])
    near, far = np.array([max(near_m, 1e-6), far_m], f32).view(u32)
    measured, inside = _count(depth_m.reshape(-1).view(u32), near, far)
    if inside < measured:
        depth_m = np.where((depth_m >= near_m) & (depth_m <= far_m), depth_m, f32(0))
    return depth_m, inside


@kernel
def _count(bits: Array, near: int, far: int) -> tuple[int, int]:
    """As bits, floats keep their order, and NaN and negative ones come after all others."""
    measured = inside = u32(0)
    for i in range(len(bits)):
        measured = u32(measured + u32(bits[i] != 0))
        inside = u32(inside + u32(u32(bits[i] - near) <= u32(far - near)))
    return measured, inside


@kernel
def pack_pixels(depth_m: Array, color: Array, per_m: float, depth: Array, pixels: Array) -> None:
    """Fill `depth` (0 for unusable, as are pixels that float between two surfaces) and `pixels`.

    Those hold depth and colour in 64 bits, so that a voxel reads both with one access to memory.
    """
    height, width = depth_m.shape
    for v in range(height):
        above, row, below, out = depth_m[max(v - 1, 0)], depth_m[v], depth_m[min(v + 1, height - 1)], depth[v]
        for u in range(width - 2):
            here = row[u + 1]
            step = here * f32(EDGE_STEP)
            floats = _between(row[u], here, row[u + 2], step) | _between(above[u + 1], here, below[u + 1], step)
            out[u + 1] = f32(0) if floats else here * f32(per_m)
        out[0] = out[width - 1] = 0
    depth[0], depth[height - 1] = 0, 0
    channels, bits, packed = color.reshape(-1), depth.reshape(-1).view(u32), pixels.reshape(-1).view(u32)
    for i in range(len(bits)):
        packed[2 * i] = bits[i]
        packed[2 * i + 1] = u32(channels[3 * i]) | (u32(channels[3 * i + 1]) << 8) | (u32(channels[3 * i + 2]) << 16)


@kernel
def _between(before: float, here: float, after: float, step: float) -> bool:
    near, far = min(before, after), max(before, after)
    return (near > 0) & (far - near > step + step) & (here - near > f32(0.25) * step) & (far - here > f32(0.25) * step)


@kernel
def allocate(blocks: Blocks, depth: Array, lens: Array, pose: Array, reach: float, stride: int, number: int) -> bool:
    """Make blocks around the measured points and stamp them with the frame's number. False when the pool is full."""
    table, keys, last_seen, used = blocks.table, blocks.keys, blocks.last_seen, blocks.used
    height, width = depth.shape
    recent = np.full((width, 2), -1, np.int64)  # by column: neighbouring samples mostly want the same blocks
    for v in range((number // stride) % stride, height, stride):
        down, per_fx = (v - lens[3]) / lens[1], 1 / lens[0]
        first = last = -1
        for u in range(number % stride, width, stride):
            z = depth[v, u]
            if z <= 0 or z > reach:
                continue
            right = (u - lens[2]) * per_fx
            x0, x1 = _span(pose[0, 3] + z * (pose[0, 0] * right + pose[0, 1] * down + pose[0, 2]))
            y0, y1 = _span(pose[1, 3] + z * (pose[1, 0] * right + pose[1, 1] * down + pose[1, 2]))
            z0, z1 = _span(pose[2, 3] + z * (pose[2, 0] * right + pose[2, 1] * down + pose[2, 2]))
            low, high = key_of(x0, y0, z0), key_of(x1, y1, z1)
            known = ((low == first) & (high == last)) | ((low == recent[u, 0]) & (high == recent[u, 1]))
            recent[u, 0], recent[u, 1] = first, last = low, high
            if known:
                continue
            for bx in range(x0, x1 + 1):
                for by in range(y0, y1 + 1):
                    for bz in range(z0, z1 + 1):
                        key = key_of(bx, by, bz)
                        row = probe(table, keys, key)
                        if table[row] == ABSENT:
                            if used[0] == len(keys):
                                return False
                            table[row], keys[used[0]] = used[0], key
                            used[0] += 1
                        last_seen[table[row]] = number
    return True


@kernel
def _span(position: float) -> tuple[int, int]:
    low = math.floor(position - MARGIN)
    return low >> 3, (low + int(2 * MARGIN)) >> 3


@kernel
def _farthest_by_tile(depth: Array) -> Array:
    height, width = depth.shape
    tiles = np.zeros((-(-height // TILE), -(-width // TILE)), f32)
    columns = np.empty(width, f32)
    for band in range(len(tiles)):
        columns[:] = 0
        for v in range(band * TILE, min(height, (band + 1) * TILE)):
            row = depth[v]
            for u in range(width):
                columns[u] = max(columns[u], row[u])
        for u in range(width):
            tiles[band, u // TILE] = max(tiles[band, u // TILE], columns[u])
    return tiles


@kernel
def in_view(blocks: Blocks, depth: Array, lens: Array, pose: Array, reach: float, number: int) -> tuple[Array, Array]:
    """The slots that this frame may change, and the first voxel of each in the camera's frame."""
    keys, last_seen, occupied = blocks.keys, blocks.last_seen, blocks.occupied
    height, width = depth.shape
    farthest = _farthest_by_tile(depth)
    slots, corners = np.empty(blocks.used[0], np.int64), np.empty((blocks.used[0], 3), f32)
    count, half = 0, (SIDE - 1) / 2
    for slot in range(len(slots)):
        bx, by, bz = coordinates_of(keys[slot])
        dx, dy, dz = bx * SIDE + half - pose[0, 3], by * SIDE + half - pose[1, 3], bz * SIDE + half - pose[2, 3]
        z = pose[0, 2] * dx + pose[1, 2] * dy + pose[2, 2] * dz
        if z < -BLOCK_RADIUS or z > reach + 2 * BLOCK_RADIUS:
            continue
        x = pose[0, 0] * dx + pose[1, 0] * dy + pose[2, 0] * dz
        y = pose[0, 1] * dx + pose[1, 1] * dy + pose[2, 1] * dz
        if last_seen[slot] != number:
            if not occupied[slot]:
                continue
            near, far = max(z - BLOCK_RADIUS, 1e-3), max(z + BLOCK_RADIUS, 1e-3)
            u0, u1 = _tile_span(x, near, far, lens[0], lens[2], width)
            v0, v1 = _tile_span(y, near, far, lens[1], lens[3], height)
            behind = f32(0)
            for v in range(v0, v1):
                for u in range(u0, u1):
                    behind = max(behind, farthest[v, u])
            if behind < near:
                continue
        slots[count] = slot
        corners[count, 0] = x - half * (pose[0, 0] + pose[1, 0] + pose[2, 0])
        corners[count, 1] = y - half * (pose[0, 1] + pose[1, 1] + pose[2, 1])
        corners[count, 2] = z - half * (pose[0, 2] + pose[1, 2] + pose[2, 2])
        count += 1
    return slots[:count], corners[:count]


@kernel
def _tile_span(offset: float, near: float, far: float, focal: float, center: float, size: int) -> tuple[int, int]:
    low = min((offset - BLOCK_RADIUS) / near, (offset - BLOCK_RADIUS) / far) * focal + center
    high = max((offset + BLOCK_RADIUS) / near, (offset + BLOCK_RADIUS) / far) * focal + center
    if high < 0 or low >= size:
        return 0, 0
    return int(max(low, 0)) // TILE, int(min(high, size - 1)) // TILE + 1


@kernel
def blend(
    blocks: Blocks,
    slots: Array,
    corners: Array,
    offsets: Array,
    pixels: Array,
    lens: Array,
    reach: float,
    noise: float,
    number: int,
) -> None:
    """Average the frame into these blocks. `offsets` (3, 512) leads from a block's first voxel to each of them.

    Projecting, gathering and averaging are separate loops without branches, so that the first and last vectorise.
    Depth noise is `noise` times the square of the range.
    """
    height, width = pixels.shape
    flat, distance, shade = pixels.reshape(-1), blocks.distance, blocks.shade
    fx, fy, cx, cy = f32(lens[0]), f32(lens[1]), f32(lens[2] + 0.5), f32(lens[3] + 0.5)
    last_u, last_v, along_z = f32(width - 1), f32(height - 1), offsets[2]
    along_u, along_v = offsets[0] * fx + along_z * cx, offsets[1] * fy + along_z * cy
    pixel, gathered = np.empty(VOXELS, u32), np.empty(VOXELS, np.uint64)
    depths, colors = gathered.view(f32), gathered.view(u32)
    flat_depths = flat.view(f32)
    for n, slot in enumerate(slots):
        z0 = corners[n, 2]
        u0, v0 = corners[n, 0] * fx + z0 * cx, corners[n, 1] * fy + z0 * cy
        # A block without a measured point is mostly hidden, and a few of its voxels tell whether it all is.
        is_reached = blocks.last_seen[slot] == number
        for i in LATTICE:
            if is_reached:
                break
            z = z0 + along_z[i]
            at = _pixel(u0 + along_u[i], v0 + along_v[i], z, last_u, last_v)
            is_reached = _is_usable(flat_depths[2 * at], z, reach)
        if not is_reached:
            continue
        for i in range(VOXELS):
            pixel[i] = _pixel(u0 + along_u[i], v0 + along_v[i], z0 + along_z[i], last_u, last_v)
        for i in range(VOXELS):
            gathered[i] = flat[pixel[i]]
        tolerance = f32(min(LEAST_CHANGE + noise * z0 * z0 / TRUNCATION, 1.5))
        occupied = i32(0)
        for i in range(VOXELS):
            measured, z = depths[2 * i], z0 + along_z[i]
            ahead, usable = (measured - z) * f32(1 / TRUNCATION), _is_usable(measured, z, reach)
            value, packed = _average(distance[slot, i], shade[slot, i], ahead, colors[2 * i + 1], usable, tolerance)
            distance[slot, i], shade[slot, i] = value, packed
            occupied = i32(occupied | i32((packed >= u32(1 << 24)) & (value < f32(FREE))))
        blocks.changed[slot], blocks.occupied[slot] = True, occupied != 0


@kernel
def _pixel(u_times_z: float, v_times_z: float, z: float, last_u: float, last_v: float) -> np.int32:
    """What lies outside the image goes to its rim, which has no depth."""
    inverse = f32(1) / max(z, f32(1e-3))
    u, v = min(max(u_times_z * inverse, f32(0)), last_u), min(max(v_times_z * inverse, f32(0)), last_v)
    return i32(np.floor(v) * (last_u + f32(1)) + np.floor(u))


@kernel
def _is_usable(measured: float, z: float, reach: float) -> bool:
    """Depth past the reach makes no surface, but clears what lies well before it."""
    return (measured > f32(0)) & (measured - z > (f32(-TRUNCATION) if measured <= f32(reach) else f32(3 * TRUNCATION)))


@kernel
def _average(
    old: float, packed: int, ahead: float, color: int, usable: bool, tolerance: float
) -> tuple[float, np.uint32]:
    """One voxel's running mean, which starts again when seven frames in a row contradict it."""
    step = min(ahead, f32(1)) - old
    contradicts = (step < -tolerance) | ((ahead - old > tolerance) & (old < f32(FREE)))
    counts = i32(packed >> 24)
    weight = i32(counts & MAX_WEIGHT)
    goes_on = (weight != 0) & ~(contradicts & (counts >= i32((MAX_DOUBTS - 1) * DOUBT)))
    share = f32(1) / f32(i32(weight + 1)) if goes_on else f32(1)
    doubts = i32(i32(counts & (MAX_DOUBTS * DOUBT)) + DOUBT) if contradicts else i32(0)
    counts = i32(i32(min(i32(weight + 1), i32(MAX_WEIGHT))) | doubts) if goes_on else i32(1)
    # Colour from farther along the ray belongs to another surface.
    mixed = (_tinted(packed, color) if ahead < f32(1) else u32(packed)) if goes_on else u32(color)
    shade = u32(u32(mixed & u32(0xFFFFFF)) | u32(u32(counts) << u32(24)))
    # An unusable voxel is written back as it was: a store under a condition is several times slower on some CPUs.
    return old + step * share * f32(i32(usable)), u32(packed ^ u32(u32(shade ^ packed) & u32(-i32(usable))))


@kernel
def _tinted(old: int, new: int) -> np.uint32:
    """A quarter of the way to the new colour: two means of all channels at once, one rounded up and one down."""
    half = u32(u32(old | new) - u32(u32(u32(old ^ new) & u32(0xFEFEFE)) >> u32(1)))
    return u32(u32(old & half) + u32(u32(u32(old ^ half) & u32(0xFEFEFE)) >> u32(1)))
