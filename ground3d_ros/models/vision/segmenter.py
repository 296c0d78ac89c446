"""SAM 2: masks from boxes and points."""

from typing import Any

import torch
from transformers import Sam2Config, Sam2Model
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from ground3d_ros.models.hub import model_folder
from ground3d_ros.models.vision.features import Features
from ground3d_ros.models.vision.loading import load_weights, pixels, to_array
from ground3d_ros.models.vision.mask_decoding import MaskDecoding
from ground3d_ros.types import Array

SIDE = 512  # half of what it was trained at: a quarter of the work, and no less sharp than a depth image
BATCH = 8
STEADY_LOGIT, STEADY_SHARE = 0.05, 0.98


class Segmenter:
    def __init__(self, name: str, device: torch.device) -> None:
        config: Any = Sam2Config.from_dict(Sam2Config.get_config_dict(model_folder(name))[0])
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
        self._model = load_weights(Sam2Model, name, device, config=config)

    @torch.inference_mode()
    def encode(self, rgb: Array) -> list[Features]:
        image = pixels(self._model, rgb, (SIDE, SIDE), IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        *fine, coarse = self._model.get_image_embeddings(image)
        # The fine levels only draw the outline. The coarse one chooses the thing, and a byte can tip that choice.
        return [*(Features.of(level, (2, 3)) for level in fine), Features.of(coarse, (2, 3), torch.int16)]

    @torch.inference_mode()
    def segment(self, encoded: list[Features], prompts: Array) -> tuple[Array, Array]:
        """Mask logits (M, h, w) and the model's estimate of each mask's IoU.

        Prompts are shares of the image: (N, 4) boxes, each giving one mask, or (N, 2) points, each giving three.
        """
        model = self._model
        decode = MaskDecoding(model, [features.tensor(model.device).to(model.dtype) for features in encoded])
        places = torch.as_tensor(prompts * SIDE, dtype=torch.float32, device=model.device)[None]
        is_box = prompts.shape[1] == 4
        if is_box:
            embedded, _ = model.prompt_encoder(None, None, places, None)
        else:
            embedded, _ = model.prompt_encoder(places[:, :, None], torch.ones_like(places[..., :1]).int(), None, None)
        logits, quality = map(torch.cat, zip(*map(decode, embedded[0].split(BATCH)), strict=True))
        logits, quality = _steadiest(logits, quality) if is_box else (logits[:, 1:], quality[:, 1:])
        return to_array(logits.flatten(0, -3)), to_array(quality.flatten())


def _steadiest(logits: torch.Tensor, quality: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """SAM 2's rule: the first of a prompt's four masks, or the best of the rest if its outline is vague."""
    inner, outer = ((logits[:, 0] > level).sum(dim=(1, 2)) for level in (STEADY_LOGIT, -STEADY_LOGIT))
    chosen = torch.where(inner >= STEADY_SHARE * outer, 0, 1 + quality[:, 1:].argmax(dim=1))
    prompts = torch.arange(len(logits), device=logits.device)
    return logits[prompts, chosen], quality[prompts, chosen]
