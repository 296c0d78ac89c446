"""Geometry against shapes of known size, under seeded noise and rigid motion."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ground3d_ros.geometry.boxes import in_bounds, span, upright_box, without_clutter
from ground3d_ros.geometry.gaps import nearest_pair
from ground3d_ros.geometry.runs import RUN, Runs
from ground3d_ros.geometry.supports import floor_height_m, level_points, support_height_m
from ground3d_ros.geometry.voxels import clusters, thinned
from ground3d_ros.geometry.walls import walls

SEEDS = range(12)


def faces(rng, size, seen=((0, 0), (0, 1), (1, 0), (1, 1), (2, 1)), count=1500):
    """Points on the faces (axis, end) of a box with a corner at the origin."""
    points = rng.uniform(0, 1, (len(seen), count, 3))
    for face, (axis, end) in zip(points, seen, strict=True):
        face[:, axis] = end
    return points.reshape(-1, 3) * size


def moved(rng, points):
    return Rotation.from_euler("z", rng.uniform(0, 7)).apply(points) + rng.uniform(-50, 50, 3)


def sheet(low, high, normal):
    grid = np.stack(np.meshgrid(*(np.arange(a, b + 0.005, 0.02) for a, b in zip(low, high, strict=True))), -1)
    return grid.reshape(-1, 3), np.tile(np.float64(normal), (grid.size // 3, 1))


def surface(*sheets):
    return map(np.concatenate, zip(*sheets, strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_noise_and_strays_do_not_grow_a_box(seed):
    rng = np.random.default_rng(seed)
    size = rng.uniform([0.7, 0.3, 0.3], [1.5, 0.6, 1.0])
    points = faces(rng, size) + rng.normal(0, 0.006, (7500, 3))
    points[:20] += rng.normal(0, 1, (20, 3))
    assert upright_box(moved(rng, points)).size == pytest.approx(size, abs=0.015)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_seen_walls_give_the_box_and_not_its_diagonal(seed):
    rng = np.random.default_rng(seed)
    size = rng.uniform([0.7, 0.3, 0.3], [1.0, 0.6, 1.0])
    points = faces(rng, size, seen=((0, 0), (1, 0))) + rng.normal(0, 0.002, (3000, 3))
    assert upright_box(moved(rng, points)).size == pytest.approx(size, abs=0.03)


def test_scraps_on_a_table_do_not_raise_its_top():
    rng = np.random.default_rng(0)
    heights = np.r_[rng.uniform(0, 0.73, 2000), rng.normal(0.73, 0.003, 8000), rng.uniform(0.75, 0.82, 200)]
    assert span(heights)[1] == pytest.approx(0.73, abs=0.005)


@pytest.mark.parametrize(("highest_m", "top_m"), [(0.83, 0.73), (1.2, 1.2)], ids=["mugs", "a back"])
def test_furniture_ends_at_its_top_under_much_clutter_but_not_under_a_part_of_it(highest_m, top_m):
    rng = np.random.default_rng(0)
    heights = np.r_[rng.uniform(0, 0.73, 2000), rng.normal(0.73, 0.005, 6800), rng.uniform(0.75, highest_m, 1200)]
    points = np.column_stack([rng.random((len(heights), 2)), heights])
    assert upright_box(without_clutter(points)).size[2] == pytest.approx(top_m, abs=0.05)


def test_a_chair_back_over_its_seat_is_no_scrap():
    rng = np.random.default_rng(0)
    heights = np.r_[rng.uniform(0, 0.45, 1000), rng.normal(0.45, 0.003, 8000), rng.uniform(0.45, 0.9, 900)]
    assert span(heights)[1] == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("count", [1, 2, 8])
def test_a_few_equal_points_have_a_box_of_no_size(count):
    box = upright_box(np.ones((count, 3), np.float32))
    assert box.size == pytest.approx(0, abs=1e-6)
    assert box.center == pytest.approx(1)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_gap_is_between_nearest_surfaces_and_ignores_a_stray(seed):
    rng = np.random.default_rng(seed)
    gap_m = rng.uniform(0.1, 2)
    first, second = faces(rng, [1, 0.4, 0.5]), faces(rng, [0.2, 0.2, 0.2]) + np.array([1 + gap_m, 0.1, 0])
    first[0] = second[0]
    start, end = nearest_pair(*np.split(moved(rng, np.r_[first, second]), 2))
    assert np.linalg.norm(end - start) == pytest.approx(gap_m, abs=0.01)


@pytest.mark.parametrize("count", [101, 150, 640 * 48, 2**16])
def test_thinning_repeats_no_point_and_covers_them_evenly(count):
    kept = thinned(np.arange(count), 100)
    assert len(set(kept)) == 100
    assert np.histogram(kept, 4, (0, count))[0].min() >= 20


def test_clusters_part_at_gaps_wider_than_their_reach():
    line = np.c_[np.r_[np.arange(-1, 0, 0.01), np.arange(0.1, 1, 0.01)], np.zeros((190, 2))]
    assert np.bincount(clusters(line, 0.05)).tolist() in ([100, 90], [90, 100])
    assert len(set(clusters(line, 0.3))) == 1


def test_bounds_select_what_a_plain_comparison_does():
    points = np.random.default_rng(0).normal(size=(1000, 3))
    low, high = np.array([-1, 0, -0.5]), np.array([1, 2, 0.2])
    assert in_bounds(points, low, high).tolist() == np.flatnonzero(((points >= low) & (points <= high)).all(1)).tolist()


@pytest.mark.parametrize("count", [0, 1, RUN - 1, RUN, 40 * RUN + 7])
def test_runs_find_what_reading_every_point_finds(count):
    rng = np.random.default_rng(count)
    points = rng.normal(size=(count, 3)).cumsum(axis=0).astype(np.float32) % 300
    runs = Runs(points)
    for low in rng.uniform(-50, 300, (30, 3)):
        high = low + rng.uniform(0, 250, 3)
        assert runs.within(low, high).tolist() == in_bounds(points, low, high).tolist()


def test_the_floor_is_the_lowest_level_surface_not_the_largest():
    points, normals = surface(sheet((0, 0, -3), (0.5, 0.5, -3), (0, 0, 1)), sheet((1, 0, -2), (3, 2, -2), (0, 0, 1)))
    assert floor_height_m(points, level_points(points, normals), 0.02) == pytest.approx(-3)


def test_a_table_with_walls_going_on_below_it_is_no_floor():
    points, normals = surface(sheet((0, 0, 0.7), (1, 1, 0.7), (0, 0, 1)), sheet((2, 0, 0), (2, 2, 2), (-1, 0, 0)))
    assert floor_height_m(points, level_points(points, normals), 0.02) is None


def test_a_support_lies_just_under_the_thing():
    table, _ = sheet((-1, -1, 0.7), (1, 1, 0.7), (0, 0, 1))
    mug = faces(np.random.default_rng(0), [0.08, 0.08, 0.08])
    assert support_height_m(upright_box(mug + np.array([0, 0, 0.71])), table, 0.03) == pytest.approx(0.7)
    assert support_height_m(upright_box(mug + np.array([0, 0, 0.9])), table, 0.03) is None


def test_a_wardrobe_front_is_no_wall():
    back, side = sheet((3, 0, 0), (3, 3, 2.4), (-1, 0, 0)), sheet((0, 3, 0), (3, 3, 2.4), (0, -1, 0))
    points, normals = surface(back, side, sheet((2.4, 0.5, 0), (2.4, 1.7, 1.9), (-1, 0, 0)))
    found = walls(points, normals, 0.02)
    assert sorted(points[wall].mean(axis=0)[:2].round(1).tolist() for wall in found) == [[1.5, 3.0], [3.0, 1.5]]
