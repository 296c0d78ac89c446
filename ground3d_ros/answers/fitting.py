"""Whether there is room for a thing on or under another."""

import numpy as np
from scipy import ndimage

from ground3d_ros.answers.things import Body
from ground3d_ros.types import Array

CLEAR_M = 0.03  # over a surface, what is lower than this is its own noise


def has_room(body: Body, size_m: Array, anchor: Body, *, under: bool) -> bool | None:
    """Whether an upright box of `size_m` could stand clear of all that was seen, `body` itself apart.

    None when the surface that it would stand on has not been seen.
    """
    surroundings, box = anchor.surroundings, anchor.box
    nearby = surroundings.around(box, size_m[2] + CLEAR_M)
    points, normals = surroundings.snapshot.points[nearby], surroundings.snapshot.normals[nearby]
    cell_m = max(2 * surroundings.snapshot.voxel_size_m, box.size[0] / 200)
    shape = np.ceil(box.size[:2] / cell_m).astype(int) + 1

    def cover(chosen: Array) -> Array:
        cells = np.floor(((chosen[:, :2] - box.center[:2]) @ box.rotation[:2, :2] + box.size[:2] / 2) / cell_m)
        grid = np.zeros(shape, bool)
        grid[tuple(cells[((cells >= 0) & (cells < shape)).all(axis=1)].astype(int).T)] = True
        return grid

    reach_m = 2 * surroundings.snapshot.voxel_size_m
    is_own = np.isfinite(body.tree.query(points, distance_upper_bound=reach_m)[0])
    if under:
        shelves = [(anchor.bottom_m, cover(anchor.points))] if anchor.support_m is not None else []
    else:
        level = points[normals[:, 2] > 0.85]
        level = level[np.isfinite(anchor.tree.query(level, distance_upper_bound=1.5 * reach_m)[0])]
        layers, counts = np.unique(np.round(level[:, 2] / CLEAR_M), return_counts=True)
        tops = [level[np.abs(level[:, 2] - layer * CLEAR_M) < CLEAR_M] for layer in layers[counts >= 30]]
        shelves = [(float(np.median(top[:, 2])), cover(top)) for top in tops]
    if not shelves:
        return None
    cells = np.maximum(np.ceil(size_m[:2] / cell_m), 1).astype(int)
    for height_m, surface in shelves:
        in_the_way = ~is_own & (points[:, 2] > height_m + CLEAR_M) & (points[:, 2] < height_m + size_m[2])
        free = ndimage.binary_fill_holes(surface | ndimage.binary_closing(surface)) & ~cover(points[in_the_way])
        if _holds(free, cells):
            # The inside of a cabinet has no surface in the way either, but there the floor was never seen.
            floor = cover(points[np.abs(points[:, 2] - height_m) < CLEAR_M])
            return True if not under or _holds(free & ndimage.binary_dilation(floor), cells) else None
    return False


def _holds(free: Array, cells: Array) -> bool:
    return any(ndimage.minimum_filter(free, turned, mode="constant").any() for turned in (cells, cells[::-1]))
