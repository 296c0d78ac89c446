"""A language model backend on a checkpoint with random values. Nothing is downloaded.

python -m benchmarks.language_model speed  [--model fase3d] [--size reduced] [--device cuda] [--precision 4bit]
python -m benchmarks.language_model memory [--precision 4bit] [--superpoints 50] [--tokens 4]

At full size the checkpoint takes 9 GB of disk while this runs, and as much memory to write (Fase3D's, 20 GB).
A random reply tags no phrase, so the mask decoder hardly runs.
"""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.peers import reply_in_two_passes
from benchmarks.random_models import SIZES, generated_room, released_state, write_qwen, write_text_qwen
from ground3d_ros.models import checkpoints
from ground3d_ros.models.checkpoints import Checkpoint
from ground3d_ros.models.device import choose_device
from ground3d_ros.models.ground3d.released import FILE_NAME
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.generation import Prefixes, Reply, Speaker
from ground3d_ros.models.point_language.network import EncodedScene

QUESTIONS = ("How tall is the chair?", "What do I pull to open it?", "Which is nearer, the sofa or the lamp?")


def write_checkpoint(folder: Path, model: str, size: str) -> Path:
    """Ground3D-LMM with the released keys, or Fase3D as in its paper, beside its language model's files."""
    if model == "ground3d":
        torch.save(released_state(write_qwen(folder, size, " ".join(QUESTIONS))), folder / FILE_NAME)
        return folder / FILE_NAME
    design = Design(language_model=str(write_text_qwen(folder, size, " ".join(QUESTIONS))))
    checkpoints.save(checkpoints.create(design), folder / model, trained_steps=1)
    return folder / model / checkpoints.FILE_NAME


def seconds(device: torch.device, work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    # Every reply ends by copying its masks to the CPU, so a GPU has finished when the clock stops.
    clock = time.process_time if device.type == "cpu" else time.perf_counter
    started = clock()
    result = work(*arguments)
    return clock() - started, result


def compare_speed(speaker: Speaker, scene: EncodedScene, prefixes: Prefixes, options: argparse.Namespace) -> None:
    network, dialogues = speaker.network, [[Turn(question)] for question in QUESTIONS * options.rounds]
    ours, theirs, same = [], [], []
    for turns in dialogues:
        ours_s, reply = seconds(network.device, speaker.reply, scene, turns, prefixes, options.tokens)
        ours.append(ours_s)
        if options.model == "ground3d":  # Fase3D has no published procedure
            theirs_s, (ids, _) = seconds(network.device, reply_in_two_passes, network, scene, turns, options.tokens)
            theirs.append(theirs_s)
            same.append(ids == reply.ids)
    ours_s = statistics.median(ours)
    print(f"A further question: {ours_s:.3f} s, at most {max(ours):.3f} s")
    if theirs:
        theirs_s = statistics.median(theirs)
        print(f"In two passes: {theirs_s:.3f} s ({theirs_s / ours_s:.1f} times as long), at least {min(theirs):.3f} s")
        print(f"The same tokens for {sum(same)} of {len(same)} questions")


@torch.inference_mode()
def run(path: Path, folder: Path, options: argparse.Namespace) -> None:
    device, started = choose_device(options.device), time.monotonic()
    network = Checkpoint.open(path, language_model=str(folder)).load(device, options.precision)
    file_bytes = sum(file.stat().st_size for file in {path, *folder.glob("*.safetensors")})
    weights = {tensor.data_ptr(): tensor.nbytes for tensor in network.state_dict().values()}
    print(f"File {file_bytes / 1e9:.2f} GB, weights {sum(weights.values()) / 1e9:.2f} GB on {device}", end="")
    print(f", loaded in {time.monotonic() - started:.0f} s")
    room = generated_room(120_000, boxes=60)
    images = [np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)]
    images = images if network.design.images and not options.no_image else []
    speaker, prefixes, turns = Speaker(network), Prefixes(0), [Turn(QUESTIONS[0])]

    def first_question(superpoints: int) -> tuple[EncodedScene, Reply]:
        scene = network.encode(room.take(room.superpoints < superpoints), images)
        return scene, speaker.reply(scene, turns, prefixes, options.tokens)

    first_s, (scene, reply) = seconds(device, first_question, options.superpoints)
    print(f"{len(scene.cloud.sizes)} superpoints; {len(network.prompt(scene, turns).ids)} tokens in", end="")
    print(f", {len(scene.tokens)} of them points; {len(reply.ids)} out. The process's first question: {first_s:.2f} s")
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"Peak memory of the process {peak_bytes / 1e9:.2f} GB ({peak_bytes / file_bytes:.2f} times the file)")
    if options.measure == "speed":
        compare_speed(speaker, scene, prefixes, options)
    if options.measure == "speed" or device.type == "cuda":
        # Each of another size, as a live map's are.
        times = [seconds(device, first_question, len(scene.cloud.sizes) - fewer)[0] for fewer in (1, 2, 3)]
        print(f"The first question on a new scene: {statistics.median(times):.3f} s")
    if device.type == "cuda":
        reserved, used = torch.cuda.max_memory_reserved(device), torch.cuda.max_memory_allocated(device)
        print(f"Peak GPU memory {reserved / 1e9:.2f} GB ({used / 1e9:.2f} GB in tensors), without CUDA's own context")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("speed", "memory"))
    parser.add_argument("--model", choices=checkpoints.ENCODERS, default="ground3d")
    parser.add_argument("--size", choices=SIZES, default="full")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--superpoints", type=int, default=1000)
    parser.add_argument("--tokens", type=int, default=32, help="in a reply; the paper's examples have 15 to 40")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--no-image", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, so that writing does not count towards the peak.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            path = pool.apply(write_checkpoint, (Path(folder), options.model, options.size))
        run(path, Path(folder), options)


if __name__ == "__main__":
    main()
