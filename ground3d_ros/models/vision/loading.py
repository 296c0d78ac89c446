"""What the three 2D models share: loading weights and preparing an image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers.utils import logging

from ground3d_ros.models.device import fast_dtype
from ground3d_ros.models.hub import model_folder
from ground3d_ros.types import Array, Ground3dError


def load_weights(kind: Any, name: str, device: torch.device, **options: Any) -> Any:
    """A transformers model of class `kind`. One with weights missing is refused: it would answer at random."""
    folder = model_folder(name)
    logging.disable_progress_bar()
    logging.set_verbosity_error()  # it warns of token ids in stock configs that nothing here reads
    try:
        model, report = kind.from_pretrained(
            folder, dtype=fast_dtype(device), use_safetensors=True, output_loading_info=True, **options
        )
    except Exception as error:  # transformers and safetensors raise many kinds
        raise Ground3dError(f"The model {name!r} could not be loaded as {kind.__name__}: {error}") from error
    if report["missing_keys"]:
        raise Ground3dError(f"The model {name!r} is no {kind.__name__}: it lacks {min(report['missing_keys'])}.")
    return model.to(device).eval().requires_grad_(False)


def pixels(model: Any, rgb: Array, size: tuple[int, int], mean: Sequence[float], std: Sequence[float]) -> torch.Tensor:
    """A batch of one image of (width, height), normalised, on the model's device."""
    resized = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC), np.float32)
    normalised = (resized / 255 - np.array(mean, np.float32)) / np.array(std, np.float32)
    return torch.from_numpy(normalised).permute(2, 0, 1)[None].to(model.device, model.dtype)


def to_array(tensor: torch.Tensor) -> Array:
    return tensor.float().cpu().numpy()
