"""Kills, resets, evictions and wrong clocks under a running camera."""

import time
from concurrent.futures import ThreadPoolExecutor

from rosgraph_msgs.msg import Clock

from benchmarks.stress.rig import PARTS, tally
from ground3d_ros import Status, srv
from ground3d_ros.nodes.messages import time_message

DOWN_S = 8.0
RESETS = 4
SKEW_S = 1000.0
FOLLOW_UP = "How wide is it?"


def restarts(rig):
    rig.run_all()
    for part in PARTS:
        rig.client.wait_until_ready(all_keyframes=True)
        rig.client.save_map()
        with ThreadPoolExecutor(1) as caller:
            caught = caller.submit(rig.client.ask, f"Where is the {part}ophone?", timeout=3)  # new, and so slow
            time.sleep(0.05)
            rig.kill(part)
            time.sleep(DOWN_S)
        meanwhile = rig.client.ask(rig.question, timeout=1, observed_after=time.time())
        looks = rig.log("query").count("Understood a keyframe")
        rig.start(part)
        back_s = rig.wait_for_answer()
        looks = rig.log("query").count("Understood a keyframe") - looks
        rig.claim(
            meanwhile.status in (Status.TIMEOUT, Status.NOT_READY, Status.NO_DATA),
            f"{part} killed: {Status(caught.result().status).name} in mid-question,"
            f" then {Status(meanwhile.status).name}"
            f"; a fresh answer {back_s:.1f} s after its restart, with {looks} keyframes understood anew",
        )


def resets(rig):
    rig.run_all()
    rig.client.wait_until_ready(all_keyframes=True)
    rig.client.save_map("before")
    statuses, follow_ups = [], []
    for number in range(RESETS):
        rig.wait_for_answer()
        with ThreadPoolExecutor(3) as callers:
            # New nouns take long enough to be caught, and two more wait behind the first.
            asked = [callers.submit(rig.client.ask, f"Where is the {'zo' * (number + 2)}{end}?") for end in "bkt"]
            time.sleep(0.1)
            rig.client.reset_map()
        statuses += [Status(each.result().status) for each in asked]
        rig.client.load_map("before")
    typed = Status.NOT_READY in statuses and Status.FAILED not in statuses
    rig.claim(typed, f"a reset in mid-question: {tally(statuses)}")

    rig.wait_for_answer()
    rig.client.reset_map()
    follow_ups.append(rig.client.ask(FOLLOW_UP, timeout=300))
    rig.wait_for_answer()
    before, others = rig.figures["query"]["evicted_dialogues"], 0
    while rig.figures["query"]["evicted_dialogues"] < before + 20:
        others += 1
        rig.client.call(srv.AskScene.Request(question=FOLLOW_UP, conversation_id=f"caller {others}"), 60)
    follow_ups.append(rig.client.ask(FOLLOW_UP))
    for answer, cause in zip(follow_ups, ("a reset", f"{others} other dialogues evicted its own"), strict=True):
        is_refused = answer.status not in (Status.OK, Status.FAILED) and not answer.objects
        rig.claim(is_refused, f'"it" after {cause}: {Status(answer.status).name}, {answer.text}')


def clocks(rig):
    """The query node follows a /clock that is far from perception's."""
    rig.run_all()
    node, skew_s = rig.client.node, 0.0
    clock = node.create_publisher(Clock, "/clock", 1)
    timer = node.create_timer(0.05, lambda: clock.publish(Clock(clock=time_message(time.time() + skew_s))))
    rig.start("query", use_sim_time=True)
    for skew_s in (SKEW_S, -SKEW_S):
        rig.run_all()
        fresh = Status(rig.client.ask(rig.question, max_age=600).status)
        rig.kill("camera")
        time.sleep(DOWN_S)
        old = Status(rig.client.ask(rig.question, max_age=DOWN_S / 2).status)
        text = f"query's clock {skew_s:+.0f} s off: {fresh.name} while in view, {old.name} once max_age has passed"
        rig.claim((fresh, old) == (Status.OK, Status.STALE), text)
    rig.kill("query")
    node.destroy_timer(timer)
