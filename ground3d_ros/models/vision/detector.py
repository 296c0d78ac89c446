"""OWL-ViT: boxes found once per image, which any later phrase can be scored against."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoTokenizer, OwlViTForObjectDetection
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from ground3d_ros.models.hub import model_folder
from ground3d_ros.models.vision.loading import load_weights, pixels, to_array
from ground3d_ros.types import Array


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: Array  # (N, 4) left, top, right, bottom as shares of the image
    weights: Array  # (N, D) float16: a phrase's logit is weights @ its embedding + bias
    bias: Array  # (N,)

    def logits(self, phrases: Array, boxes: Array | slice = np.s_[:]) -> Array:
        # NumPy widens half floats ten times more slowly.
        return to_array(torch.tensor(self.weights[boxes])) @ phrases.T + self.bias[boxes, None]


class Detector:
    def __init__(self, name: str, device: torch.device) -> None:
        self._model = load_weights(OwlViTForObjectDetection, name, device)
        self._tokenizer = AutoTokenizer.from_pretrained(model_folder(name))
        self._tokenizing = threading.Lock()

    @torch.inference_mode()
    def embed_text(self, phrases: Sequence[str]) -> Array:
        core = self._model.owlvit
        length = core.config.text_config.max_position_embeddings
        with self._tokenizing:
            tokens = self._tokenizer(
                list(phrases), padding=True, max_length=length, truncation=True, return_tensors="pt"
            ).to(core.device)
        return to_array(functional.normalize(core.text_projection(core.text_model(**tokens).pooler_output).float()))

    @torch.inference_mode()
    def detect(self, rgb: Array) -> Detections:
        model, head = self._model, self._model.class_head
        side = model.config.vision_config.image_size
        grid = model.image_embedder(pixels(model, rgb, (side, side), OPENAI_CLIP_MEAN, OPENAI_CLIP_STD))[0]
        features = grid.flatten(1, 2)
        center, size = model.box_predictor(features, grid)[0].float().chunk(2, dim=1)
        scale = functional.elu(head.logit_scale(features[0]).float()) + 1
        return Detections(
            boxes=to_array(torch.cat([center - size / 2, center + size / 2], dim=1).clamp(0, 1)),
            weights=(functional.normalize(head.dense0(features[0]).float()) * scale).half().cpu().numpy(),
            bias=to_array(head.logit_shift(features[0]) * scale)[:, 0],
        )
