"""Things of which the camera gets a glimpse, or nothing any more, or the same again."""

from dataclasses import replace

import numpy as np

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
