"""The U-Net against spconv, and Fase3D's tokenizer against the U-Net, on one thread and the same cloud.

python -m benchmarks.encoders [RECORDING] [--device cuda]      (without a recording, a generated room)
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.peers import SpconvGrid
from benchmarks.random_models import generated_room
from ground3d_ros.backends.point_language.regions import Survey
from ground3d_ros.mapping.build import build_map
from ground3d_ros.models.device import choose_device
from ground3d_ros.models.fase3d.merging import CANDIDATES_PER_TOKEN
from ground3d_ros.models.fase3d.tokenizer import SAMPLED_POINTS, Fase3dTokenizer, sample
from ground3d_ros.models.ground3d.encoder import Ground3dEncoder
from ground3d_ros.models.ground3d.released import design_of
from ground3d_ros.models.ground3d.sparse import Grid
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.settings import Settings

QWEN_3B_WIDTH = 2048  # as in the paper's count


class Operations(TorchDispatchMode):
    """Floating-point operations. A multiply-add is two, and a real FFT of length n is 2.5 n log2 n."""

    total = 0.0

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        name, output = operation.__name__, result[0] if isinstance(result, tuple | list) else result
        if name.startswith(("mm", "addmm")):
            self.total += 2 * output.numel() * args[-1].shape[0]
        elif name.startswith("_fft"):
            signal = output if "c2r" in name else args[0]
            self.total += 2.5 * signal.numel() * math.log2(signal.shape[-1])
        elif "embedding_bag" in name:
            self.total += len(args[1]) * args[0].shape[1]
        elif isinstance(output, torch.Tensor) and not operation.is_view:
            self.total += output.numel() * (10 if name.startswith(("gelu", "native_layer_norm")) else 1)
        return result


def tokenize(tokenizer: Fase3dTokenizer, cloud: Cloud) -> torch.Tensor:
    cloud = replace(cloud)  # forgets its centres, so that they are timed too
    return tokenizer.scene_tokens(cloud, tokenizer(cloud), torch.empty(0))


def tokenizer_gflops(tokenizer: Fase3dTokenizer, cloud: Cloud) -> float:
    # Not in inference mode, where linear layers and FFTs would arrive under other names.
    with torch.no_grad(), Operations() as counted:
        tokens = tokenize(tokenizer, cloud)
    outside_torch = 10 * CANDIDATES_PER_TOKEN * len(tokens) * len(cloud.sizes) + 30 * len(cloud.points)
    return (counted.total + outside_torch) / 1e9


@torch.inference_mode()
def median_seconds(jobs: dict[str, Callable[[], torch.Tensor]], device: torch.device, rounds: int) -> dict[str, float]:
    """Interleaved, after one round of warming up."""
    clock = time.process_time if device.type == "cpu" else time.perf_counter
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            started = clock()
            job()[0, 0].item()  # waits for a GPU
            seconds[name].append(clock() - started)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", nargs="?")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    recording, device = options.recording, choose_device(options.device)
    torch.set_num_threads(1)
    cloud = generated_room(SAMPLED_POINTS)
    if recording:
        cloud = sample(Survey(build_map(recording, Settings()), Design(), 2000).regions(1)[0].cloud)
    encoder = Ground3dEncoder(design_of("4B-3D", 32), QWEN_3B_WIDTH).to(device).eval()
    tokenizer = Fase3dTokenizer(Design(), QWEN_3B_WIDTH).to(device).eval()
    grid, _, features = encoder.voxelize(cloud)

    def unet(voxels: Any) -> torch.Tensor:
        return encoder.unet(voxels, encoder.input_conv.over(voxels, features))

    jobs = {
        "torch": lambda: unet(Grid(grid.voxels, grid.shape)),
        "encoder": lambda: encoder(replace(cloud)),
        "tokenizer": lambda: tokenize(tokenizer, cloud),
    }
    if device.type == "cpu":  # on a GPU, `Grid` itself hands over to spconv if it is there
        jobs["spconv"] = lambda: unet(SpconvGrid.like(grid))
    seconds = median_seconds(jobs, device, rounds=7)
    parameters = np.sum([parameter.numel() for parameter in tokenizer.parameters()])
    print(f"{len(cloud.points)} points, {len(grid.voxels)} voxels, {len(cloud.sizes)} superpoints")
    print(f"U-Net: {seconds['torch']:.3f} s")
    if "spconv" in seconds:
        print(
            f"In spconv: {seconds['spconv']:.3f} s (ours is {seconds['spconv'] / seconds['torch']:.2f} times as fast)"
        )
    print(f"From points: tokenizer {seconds['tokenizer']:.4f} s, U-Net {seconds['encoder']:.3f} s", end="")
    print(f" ({seconds['encoder'] / seconds['tokenizer']:.1f} times as fast)")
    print(f"Tokenizer: {parameters / 1e6:.2f} M parameters, {tokenizer_gflops(tokenizer, cloud):.2f} GFLOPs")


if __name__ == "__main__":
    main()
