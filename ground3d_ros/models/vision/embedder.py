"""SigLIP: one pass over an image, after which any mask of it has an embedding that text can be compared with."""

import threading
from collections.abc import Sequence

import torch
from torch.nn import functional
from transformers import AutoTokenizer, SiglipModel

from ground3d_ros.models.hub import model_folder
from ground3d_ros.models.vision.features import Features
from ground3d_ros.models.vision.loading import load_weights, pixels, to_array
from ground3d_ros.types import Array

PATCHES = 588  # 28 x 21 for a 4:3 image


class Embedder:
    def __init__(self, name: str, device: torch.device) -> None:
        self._model = load_weights(SiglipModel, name, device)
        self._tokenizer = AutoTokenizer.from_pretrained(model_folder(name))
        self._tokenizing = threading.Lock()

    @torch.inference_mode()
    def embed_text(self, phrases: Sequence[str]) -> Array:
        length = self._model.config.text_config.max_position_embeddings
        with self._tokenizing:
            ids = self._tokenizer(
                list(phrases), padding="max_length", max_length=length, truncation=True, return_tensors="pt"
            ).input_ids
        return to_array(functional.normalize(self._model.text_model(ids.to(self._model.device)).pooler_output.float()))

    @torch.inference_mode()
    def embed_image(self, rgb: Array) -> Array:
        """A unit embedding of one crop. Unlike a pooled one, it can read a label."""
        side = self._model.config.vision_config.image_size
        image = pixels(self._model, rgb, (side, side), [0.5] * 3, [0.5] * 3)
        return to_array(functional.normalize(self._model.vision_model(image).pooler_output.float())[0])

    @torch.inference_mode()
    def encode(self, rgb: Array) -> Features:
        """(rows, columns, D): what the pooling head would read from each patch."""
        vision, patch = self._model.vision_model, self._model.config.vision_config.patch_size
        rows = min(max(round((PATCHES * rgb.shape[0] / rgb.shape[1]) ** 0.5), 7), PATCHES // 7)
        columns = PATCHES // rows
        image = pixels(self._model, rgb, (columns * patch, rows * patch), [0.5] * 3, [0.5] * 3)
        states = vision(image, interpolate_pos_encoding=True).last_hidden_state[0]
        attention = vision.head.attention
        values = functional.linear(states, attention.in_proj_weight.chunk(3)[2], attention.in_proj_bias.chunk(3)[2])
        return Features.of(values.unflatten(0, (rows, columns)), (0, 1))

    @torch.inference_mode()
    def pool(self, features: Features, masks: Array) -> Array:
        """A unit embedding for each of the (N, H, W) masks: the pooling head, attending evenly to the mask."""
        head, encoded = self._model.vision_model.head, features.tensor(self._model.device)
        rows, columns, _ = encoded.shape
        weights = functional.adaptive_avg_pool2d(torch.from_numpy(masks).to(encoded.device).float(), (rows, columns))
        mean = functional.normalize(weights.flatten(1), p=1) @ encoded.flatten(0, 1)
        pooled = head.attention.out_proj(mean.to(self._model.dtype))
        return to_array(functional.normalize((pooled + head.mlp(head.layernorm(pooled))).float()))
