"""Four space-filling curves: Z-order and Hilbert, each also with x and y swapped."""

import numpy as np
from numba import njit

from ground3d_ros.types import Array

BITS = 10


def quantize(positions: Array) -> Array:
    """(3, N) cells of a grid that spans the positions on each axis."""
    columns = np.ascontiguousarray(positions.T)
    low, extent = columns.min(axis=1, keepdims=True), np.ptp(columns, axis=1, keepdims=True)
    return np.asarray((columns - low) / np.where(extent > 0, extent, 1) * (2**BITS - 1), np.int32)


def curve_keys(positions: Array) -> Array:
    """(4, N): each position's place along each curve."""
    x, y, z = quantize(positions)
    return np.stack([z_order_key(x, y, z), z_order_key(y, x, z), hilbert_key(x, y, z), hilbert_key(y, x, z)])


def curve_orders(positions: Array) -> Array:
    """(4, N): the rows in each curve's order. Ties go by position, so the order of the input does not matter."""
    by_position = np.lexsort(positions.T[::-1])
    return np.asarray(by_position[np.argsort(curve_keys(positions[by_position]), axis=1, kind="stable")])


@njit(cache=True, nogil=True)
def z_order_key(x: Array, y: Array, z: Array) -> Array:
    keys = np.zeros(len(x), np.int32)
    for row in range(len(x)):
        keys[row] = _spread(x[row]) | _spread(y[row]) << 1 | _spread(z[row]) << 2
    return keys


@njit(cache=True, nogil=True)
def _spread(value: int) -> int:
    """Two zeros after each of ten bits."""
    value = (value | value << 16) & 0x030000FF
    value = (value | value << 8) & 0x0300F00F
    value = (value | value << 4) & 0x030C30C3
    return (value | value << 2) & 0x09249249


def hilbert_key(x: Array, y: Array, z: Array) -> Array:
    """By Skilling's method: undo each level's reflections and swaps, interleave, and decode the Gray code."""
    x, y, z = x.copy(), y.copy(), z.copy()
    for bit in range(BITS - 1, 0, -1):
        _undo_level(x, y, z, 1 << bit)
    keys = z_order_key(z, y, x)
    for shift in (1, 2, 4, 8, 16):
        keys ^= keys >> shift
    return keys


@njit(cache=True, nogil=True)
def _undo_level(x: Array, y: Array, z: Array, bit: int) -> None:
    lower = bit - 1
    for row in range(len(x)):
        first, second, third = x[row], y[row], z[row]
        first ^= lower if first & bit else 0
        swapped = 0 if second & bit else (first ^ second) & lower
        first ^= lower if second & bit else swapped
        second ^= swapped
        swapped = 0 if third & bit else (first ^ third) & lower
        first ^= lower if third & bit else swapped
        x[row], y[row], z[row] = first, second, third ^ swapped
