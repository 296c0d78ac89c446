"""Things of which the camera gets a glimpse, or nothing any more, or the same again."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.home import PAINTS, PaintBackend
from ground3d_ros import Status
from ground3d_ros.backends.protocol import Grounding
from ground3d_ros.engine import Engine
from ground3d_ros.mapping.budget import budget_of
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.settings import Settings
from ground3d_ros.types import Request

BOX = ((-0.2, -0.15, 0.0), (0.2, 0.15, 0.3), PAINTS["box"])
MUGS = [((-0.04, y - 0.04, 0.0), (0.04, y + 0.04, 0.1), PAINTS["mug"]) for y in (-0.5, 0.5)]
COARSE = Settings(voxel_size_m=0.02)


class Watcher:
    def __init__(self):
        self.mapper, self.engine = Mapper(COARSE), Engine(COARSE, PaintBackend())

    def see(self, frames):
        for frame in frames:
            assert self.mapper.integrate(replace(frame, stamp_s=float(self.mapper.revision)))
        self.engine.update(self.mapper.snapshot())

    def ask(self, question, **request):
        return self.engine.ask(Request(question, **request))


def test_a_thing_in_one_frame_alone_goes_from_the_answers_though_it_made_the_keyframe(room):
    watcher = Watcher()
    watcher.see([room.frame([BOX, MUGS[0]])])
    assert watcher.ask("Is there a mug?").verdict is True
    watcher.see([room.frame([BOX])] * 10)
    assert [watcher.ask(f"Is there a {name}?").verdict for name in ("mug", "box")] == [False, True]


def test_a_thing_taken_from_before_nothing_stays_with_when_it_was_last_seen(room):
    watcher, before, after = Watcher(), room.frame([BOX]), room.frame([])
    no_return = np.where((before.color == BOX[2]).all(axis=-1), np.float32(0), after.depth_m)
    watcher.see([before] * 3 + [replace(after, depth_m=no_return)] * 12)
    answer = watcher.ask("Where is the box?", max_age_s=5.0)
    assert (answer.status, answer.objects[0].last_seen_s) == (Status.STALE, 2.0)


def test_a_second_lap_from_other_places_changes_no_count_and_no_id(room):
    watcher, rng, places = Watcher(), np.random.default_rng(0), {}
    for lap in (room.orbit(8)[::2], room.orbit(8)[1::2]):
        watcher.see(room.frame([BOX, *MUGS], pose, noise=rng) for pose in lap)
        things = [thing for name in ("mugs", "boxes") for thing in watcher.ask(f"How many {name} are there?").objects]
        found = {thing.id: thing.box.center for thing in things}
        places = places or found
        assert len(found) == 3 and found.keys() == places.keys()
        assert all(np.linalg.norm(found[known] - places[known]) < 0.03 for known in places)


def test_the_things_longest_not_spoken_of_are_forgotten_within_the_budget(ask):
    settings, chair = Settings(memory_budget_mb=20), ask.backend.candidate(*ask.backend.things[-1])
    engine, ids = Engine(settings, ask.backend), []
    engine.update(ask.snapshot)
    for step in range(14):
        found = Grounding([replace(chair, points=np.add(chair.points, (step, 0, 0)))])
        ask.backend.ground = lambda _, found=found: found
        ids.append(engine.ask(Request("Is there a chair?")).objects[0].id)
    held, evicted = engine.memory_use()
    assert len(set(ids)) == 14 and evicted["objects"] and held["dialogue"] <= budget_of(settings).dialogue_bytes
    statuses = [engine.ask(Request("Where is it?", object_id=each)).status for each in (ids[0], ids[-1])]
    assert statuses == [Status.NOT_FOUND, Status.OK]


@pytest.mark.parametrize("count", [3, 8, 20])
@pytest.mark.parametrize("question", ["How tall is the chair?", "How wide is the chair?", "How big is the chair?"])
def test_a_few_points_give_no_confident_size(ask, count, question):
    chair = ask.backend.candidate(*ask.backend.things[-1])
    patch = np.argsort(np.linalg.norm(chair.points - (-0.1, 1.1, 0.5), axis=1))[:count]
    ask.backend.ground = lambda _: Grounding([replace(chair, points=chair.points[patch], colors=chair.colors[patch])])
    answer = ask(question)
    assert answer.status is Status.UNSURE
    assert [len(thing.points) for thing in answer.objects] == [count] * (count >= 8)
    assert all(side.sigma > 0.005 for side in answer.measurements)


def test_one_face_gives_no_sure_length(room):
    watcher, tall = Watcher(), ((-0.2, -0.15, 0.0), (0.2, 0.15, 1.2), PAINTS["box"])
    watcher.see([room.frame([tall], room.pose((-1.5, 0, 0.6), (0, 0, 0.5)))])
    assert watcher.ask("How long is the box?").status is Status.UNSURE


def test_one_face_does_give_the_length_of_what_hangs_on_a_wall(room):
    watcher, picture = Watcher(), ((1.97, -0.4, 1.0), (2.0, 0.4, 1.5), PAINTS["box"])
    watcher.see([room.frame([picture], room.pose((0, 0, 1.25), (2, 0, 1.2)))])
    answer = watcher.ask("How long is the box?")
    assert (answer.status, answer.measurements[0].value) == (Status.OK, pytest.approx(0.8, abs=0.03))


def test_an_id_stays_with_its_thing_when_the_map_moves_by_the_way_to_its_neighbour(room):
    watcher, jump = Watcher(), np.eye(4)
    jump[1, 3] = 0.3
    mugs = [((-0.04, y - 0.04, 0.0), (0.04, y + 0.04, top), PAINTS["mug"]) for y, top in ((0, 0.1), (0.3, 0.16))]
    frame = room.frame(mugs)
    watcher.see([replace(frame, map_from_odom=np.eye(4))] * 3)
    tall = watcher.ask("the tallest mug").objects[0].id
    watcher.see([replace(frame, map_from_camera=jump @ frame.map_from_camera, map_from_odom=jump)] * 6)
    assert watcher.mapper.shifts
    answer = watcher.ask("How tall is it?", object_id=tall)
    assert answer.objects[0].id == tall and answer.measurements[0].value == pytest.approx(0.16, abs=0.02)
