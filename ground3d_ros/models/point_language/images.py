"""Camera images for Qwen3-VL, resized twice as they were when Ground3D-LMM was trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil, smart_resize

from ground3d_ros.types import Array


@dataclass(frozen=True, eq=False)
class Patches:
    pixels: Tensor
    grids: Tensor  # (images, 3) patches along time, height and width
    token_counts: tuple[int, ...]


def patches_of(images: Sequence[Array], vision_config: Any) -> Patches:
    """`images` are uint8 RGB."""
    patch, merge = vision_config.patch_size, vision_config.spatial_merge_size
    processor = Qwen2VLImageProcessorPil(
        do_resize=False, patch_size=patch, merge_size=merge, image_mean=[0.5] * 3, image_std=[0.5] * 3
    )
    batch = processor([_resized(image, patch * merge) for image in images], return_tensors="pt")
    grids = batch["image_grid_thw"]
    return Patches(batch["pixel_values"], grids, tuple((grids.prod(dim=1) // merge**2).tolist()))


def _resized(image: Array, token_side: int) -> Tensor:
    height, width = smart_resize(image.shape[0], image.shape[1], 28, 224**2, 448**2)
    first = np.array(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC))
    # Torch's bicubic filter rounds differently from Pillow's, and training used each for one step.
    size = smart_resize(height, width, token_side, 256**2, 4096**2)
    channels_first = torch.from_numpy(first).permute(2, 0, 1)[None]
    return torch.nn.functional.interpolate(channels_first, size, mode="bicubic", antialias=True)[0]
