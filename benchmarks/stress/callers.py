"""Eight callers at once, each with a client and a conversation of its own."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from benchmarks.stress.rig import spread, tally
from ground3d_ros import Status
from ground3d_ros.nodes.client import SceneClient

CALLERS, ROUNDS = 8, 5
SIDES = "height", "length", "width", "depth"
TIMEOUTS_S = 0.01, 0.1, 0.5, 2.0
MOST_LATE_S = 0.5


def callers(rig):
    rig.run_all()
    tasks = list(zip(range(CALLERS), cycle(rig.options.things), cycle(SIDES)))
    with ThreadPoolExecutor(CALLERS) as pool:
        outcomes = [each for outcomes in pool.map(lambda task: list(_converse(*task)), tasks) for each in outcomes]
    statuses, own, seconds, late_s = zip(*outcomes, strict=True)
    typed = Status.FAILED not in statuses and Status.OK in statuses
    rig.claim(all(own) and typed, f"{sum(own)} of {len(own)} replies are the caller's own: {tally(statuses)}")
    rig.claim(max(late_s) < MOST_LATE_S, f"at most {max(late_s):.2f} s past a timeout; {spread(seconds)}")


def _converse(number, thing, side):
    chance = random.Random(number)
    with SceneClient() as client:
        client.wait_until_ready()

        def ask(question, timeout_s, object_id=0):
            started_s = time.monotonic()
            answer = client.ask(question, timeout=timeout_s)
            took_s = time.monotonic() - started_s
            is_own = answer.question == question and all(each.quantity == side for each in answer.measurements[:1])
            is_own &= all(object_id in (0, each.id) for each in answer.objects[:1])
            return answer, (Status(answer.status), is_own, took_s, took_s - timeout_s)

        for _ in range(ROUNDS):
            named, outcome = ask(f"What is the {side} of the {thing}?", 60)
            yield outcome
            if named.objects:
                yield ask(f"What is its {side}?", 60, named.objects[0].id)[1]
            noun = "".join(chance.choices("bdgklmnprstaeiou", k=6))  # new, so that the models must run
            yield ask(f"What is the {side} of the {noun}?", chance.choice(TIMEOUTS_S))[1]
