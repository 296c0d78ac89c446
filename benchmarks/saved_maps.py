"""From the start of a process to the first answer on a saved map, beside importing torch and loading the models.

Usage: python benchmarks/saved_maps.py MAP.npz QUESTION. Each is a new process; the best of three counts.
"""

import resource
import subprocess
import sys
import time

ROUNDS = 3
MODELS_ALONE = """
import torch, transformers
from ground3d_ros.models.hub import model_folder
from ground3d_ros.settings import Settings
settings = Settings()
for kind, name in (
    (transformers.OwlViTForObjectDetection, settings.detector_model),
    (transformers.Sam2Model, settings.segmenter_model),
    (transformers.SiglipModel, settings.embedder_model),
):
    kind.from_pretrained(model_folder(name))
for name in (settings.detector_model, settings.embedder_model):
    transformers.AutoTokenizer.from_pretrained(model_folder(name))
"""


def timed(command):
    """Seconds by the wall clock, and of processor time."""
    started_s, used_s = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    return time.monotonic() - started_s, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used_s


def main(path, question):
    commands = [sys.executable, "-c", MODELS_ALONE], ["ground3d", "ask", path, question]
    models, answer = zip(*([timed(command) for command in commands] for _ in range(ROUNDS)), strict=True)
    for column, clock in enumerate(("wall clock", "processor time")):
        alone_s, whole_s = (min(times[column] for times in each) for each in (models, answer))
        print(f"{clock}: models alone {alone_s:.1f} s, first answer {whole_s:.1f} s, {whole_s / alone_s:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
