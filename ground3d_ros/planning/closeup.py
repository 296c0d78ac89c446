"""A known thing, found again in one view by its shape.

A grasp is made from that view's own depth, so an error in the camera's pose moves the thing, the obstacles and the
grasp alike, and drops out in any frame that is fixed to the robot.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ground3d_ros.geometry.supports import LEVEL_COSINE, support_height_m
from ground3d_ros.geometry.voxels import one_per_cell, thinned
from ground3d_ros.planning.free_space import depth_noise_m
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array, Box, GroundedObject

COARSE_SHIFTS_M = 0.01 * np.array(list(product(range(-6, 7), range(-6, 7), range(-2, 3))))
FINE_SHIFTS_M = 0.003 * np.array(list(product(range(-2, 3), repeat=3)))
SHIFT_COST_PER_M = 2.0  # in shares of the points, so that of two like things the nearer is taken
LEAST_SEEN = 0.2
MOST_SEEN_THROUGH = 0.75  # of what is seen; pose errors between keyframes leave a thing's points doubled
OWN_REACH_M = 0.01  # masks stop short of a thing's edge
FEWEST_PIXELS = 25


@dataclass(frozen=True, eq=False)
class Closeup:
    frame: Frame
    box: Box  # the thing's, moved to where this view has it
    points: Array  # on the thing
    others: Array  # on all that is round it
    support_m: float | None  # the height of the surface that it stands on
    range_m: float


def find_again(frame: Frame, thing: GroundedObject, around_m: float) -> Closeup | None:
    """None if the frame does not show the thing within 6 cm of its place. `around_m` bounds `others`."""
    sample = thinned(thing.points, 200)
    range_m = float(np.linalg.norm(sample.mean(axis=0) - frame.map_from_camera[:3, 3]))
    noise_m = float(depth_noise_m(range_m))
    shift_m = np.zeros(3)
    for steps_m, tolerance_m in (COARSE_SHIFTS_M, 0.008), (FINE_SHIFTS_M, 0.004):
        shifts_m = shift_m + steps_m
        seen, through = _agreement(frame, sample + shifts_m[:, None], tolerance_m + 2 * noise_m)
        best = np.argmax(seen - through - SHIFT_COST_PER_M * np.linalg.norm(shifts_m, axis=1))
        shift_m = shifts_m[best]
    if seen[best] < LEAST_SEEN or through[best] > MOST_SEEN_THROUGH * seen[best]:
        return None

    box = replace(thing.box, center=thing.box.center + shift_m)
    points, is_level = _surface_round(frame, box, around_m, noise_m)
    support_m = support_height_m(box, points[is_level], 0.03)
    known = thing.points[one_per_cell(thing.points, OWN_REACH_M / 3)] + shift_m
    reach_m = max(OWN_REACH_M, 2 * range_m / frame.camera.fx)
    is_own = np.isfinite(cKDTree(known).query(points, distance_upper_bound=reach_m)[0])
    if support_m is not None:
        is_own &= points[:, 2] > support_m + 0.002 + 2 * noise_m
    if is_own.sum() < FEWEST_PIXELS:
        return None
    return Closeup(frame, box, points[is_own], points[~is_own], support_m, range_m)


def pixels_on(frame: Frame, thing: GroundedObject) -> float:
    """About how many of the frame's pixels show the thing, up to a factor that is the same for all frames."""
    sample = thinned(thing.points, 200)
    range_m = float(np.linalg.norm(sample.mean(axis=0) - frame.map_from_camera[:3, 3]))
    return float(_agreement(frame, sample[None], 0.03)[0][0] * (frame.camera.fx / max(range_m, 0.3)) ** 2)


def _agreement(frame: Frame, placings: Array, tolerance_m: float) -> tuple[Array, Array]:
    """For each (N, 3) placing of the points, the share that the frame shows, and the share that it sees through."""
    rows, columns, depth_m, inside = frame.pixels_of(placings.reshape(-1, 3))
    measured_m = frame.depth_m[rows, columns]
    beyond_m = np.where(inside & (measured_m > 0), measured_m - depth_m, -np.inf).reshape(placings.shape[:2])
    return (np.abs(beyond_m) < tolerance_m).mean(axis=1), (beyond_m > 2 * tolerance_m).mean(axis=1)


def _surface_round(frame: Frame, box: Box, margin_m: float, noise_m: float) -> tuple[Array, Array]:
    """The frame's points near the box, less those that trail from edges, and whether each faces up."""
    depth_m = frame.depth_m
    smooth_m = ndimage.uniform_filter(depth_m, 3)
    nearest_m = ndimage.minimum_filter(np.where(depth_m > 0, depth_m, np.inf), 3)
    step_m = 0.006 + 4 * noise_m
    before_m, behind_m = depth_m - nearest_m, ndimage.maximum_filter(depth_m, 3) - depth_m
    is_inner = (ndimage.minimum_filter(depth_m, 3) > 0) & (before_m + behind_m < 2 * step_m)
    v, u = np.mgrid[: depth_m.shape[0], : depth_m.shape[1]]
    grid = replace(frame, depth_m=np.where(is_inner, smooth_m, depth_m)).points_in_map(u, v)
    is_near = (np.abs((grid - box.center) @ box.rotation) < box.size / 2 + margin_m).all(axis=2)
    rows, columns = np.nonzero(is_near & (depth_m > 0) & (np.minimum(before_m, behind_m) < step_m))
    points = grid[rows, columns]
    normals = np.cross(grid[rows - 4, columns] - points, grid[rows, columns - 4] - points)
    return points, np.abs(normals[:, 2]) > LEVEL_COSINE * np.linalg.norm(normals, axis=1)
