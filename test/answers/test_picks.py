"""A language model's masks are measured as the things that they name, whatever their order."""

import pytest

from ground3d_ros import Status
from ground3d_ros.backends.protocol import Grounding, Query
from ground3d_ros.language.plan import Target


@pytest.fixture
def reply(ask):
    truth = ask.backend.ground

    def reply(question, *labels, **request):
        picks = [pick for label in labels for pick in truth(Query("", None, target=Target(label))).picks]
        ask.backend.needs_plan, ask.backend.ground = False, lambda query: Grounding(picks, "It is <p>9 m</p><SEG>.")
        return ask(question, **request)

    return reply


def test_masks_go_to_their_names(reply):
    answer = reply("How tall is the laptop on the table?", "table", "laptop")
    assert answer.objects[0].label == "laptop"
    assert (answer.model_text, "9 m" in answer.text) == ("It is 9 m.", False)
    assert reply("Is the box taller than the chair?", "chair", "box").verdict is False


def test_a_mask_by_another_name_is_measured(reply):
    answer = reply("How tall is the seat?", "chair")
    assert (answer.status, answer.measurements[0].value) == (Status.OK, pytest.approx(0.9, abs=0.01))
    assert reply("and the table?", "table").measurements[0].value == pytest.approx(0.74, abs=0.01)


@pytest.mark.parametrize(
    ("question", "labels", "status"),
    [
        ("Pick up the mug", ["mug"], Status.AMBIGUOUS),
        ("Is there a laptop under the table?", ["laptop", "table"], Status.UNSURE),
        ("How far is the box from the chair?", ["box"], Status.UNSURE),
        ("How much does the box weigh?", ["box"], Status.UNSURE),
        ("Where is the box?", [], Status.UNSURE),
    ],
)
def test_what_the_masks_do_not_settle_is_not_ok(reply, question, labels, status):
    assert reply(question, *labels).status is status


def test_masks_away_from_the_point_are_unsure(reply):
    assert reply("What is this?", "chair", point=(0.2, 0, 0.25)).status is Status.UNSURE
    assert reply("What is this?", "box", point=(0.2, 0, 0.25)).status is Status.OK
