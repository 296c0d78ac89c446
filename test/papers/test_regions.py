"""Superpoints, the views and regions that a large map is read in, and a reply's masks as picks."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.random_models import generated_room
from ground3d_ros.backends.point_language.reading import Reading
from ground3d_ros.backends.point_language.regions import Survey
from ground3d_ros.geometry import superpoints
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.settings import Settings


@pytest.fixture(scope="module")
def hall(snapshot):
    cloud = generated_room(20_000, side_m=2.5, boxes=30)
    fields = {"points": cloud.points, "colors": cloud.colors, "normals": cloud.normals}
    return replace(snapshot, **fields, seen_s=np.zeros(len(cloud.points)), keyframes={})


@pytest.mark.parametrize("seed", range(3))
def test_superpoints_are_numbered_upwards_and_seldom_span_two_things(seed):
    cloud = generated_room(15_000, side_m=1.2, boxes=3, seed=seed)
    assert cloud.sizes.min() >= 20
    assert (np.diff(cloud.centers[:, 2]) >= -1e-9).all()
    things = np.unique(cloud.colors, axis=0, return_inverse=True)[1].ravel()
    shared = np.zeros((len(cloud.sizes), things.max() + 1))
    np.add.at(shared, (cloud.superpoints, things), 1)
    assert shared.max(axis=1).sum() > 0.9 * len(things)
    assert len(cloud.sizes) < 300


@pytest.mark.parametrize("count", [1, 2, 50])
def test_a_few_equal_points_without_normals_get_superpoints(count):
    ids = superpoints.superpoints(np.zeros((count, 3), np.float32), np.zeros((count, 3), np.float32), 10)
    assert ids.tolist() == [0] * count


def test_thinning_leaves_every_point_a_stand_in_nearby():
    points = np.random.default_rng(0).random((300_000, 3), np.float32) * np.float32([3, 3, 0])
    kept, stand_ins = superpoints.thin(points)
    assert 50_000 < len(kept) <= superpoints.TYPICAL_POINTS
    assert np.abs(points[kept][stand_ins] - points).max() < superpoints.COARSEST_SPACING_M


def test_regions_keep_the_budget_overlap_and_cover_the_map(hall):
    survey = Survey(hall, Design(), budget=20)
    regions = survey.regions(64)
    uncut = np.zeros(len(hall.points), int)
    for region in regions:
        assert len(region.cloud.sizes) == 20
        uncut[region.map_rows[~region.at_cut[region.superpoints]]] += 1
    assert (uncut.min(), uncut.max() > 1) == (1, True)
    for row in range(0, len(hall.points), 2000):
        region = survey.region_around(tuple(hall.points[row]))
        assert not region.at_cut[region.superpoints[region.map_rows == row]].item()


def test_views_start_with_the_newest_and_each_brings_its_own_image(three_views):
    regions = Survey(three_views, Design(one_view=True, images=1), 2000).regions(9)
    assert sorted(round(float(region.cloud.points[:, 1].mean()) / 0.9) for region in regions) == [0, 1, 2]
    assert regions[0].images[0] is list(three_views.keyframes.values())[-1].color
    assert all(region.at_cut.any() for region in regions)  # the floor goes on into the next view
    (whole,) = Survey(three_views, Design(images=20), 2000).regions(9)
    assert (len(whole.images), len(whole.map_rows), whole.at_cut.any()) == (3, len(three_views.points), False)


def test_a_change_of_colour_alone_is_a_new_scene(snapshot):
    survey = Survey(snapshot, Design(), 2000)
    assert survey.still_shows(replace(snapshot, revision=9))
    assert not survey.still_shows(replace(snapshot, revision=9, colors=snapshot.colors[:, ::-1]))
    assert not survey.still_shows(replace(snapshot, epoch=snapshot.epoch + 1))


def test_scattered_noise_is_no_new_scene_but_as_many_points_in_one_patch_are(snapshot):
    survey, count = Survey(snapshot, Design(), 2000), 40
    scattered = np.random.default_rng(0).choice(len(snapshot.points), count, replace=False)
    patch = np.argsort(np.linalg.norm(snapshot.points - (1.2, 0, 0), axis=1))[:count]
    for rows, is_same in ((scattered, True), (patch, False)):
        points = snapshot.points.copy()
        points[rows, 2] -= 0.03
        assert survey.still_shows(replace(snapshot, revision=9, points=points)) == is_same


def test_a_picks_confidence_falls_with_doubt_a_missing_mask_or_a_cut(hall):
    reading = Reading(hall, SimpleNamespace(network=SimpleNamespace(design=Design())), Settings(max_superpoints=20))
    (region,) = reading.survey.regions(1)
    inner, cut = np.flatnonzero(~region.at_cut)[0], np.flatnonzero(region.at_cut)[0]

    def confidences(*chosen, chance=1.0):
        chances = torch.zeros(len(chosen), 20)
        for row, ids in enumerate(chosen):
            chances[row, ids] = chance
        reply = SimpleNamespace(phrases=["thing"] * len(chosen), mask_logits=chances.logit())
        return [round(pick.confidence, 2) for pick in reading.picks(region, reply)]

    assert confidences([inner]) == confidences([inner], [inner]) == [1]
    assert confidences([inner], chance=0.41) == [0.41]
    assert confidences([inner], chance=0.39) == confidences() == []
    assert confidences([], [inner]) == [0]
    assert confidences([inner, cut]) == [0.4]
    assert "% of the map" in reading.caveat([region])
