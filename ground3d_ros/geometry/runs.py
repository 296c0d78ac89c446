"""Finds the points in a box without reading them all, given that neighbours in the array mostly lie close together."""

import numpy as np

from ground3d_ros.geometry.boxes import in_bounds, meeting
from ground3d_ros.types import Array

FOLD = 32
RUN = FOLD * FOLD  # points


class Runs:
    """The bounds of each run of points. Far quicker to make than a tree, which a map that keeps changing needs."""

    def __init__(self, points: Array) -> None:
        self._points = points
        # In two folds, since NumPy is slow along an axis of three.
        whole = points[: len(points) // RUN * RUN].reshape(-1, FOLD, 3 * FOLD)
        ends = [end(end(whole, axis=1).reshape(-1, FOLD, 3), axis=1) for end in (np.min, np.max)]
        self._bounds = np.stack(ends, axis=1)

    def within(self, low: Array, high: Array) -> Array:
        """The ascending indices of the points between two corners."""
        runs = np.append(np.flatnonzero(meeting(self._bounds, low, high)), len(self._bounds))
        found = [np.empty(0, np.intp)]
        for stretch in np.split(runs, 1 + np.flatnonzero(np.diff(runs) > 4)):
            start, stop = stretch[0] * RUN, (stretch[-1] + 1) * RUN
            found.append(start + in_bounds(self._points[start:stop], low, high))
        return np.concatenate(found)
