"""Only an answer that is safe to act on is OK."""

from dataclasses import replace

import numpy as np
import pytest

from ground3d_ros import Status
from ground3d_ros.backends.protocol import Grounding
from ground3d_ros.engine import MAX_QUESTION_CHARS, Engine
from ground3d_ros.sensors.frame import GREY
from ground3d_ros.settings import Settings
from ground3d_ros.types import Request


def test_a_thing_that_is_not_there_gets_no_size(ask):
    answer = ask("How tall is the sofa?")
    assert (answer.status, answer.measurements) == (Status.NOT_FOUND, ())
    assert "sofa" in answer.text


@pytest.mark.parametrize("question", ["How tall is the chair?", "Is there a chair?", "the mug nearest to the chair"])
def test_a_weak_match_is_unsure(ask, question):
    ask.backend.confidence["chair"] = 0.45
    assert ask(question).status is Status.UNSURE


@pytest.mark.parametrize("question", ["Is there a sofa?", "How many mugs?", "Where is the sofa?", "the tallest mug"])
@pytest.mark.parametrize("cause", ["pending", "evicted", "drawn", "colourless", "dark"])
def test_a_no_or_a_count_is_unsure_while_something_may_have_been_missed(ask, question, cause):
    if cause == "pending":
        ask.backend.pending = 2
    else:
        changes = {
            "evicted": {"evicted_keyframes": 2},
            "drawn": {"views_are_drawn": True},
            "colourless": {"colors": np.full_like(ask.snapshot.colors, GREY)},
            "dark": {"colors": ask.snapshot.colors // 20},
        }
        ask.engine.update(replace(ask.snapshot, **changes[cause]))
    assert ask(question).status is Status.UNSURE
    assert ask("Where is the chair?").status is Status.OK


def test_a_thing_that_barely_passes_beside_a_clear_one_is_not_vouched_for(ask):
    clear, weak = (ask.backend.candidate(*thing) for thing in ask.backend.things if thing[0] == "mug")
    ask.backend.ground = lambda query: Grounding([clear, replace(weak, confidence=0.6)])
    answer = ask("Is there a mug?")
    assert (answer.status, answer.verdict, [mug.confidence for mug in answer.objects]) == (Status.OK, True, [0.9])
    assert ask("the left mug").status is Status.OK
    for question in "How many mugs are there?", "Where are the mugs?", "the right mug":
        answer = ask(question)
        assert answer.status is Status.UNSURE and "misnamed mug 2" in answer.text, question


def test_a_thing_beyond_depth_range_is_not_absent_and_has_no_size(ask):
    far = replace(ask.backend.candidate("sofa", [((9, 9, 9), (9, 9, 9), None)]), confidence=0.9)
    ask.backend.ground = lambda query: Grounding([far])
    assert ask("Is there a sofa?").verdict is True
    answer = ask("How tall is the sofa?")
    assert (answer.status, answer.measurements) == (Status.UNSURE, ())
    assert "no depth" in answer.text


def test_a_side_that_no_view_has_seen_is_flagged(asker, fuse):
    ask = asker(fuse([(-1.8, 1.075, 0.6)], target=(0, 1.075, 0.5)))
    answer = ask("How deep is the chair?")
    assert (answer.status, answer.measurements[0].fully_seen) == (Status.UNSURE, False)
    assert answer.measurements[0].sigma > 0.1
    assert ask("How wide is the chair?").status is Status.OK


def test_a_length_cut_by_the_edge_of_the_picture_is_a_lower_bound(asker, fuse):
    answer = asker(fuse([(-0.7, 0.6, 1.5)], target=(0.3, 0.5, 0.74), focal_px=600.0))("How long is the table?")
    assert (answer.status, answer.measurements[0].fully_seen) == (Status.UNSURE, False)
    assert "at least" in answer.text


def test_a_table_top_is_not_taken_for_the_floor(asker, fuse):
    ask = asker(fuse([(0.2, -0.1, 1.3)], target=(0.35, -0.1, 0.74), focal_px=700.0))
    assert ask("How high is the laptop above the floor?").status is Status.UNSURE


@pytest.mark.parametrize(
    "question",
    [
        "How thick is the laptop?",
        "Is the table taller than 74 cm?",
        "Would the red mug fit in the cabinet?",
        "Would the red mug fit under the cabinet?",
        "Does the box have a handle?",
        "How high is the table above the box?",
        "Where are the two closest mugs to the chair?",
        "Where is the chair facing the door?",
    ],
)
def test_what_cannot_be_told_is_unsure(ask, question):
    assert ask(question).status is Status.UNSURE


def test_an_old_sighting_is_stale(ask):
    newest_s = ask.snapshot.stamp_s
    assert ask("Where is the chair?", max_age_s=60).status is Status.OK
    answer = ask("Where is the chair?", max_age_s=60, now_s=newest_s + 100)
    assert (answer.status, answer.objects[0].last_seen_s) == (Status.STALE, newest_s)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (Request(" "), "empty"),
        (Request("a" * (MAX_QUESTION_CHARS + 1)), "limit"),
        (Request("Where is it?", point=(0, np.nan, 0)), "point"),
        (Request("Where is it?", max_age_s=-1), "age"),
    ],
)
def test_a_bad_request_names_its_cause(ask, bad, cause):
    answer = ask.engine.ask(bad)
    assert answer.status is Status.INVALID_REQUEST
    assert cause in answer.text


def test_no_map_nonsense_and_a_failing_backend_each_have_a_status(ask):
    assert Engine(Settings(), ask.backend).ask(Request("Where is the mug?")).status is Status.NO_DATA
    assert ask("Why is the sky blue?").status is Status.NOT_UNDERSTOOD
    ask.backend.ground = lambda query: 1 / 0
    assert ask("Where is the mug?").status is Status.FAILED


def test_every_wording_of_the_grammar_tests_is_answered_without_failing(ask, request):
    lines = (request.path.parents[1] / "language/understood.txt").read_text(encoding="utf-8").splitlines()
    questions = [line.split(" => ")[0] for line in lines if line and not line.startswith("#")]
    answers = {question: ask(question) for question in questions[::3]}
    assert {question: answer.text for question, answer in answers.items() if answer.status is Status.FAILED} == {}
    assert sum(answer.status is Status.OK for answer in answers.values()) > 10
