"""Frames made ready for the networks: upright, of a bounded size, or cut down to one thing."""

import zlib
from dataclasses import replace

import numpy as np

from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.types import Array

MASK_PIXELS = 320 * 240
QUARTER_TURN = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def upright(frame: Frame) -> Frame:
    """Turned by quarters so that up is up. The networks know a chair badly on its side, and a wrist camera rolls."""
    for _ in range(3):
        up_x, up_y = frame.map_from_camera[2, :2]
        if -up_y >= abs(up_x) or np.hypot(up_x, up_y) < 0.3:
            break
        old = frame.camera
        camera = Pinhole(old.fy, old.fx, old.cy, old.width - 1 - old.cx, old.height, old.width)
        turned = np.rot90(frame.color), np.rot90(frame.depth_m)
        frame = Frame(*turned, camera, frame.map_from_camera @ QUARTER_TURN, frame.stamp_s)
    return frame


def cropped(frame: Frame, left: int, top: int, right: int, bottom: int, step: int = 1) -> Frame:
    """Every `step`-th pixel of a window."""
    window, old = np.s_[top:bottom:step, left:right:step], frame.camera
    height, width = frame.depth_m[window].shape
    camera = Pinhole(old.fx / step, old.fy / step, (old.cx - left) / step, (old.cy - top) / step, width, height)
    return replace(frame, color=frame.color[window], depth_m=frame.depth_m[window], camera=camera, open_space=None)


def at_mask_size(frame: Frame) -> Frame:
    step = max(round((frame.depth_m.size / MASK_PIXELS) ** 0.5), 1)
    return cropped(frame, step // 2, step // 2, frame.camera.width, frame.camera.height, step)


def widened(mask: Array, pixels: int) -> Array:
    """As a maximum filter would, in a tenth of its time."""
    for _ in range(2):
        wide = mask.copy(order="K")
        for shift in range(1, pixels + 1):
            wide[shift:] |= mask[:-shift]
            wide[:-shift] |= mask[shift:]
        mask = wide.T
    return mask


def checksum(color: Array) -> Array:
    return np.array([zlib.crc32(np.ascontiguousarray(color).data)], np.int64)


def look(frame: Frame, points: Array) -> tuple[Array, Array, Array, Array]:
    """Each point's row and column, whether the frame shows a surface there, and whether it sees through it."""
    rows, columns, depth_m, inside = frame.pixels_of(points)
    beyond_m, tolerance_m = frame.depth_m[rows, columns] - depth_m, 0.02 + 0.015 * depth_m
    return rows, columns, inside & (np.abs(beyond_m) < tolerance_m), inside & (beyond_m > 2 * tolerance_m)
