"""The metrics on known values, and the evaluation on answers of known worth."""

import json
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from ground3d_ros.geometry.boxes import upright_box
from ground3d_ros.mapping.build import build_map
from ground3d_ros.models.point_language.chat import without_tags
from ground3d_ros.settings import Settings
from ground3d_ros.training.evaluation import evaluate, write_ply
from ground3d_ros.training.metrics import lengths_m, number_scores
from ground3d_ros.training.samples import Entry
from ground3d_ros.types import Answer, GroundedObject, Status


def test_the_papers_worked_example():
    assert number_scores([1.78, 0.78, 0.53], [2.1, 0.9, 0.7]) == pytest.approx((0.2181, 2 / 3), abs=1e-4)
    assert number_scores([2.0, 0.0, 1.0], [2.0]) == (0.5, 0.5)
    assert number_scores([0.0], [1.0]) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.31 m x 22 cm x 20mm", [0.31, 0.22, 0.02]),
        ("30 x 20 centimeters, 1 meter away", [0.3, 0.2, 1]),
        ("2 mugs on 1 mat", []),
    ],
)
def test_lengths_are_read_from_text(text, expected):
    assert lengths_m(text) == pytest.approx(expected)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text("0123456789. xcm", max_size=400))
def test_any_text_gives_finite_lengths(text):
    assert np.isfinite(lengths_m(text)).all()


def oracle(snapshot, say, marks):
    """Gives the true masks if it `marks`, and the true answer as `say` changes it."""

    @contextmanager
    def opener(sample, _):
        by_question = {one.question: one for (one,) in sample.dialogues}

        def ask(question, **_):
            one, cloud = by_question[question], sample.cloud
            masks = [own for target in one.targets if marks and (own := sample.points_of(target)).any()]
            clouds = [(cloud.points[own], cloud.colors[own]) for own in masks]
            objects = tuple(GroundedObject(1, "thing", 1, upright_box(pair[0]), *pair, 0) for pair in clouds)
            return Answer(Status.OK, "Here.", objects=objects, model_text=say(without_tags(one.answer)))

        yield SimpleNamespace(ask=ask, snapshot=snapshot)

    return opener


def test_right_and_wrong_answers_score_as_they_should(samples, tmp_path, monkeypatch):
    monkeypatch.setattr("ground3d_ros.training.worst.CASES", 2)
    talks = [talk for talk in samples[-1].dialogues if len(talk) == 1 and talk[0].task != "distance_estimation"]
    sample = replace(samples[-1], dialogues=[(replace(one, question=f"<b>{one.question}"),) for (one,) in talks])
    listed, fine = [Entry("view", lambda: sample)], Settings(voxel_size_m=0.002)
    snapshot = build_map(sample.recording, Settings(voxel_size_m=0.03))

    right = {name: value for name, (value, _) in evaluate(listed, fine, opener=oracle(snapshot, str, True)).items()}
    for name in ("miou_unsnapped", "generated_delta", "exact_match", "bleu4", "rouge_l"):
        assert right[name] == pytest.approx(100), name
    assert right["generated_ape"] == 0
    assert right["measured_ape"] < 10
    assert right["cider"] > 500

    in_cm = oracle(snapshot, lambda text: text.replace(" m", " cm"), False)
    wrong = {name: value for name, (value, _) in evaluate(listed, fine, folder=tmp_path, opener=in_cm).items()}
    assert (wrong["miou"], wrong["acc@0.25"], wrong["generated_gm_delta"], wrong["ok_is_right"]) == (0, 0, 0, 0)
    assert (wrong["generated_ape"], wrong["measured_ape"], wrong["invented"]) == pytest.approx((99, 100, 100))
    page = (tmp_path / "worst.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert page.count("<img") == len(list(tmp_path.glob("worst_*.jpg"))) == 2
    assert len([json.loads(line) for line in (tmp_path / "answers.jsonl").read_text().splitlines()]) == len(talks)


def test_a_sample_without_a_frame_is_opened_where_it_lies(samples, tmp_path):
    snapshot = build_map(write_ply(samples[0], tmp_path / "cloud.ply"), Settings(max_keyframes=1))
    assert cKDTree(snapshot.points).query(samples[0].cloud.points)[0].max() < 0.02
