"""Ranked places on the floor from which the arm reaches a thing."""

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import cKDTree

from ground3d_ros.geometry.boxes import in_bounds, in_footprint
from ground3d_ros.geometry.voxels import one_per_cell, thinned
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.planning.free_space import seen_free
from ground3d_ros.planning.occupancy import CELL_M, FREE, OCCUPIED, STEP_M, UNKNOWN, Grid
from ground3d_ros.planning.refusal import NoTargetError
from ground3d_ros.sensors.frame import reaching
from ground3d_ros.settings.planning import PlanningSettings
from ground3d_ros.types import Array, Goal, GroundedObject

MOST_GOALS = 5
MOST_TRIES = 200
APART_M = 0.4  # between goals
SLACK_M = 0.04  # for the map's error: off the arm's reach, and round the footprint at a goal
SPARE_CLEARANCE_M = 0.1  # a tight place is worth its risk only as the best; the map's edges are off by centimetres
SQUEEZE_M = 0.06
BASE_BELOW_M = 0.35  # a viewer this near the floor is a robot's base
MOST_BLIND_M = 2.0
ARM_RADIUS_M = 0.025
ARM_RISE_M = 0.3  # above the thing, where the arm sets out from


def plan_goals(
    thing: GroundedObject, grid: Grid, snapshot: Snapshot, floor_m: float, robot: PlanningSettings
) -> tuple[Goal, ...]:
    """Best first. Raises `NoTargetError` if there is none."""
    start = snapshot.map_from_viewer[:2, 3]
    if not grid.index_of(start)[1]:
        raise NoTargetError("The robot is outside the occupancy grid.")
    points = thing.points[one_per_cell(thing.points, 0.01)]
    points = points[in_footprint(thing.box, points, 0.01)]
    clearance_m = _clearance_m(grid.cells == FREE, grid.cell_m) - robot.robot_radius_m
    rows, columns = np.nonzero(clearance_m > SLACK_M)
    reach_m = robot.arm_reach_m - SLACK_M
    distance_m = cKDTree(points[:, :2]).query(
        grid.places(rows, columns), k=[min(3, len(points))], distance_upper_bound=reach_m
    )[0][:, 0]
    # A flat thing is no obstacle, and still must not be run over.
    is_beside = np.isfinite(distance_m) & (distance_m > robot.robot_radius_m + SLACK_M)
    rows, columns, distance_m = (each[is_beside] for each in (rows, columns, distance_m))
    if not len(rows):
        raise NoTargetError(
            f"I know of no free floor for a robot of radius {robot.robot_radius_m:.2f} m "
            f"within {robot.arm_reach_m:.2f} m of it. Show the camera the floor round it."
        )
    path_m = _drives_m(grid, snapshot, floor_m, robot.robot_radius_m)[rows, columns]
    if not np.isfinite(path_m).any():
        raise NoTargetError("I know of no way wide enough from where the robot stands to the floor beside it.")

    # Neither at the end of the arm's reach, nor so near an obstacle that a controller balks.
    comfort = 1 - 0.5 * np.clip((distance_m / reach_m - 0.7) / 0.3, 0, 1)
    room = 0.4 + 0.6 * np.minimum(clearance_m[rows, columns] / 0.15, 1)
    scores = comfort * room / (1 + 0.15 * (path_m - path_m.min()))
    order = np.argsort(-scores)[: np.isfinite(path_m).sum()]
    places = grid.places(rows[order], columns[order])
    spread = np.sort(one_per_cell(np.pad(places, ((0, 0), (0, 1))), 0.07))[:MOST_TRIES]
    order, places = order[spread], places[spread]

    aims, nearest = _aims(places, points)
    headroom_seen = _headroom_seen(places, snapshot, floor_m, robot)
    scores = scores[order] * np.where(headroom_seen, 1.0, 0.7)
    both = np.tile(places, (2, 1)), np.vstack([aims, nearest])
    is_open = _arm_gets_there(*both, thing, grid, snapshot, floor_m + robot.robot_height_m)
    is_open = is_open[: len(places)] & is_open[len(places) :]
    seen_m = _seen_clearance_m(places, snapshot, floor_m, robot)
    goals: list[Goal] = []
    for index in np.argsort(-scores):
        is_tight = clearance_m[rows[order[index]], columns[order[index]]] < SPARE_CLEARANCE_M or seen_m[index] < SLACK_M
        if seen_m[index] < 0 or (goals and is_tight):
            continue
        if is_open[index] and all(np.linalg.norm(places[index] - goal.pose[:2, 3]) > APART_M for goal in goals):
            cell, pose = order[index], _facing(places[index], aims[index], floor_m)
            figures = distance_m[cell], clearance_m[rows[cell], columns[cell]], path_m[cell]
            distance, clearance, path = map(float, figures)
            goals.append(
                Goal(thing.id, pose, distance, clearance, path, bool(headroom_seen[index]), float(scores[index]))
            )
    if not goals:
        raise NoTargetError("A wall or another thing stands between it and all the free floor within reach.")
    return tuple(goals[:MOST_GOALS])


