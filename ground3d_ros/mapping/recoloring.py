"""Finds surfaces that are still there but look different, as a table does where a book has gone."""

import numpy as np
from scipy import ndimage

from ground3d_ros.mapping.blocks import kernel
from ground3d_ros.mapping.samples import Samples
from ground3d_ros.mapping.sighting import POSE_SLACK_M, POSE_SLACK_RAD, WINDOW
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

DARK = 24  # added to every channel, since the hue of near black is noise
BRIGHTER = 2.3  # times; a shadow or a sheen stays under it
OTHER_HUE = 0.25  # summed over the channels' shares
MOST_SHARE = 0.25  # of the points; more is a change of light
EDGE_BEND = 0.06  # of the inverse depth, over three samples in a line
BLEED_RAD = 0.04  # colour lies up to this far from its depth, through poor registration or a late shutter


def recolored(frame: Frame, points: Array, colors: Array, shown: Array, most_share: float = MOST_SHARE) -> Array:
    """Flags the `shown` points near which the frame has nothing of their colour."""
    color = np.require(frame.color, np.uint8, ["C", "A", "W"])
    flags: Array = _recolored(points, colors, shown, color, frame.camera.values, frame.map_from_camera)
    return flags & (np.count_nonzero(flags) <= most_share * np.count_nonzero(shown))


def has_own_color(view: Samples) -> Array:
    """(rows, columns) flags of the samples too far from any edge to have taken the colour of what lies across it."""
    depth_m = view.frame.depth_m[view.step // 2 :: view.step, view.step // 2 :: view.step]
    depth_m = np.where(view.valid, depth_m, ndimage.maximum_filter(depth_m, 3))  # a shadow lies on the farther side
    nearness = 1 / np.where(depth_m > 0, depth_m, np.inf)
    bends = [np.abs(ndimage.correlate1d(nearness, [1, -2, 1], axis, mode="nearest")) for axis in (0, 1)]
    bends[0][[0, -1]] = bends[1][:, [0, -1]] = 0
    reach = round(BLEED_RAD * view.frame.camera.fx / view.step)
    return np.asarray(~ndimage.maximum_filter(np.maximum(*bends) > EDGE_BEND * nearness, 2 * max(reach - 1, 0) + 1))


def colors_at(frame: Frame, valid: Array, step: int) -> Array:
    return np.ascontiguousarray(frame.color[step // 2 :: step, step // 2 :: step][valid])


@kernel
def _recolored(points: Array, colors: Array, shown: Array, image: Array, lens: Array, pose: Array) -> Array:
    height, width = image.shape[:2]
    flags = np.zeros(len(points), np.bool_)
    for n in range(len(points)):
        if not shown[n]:
            continue
        dx, dy, dz = points[n, 0] - pose[0, 3], points[n, 1] - pose[1, 3], points[n, 2] - pose[2, 3]
        z = pose[0, 2] * dx + pose[1, 2] * dy + pose[2, 2] * dz
        u = (pose[0, 0] * dx + pose[1, 0] * dy + pose[2, 0] * dz) / z * lens[0] + lens[2] + 0.5
        v = (pose[0, 1] * dx + pose[1, 1] * dy + pose[2, 1] * dz) / z * lens[1] + lens[3] + 0.5
        radius = (POSE_SLACK_M / z + POSE_SLACK_RAD) * lens[0]
        if not (radius <= u < width - radius and radius <= v < height - radius):
            continue
        flags[n] = True
        for k in range(len(WINDOW) - 1, -1, -1):
            row, column = int(v + WINDOW[k, 0] * radius), int(u + WINDOW[k, 1] * radius)
            ours = (colors[n, 0], colors[n, 1], colors[n, 2])
            if _alike(ours, (image[row, column, 0], image[row, column, 1], image[row, column, 2])):
                flags[n] = False
                break
    return flags


@kernel
def _alike(one: tuple[int, int, int], other: tuple[int, int, int]) -> bool:
    a, b, c, x, y, z = one[0] + DARK, one[1] + DARK, one[2] + DARK, other[0] + DARK, other[1] + DARK, other[2] + DARK
    ours, theirs = float(a + b + c), float(x + y + z)
    hue = abs(a * theirs - x * ours) + abs(b * theirs - y * ours) + abs(c * theirs - z * ours)
    return max(ours, theirs) < BRIGHTER * min(ours, theirs) and hue < OTHER_HUE * ours * theirs
