from dataclasses import replace

import pytest

from ground3d_ros import Status


def height_m(answer):
    assert answer.status is Status.OK, answer.text
    return pytest.approx(answer.measurements[0].value, abs=0.01)


def test_a_follow_up_settles_an_ambiguous_question(ask):
    answer = ask("How tall is the mug?")
    assert (answer.status, len(answer.objects)) == (Status.AMBIGUOUS, 2)
    assert height_m(ask("the left one")) == 0.1
    assert height_m(ask("and the other one?")) == 0.14
    assert "cm" not in ask("in inches?").text
    assert height_m(ask("and the table?")) == 0.74


def test_it_stays_ambiguous_until_one_is_chosen(ask):
    ask("Where is the mug?")
    assert ask("How tall is it?").status is Status.AMBIGUOUS
    assert height_m(ask("the blue one")) == 0.14


def test_it_and_its_part(ask):
    cabinet = ask("Where is the cabinet?").objects[0]
    assert height_m(ask("How tall is it?")) == 0.5
    handle = ask("Where is its handle?").objects[0]
    assert handle.label == "handle"
    assert handle.id != cabinet.id
    assert ask("How wide is it?").objects[0].id == handle.id


def test_conversations_are_apart(ask):
    ask("Where is the table?", "one")
    ask("Where is the chair?", "two")
    assert height_m(ask("How tall is it?", "one")) == 0.74
    ask("Where is the chair?", "")
    assert ask("How tall is it?", "").status is Status.NOT_UNDERSTOOD


@pytest.mark.parametrize("between", ["Where is the sofa?", "Is there a sofa?", "Why is the sky blue?"])
def test_it_does_not_reach_back_past_a_question_that_found_nothing(ask, between):
    ask("Where is the table?")
    ask(between)
    assert ask("Pick it up").objects == ()


def test_ids_hold_across_wordings_and_a_growing_map(ask, fuse):
    ask.engine.update(replace(fuse([(-1.8, 0.0, 1.3)]), epoch=ask.snapshot.epoch))
    chair, mug = (ask(question).objects[0].id for question in ("the chair", "the red mug"))
    ask.engine.update(ask.snapshot)
    assert ask("something to sit on").objects[0].id == chair
    assert ask("the left mug").objects[0].id == mug
    assert height_m(ask("How tall is it?", "", object_id=mug)) == 0.1


def test_an_id_does_not_answer_for_another_name(ask):
    chair = ask("the chair").objects[0].id
    assert ask("How tall is the mug?", object_id=chair).status is Status.UNSURE
    assert ask("How tall is it?", object_id=999).status is Status.NOT_FOUND


@pytest.mark.parametrize("change", ["removed", "reset"])
def test_a_thing_that_has_left_the_map_is_not_it_any_more(ask, change):
    chair = ask("Where is the chair?").objects[0].id
    if change == "removed":
        ask.backend.hidden.add("chair")
    else:
        ask.engine.update(replace(ask.snapshot, epoch=ask.snapshot.epoch + 1))
    assert ask("How tall is it?").status is Status.NOT_FOUND
    assert ask("How tall is it?", object_id=chair).status is Status.NOT_FOUND


@pytest.mark.parametrize("choice", ["the blue one", "the blue mug", "the right mug", "mug {id}", "object {id}"])
def test_ways_to_choose(ask, choice):
    blue = ask("the blue mug", "").objects[0].id
    ask("How tall is the mug?")
    ask("gibberish why why")
    assert height_m(ask(choice.format(id=blue))) == 0.14


def test_a_number_that_was_never_listed_is_no_id(ask):
    assert ask(f"How tall is chair {ask('the chair', '').objects[0].id}?").status is Status.NOT_FOUND


def test_another_question_is_no_choice(ask):
    ask("Pick up the mug")
    assert ask("Where is the laptop?").grasps == ()


def test_a_question_asked_again_keeps_what_it_meant(ask):
    ask("Where is the chair?")
    assert ask("How far is it from the mug?").status is Status.AMBIGUOUS
    assert ask("the blue one").measurements[0].value == pytest.approx(1.22, abs=0.02)
    ask("Where is the chair?")
    ask("How far is the box from it?")
    assert [thing.label for thing in ask("and the cabinet?").objects] == ["cabinet", "chair"]


def test_a_question_asked_again_keeps_its_clause(ask):
    assert ask("Is there a mug on the table?").verdict is True
    assert ask("and a chair?").verdict is False
    ask("What is on the cabinet?")
    assert len(ask("and the table?").objects) == 3


@pytest.mark.parametrize(
    ("first", "then", "status"),
    [
        ("Where is the chair facing the door?", "Pick it up", Status.UNSURE),
        ("How tall is the chair facing the door?", "in inches?", Status.UNSURE),
        ("How tall is the mug?", "in inches?", Status.AMBIGUOUS),
        ("What is left of the mug?", "the left one", Status.OK),
    ],
)
def test_doubt_lasts_until_it_is_settled(ask, first, then, status):
    assert ask(first).status is not Status.OK
    assert ask(then).status is status


def test_a_failed_question_is_still_the_last_one(ask):
    ask("Pick up the red mug")
    ask("How tall is the sofa?")
    assert height_m(ask("and the table?")) == 0.74


def test_an_id_does_not_pass_over_the_description(ask):
    blue = ask("the blue mug").objects[0].id
    assert ask("Is there a mug on the cabinet?", object_id=blue).verdict is False
    assert ask("How tall is the red mug?", object_id=blue).status is Status.NOT_FOUND
