import contextlib
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.language import labelled, sets
from ground3d_ros.language.notation import notation
from ground3d_ros.language.parser import MAX_CHARS, parse
from ground3d_ros.language.plan import Constraint, Intent, NotUnderstoodError, Plan, Rank, Reference, Relation, Target
from ground3d_ros.types import Quantity

HERE = Path(__file__).parent
UNDERSTOOD = labelled(HERE / "understood.txt")
REFUSED = (HERE / "refused.txt").read_text(encoding="utf-8").splitlines()[1:]
FRAMES = {
    "where is the {}?": "find {}",
    "how tall is the {}": "measure height {}",
    "how far is the {} from the mug": "measure gap {} ; mug",
    "is the mug left of the {}": "verify mug | left_of({})",
    "is the {} closer to the camera than the mug": "compare {} ; mug #distance+",
    "can you see a {} here": "exists a {}",
    "would the {} fit on the shelf": "fits {} | on(shelf)",
    "pick up the {}": "pick {}",
}


def read(question):
    try:
        return notation(parse(question))
    except NotUnderstoodError:
        return "refused"


def is_right(case):
    try:
        return case.is_right(parse(case.question))
    except NotUnderstoodError:
        return False


def test_a_question_on_a_part_and_its_width_is_one_plan():
    handle = Target("handle", part_of=Target("drawer", reference=Reference.IT))
    assert parse("Which handle opens that drawer, and how wide is it?") == Plan(
        Intent.MEASURE, (handle,), (Quantity.WIDTH,)
    )


def test_sentences_of_a_description_add_up():
    chair = Target("chair", colors=("brown",), constraints=(Constraint(Relation.LEFT_OF, (Target("table"),)),))
    assert parse("this is a brown chair. it is left of the table") == Plan(Intent.FIND, (chair,))


def test_closer_to_the_camera_compares_distances():
    plan = parse("Is the sofa closer to the camera than the lamp?")
    assert plan == Plan(Intent.COMPARE, (Target("sofa"), Target("lamp")), rank=Rank(Quantity.DISTANCE))


def test_the_development_questions_get_their_plans():
    assert {case.question: read(case.question) for case in UNDERSTOOD if not is_right(case)} == {}


def test_what_has_no_plan_is_refused():
    assert {question: got for question in REFUSED if (got := read(question)) != "refused"} == {}


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("pick up the mug and put it on the table", "put it on the table"),
        ("how tall is the chair in yards", "in yards"),
        ("how tall is the chair and what colour is it", "what colour is it"),
        ("go to the kitchen", "kitchen"),
    ],
)
def test_a_refusal_names_the_words(question, words):
    with pytest.raises(NotUnderstoodError, match=f'"{words}"'):
        parse(question)


@pytest.mark.parametrize("clause", ["in the corner", "facing the window", "that my aunt gave me", "in the kitchen"])
def test_a_clause_that_cannot_be_tested_is_named_or_refused(clause):
    assert parse(f"find the chair {clause}").unchecked == (clause,)
    for frame in FRAMES:
        with contextlib.suppress(NotUnderstoodError):
            assert clause in " ".join(parse(frame.format(f"chair {clause}")).unchecked)


@pytest.mark.parametrize(
    "noun",
    [
        *("spam can", "can", "can opener", "night stand", "floor mat", "power drill", "dresser mirror", "tape measure"),
        *("blinds", "clothes", "scissors", "lens", "cactus", "lighter", "chess set", "guitar pick", "toy robot"),
        *("roomba", "kinect", "trivet", "pate", "zorblax", "ps5", "post-it note", "fire exit sign", "bottle of water"),
    ],
)
def test_a_noun_passes_through_whole(noun):
    assert [read(frame.format(noun)) for frame in FRAMES] == [plan.format(noun) for plan in FRAMES.values()]


@pytest.mark.parametrize(
    ("plural", "noun"),
    [("books", "book"), ("drawers", "drawer"), ("knives", "knife"), ("bookshelves", "bookshelf"), ("tvs", "tv")],
)
def test_number_comes_from_the_noun_and_not_the_verb(plural, noun):
    assert parse(f"Where is the {plural}?").targets == (Target(noun, plural=True),)
    assert parse(f"Where are the {noun}?").targets == (Target(noun),)


@pytest.mark.parametrize("word", ["weight", "eight", "light"])
def test_a_real_word_is_not_mended_into_another_question(word):
    assert read(f"what is the {word} of the chair") == "refused"


def test_case_spacing_and_keyboards_change_nothing():
    for case in UNDERSTOOD[::4]:
        typed = "\ufeff " + case.question.upper().replace(" ", " \u00a0").replace("'", "\u2019") + "\r\n"
        assert read(typed) == read(case.question)


def test_a_slip_in_one_word_rarely_changes_the_plan():
    rng = random.Random(0)
    kept = []
    for case in UNDERSTOOD[::2]:
        if words := list(re.finditer("[a-z]{5,}", case.question)):
            word = rng.choice(words)
            at, text = rng.randrange(word.start() + 1, word.end() - 1), case.question
            kept.append(read(text[:at] + text[at + 1] + text[at] + text[at + 2 :]) == read(text))
    assert sum(kept) / len(kept) > 0.85


@pytest.mark.parametrize(
    "question",
    ["", "?!", "x" * (MAX_CHARS + 1), "mug " * 200, "mug" + " on box" * 59, "the mug" + " near the box" * 20],
    ids=["empty", "marks", "characters", "words", "nesting", "things"],
)
def test_past_a_limit_a_question_is_refused(question):
    assert read(question) == "refused"


WORDS = sorted({word for case in UNDERSTOOD for word in case.question.split()})


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.text(max_size=60) | st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join))
def test_any_text_gives_a_well_formed_plan_or_a_refusal(question):
    with contextlib.suppress(NotUnderstoodError):
        plan = parse(question)
        assert plan.targets or plan.intent is Intent.DESCRIBE
        assert (plan.rank is not None) == (plan.intent in (Intent.CHOOSE, Intent.COMPARE))
        assert (plan.constraint is not None) == (plan.intent in (Intent.VERIFY, Intent.FITS))


def test_questions_written_by_people(data):
    cases = dict(sets(data / "questions"))
    for name, needed in (("scanrefer noun", 0.92), ("nr3d noun", 0.92), ("vsibench plan", 0.95)):
        rows = [case for case in cases[name] if case]
        right = sum(map(is_right, rows))
        assert right / len(rows) >= needed, name
