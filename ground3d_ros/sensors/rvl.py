"""RVL, the lossless depth codec of Wilson (2017) that compressedDepth may use."""

import numpy as np
from numba import njit

from ground3d_ros.types import Array, Ground3dError


def decode_rvl(data: bytes, count: int) -> Array:
    """`count` uint16 values. Runs of zeros alternate with runs of zigzag differences."""
    words = np.frombuffer(data, "<u4", len(data) // 4)
    nibbles = ((words[:, None] >> np.arange(28, -1, -4, dtype=np.uint32)) & 15).astype(np.uint8).ravel()
    values = np.zeros(count, np.uint16)
    if not _expand(nibbles, values):
        raise Ground3dError("The RVL depth image is damaged or cut short.")
    return values


@njit(cache=True, nogil=True)
def _number(nibbles: Array, at: int) -> tuple[int, int]:
    """A number in groups of three bits, lowest first, and where the next begins. -1 if it does not end."""
    number = 0
    for group in range(min(11, len(nibbles) - at)):
        number |= (nibbles[at + group] & 7) << (3 * group)
        if nibbles[at + group] < 8:
            return number, at + group + 1
    return -1, at


@njit(cache=True, nogil=True)
def _expand(nibbles: Array, values: Array) -> bool:
    at = done = value = 0
    while done < len(values):
        zeros, at = _number(nibbles, at)
        run, at = _number(nibbles, at)
        if zeros < 0 or run < 0 or done + zeros + run > len(values):
            return False
        done += zeros
        for _ in range(run):
            zigzag, at = _number(nibbles, at)
            if zigzag < 0:
                return False
            value += (zigzag >> 1) ^ -(zigzag & 1)
            values[done] = value & 0xFFFF
            done += 1
    return True
