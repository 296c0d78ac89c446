"""SAM 2: masks from boxes and points."""

from typing import Any

import torch
from transformers import Sam2Config, Sam2Model
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from ground3d_ros.models.hub import model_folder
from ground3d_ros.models.vision.features import Features
from ground3d_ros.models.vision.loading import load_weights, pixels, to_array
from ground3d_ros.types import Array

SIDE = 512  # half of what it was trained at: a quarter of the work, and no less sharp than a depth image
BATCH = 8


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
        levels = [features.tensor(model.device).to(model.dtype) for features in encoded]
        boxes = prompts.shape[1] == 4
        logits, quality = [], []
        for batch in torch.as_tensor(prompts * SIDE, dtype=torch.float32, device=model.device).split(BATCH):
            prompt = {"input_boxes": batch[None]} if boxes else {"input_points": batch[None, :, None]}
            output = model(image_embeddings=levels, multimask_output=not boxes, **prompt)
            logits.append(output.pred_masks[0].flatten(0, 1))
            quality.append(output.iou_scores[0].flatten())
        return to_array(torch.cat(logits)), to_array(torch.cat(quality))
