from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import goals as rooms
from benchmarks import home
from benchmarks.simulation import Block
from ground3d_ros.geometry.boxes import upright_box
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.planning.goals import plan_goals
from ground3d_ros.planning.occupancy import FREE, OCCUPIED, UNKNOWN, Grid, adopted_grid, own_grid
from ground3d_ros.planning.passages import narrowest_place
from ground3d_ros.planning.refusal import NoTargetError
from ground3d_ros.settings import Settings
from ground3d_ros.types import GroundedObject


@pytest.fixture(scope="module")
def room():
    mapper = Mapper(Settings(voxel_size_m=0.02))
    for base in home.TOUR:
        mapper.integrate(home.view_from(base))
    return mapper.snapshot()


@pytest.fixture(scope="module")
def box(room):
    points = room.points[(np.abs(room.colors - np.array(home.PAINTS["box"])) < 30).all(axis=1)]
    return GroundedObject(1, "box", 1.0, upright_box(points), points, points, 0.0)


def cell_at(grid, x, y):
    return grid.cells[grid.index_of(np.array([x, y]))[0]]


def laser_map(*walls):
    """All free but the walls, on a grid that is turned against the map's axes."""
    grid = Grid(np.zeros((240, 240), np.int8), 0.05, home.base_at(0, -7, 0.6))
    places = grid.places(*np.indices(grid.cells.shape))
    for wall in walls:
        grid.cells[wall.distance_m(places) == 0] = OCCUPIED
    return grid


def test_the_grid_is_free_only_where_floor_was_seen_with_room_above_it(room):
    tall, low = own_grid(room, 0.0, 1.2), own_grid(room, 0.0, 0.4)
    assert [cell_at(tall, *place) for place in ((1.4, 0.3), (2.1, 0), (-0.5, 0))] == [FREE, OCCUPIED, UNKNOWN]
    assert cell_at(low, 2.1, 0) == FREE  # under the table


def test_a_laser_map_gains_what_the_camera_saw(room):
    grid = adopted_grid(laser_map(), room, 0.0, 1.2)
    assert (cell_at(grid, 2.1, 0), cell_at(grid, -0.5, 0)) == (OCCUPIED, FREE)


def test_a_cut_grid_keeps_its_place():
    grid = laser_map(Block(1, 1, 0.2, 0.2, 0, 1)).cut_round(np.array([[1.0, 1.0]]), 1.0)
    assert grid.cells.size < 2000 and (cell_at(grid, 1, 1), cell_at(grid, 1.3, 1)) == (OCCUPIED, FREE)


def test_goals_stay_on_the_thing_s_side_of_a_wall_that_only_the_laser_saw(room, box):
    grid = adopted_grid(laser_map(Block(1.5, -1.38, 3, 0.1, 0, 2)), room, 0.0, 1.2)
    goals = plan_goals(box, grid, room, 0.0, Settings(arm_reach_m=1.2))
    assert len(goals) > 1 and all(goal.pose[1, 3] > -1.38 for goal in goals)


def test_a_thing_behind_a_door_too_narrow_gets_no_goal(room, box):
    walls = Block(-0.5, -5.3, 0.1, 10, 0, 2), Block(-0.5, 5.3, 0.1, 10, 0, 2)
    grid = adopted_grid(laser_map(*walls), room, 0.0, 1.2)
    outside = replace(room, map_from_viewer=home.base_at(-1.5, 0))
    assert plan_goals(box, grid, outside, 0.0, Settings(robot_radius_m=0.2))[0].path_length > 2
    with pytest.raises(NoTargetError, match="no way wide enough"):
        plan_goals(box, grid, outside, 0.0, Settings(robot_radius_m=0.42))


def test_no_goal_lies_on_a_flat_thing(room):
    points = np.random.default_rng(0).uniform((1.1, 0.2, 0), (1.2, 0.3, 0.01), (200, 3))
    keys = GroundedObject(2, "keys", 1.0, upright_box(points), points, points, 0.0)
    goals = plan_goals(keys, adopted_grid(laser_map(), room, 0.0, 1.2), room, 0.0, Settings())
    assert goals and all(np.linalg.norm(points[:, :2] - goal.pose[:2, 3], axis=1).min() > 0.3 for goal in goals)


@pytest.mark.parametrize("seed", range(6))
def test_the_narrowest_place_is_the_wider_side_of_a_post(seed):
    rng = np.random.default_rng(seed)
    gap_m, share = rng.uniform(0.5, 2), rng.uniform(0.1, 0.9)
    side = np.column_stack([np.linspace(0, 2, 200), np.zeros((200, 2))])
    post, far_wall = np.array([[rng.uniform(0.2, 1.8), share * gap_m, 0]]), side[:, [1, 0, 2]] + [2.1, 0, 0]
    turn = home.base_at(0, 0, rng.uniform(0, 7))[:3, :3]
    for obstacles, width_m in (far_wall, gap_m), (np.vstack([far_wall, post]), gap_m * max(share, 1 - share)):
        ends = narrowest_place(side @ turn, (side + np.array([0, gap_m, 0])) @ turn, obstacles @ turn)
        assert np.linalg.norm(ends[1] - ends[0]) == pytest.approx(width_m, abs=0.01)


def test_a_thin_shelf_that_fusion_wore_away_is_still_avoided():
    counts, _ = rooms.trial(30_059)
    assert (counts["collides"], counts["cut off"]) == (0, 0)
    assert counts["goals"] > 10


def test_no_goal_in_generated_rooms_has_a_fault():
    total = sum((rooms.trial(seed)[0] for seed in (1, 12, 24)), Counter())
    assert not any(total[fault] for fault in rooms.FAULTS)
    assert total["reachable, with a goal"] >= 0.9 * total["reachable"] > 10
