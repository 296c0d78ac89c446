"""Which way is up, from the floor or a table in one camera's view."""

import numpy as np

from ground3d_ros.types import Array

IMAGE_UP = np.array([0.0, -1.0, 0.0])
PARALLEL = np.cos(np.radians(10))
SQUARE = np.sin(np.radians(6))
LAYER_M = 0.03
LEAST_SHARE = 0.015  # of the view, for a plane to count
ARM_LENGTH_M = 1.5


def find_support(grid: Array) -> tuple[Array, float]:
    """Up, and the camera's height above the lowest level surface, both from (H, W, 3) points in its optical frame.

    Points with z = 0 are missing. The image is taken to be roughly upright, since that is all that tells a floor
    from a wall. With no such surface the camera is taken to be level, and the lowest point stands in for it.
    """
    points, normals = _oriented_points(grid)
    up = _likeliest_up(points, normals)
    level = points[normals @ up > PARALLEL]
    least = max(LEAST_SHARE * len(points), 10)
    if len(level) >= least:
        layer = _layers(level @ up)
        plane = level[layer[np.argmax(layer.sum(axis=1))]]
        for _ in range(3 if len(plane) >= least else 0):
            center = plane.mean(axis=0)
            normal = np.linalg.svd(plane - center, full_matrices=False)[2][2]
            if abs(normal @ up) > PARALLEL:
                up = normal * np.sign(normal @ up)
                plane = level[np.abs((level - center) @ up) < LAYER_M / 2] if len(plane) > 3 else plane
        heights = level @ up
        layer = _layers(heights)
        if len(large := layer[layer.sum(axis=1) >= least]):
            lowest = np.median(heights[large[0]])
            return up, -float(np.median(heights[np.abs(heights - lowest) < 2 * LAYER_M]))
    return up, -float((grid[grid[..., 2] > 0] @ up).min(initial=0))


def levelled_pose(up: Array, height_m: float) -> Array:
    """map_from_camera for a map whose origin lies under the camera, with x ahead and z up."""
    left = np.array([-1.0, 0.0, 0.0]) + up[0] * up
    left /= np.linalg.norm(left)
    pose = np.eye(4)
    pose[:3, :3], pose[2, 3] = [np.cross(left, up), left, up], height_m
    return pose


def _oriented_points(grid: Array) -> tuple[Array, Array]:
    """The points that lie on something flat, and their normals, which face the camera."""
    center, left, right, above, below = (
        grid[2:-2, 2:-2],
        grid[2:-2, :-4],
        grid[2:-2, 4:],
        grid[:-4, 2:-2],
        grid[4:, 2:-2],
    )
    normals = np.cross(below - above, right - left)
    normals /= np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-12)
    flat = np.all([each[..., 2] > 0 for each in (center, left, right, above, below)], axis=0)
    for side in (left, above):
        flat &= np.abs(((side - center) * normals).sum(axis=-1)) < 0.005 * center[..., 2]
    return center[flat], normals[flat]


def _likeliest_up(points: Array, normals: Array) -> Array:
    if len(normals) < 20:
        return IMAGE_UP
    tries = normals[:: 1 + len(normals) // 300]
    tries = np.vstack([tries, -tries, IMAGE_UP])
    for _ in range(3):
        tries = np.array([_settle(up, normals) for up in tries[(tries[:, 1] < 0.15) & (np.abs(tries[:, 0]) < 0.6)]])
        tries = tries[np.unique(np.round(tries * 30), axis=0, return_index=True)[1]]
        tries = np.vstack([tries, IMAGE_UP])
    cosines = np.abs(normals @ tries.T)
    explained = (cosines > PARALLEL).mean(axis=0) + 0.6 * (cosines < SQUARE).mean(axis=0)
    # A plane that squarely faces the camera is a table from above when near, and else a wall.
    from_above = np.median(points[:, 2]) < ARM_LENGTH_M
    upright = np.maximum(-tries[:, 1], 0.7 * from_above * (tries[:, 2] < 0))
    return np.asarray(tries[np.argmax(explained * upright * (1 - np.abs(tries[:, 0])))])


def _settle(up: Array, normals: Array) -> Array:
    """Nudge `up` along the level surfaces' normals and square to the walls'."""
    cosines = normals @ up
    level, walls = normals[np.abs(cosines) > PARALLEL], normals[np.abs(cosines) < 2 * SQUARE]
    scatter = level.T @ level - walls.T @ walls + 0.01 * len(normals) * np.outer(up, up)
    settled = np.linalg.eigh(scatter)[1][:, -1]
    return np.asarray(settled * np.sign(settled @ up))


def _layers(heights: Array) -> Array:
    """One row of flags for each of some thin layers, lowest first."""
    middles = np.quantile(heights, np.linspace(0, 1, 100), method="nearest")
    return np.asarray(np.abs(heights - middles[:, None]) < LAYER_M / 2)
