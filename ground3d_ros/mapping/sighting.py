"""What one frame says about points that another one measured."""

import itertools
import math

import numpy as np

from ground3d_ros.mapping.blocks import kernel
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

# In rising order, so that the best of several frames is the maximum.
UNSEEN, SEEN_THROUGH, SEEN, SEEN_WELL = range(4)

SAME_DIRECTION = math.cos(math.radians(45))
CLOSER = 2.0  # a look with this many times the pixels across a thing is a new look
POSE_SLACK_M, POSE_SLACK_RAD = 0.015, 0.012
DEPTH_SLACK_M, DEPTH_SLACK_PER_M2 = 0.03, 0.012  # depth noise grows with the square of the range
WINDOW = np.array(sorted(itertools.product((-1, -0.5, 0, 0.5, 1), repeat=2), key=lambda step: -math.hypot(*step)))
CORNERS = 4  # they come first in the window, and mostly settle the matter


def sight(
    frame: Frame, points: Array, measured_by: Frame, verdicts: Array | None = None, close: Array | None = None
) -> Array:
    """Raise each point's verdict to what `frame` makes of it. SEEN_WELL is about as well as `measured_by` saw it.

    `close` gets a flag for the points that lie far nearer the frame's surface than they need to.
    """
    verdicts = np.zeros(len(points), np.uint8) if verdicts is None else verdicts
    close = np.empty(len(points), bool) if close is None else close
    eye, sharpness = measured_by.map_from_camera[:3, 3].copy(), frame.camera.fx / measured_by.camera.fx
    _sight(points, frame.depth_m, frame.camera.values, frame.map_from_camera, eye, sharpness, verdicts, close)
    return verdicts


@kernel
def _sight(
    points: Array, depth_m: Array, lens: Array, pose: Array, eye: Array, sharpness: float, verdicts: Array, close: Array
) -> None:
    height, width = depth_m.shape
    for n in range(len(points)):
        if verdicts[n] == SEEN_WELL:
            continue
        dx, dy, dz = points[n, 0] - pose[0, 3], points[n, 1] - pose[1, 3], points[n, 2] - pose[2, 3]
        z = pose[0, 2] * dx + pose[1, 2] * dy + pose[2, 2] * dz
        if z < 0.05:
            continue
        u = (pose[0, 0] * dx + pose[1, 0] * dy + pose[2, 0] * dz) / z * lens[0] + lens[2] + 0.5
        v = (pose[0, 1] * dx + pose[1, 1] * dy + pose[2, 1] * dz) / z * lens[1] + lens[3] + 0.5
        if not (0 <= u < width and 0 <= v < height):
            continue
        ex, ey, ez = points[n, 0] - eye[0], points[n, 1] - eye[1], points[n, 2] - eye[2]
        range_m2, other_range_m2 = dx * dx + dy * dy + dz * dz, ex * ex + ey * ey + ez * ez
        slack_m = DEPTH_SLACK_M + DEPTH_SLACK_PER_M2 * max(range_m2, other_range_m2)
        verdict, off_m = SEEN, abs(depth_m[int(v), int(u)] - z)
        close[n] = off_m < 0.3 * slack_m
        if off_m > slack_m:
            verdict = _around(depth_m, u, v, z, slack_m, (POSE_SLACK_M / z + POSE_SLACK_RAD) * lens[0])
        if verdict == SEEN and range_m2 < other_range_m2 * (CLOSER * sharpness) ** 2:
            verdict += dx * ex + dy * ey + dz * ez > SAME_DIRECTION * math.sqrt(range_m2 * other_range_m2)
        verdicts[n] = max(verdicts[n], verdict)


@kernel
def _around(depth_m: Array, u: float, v: float, z: float, slack_m: float, radius: float) -> int:
    """The verdict of the pixels on which the point might lie, since poses are a little off."""
    height, width = depth_m.shape
    beyond = before = 0
    for n in range(len(WINDOW)):
        if n == CORNERS and (before or beyond < CORNERS - 2):
            return UNSEEN
        row, column = v + WINDOW[n, 0] * radius, u + WINDOW[n, 1] * radius
        measured = depth_m[int(row), int(column)] if 0 <= row < height and 0 <= column < width else 0.0
        if measured > 0 and abs(measured - z) <= slack_m:
            return SEEN
        beyond += measured > z
        before += 0 < measured < z
    return SEEN_THROUGH if beyond >= 22 and not before else UNSEEN
