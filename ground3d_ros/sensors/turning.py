"""Tells the frames of a fast turn, whose pictures blur and whose poses lag."""

import math
from collections import deque
from dataclasses import replace
from statistics import median

import numpy as np

from ground3d_ros.sensors.frame import Frame

USUAL_FRAMES = range(5, 300)
UNUSUAL = 3.0  # times the usual rate. In a recording that was thinned or is sped up, every frame seems fast
CUT_DEG = 25.0  # more from one frame to the next is no turn but a gap


class Turning:
    def __init__(self, max_rate_deg_s: float) -> None:
        self._max_rate_deg_s = max_rate_deg_s
        self._rates_deg_s: deque[float] = deque(maxlen=USUAL_FRAMES.stop)
        self._last: Frame | None = None

    def judged(self, frame: Frame) -> Frame:
        last, self._last = self._last, frame
        if not last or frame.stamp_s <= last.stamp_s:
            return frame
        angle_deg = turn_deg(last, frame)
        rate_deg_s, rates = angle_deg / (frame.stamp_s - last.stamp_s), self._rates_deg_s
        is_fast = rate_deg_s > self._max_rate_deg_s and angle_deg < CUT_DEG
        is_fast = is_fast and len(rates) >= USUAL_FRAMES.start and rate_deg_s > UNUSUAL * median(rates)
        rates.append(rate_deg_s)
        return replace(frame, turns_fast=True) if is_fast else frame


def turn_deg(first: Frame, second: Frame) -> float:
    """By odometry where there is any, since a jump in localisation is no turn."""
    turns = [frame.map_from_camera[:3, :3] for frame in (first, second)]
    if first.map_from_odom is not None and second.map_from_odom is not None:
        turns = [first.map_from_odom[:3, :3].T @ turns[0], second.map_from_odom[:3, :3].T @ turns[1]]
    return math.degrees(math.acos(np.clip((np.vdot(*turns) - 1) / 2, -1, 1)))
