"""The box that a motion planner keeps clear of."""

from collections.abc import Iterable

import numpy as np

from ground3d_ros.planning.free_space import seen_free
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Box

MOST_GUESSED_M = 0.3
PAST_M = 0.02


def padded_box(box: Box, padding_m: float, is_supported: bool, views: Iterable[Frame]) -> Box:
    """An upright box, grown on every side but the one that it stands on, where it would collide with its table.

    Behind an end that no view looked past, the thing is taken to be as deep as it is wide, and a quarter more at least.
    """
    past_ends = np.array([-1, 1])[:, None, None] * np.diag(box.size / 2 + PAST_M)  # against each axis, and along it
    past_ends[:, :2, 2] = max(box.size[2] / 2 - PAST_M / 2, 0)  # lower down lies the thing's own shadow
    is_unseen = ~seen_free(views, box.center + past_ends @ box.rotation.T)
    guesses_m = np.maximum([0, box.size[0] - box.size[1], 0], box.size / 4)
    growth_m = padding_m + is_unseen * np.minimum(guesses_m, MOST_GUESSED_M)
    if is_supported:
        growth_m[0, 2] = 0
    center = box.center + box.rotation @ (growth_m[1] - growth_m[0]) / 2
    return Box(center, box.rotation, box.size + growth_m.sum(axis=0))
