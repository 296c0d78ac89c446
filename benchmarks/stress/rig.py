"""The two nodes, a camera and TF in a ROS domain of their own, and a record of claims."""

import subprocess
import sys
import time
from contextlib import ExitStack

from ground3d_ros import Status
from ground3d_ros.nodes import names
from ground3d_ros.nodes.client import SceneClient
from ground3d_ros.nodes.local import isolate, running

PATIENCE_S = 900
PARTS = "perception", "tf", "camera", "query"


class Rig(ExitStack):
    def __init__(self, folder, options):
        super().__init__()
        isolate()
        self.options, self.folder, self.maps = options, folder, folder / "maps"
        self.processes, self.failures = {}, 0
        self.figures = {"perception": {}, "query": {}}  # the newest of /diagnostics, and when they were sent
        self.question = f"How tall is the {options.things[0]}?"
        options.logs.mkdir(parents=True, exist_ok=True)
        self._logs = {part: self.enter_context((options.logs / f"{part}.log").open("w+")) for part in PARTS}
        self._tracebacks = 0
        self.client = self.enter_context(SceneClient())
        names.DIAGNOSTICS.subscribe(self.client.node, self._note)

    def claim(self, holds, text):
        self.failures += not holds
        print(f"  {'ok    ' if holds else 'FAILED'} {text}", flush=True)

    def start(self, part, **settings):
        self.kill(part)
        if part in self.figures:
            settings = {"maps_folder": self.maps, **settings}
            self.processes[part] = self.enter_context(running(part, log=self._logs[part], **settings))
        else:
            command = [sys.executable, "-m", "benchmarks.stress.sender", part, self.folder, str(self.options.rate_hz)]
            self.processes[part] = self.enter_context(subprocess.Popen(command, stderr=self._logs[part]))
            self.callback(self.processes[part].kill)
        return self.processes[part]

    def kill(self, *parts):
        for process in filter(None, (self.processes.pop(part, None) for part in parts)):
            process.kill()
            process.wait()

    def run_all(self):
        """Start what is not running, and wait for a fresh answer."""
        for part in (part for part in PARTS if part not in self.processes):
            self.start(part)
        self.wait_for_answer()

    def wait_for_answer(self):
        """Returns the seconds until an answer finds the thing in a confirmed map with a frame newer than now."""
        started_s = time.time()

        def is_answered():
            answer = self.client.ask(self.question, timeout=3, observed_after=started_s)
            return answer.status <= Status.UNSURE and answer.objects and not answer.map_is_unconfirmed

        self.wait_for(is_answered, "an answer", 0.5)
        return time.time() - started_s

    def wait_for(self, condition, what, pause_s=0.1):
        deadline_s = time.monotonic() + PATIENCE_S
        while not condition():
            if time.monotonic() > deadline_s or any(each.poll() is not None for each in self.processes.values()):
                sys.exit(f"FAILED: waited in vain for {what}. The logs are in {self.options.logs}.")
            time.sleep(pause_s)

    def fresh_figures(self, node):
        now_s = time.time()
        self.wait_for(lambda: self.figures[node].get("at_s", 0) > now_s, f"{node}'s diagnostics")
        return self.figures[node]

    def log(self, part):
        return (self.options.logs / f"{part}.log").read_text(errors="replace")

    def check_nodes(self):
        dead = [part for part, process in self.processes.items() if process.poll() is not None]
        before, self._tracebacks = self._tracebacks, sum(self.log(part).count("Traceback") for part in PARTS)
        new = self._tracebacks - before
        self.claim(not dead and not new, f"{len(dead)} processes died; {new} tracebacks in the logs")

    def _note(self, message):
        status = message.status[0]
        values = {each.key: float(each.value) for each in status.values if each.value[:1].isdigit()}
        self.figures[status.name.strip("/")] = values | {"at_s": time.time(), "text": status.message}


def spread(seconds):
    ordered = sorted(seconds)
    median, late = (ordered[int(share * len(ordered))] for share in (0.5, 0.95))
    return f"median {median:.2f} s, 95% {late:.2f} s, most {ordered[-1]:.2f} s"


def tally(statuses):
    return ", ".join(f"{statuses.count(each)} {each.name}" for each in Status if each in statuses)
