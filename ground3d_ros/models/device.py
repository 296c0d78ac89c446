"""Choosing where the networks run."""

import logging
from functools import cache

import torch

from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)


@cache
def choose_device(name: str) -> torch.device:
    """Probes with real kernels: a Jetson's torch can report CUDA and then fail on the first one."""
    if name == "auto" and not torch.cuda.is_available():
        return torch.device("cpu")
    try:
        device = torch.device("cuda" if name == "auto" else name)
        ones = torch.ones(1, 1, 4, 4, device=device)
        (torch.nn.functional.conv2d(ones, ones) @ ones[..., :1, :]).sum().item()
    except (RuntimeError, AssertionError) as error:
        if name != "auto":
            raise Ground3dError(f"The device {name!r} does not work: {error}. Try auto or cpu.") from error
        logger.warning("CUDA is reported but does not work (%s); running on the CPU.", error)
        return torch.device("cpu")
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has it. Emulated bfloat16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
