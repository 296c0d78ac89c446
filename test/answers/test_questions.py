import numpy as np
import pytest

from ground3d_ros import Quantity, Status
from ground3d_ros.answers import wording


@pytest.mark.parametrize(
    ("question", "quantity", "truth_m"),
    [
        ("How tall is the table?", Quantity.HEIGHT, 0.74),
        ("How long is the table?", Quantity.LENGTH, 1.2),
        ("How wide is the table?", Quantity.WIDTH, 1.2),
        ("How deep is the table?", Quantity.DEPTH, 0.7),
        ("How tall is the red mug?", Quantity.HEIGHT, 0.1),
        ("How thick is the table?", Quantity.THICKNESS, 0.7),
        ("How wide is the cabinet's handle?", Quantity.WIDTH, 0.2),
        ("How far is the chair from the table?", Quantity.GAP, 0.25),
        ("How far apart are the two mugs?", Quantity.GAP, 0.72),
        ("How far is the chair from the nearest wall?", Quantity.GAP, 0.7),
        ("How far away is the box?", Quantity.DISTANCE, np.hypot(1.9, 1.05)),
        ("How high is the laptop above the floor?", Quantity.ELEVATION, 0.74),
    ],
)
def test_measurements_are_true_within_their_sigma(ask, question, quantity, truth_m):
    answer = ask(question)
    measured = answer.measurements[0]
    assert (answer.status, measured.quantity) == (Status.OK, quantity), answer.text
    assert abs(measured.value - truth_m) < min(2 * measured.sigma, 0.02)
    assert np.linalg.norm(np.diff(measured.line, axis=0)) == pytest.approx(measured.value, abs=1e-4)
    assert set(measured.object_ids) <= {thing.id for thing in answer.objects}


@pytest.mark.parametrize(
    ("question", "verdict"),
    [
        ("Is there a laptop?", True),
        ("Is there a sofa?", False),
        ("Is there a green mug?", False),
        ("Is there a mug on the cabinet?", False),
        ("Is there a mug on the table?", True),
        ("Is the chair to the left of the table?", True),
        ("Is the chair to the right of the cabinet?", False),
        ("Is the laptop on the table?", True),
        ("Is the box on the table?", False),
        ("Is the table on the laptop?", False),
        ("Is the box on the floor?", True),
        ("Is the box under the table?", True),
        ("Is the chair under the table?", False),
        ("Is the laptop above the box?", True),
        ("Is the laptop in the cabinet?", False),
        ("Is the blue mug behind the laptop?", False),
        ("Is the laptop behind the blue mug?", True),
        ("Is the table between the chair and the cabinet?", True),
        ("Is the chair between the table and the cabinet?", False),
        ("Is the chair on your left?", True),
        ("Is the cabinet on your left?", False),
        ("Is the table in front of you?", True),
        ("Is the red mug closer to the camera than the laptop?", True),
        ("Is the cabinet taller than the chair?", False),
        ("Is the table taller than 50 cm?", True),
        ("Is the box red?", True),
        ("Is any mug blue?", True),
        ("Is any mug green?", False),
        ("Is anything taller than 80 cm?", True),
        ("Is any mug within 60 cm of the cabinet?", True),
        ("Is the laptop left of the mugs?", False),
        ("Is the chair left of the mugs?", True),
        ("Does the cabinet have a handle?", True),
        ("Is there a third mug?", False),
        ("Is the chair red?", False),
        ("Would the box fit on the cabinet?", True),
        ("Would the table fit on the cabinet?", False),
        ("Would the chair fit under the table?", False),
        ("Would the red mug fit under the table?", True),
        ("Would the chair fit in the box?", False),
        ("Would the red mug fit between the table and the chair?", True),
    ],
)
def test_verdicts(ask, question, verdict):
    answer = ask(question)
    assert (answer.status, answer.verdict) == (Status.OK, verdict), answer.text


@pytest.mark.parametrize(
    ("question", "label", "y_m"),
    [
        ("Where is the blue mug?", "mug", -0.41),
        ("the mug closest to the laptop", "mug", -0.41),
        ("the mug farthest from the cabinet", "mug", 0.39),
        ("the second mug from the left", "mug", -0.41),
        ("the tallest mug", "mug", -0.41),
        ("the tall mug", "mug", -0.41),
        ("the short mug", "mug", 0.39),
        ("pick up the red mug", "mug", 0.39),
        ("the mug to the left of the laptop", "mug", 0.39),
        ("something to sit on", "chair", 1.075),
        ("Which is bigger, the box or the cabinet?", "cabinet", -1.05),
        ("What is under the table?", "box", 0),
    ],
)
def test_picking_one_of_several(ask, question, label, y_m):
    answer = ask(question)
    assert (answer.status, answer.objects[0].label) == (Status.OK, label), answer.text
    assert answer.objects[0].box.center[1] == pytest.approx(y_m, abs=0.02)


def test_counting_and_listing(ask):
    assert ask("How many mugs are there?").measurements[0].value == 2
    assert ask("How many red mugs are there?").measurements[0].value == 1
    assert ask("How many sofas are there?").measurements[0].value == 0
    assert sorted(thing.label for thing in ask("What is on the table?").objects) == ["laptop", "mug", "mug"]
    assert len(ask("Describe the scene").objects) == 7


def test_values_are_metres_and_the_text_uses_the_unit_asked_for(ask):
    answer = ask("How tall is the table in inches?")
    assert answer.measurements[0].value == pytest.approx(0.74, abs=0.01)
    assert f"{answer.measurements[0].value / 0.0254:.1f} ±" in answer.text


def test_colour_and_direction_in_words(ask):
    assert ask("What colour is the chair?").text == "The chair is blue."
    assert "to the left of" in ask("Which side of the table is the chair on?").text


def test_a_point_chooses_the_thing_there(ask):
    assert ask("What is this?", point=(0.1, 0.39, 0.8)).objects[0].label == "mug"
    answer = ask("How tall is the mug?", point=(0.1, -0.41, 0.8))
    assert (answer.status, answer.measurements[0].value) == (Status.OK, pytest.approx(0.14, abs=0.01))
    assert ask("What is this?", point=(-1, 0, 2)).status is Status.NOT_FOUND


def test_a_caller_that_writes_to_an_answer_spoils_no_later_one(ask):
    before = ask("Where is the floor?").objects[0]
    center = before.box.center.copy()
    before.points[:] = 0
    assert ask("Where is the floor?").objects[0].box.center == pytest.approx(center)


@pytest.mark.parametrize("said", ["mug is", "scissors are", "glass is", "cactus is", "bag of chips is", "blinds are"])
def test_the_verb_agrees_with_the_name(said):
    assert wording.is_(said.rpartition(" ")[0]) == said