def _clearance_m(is_open: Array, cell_m: float) -> Array:
    """From each cell's middle to the nearest that is not open. Nothing beyond the grid is."""
    # Noise fattens a wall by about as much as a fine cell reaches past its middle; a coarse one reaches farther.
    return np.asarray(ndimage.distance_transform_edt(np.pad(is_open, 1))[1:-1, 1:-1] * cell_m - max(cell_m - CELL_M, 0))


def _drives_m(grid: Grid, snapshot: Snapshot, floor_m: float, radius_m: float) -> Array:
    """For each cell, from where the robot stands; infinite where it cannot get."""
    start = snapshot.map_from_viewer[:3, 3]
    stands = np.unique([start[:2], *(frame.map_from_camera[:2, 3] for frame in snapshot.keyframes.values())], axis=0)
    spare_m = _clearance_m((grid.cells == FREE) | _blind_zones(grid, stands, radius_m), grid.cell_m) - radius_m
    if abs(start[2] - floor_m) > BASE_BELOW_M:  # a camera alone may have been carried
        return _path_lengths_m(grid, spare_m > 0, start[:2], radius_m)
    # A door within the map's error of the robot's width is wide enough if the robot has been on its other side.
    regions = ndimage.label(spare_m > 0, np.ones((3, 3)))[0]
    index, inside = grid.index_of(stands)
    was_visited = np.isin(regions, regions[index][inside]) & (regions > 0)
    drives_m = _path_lengths_m(grid, spare_m > 0, start[:2], radius_m)
    if np.isinf(drives_m[was_visited]).any():
        squeezed_m = _path_lengths_m(grid, spare_m > -SQUEEZE_M, start[:2], radius_m)
        drives_m = np.where(was_visited & np.isinf(drives_m), squeezed_m, drives_m)
    return drives_m


def _path_lengths_m(grid: Grid, passable: Array, start: Array, radius_m: float) -> Array:
    rows, columns = np.nonzero(passable)
    lengths_m = np.full(passable.shape, np.inf)
    # It may stand nearer to an obstacle than a path would go; no wall fits into the step from there to a path.
    offsets_m = np.linalg.norm(grid.places(rows, columns) - start, axis=1)
    if offsets_m.min(initial=np.inf) > radius_m + grid.cell_m:
        return lengths_m
    node = np.full(np.add(passable.shape, 2), -1, np.int32)
    node[rows + 1, columns + 1] = np.arange(len(rows))
    steps = np.array([(0, 1), (1, -1), (1, 0), (1, 1)])
    neighbours = node[rows[:, None] + 1 + steps[:, 0], columns[:, None] + 1 + steps[:, 1]]
    sources, step = np.nonzero(neighbours >= 0)
    costs_m = grid.cell_m * np.linalg.norm(steps, axis=1)[step]
    graph = sparse.csr_matrix((costs_m, (sources, neighbours[sources, step])), shape=(len(rows),) * 2)
    lengths_m[rows, columns] = offsets_m.min() + sparse.csgraph.dijkstra(graph, False, int(offsets_m.argmin()))
    return lengths_m


def _blind_zones(grid: Grid, stands: Array, radius_m: float) -> Array:
    """A camera cannot see the floor at its feet. A path, but no goal, may cross to the nearest seen floor."""
    to_floor_m = ndimage.distance_transform_edt(grid.cells != FREE) * grid.cell_m
    zones = np.zeros(grid.cells.shape, bool)
    for stand in stands:
        (row, column), inside = grid.index_of(stand)
        if inside and to_floor_m[row, column] < MOST_BLIND_M:
            cells = (to_floor_m[row, column] + radius_m) / grid.cell_m + 4
            top, left = max(int(row - cells), 0), max(int(column - cells), 0)
            window = zones[top : int(row + cells) + 1, left : int(column + cells) + 1]
            rows, columns = np.indices(window.shape)
            window |= np.hypot(rows + top - row, columns + left - column) < cells
    return np.asarray(zones & (grid.cells == UNKNOWN))


