"""What a restored map may say, and dialogues within their budget."""

import pytest

from benchmarks import home
from ground3d_ros.engine import UNCONFIRMED, Engine
from ground3d_ros.mapping.budget import budget_of
from ground3d_ros.mapping.changes import Trust
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.settings import Settings
from ground3d_ros.types import Request, Status

SMALL = Settings(memory_budget_mb=20)
WHERE = "Where is the table?"


@pytest.fixture(scope="module")
def snapshot():
    mapper = Mapper(Settings(voxel_size_m=0.04))
    for base in (home.base_at(1.5, 0), *home.TOUR):
        mapper.integrate(home.view_from(base))
    return mapper.snapshot()


@pytest.fixture
def engine(snapshot):
    engine = Engine(SMALL, home.PaintBackend())
    engine.update(snapshot)
    return engine


@pytest.mark.parametrize("trust", [Trust.UNCHECKED, Trust.DOUBTED])
@pytest.mark.parametrize(
    "request_",
    [
        Request("go to the table"),
        Request(WHERE, goals=True, grasps=True),
        Request(WHERE, max_age_s=1.0, now_s=1e6),
    ],
)
def test_an_unconfirmed_map_gives_no_target(engine, trust, request_):
    assert engine.ask(request_).goals
    answer = engine.ask(request_, trust)
    assert (answer.status, answer.goals, answer.grasps, answer.collision_shapes) == (Status.UNSURE, (), (), ())
    assert answer.objects and UNCONFIRMED in answer.text


def test_it_describes_what_it_holds_until_frames_speak_against_it(engine):
    trusted, unchecked, doubted = (engine.ask(Request("How tall is the table?"), trust) for trust in Trust)
    assert (unchecked.status, unchecked.text) == (Status.OK, trusted.text) and doubted.status is Status.UNSURE


def test_it_means_nothing_once_its_dialogue_is_evicted(engine):
    for name in ("silent", "talking"):
        assert engine.ask(Request(WHERE, name)).status is Status.OK
    for number in range(60):
        engine.ask(Request("How tall is it?", "talking" if number % 4 == 0 else f"caller {number}"))
    held, evicted = engine.memory_use()
    assert 0 < held["dialogue"] <= budget_of(SMALL).dialogue_bytes and evicted["dialogues"]
    silent, talking = (engine.ask(Request("How tall is it?", name)) for name in ("silent", "talking"))
    assert talking.status is Status.OK and silent.status is not Status.OK and not silent.objects


def test_ids_that_an_earlier_process_gave_out_are_not_used_again(engine):
    engine.skip_ids(40)
    assert engine.ask(Request(WHERE)).objects[0].id > 40
    assert engine.ask(Request("How tall is it?", object_id=1)).status is Status.NOT_FOUND
