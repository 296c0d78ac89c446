"""A camera at 30 Hz and a question every 5 s, from an empty map on."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import numpy as np
import psutil

from benchmarks.stress.rig import spread, tally
from ground3d_ros import Status
from ground3d_ros.settings import Settings

PERIOD_S = 5.0
NODES = "perception", "query"
FLAT_SHARE = 0.05  # of the budget, from the middle third of the run to the last
FORMS = "How tall is the {}?", "How wide is it?", "Is there a {}?", "How far away is the {}?", "Go to the {}."


def soak(rig):
    rig.kill("camera", *NODES)
    for part in ("tf", *NODES):
        rig.start(part, **({"maps_folder": rig.folder / "soak"} if part in NODES else {}))
    rig.wait_for(lambda: "feature_bytes" in rig.figures["query"], "the models")
    empty_mb = _own_mb(rig)
    rig.start("camera")
    rig.wait_for(lambda: rig.figures["perception"].get("fused_frames"), "a frame")
    first, samples, replies = rig.fresh_figures("perception"), [], []
    used_s = _processor_s(rig)
    questions = cycle([form.format(thing) for thing in rig.options.things for form in FORMS])
    with ThreadPoolExecutor(16) as callers:
        for number in range(round(rig.options.minutes * 60 / PERIOD_S)):
            replies.append(callers.submit(_timed, rig.client, next(questions)))
            time.sleep(max(first["at_s"] + (number + 1) * PERIOD_S - time.time(), 0))
            samples.append([*_resident_mb(rig), _counted_mb(rig), *_own_mb(rig)])
            if number % 12 == 11:
                fused, pending = (
                    _fused_share(rig, first, rig.figures["perception"]),
                    rig.figures["query"]["pending_keyframes"],
                )
                memory = "perception {:.0f} MB, query {:.0f} MB, map {:.0f} MB".format(*samples[-1])
                print(f"    minute {number // 12 + 1}: {fused:.1%} fused, {memory}, {pending:.0f} pending", flush=True)
        last = rig.fresh_figures("perception")

    fused, arrived = _fused_share(rig, first, last), last["depth_frames"] - first["depth_frames"]
    due = rig.options.rate_hz * (last["at_s"] - first["at_s"])
    rig.claim(fused >= 0.95, f"{fused:.1%} of {due:.0f} frames fused; {arrived / due:.1%} arrived")
    frame_ms = 1000 * (_processor_s(rig) - used_s) / (last["fused_frames"] - first["fused_frames"])
    print(f"         perception took {frame_ms:.1f} ms of processor time for each, saves included")
    statuses, seconds = zip(*(reply.result() for reply in replies), strict=True)
    is_useful = Status.OK in statuses[-len(statuses) // 3 :] and Status.FAILED not in statuses
    rig.claim(is_useful, f"{len(statuses)} questions: {tally(statuses)}; {spread(seconds)}")
    budget_mb, samples = Settings().memory_budget_mb, np.array(samples)
    evicted = {name: int(count) for node in NODES for name, count in rig.figures[node].items() if "evicted" in name}
    peak_mb = samples[:, 2].max()
    rig.claim(peak_mb <= budget_mb, f"the map and dialogues held up to {peak_mb:.0f} of {budget_mb} MB; {evicted}")
    for node, start_mb, sizes_mb, own_mb in zip(NODES, empty_mb, samples.T[:2], samples.T[3:], strict=True):
        middle_mb, late_mb = map(np.median, np.array_split(sizes_mb, 3)[1:])
        rig.claim(
            late_mb - middle_mb < FLAT_SHARE * budget_mb,
            f"{node} resident: {middle_mb:.0f} MB in the middle third, {late_mb:.0f} MB in the last (medians), "
            f"{sizes_mb.max():.0f} MB at most",
        )
        late_mb = np.median(np.array_split(own_mb, 3)[2])
        rig.claim(
            late_mb - start_mb < budget_mb,
            f"{node} without mapped files: {start_mb:.0f} MB with an empty map, {late_mb:.0f} MB in the last third",
        )


def _timed(client, question):
    started_s = time.monotonic()
    return Status(client.ask(question).status), time.monotonic() - started_s


def _fused_share(rig, first, last):
    """Of the frames that were due, whether or not the camera found the time to send them."""
    return (last["fused_frames"] - first["fused_frames"]) / (rig.options.rate_hz * (last["at_s"] - first["at_s"]))


def _processor_s(rig):
    return sum(psutil.Process(rig.processes["perception"].pid).cpu_times()[:2])


def _resident_mb(rig):
    return [psutil.Process(rig.processes[node].pid).memory_info().rss / 2**20 for node in NODES]


def _own_mb(rig):
    """The weights are mapped from their files, and count as resident only once the first keyframe has read them."""
    sizes = (psutil.Process(rig.processes[node].pid).memory_info() for node in NODES)
    return [(size.rss - size.shared) / 2**20 for size in sizes]


def _counted_mb(rig):
    perception, query = (rig.figures[node] for node in NODES)
    held = perception["voxel_bytes"], perception["keyframe_bytes"], query["feature_bytes"], query["dialogue_bytes"]
    return sum(held) / 2**20
