"""Putting stored weights into an empty network: on which device, in which precision, and whether they fit."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import psutil
import torch
from torch import Tensor, nn

from ground3d_ros.models.device import fast_dtype
from ground3d_ros.models.point_language.generation import cache_bytes_per_token
from ground3d_ros.models.point_language.network import LANGUAGE, PointLanguageModel
from ground3d_ros.models.point_language.stored import Stored
from ground3d_ros.types import Ground3dError

SMALL_MODEL_PARAMETERS = 1e9
FOUR_BIT_BYTES = 0.5625  # per weight, with a float32 scale for every 64
WORKING_TOKENS = 5000  # a typical scene, once as a prefix and once in the decoding cache
WIDENED_AT_ONCE = 1 << 20  # weights; small enough to stay in the processor's cache


class WideningLinear(nn.Linear):
    """Half the memory at nearly float32's speed, for a CPU that could only emulate bfloat16."""

    def forward(self, features: Tensor) -> Tensor:
        parts = self.weight.split(max(1, WIDENED_AT_ONCE // self.in_features))
        output = torch.cat([nn.functional.linear(features, part.to(features.dtype)) for part in parts], dim=-1)
        return output if self.bias is None else output + self.bias


class WideningEmbedding(nn.Embedding):
    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(ids).float()


@dataclass(frozen=True)
class Placement:
    device: torch.device
    compute: torch.dtype  # of the language model's activations
    matrices: torch.dtype  # of its pretrained linear layers and its embedding table
    four_bit: bool  # its text layers' matrices

    @classmethod
    def choose(cls, network: PointLanguageModel, device: torch.device, precision: str) -> "Placement":
        is_small = network.language_model.num_parameters() < SMALL_MODEL_PARAMETERS
        if precision == "float32" or (precision == "auto" and device.type == "cpu" and is_small):
            return cls(device, torch.float32, torch.float32, False)
        if precision == "4bit" and not find_spec("bitsandbytes"):
            raise Ground3dError("The precision 4bit needs bitsandbytes: pip install '.[4bit]' in its clone.")
        # The models were trained in bfloat16, and their largest activations can overflow float16.
        has_bfloat16 = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
        compute = torch.bfloat16 if has_bfloat16 else fast_dtype(device)
        return cls(device, compute, torch.bfloat16 if compute == torch.float32 else compute, precision == "4bit")


def fill(network: PointLanguageModel, weights: Mapping[str, Stored], placement: Placement) -> None:
    """`weights` goes by the names of `needed_tensors`. Only one tensor is ever held twice."""
    needed = needed_tensors(network)
    dtypes = {name: _dtype(network, name, placement) for name in needed}
    size = sum(needed[name].numel() * (dtype.itemsize if dtype else FOUR_BIT_BYTES) for name, dtype in dtypes.items())
    _check_room(size + WORKING_TOKENS * cache_bytes_per_token(network, placement.compute), placement.device)
    with enough_memory():
        for name, dtype in dtypes.items():
            path, _, leaf = name.rpartition(".")
            module, value = network.get_submodule(path), weights[name].read()
            if dtype is None:
                network.set_submodule(path, _four_bit(value, module.bias, placement))
                continue
            value = value.to(placement.device, dtype)
            setattr(module, leaf, nn.Parameter(value, False) if isinstance(needed[name], nn.Parameter) else value)
        language_model = network.language_model
        if language_model.config.tie_word_embeddings:
            language_model.get_output_embeddings().weight = language_model.get_input_embeddings().weight
        for module in language_model.modules():
            if type(module) in (nn.Linear, nn.Embedding) and module.weight.dtype != placement.compute:
                module.__class__ = WideningLinear if type(module) is nn.Linear else WideningEmbedding
        network.to(placement.device).eval()


def needed_tensors(network: PointLanguageModel) -> dict[str, Tensor]:
    unused = ["num_batches_tracked", *(["lm_head.weight"] if network.language_model.config.tie_word_embeddings else [])]
    state = network.state_dict(keep_vars=True)
    return {name: tensor for name, tensor in state.items() if not name.endswith(tuple(unused))}


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Torch's CPU allocator raises a plain RuntimeError.
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
            raise
        raise Ground3dError(
            "The language model ran out of memory. Set precision to 4bit, or lower max_superpoints or prefix_cache_mb."
        ) from error


def _dtype(network: PointLanguageModel, name: str, placement: Placement) -> torch.dtype | None:
    """None stands for four bits."""
    if not name.startswith(LANGUAGE):
        return torch.float32
    path, _, leaf = name.rpartition(".")
    module = network.get_submodule(path)
    if leaf != "weight" or not network.pretrained_name(name) or not isinstance(module, nn.Linear | nn.Embedding):
        return placement.compute
    return None if placement.four_bit and ".layers." in name else placement.matrices


def _four_bit(weight: Tensor, bias: Any, placement: Placement) -> nn.Module:
    from bitsandbytes.nn import Linear4bit, Params4bit

    layer = Linear4bit(weight.shape[1], len(weight), False, placement.compute, quant_type="nf4", device="meta")
    packed: Any = Params4bit(weight.to(placement.matrices), compress_statistics=False, quant_type="nf4", module=layer)
    layer.weight, layer.bias = packed.to(placement.device), bias  # moving it is what quantises it
    return layer


def _check_room(needed_bytes: float, device: torch.device) -> None:
    # A Jetson's GPU shares the main memory, and CUDA counts the file cache there as taken.
    is_separate = device.type == "cuda" and not torch.cuda.get_device_properties(device).is_integrated
    free_bytes = torch.cuda.mem_get_info(device)[0] if is_separate else psutil.virtual_memory().available
    if needed_bytes > free_bytes:
        raise Ground3dError(
            f"The model needs about {needed_bytes / 1e9:.1f} GB on {device} and {free_bytes / 1e9:.1f} GB are free. "
            "Set precision to 4bit, choose a smaller model, or stop other programs."
        )
