"""The ground3d backend on a checkpoint with the released keys and random values. Nothing is downloaded.

python -m benchmarks.language_model speed  [--size reduced] [--device cuda] [--precision 4bit]
python -m benchmarks.language_model memory [--precision 4bit] [--superpoints 50] [--tokens 4]

At full size the checkpoint takes 9 GB of disk while this runs, and as much memory to write.
"""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers import reply_in_two_passes
from benchmarks.random_models import SIZES, generated_room, released_state, write_qwen
from ground3d_ros.models.checkpoints import Checkpoint
from ground3d_ros.models.device import choose_device
from ground3d_ros.models.ground3d.released import FILE_NAME
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.generation import Prefixes, Speaker
from ground3d_ros.models.point_language.network import EncodedScene

QUESTIONS = ("How tall is the chair?", "What do I pull to open it?", "Which is nearer, the sofa or the lamp?")


def write_checkpoint(folder: Path, size: str) -> None:
    torch.save(released_state(write_qwen(folder, size, " ".join(QUESTIONS))), folder / FILE_NAME)


def compare_speed(speaker: Speaker, scene: EncodedScene, prefixes: Prefixes, tokens: int, rounds: int) -> None:
    # Both ways end by copying their masks to the CPU, so a GPU has finished when the clock stops.
    clock = time.process_time if speaker.network.device.type == "cpu" else time.perf_counter
    ours, theirs, same = [], [], []
    for question in QUESTIONS * rounds:
        started = clock()
        reply = speaker.reply(scene, [Turn(question)], prefixes, tokens)
        between = clock()
        ids, _ = reply_in_two_passes(speaker.network, scene, [Turn(question)], tokens)
        ours.append(between - started)
        theirs.append(clock() - between)
        same.append(ids == reply.ids)
    ours_s, theirs_s = statistics.median(ours), statistics.median(theirs)
    print(f"A further question: {ours_s:.3f} s; in two passes {theirs_s:.3f} s ({theirs_s / ours_s:.1f} times as long)")
    print(f"The same tokens for {sum(same)} of {len(same)} questions")


@torch.inference_mode()
def run(folder: Path, options: argparse.Namespace) -> None:
    device, file_bytes, started = choose_device(options.device), (folder / FILE_NAME).stat().st_size, time.monotonic()
    network = Checkpoint.open(folder / FILE_NAME, language_model=str(folder)).load(device, options.precision)
    weights = {tensor.data_ptr(): tensor.nbytes for tensor in network.state_dict().values()}
    print(f"File {file_bytes / 1e9:.2f} GB, weights {sum(weights.values()) / 1e9:.2f} GB on {device}", end="")
    print(f", loaded in {time.monotonic() - started:.0f} s")
    room = generated_room(120_000, boxes=60)
    image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    scene = network.encode(room.take(room.superpoints < options.superpoints), [] if options.no_image else [image])
    speaker, prefixes, turns = Speaker(network), Prefixes(0), [Turn(QUESTIONS[0])]
    reply = speaker.reply(scene, turns, prefixes, options.tokens)
    print(
        f"{len(network.prompt(scene, turns).ids)} tokens in, {len(scene.tokens)} of them points; {len(reply.ids)} out"
    )
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"Peak memory of the process {peak_bytes / 1e9:.2f} GB ({peak_bytes / file_bytes:.2f} times the file)")
    if device.type == "cuda":
        print(f"Peak GPU memory {torch.cuda.max_memory_reserved(device) / 1e9:.2f} GB")
    if options.measure == "speed":
        compare_speed(speaker, scene, prefixes, options.tokens, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("speed", "memory"))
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
            pool.apply(write_checkpoint, (Path(folder), options.size))
        run(Path(folder), options)


if __name__ == "__main__":
    main()
