"""Where on the floor the robot can be."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.planning.refusal import NoTargetError
from ground3d_ros.types import Array

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
FREE_UP_TO, OCCUPIED_FROM = 25, 65  # of another mapper's values; the thresholds of Nav2's map server
CELL_M = 0.025  # coarser cells close doors that the robot gets through
STEP_M = 0.05  # what is lower is the floor's own noise, or a sill that wheels get over
SPECK_M2, SPECK_REACH_M = 0.003, 0.15  # less surface than this, alone in a square this wide, is noise
MOST_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Grid:
    """Laid out as a nav_msgs/OccupancyGrid: rows along y, columns along x, from the corner at the origin."""

    cells: Array  # (rows, columns) int8: 0 free to 100 occupied, or -1 unknown
    cell_m: float
    map_from_grid: Array  # (4, 4), level

    def index_of(self, points: Array) -> tuple[tuple[Array, Array], Array]:
        """The index of each point's cell, and whether it is on the grid. Heights are ignored."""
        in_grid = (points[..., :2] - self.map_from_grid[:2, 3]) @ self.map_from_grid[:2, :2]
        columns, rows = np.moveaxis(np.floor(in_grid / self.cell_m).astype(int), -1, 0)
        inside = (rows >= 0) & (rows < self.cells.shape[0]) & (columns >= 0) & (columns < self.cells.shape[1])
        return (np.where(inside, rows, 0), np.where(inside, columns, 0)), inside

    def places(self, rows: Array, columns: Array) -> Array:
        """(..., 2) the middles of these cells."""
        in_grid = (np.stack([columns, rows], axis=-1) + 0.5) * self.cell_m
        return np.asarray(in_grid @ self.map_from_grid[:2, :2].T + self.map_from_grid[:2, 3])

    def counts(self, points: Array) -> Array:
        index, inside = self.index_of(points)
        flat = np.ravel_multi_index(index, self.cells.shape)[inside]
        return np.bincount(flat, minlength=self.cells.size).reshape(self.cells.shape)

    def cut_round(self, places: Array, margin_m: float) -> "Grid":
        """The part that holds these places and a margin."""
        in_grid = (places[:, :2] - self.map_from_grid[:2, 3]) @ self.map_from_grid[:2, :2]
        ends = np.array([in_grid.min(axis=0) - margin_m, in_grid.max(axis=0) + margin_m]) / self.cell_m
        (left, bottom), (right, top) = np.clip(ends, 0, self.cells.shape[::-1]).astype(int)
        corner = np.eye(4)
        corner[:2, 3] = left * self.cell_m, bottom * self.cell_m
        return Grid(self.cells[bottom:top, left:right], self.cell_m, self.map_from_grid @ corner)


def in_the_way(points: Array, floor_m: float, robot_height_m: float) -> Array:
    """The points that a robot of this height could hit."""
    return points[(points[:, 2] > floor_m + STEP_M) & (points[:, 2] < floor_m + robot_height_m + STEP_M)]


def own_grid(snapshot: Snapshot, floor_m: float, robot_height_m: float) -> Grid:
    """Free where floor was seen with nothing over it, so a stairwell is unknown and a table's top is occupied."""
    points, viewer = snapshot.points, snapshot.map_from_viewer[:3, 3]
    low = np.floor([min(points[:, axis].min(), viewer[axis]) for axis in (0, 1)]) - 1
    size_m = np.ceil([max(points[:, axis].max(), viewer[axis]) for axis in (0, 1)]) + 1 - low
    cell_m = max(CELL_M, 1.25 * snapshot.voxel_size_m, float(np.sqrt(size_m.prod() / MOST_CELLS)))
    columns, rows = (size_m / cell_m).astype(int)
    map_from_grid = np.eye(4)
    map_from_grid[:3, 3] = *low, floor_m
    grid = Grid(np.full((rows, columns), UNKNOWN, np.int8), cell_m, map_from_grid)
    is_floor = grid.counts(points[(np.abs(points[:, 2] - floor_m) <= STEP_M) & (snapshot.normals[:, 2] > 0.5)]) > 0
    # Narrow gaps are a thin leg's shadow, or pixels that lie far apart.
    grid.cells[is_floor | ndimage.binary_closing(is_floor, np.ones((3, 3), bool), 1 + (cell_m < 0.04))] = FREE
    return _with_obstacles(grid, snapshot, floor_m, robot_height_m)


def adopted_grid(given: Grid, snapshot: Snapshot, floor_m: float, robot_height_m: float) -> Grid:
    """Another mapper's grid, with what the camera saw too: a laser misses a table's top."""
    if given.cells.size > MOST_CELLS:
        raise NoTargetError(
            f"The navigation map has {given.cells.size} cells round the way; the limit is {MOST_CELLS}."
        )
    is_free = (given.cells >= 0) & (given.cells <= FREE_UP_TO)
    cells = np.where(given.cells >= OCCUPIED_FROM, OCCUPIED, np.where(is_free, FREE, UNKNOWN)).astype(np.int8)
    return _with_obstacles(replace(given, cells=cells), snapshot, floor_m, robot_height_m)


def _with_obstacles(grid: Grid, snapshot: Snapshot, floor_m: float, robot_height_m: float) -> Grid:
    counts = grid.counts(in_the_way(snapshot.points, floor_m, robot_height_m))
    side = 2 * round(SPECK_REACH_M / grid.cell_m / 2) + 1
    surface_m2 = ndimage.uniform_filter(counts.astype(np.float32), side) * (side * snapshot.voxel_size_m) ** 2
    return replace(grid, cells=np.where((counts > 0) & (surface_m2 > SPECK_M2), np.int8(OCCUPIED), grid.cells))
