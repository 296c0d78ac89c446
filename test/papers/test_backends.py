"""Both backends as users reach them: through `Scene` and the command line."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from ground3d_ros import Ground3dError, Quantity, Scene, Status
from ground3d_ros.backends import create_backend, fetch_backend
from ground3d_ros.backends.protocol import Query
from ground3d_ros.cli.main import main
from ground3d_ros.language.plan import Intent, Plan
from ground3d_ros.models.checkpoints import Checkpoint
from ground3d_ros.models.point_language.generation import Reply, Speaker
from ground3d_ros.models.point_language.network import PointLanguageModel
from ground3d_ros.settings import Settings

HOW_TALL = "How tall is the crate?"


@pytest.fixture
def scene(taught, snapshot):
    return Scene(snapshot, Settings(**taught))


@pytest.fixture
def backend(taught, snapshot):
    backend = create_backend(Settings(**taught))
    backend.update(snapshot)
    return backend


@pytest.fixture
def passes(monkeypatch):
    """The number of tokens in each pass of a language model."""
    lengths, run = [], PointLanguageModel.run

    def counted(self, ids, *others, **named):
        lengths.append(len(ids))
        return run(self, ids, *others, **named)

    monkeypatch.setattr(PointLanguageModel, "run", counted)
    return lengths


def test_the_number_is_measured_and_the_models_own_comes_beside_it(scene):
    answer = scene.ask(HOW_TALL)
    assert answer.status is Status.OK, answer.text
    assert answer.model_text == "The crate is 9 m."
    assert (answer.objects[0].label, answer.measurements[0].quantity) == ("crate", Quantity.HEIGHT)
    assert answer.measurements[0].value == pytest.approx(0.3, abs=0.02)


def test_two_phrases_give_two_masks_in_the_order_of_the_reply(scene):
    answer = scene.ask("How far is the tin from the crate?")
    assert [thing.label for thing in answer.objects] == ["tin", "crate"]
    assert answer.measurements[0].value == pytest.approx(0.25, abs=0.03)


def test_a_reply_with_no_mask_selects_nothing(scene):
    answer = scene.ask("Is there a kettle?")
    assert (answer.status, answer.objects, answer.model_text) == (Status.UNSURE, (), "No.")


def test_a_follow_up_with_no_plan_is_answered_from_the_dialogue(scene):
    scene.ask(HOW_TALL)
    answer = scene.ask("Frobnicate sideways")
    assert answer.model_text == "A tin."
    assert answer.objects[0].box.center[:2] == pytest.approx((0.775, -0.225), abs=0.03)


def test_a_repeated_question_is_asked_afresh(scene, passes):
    scene.ask(HOW_TALL)
    counts = []
    for _ in range(2):
        passes.clear()
        assert scene.ask(HOW_TALL).model_text == "The crate is 9 m."
        counts.append(sum(passes))
    assert counts[0] == counts[1]


def test_the_command_line_serves_both(taught, boxes, capsys):
    options = [word for name, value in taught.items() for word in (f"--{name.replace('_', '-')}", value)]
    assert main(["ask", str(boxes), HOW_TALL, "--json", *options]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["model_text"] == "The crate is 9 m."
    assert answer["measurements"][0]["value"] == pytest.approx(0.3, abs=0.02)


def test_a_bare_cloud_is_read_without_an_image(backend, snapshot):
    backend.update(replace(snapshot, keyframes={}))
    assert [pick.label for pick in backend.ground(Query(HOW_TALL, None)).picks] == ["crate"]


@pytest.mark.parametrize("count", [1, 2, 30])
def test_a_map_of_a_few_points_is_no_crash(backend, snapshot, count):
    few = {name: getattr(snapshot, name)[:count] for name in ("points", "colors", "normals", "seen_s")}
    backend.update(replace(snapshot, **few))
    assert all(len(pick.points) <= count for pick in backend.ground(Query(HOW_TALL, None)).picks)


def test_the_scene_is_read_once_and_again_only_when_it_changes(backend, snapshot, passes):
    def tokens_read(snapshot):
        passes.clear()
        backend.update(snapshot)
        backend.ground(Query(HOW_TALL, None))
        return sum(passes)

    first, further = tokens_read(snapshot), tokens_read(snapshot)
    assert further < first
    jitter = np.random.default_rng(0).normal(0, 0.001, snapshot.points.shape).astype(np.float32)
    assert tokens_read(replace(snapshot, revision=2, points=snapshot.points + jitter)) == further
    moved = snapshot.points + np.float32([0, 0.05, 0]) * (snapshot.points[:, 2:] > 0.2)
    assert tokens_read(replace(snapshot, revision=3, points=moved)) > further


def test_weights_load_once_per_process(backend, taught, monkeypatch):
    monkeypatch.setattr(Checkpoint, "load", lambda *_: pytest.fail("loaded again"))
    create_backend(Settings(**taught))
    fetch_backend(Settings(**taught))


def test_a_cut_reply_says_so(taught, snapshot):
    answer = Scene(snapshot, Settings(**taught, max_reply_tokens=2)).ask(HOW_TALL)
    assert answer.status is Status.UNSURE
    assert "max_reply_tokens" in answer.text


def test_of_several_views_the_one_whose_reply_has_points_answers_and_says_so(ground3d, three_views, monkeypatch):
    asked = []

    def mark_red(_, scene, *__):
        asked.append(scene)
        cloud = scene.cloud
        is_red = np.bincount(cloud.superpoints, cloud.colors[:, 0] > 200) > cloud.sizes / 2
        return Reply((), "<p>crate</p>", True, 0.5, ("crate",), torch.tensor(np.where(is_red, 9.0, -9.0))[None])

    monkeypatch.setattr(Speaker, "reply", mark_red)
    scene = Scene(three_views, Settings(**ground3d))
    for point, views, caveat in ((None, 3, "in 3 parts"), ((0.8, 0.2, 0.3), 1, "% of the map.")):
        asked.clear()
        answer = scene.ask(HOW_TALL, point=point)
        assert answer.objects[0].box.center[:2] == pytest.approx((0.8, 0.2), abs=0.03)
        assert (len(asked), caveat in answer.text) == (views, True)


def test_a_point_tells_fase3d_which_thing_is_meant(fase3d, snapshot):
    backend = create_backend(Settings(**fase3d))
    backend.update(snapshot)
    for place, label in (((0.77, -0.22, 0.15), "tin"), ((0.8, 0.2, 0.3), "crate")):
        (pick,) = backend.ground(Query("Describe this object.", None, point=place)).picks
        assert pick.label == label
        assert np.linalg.norm(pick.points - place, axis=1).min() < 0.02


def test_a_point_far_from_the_map_is_refused(scene):
    assert "nearest mapped surface" in scene.ask(HOW_TALL, point=(1e300, 0, 0)).text


def test_dense_captions_give_each_proposal_its_points_and_its_caption(fase3d, snapshot):
    backend = create_backend(Settings(**fase3d))
    backend.update(snapshot)
    picks = backend.ground(Query("Describe the scene.", Plan(Intent.DESCRIBE))).picks
    assert len(picks) > 2
    assert sum(len(pick.points) for pick in picks) == len(snapshot.points)
    assert {"A tin.", "A crate."} <= {pick.label for pick in picks}
    answer = Scene(snapshot, Settings(**fase3d)).ask("Describe the scene.")
    assert {"A tin.", "A crate."} <= {thing.label for thing in answer.objects}


def test_a_checkpoint_of_the_other_backend_is_named(fase3d):
    with pytest.raises(Ground3dError, match="for the backend fase3d, not ground3d"):
        create_backend(Settings(**fase3d | {"backend": "ground3d"}))