def _aims(places: Array, points: Array) -> tuple[Array, Array]:
    """For each place, the top of the thing's near part, over its middle and its nearest point."""
    points = thinned(points[one_per_cell(points, 0.02)], 3000)
    distance_m = np.linalg.norm(points[:, :2] - places[:, None], axis=2)
    is_near = distance_m < distance_m.min(axis=1, keepdims=True) + 0.08
    middles = (is_near @ points[:, :2].astype(float)) / is_near.sum(axis=1, keepdims=True)
    tops_m = np.where(is_near, points[:, 2], -np.inf).max(axis=1)
    return np.column_stack([middles, tops_m]), np.column_stack([points[distance_m.argmin(axis=1), :2], tops_m])


def _arm_gets_there(
    places: Array, aims: Array, thing: GroundedObject, grid: Grid, snapshot: Snapshot, highest_m: float
) -> Array:
    """Whether a level or falling line to each aim meets nothing, and crosses obstacles only where that was seen."""
    low, high = np.vstack([places, aims[:, :2]]).min(axis=0) - 0.1, np.vstack([places, aims[:, :2]]).max(axis=0) + 0.1
    others = snapshot.points[snapshot.within(np.append(low, -np.inf), np.append(high, np.inf))]
    is_own = in_footprint(thing.box, others, 0.03) & (others[:, 2] < thing.box.corners[:, 2].max() + 0.03)
    tree = cKDTree(others[~is_own], balanced_tree=False, compact_nodes=False)
    ends = np.column_stack([aims[:, :2], np.minimum(aims[:, 2] + 0.01, highest_m - ARM_RISE_M / 2)])
    is_open = np.zeros(len(places), bool)
    for rise_m in ARM_RISE_M, ARM_RADIUS_M + STEP_M:
        starts = np.column_stack([places, np.minimum(ends[:, 2] + rise_m, highest_m)])
        samples = 2 + int(np.linalg.norm(ends - starts, axis=1).max() / ARM_RADIUS_M)
        lines = np.linspace(starts, ends, samples, axis=1).reshape(-1, 3)
        is_short = ~in_footprint(thing.box, lines, 0.04)
        blocked = is_short & np.isfinite(
            tree.query(lines, distance_upper_bound=ARM_RADIUS_M + snapshot.voxel_size_m / 2)[0]
        )
        index, _ = grid.index_of(lines)
        doubtful = is_short & (grid.cells[index] == OCCUPIED)
        blocked[doubtful] |= ~seen_free(reaching(snapshot.keyframes.values(), lines), lines[doubtful])
        is_open |= ~blocked.reshape(len(places), -1).any(axis=1)
    return is_open


def _seen_clearance_m(places: Array, snapshot: Snapshot, floor_m: float, robot: PlanningSettings) -> Array:
    """To the nearest thing that two keyframes show. Fusion can wear away a thin shelf that is seen edge on."""
    radius_m = robot.robot_radius_m + SLACK_M
    low = np.append(places.min(axis=0) - radius_m, floor_m + 3 * STEP_M)
    high = np.append(places.max(axis=0) + radius_m, floor_m + robot.robot_height_m)
    nearest_m = [np.full(len(places), np.inf)] * 2
    for frame in reaching(snapshot.keyframes.values(), np.array([low, high])):
        step = max(frame.camera.width // 200, 1)
        rows, columns = np.nonzero(frame.depth_m[::step, ::step])
        points = frame.points_in_map(step * columns, step * rows)
        tree = cKDTree(points[in_bounds(points, low, high), :2], balanced_tree=False)
        nearest_m.append(tree.query(places, k=[3], distance_upper_bound=radius_m)[0][:, 0])
    return np.asarray(np.sort(nearest_m, axis=0)[1] - robot.robot_radius_m)


def _headroom_seen(places: Array, snapshot: Snapshot, floor_m: float, robot: PlanningSettings) -> Array:
    rim = robot.robot_radius_m * np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])
    column = [(*offset, floor_m + share * robot.robot_height_m) for offset in rim for share in (0.25, 0.5, 0.75, 1)]
    samples = (np.pad(places, ((0, 0), (0, 1)))[:, None] + column).reshape(-1, 3)
    is_free = seen_free(reaching(snapshot.keyframes.values(), samples), samples)
    return np.asarray(is_free.reshape(len(places), -1).all(axis=1))


def _facing(place: Array, aim: Array, floor_m: float) -> Array:
    x, y = (aim[:2] - place) / np.linalg.norm(aim[:2] - place)
    return np.array([[x, -y, 0, place[0]], [y, x, 0, place[1]], [0, 0, 1, floor_m], [0, 0, 0, 1]])
