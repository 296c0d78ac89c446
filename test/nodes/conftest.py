"""Real nodes, each in its own process, talking over DDS on this machine alone."""

import importlib.util
import os
import queue
import runpy
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
PATIENCE_S = 120  # only a failing test waits this long

# Humble always checks the types of message fields; later releases only on request.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

# `make test` builds and sources the interfaces, and stops if they do not import.
if importlib.util.find_spec("ground3d_ros.srv"):
    from ground3d_ros.nodes import names
    from ground3d_ros.nodes.client import SceneClient
    from ground3d_ros.nodes.local import isolate, running
    from ground3d_ros.nodes.transport import using_dds_profile
else:
    collect_ignore_glob = ["test_*.py"]


class Robot(ExitStack):
    """A ROS domain of its own, with a client in it."""

    def __init__(self, folder):
        super().__init__()
        isolate()
        self.folder, self.patience_s = folder, PATIENCE_S
        with using_dds_profile():  # it plays the camera too, and without this an image can take 3 s
            self.client = self.enter_context(SceneClient())
        self.node = self.client.node

    def start(self, node, *ros_args, **settings):
        log = self.enter_context((self.folder / f"{node}.log").open("a"))
        return self.enter_context(running(node, *ros_args, log=log, **settings))

    def replay(self, source, **settings):
        assert self.exit_code(self.start("replay", source=source, **settings)) == 0, self.log("replay")

    def exit_code(self, process):
        return process.wait(PATIENCE_S)

    def interrupt(self, process):
        process.send_signal(signal.SIGINT)
        assert self.exit_code(process) == 0

    def log(self, node):
        return (self.folder / f"{node}.log").read_text()

    def listen(self, topic):
        """A function that gives the next message that meets a condition."""
        messages = queue.Queue()
        topic.subscribe(self.node, messages.put)

        def take(condition=lambda message: True):
            deadline_s = time.monotonic() + PATIENCE_S
            while not condition(message := messages.get(timeout=PATIENCE_S)):
                assert time.monotonic() < deadline_s, f"the last message on {topic.name} was {message}"
            return message

        return take

    def diagnosis(self, node, condition):
        """The first diagnostics of the node whose status and values meet the condition."""

        def fits(message):
            status = message.status[0]
            return status.name.endswith(node) and condition(status, {each.key: each.value for each in status.values})

        return self.listen(names.DIAGNOSTICS)(fits).status[0]

    def wait_for(self, condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (outcome := condition()):
            assert time.monotonic() < deadline_s
            time.sleep(0.05)
        return outcome

    def ask_until(self, question, words, before=lambda: None):
        """The first answer that has these words."""

        def fitting():
            before()
            answer = self.client.ask(question, timeout=0.1)
            return words in answer.text and answer

        return self.wait_for(fitting)

    def close(self):
        super().close()
        for log in sorted(self.folder.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text()}")


@pytest.fixture
def robot(tmp_path):
    robot = Robot(tmp_path)
    yield robot
    robot.close()


@pytest.fixture(scope="module")
def shared_robot(tmp_path_factory):
    robot = Robot(tmp_path_factory.mktemp("robot"))
    yield robot
    robot.close()


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def motorcycle(tmp_path_factory):
    return runpy.run_path(str(ROOT / "examples" / "demo.py"))["write_motorcycle"](tmp_path_factory.mktemp("motorcycle"))


@pytest.fixture(scope="session")
def wall(tmp_path_factory):
    """A frame folder: 40 views, sliding 3 m along a rippled red wall."""
    folder = tmp_path_factory.mktemp("wall")
    for name in ("color", "depth", "pose"):
        (folder / name).mkdir()
    np.savetxt(folder / "intrinsics.txt", [[150, 0, 79.5], [0, 150, 59.5], [0, 0, 1]])
    depth_mm = np.tile(1500 + 50 * np.sin(np.arange(120) / 10)[:, None], 160).astype(np.uint16)
    for number in range(40):
        Image.new("RGB", (160, 120), (200, 30, 10)).save(folder / "color" / f"{number:06}.png")
        Image.fromarray(depth_mm).save(folder / "depth" / f"{number:06}.png")
        pose = [[0, 0, 1, 0], [-1, 0, 0, number * 0.075], [0, -1, 0, 1], [0, 0, 0, 1]]
        np.savetxt(folder / "pose" / f"{number:06}.txt", pose)
    return folder
