"""Streams a recording into the nodes, times new questions through the service, and saves the map.

python -m benchmarks.service RECORDING MAP.npz
"""

import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from benchmarks.timing import UNLISTED, questions, row, seconds
from ground3d_ros import Status
from ground3d_ros.models.device import choose_device
from ground3d_ros.models.vision.embedder import Embedder
from ground3d_ros.nodes.client import SceneClient
from ground3d_ros.nodes.local import isolate, running
from ground3d_ros.settings import Settings

QUESTIONS = 100
IDLE_S = 10.0


def time_questions(client: SceneClient) -> None:
    embedder = Embedder(Settings.embedder_model, choose_device(Settings.device))
    times_s, floors_s = [], []
    for index, question in enumerate(questions(QUESTIONS)):
        start_s = time.perf_counter()
        answer = client.ask(question)
        times_s.append(time.perf_counter() - start_s)
        if answer.status > Status.NOT_UNDERSTOOD:
            sys.exit(f"{question} {answer.text}")
        if index % 5 == 0:
            floors_s.append(seconds(embedder.embed_text, [UNLISTED[index // 5]]))
    floor_s = float(np.median(floors_s))
    row("one pass of the text encoder", floor_s)
    for name, time_s in (
        ("median", np.median(times_s)),
        ("median of unlisted nouns", np.median(times_s[::5])),
        ("99th percentile", np.percentile(times_s, 99)),
    ):
        row(f"a new question, {name}", time_s, f"{time_s / floor_s:.1f}x the text encoder")


def report_load(nodes: dict[str, subprocess.Popen]) -> None:
    processes = {name: psutil.Process(node.pid) for name, node in nodes.items()}
    for process in processes.values():
        process.cpu_percent()
    time.sleep(IDLE_S)
    for name, process in processes.items():
        peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])
        print(f"{name}: peak memory {peak_kb * 1024 / 1e9:.2f} GB; idle, {process.cpu_percent():.1f}% of a core")


def main(recording: str, saved: Path) -> None:
    isolate()
    with ExitStack() as stack:
        settings = {"log": subprocess.DEVNULL, "maps_folder": saved.parent, "autosave": False}
        nodes = {name: stack.enter_context(running(name, **settings)) for name in ("perception", "query")}
        client, start_s = stack.enter_context(SceneClient()), time.perf_counter()
        if stack.enter_context(running("replay", "--log-level", "warn", source=recording)).wait():
            sys.exit("The recording could not be replayed.")
        client.wait_until_ready(timeout=3600, all_keyframes=True)
        row("from the start until all is understood", time.perf_counter() - start_s)
        time.sleep(5)  # the last keyframe's understanding is on its way to perception
        row("save the map through the service", seconds(client.save_map, saved.stem))
        time_questions(client)
        report_load(nodes)
        row("load the map through the service", seconds(client.load_map, saved.stem))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
