"""The skeleton of both papers: an encoder, a Hugging Face language model and the mask decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache

from ground3d_ros.models.point_language.chat import ADDED_TOKENS, POINT, Chat, Prompt, Turn
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.encoder import Cloud, Encoder
from ground3d_ros.models.point_language.images import Patches, patches_of
from ground3d_ros.models.point_language.mask_decoder import MaskDecoder
from ground3d_ros.types import Array

LANGUAGE = "language_model."


@dataclass(frozen=True, eq=False)
class EncodedScene:
    cloud: Cloud
    features: Tensor  # (M, width)
    mask_features: Tensor  # (M, mask_width)
    tokens: Tensor  # (T, language model's width)
    patches: Patches | None


@dataclass(frozen=True, eq=False)
class Forced:
    """What a trainer needs for both losses."""

    logits: Tensor  # (R, vocabulary): the prediction of each reply token, closing tokens included
    targets: Tensor  # (R,) those tokens
    mask_logits: Tensor  # (mask_layers + 1, phrases, M), the phrases of all replies in order


class PointLanguageModel(nn.Module):
    def __init__(self, design: Design, encoder: Encoder, language_model: Any, chat: Chat) -> None:
        super().__init__()
        self.design, self.chat = design, chat
        self.text_config = language_model.config.get_text_config()
        self.encoder = encoder
        self.mask_decoder = MaskDecoder(
            design.width, self.text_config.hidden_size, design.mask_width, design.mask_layers
        )
        self._pretrained = set(language_model.state_dict())
        self.language_model = language_model
        encoder.adapt(language_model)
        # Kept beside the embedding table, which can then stay frozen and out of the checkpoint.
        table = language_model.get_input_embeddings().weight.detach()[: chat.first_added_id].float()
        noise = torch.randn(len(ADDED_TOKENS), table.shape[1], device=table.device)
        self.added_embeddings = nn.Parameter(table.mean(dim=0) + noise * table.std(dim=0))

    @property
    def device(self) -> torch.device:
        return self.added_embeddings.device

    def pretrained_name(self, name: str) -> str | None:
        """What the language model's own files call this tensor of ours, if it comes from there."""
        stock = name.removeprefix(LANGUAGE).replace(".base_layer", "")
        return stock if name.startswith(LANGUAGE) and stock in self._pretrained else None

    def forward(self, scene: Cloud | EncodedScene, turns: Sequence[Turn]) -> Forced:
        """One teacher-forced, differentiable pass over a dialogue whose every turn has its reply."""
        scene = self.encode(scene) if isinstance(scene, Cloud) else scene
        prompt = self.prompt(scene, turns)
        ids = torch.tensor(prompt.ids, device=self.device)
        point_tokens = torch.cat([scene.tokens, *self.place_tokens(scene, turns)])
        states, normed = self.run(ids, self.positions(ids, scene.patches), point_tokens, scene.patches)
        spoken = torch.tensor([index for reply in prompt.replies for index in reply], device=self.device)
        phrases = [
            states[reply.start : reply.stop][phrase]
            for reply in prompt.replies
            for phrase in self.chat.phrases(prompt.ids[reply.start : reply.stop])
        ]
        return Forced(self.logits(normed[spoken - 1]), ids[spoken], self.mask_logits(scene, phrases))

    def encode(self, cloud: Cloud, images: Sequence[Array] = ()) -> EncodedScene:
        features = self.encoder(cloud)
        mask_features = self.mask_decoder.x_mask(features)
        tokens = self.encoder.scene_tokens(cloud, features, mask_features)
        patches = patches_of(images, self.language_model.config.vision_config) if images else None
        return EncodedScene(cloud, features, mask_features, tokens, patches)

    def prompt(self, scene: EncodedScene, turns: Sequence[Turn]) -> Prompt:
        return self.chat.prompt(turns, len(scene.tokens), scene.patches.token_counts if scene.patches else ())

    def place_tokens(self, scene: EncodedScene, turns: Sequence[Turn]) -> list[Tensor]:
        return [self.encoder.place_token(scene.cloud, turn.place) for turn in turns if turn.place]

    def positions(self, ids: Tensor, patches: Patches | None) -> Tensor:
        """Rotary positions of a whole prompt. Point tokens count as text; image tokens lie on a grid."""
        if patches is None:
            return torch.arange(len(ids), device=ids.device)[None]
        is_image = (ids == self.language_model.config.image_token_id).int()
        return self.language_model.model.get_rope_index(ids[None], is_image[None], patches.grids.to(ids.device))[0]

    def embed(self, ids: Tensor, point_tokens: Tensor | None = None) -> Tensor:
        added = ids - self.chat.first_added_id
        text = self.language_model.get_input_embeddings()(torch.where(added < 0, ids, 0))
        embedded = torch.where(added[:, None] < 0, text, self.added_embeddings[added.clamp(min=0)].to(text.dtype))
        if point_tokens is None:
            return embedded
        return embedded.masked_scatter((ids == self.chat.control_ids[POINT])[:, None], point_tokens.to(text.dtype))

    def run(
        self,
        ids: Tensor,
        positions: Tensor,
        point_tokens: Tensor | None = None,
        patches: Patches | None = None,
        cache: Cache | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Each token's last state before the final norm, which masks come from, and after it, which words do."""
        self.encoder.mark_point_tokens(None if point_tokens is None else ids == self.chat.control_ids[POINT])
        images = {}
        if patches:
            images = {"pixel_values": patches.pixels.to(ids.device), "image_grid_thw": patches.grids.to(ids.device)}
        # Which of the two `hidden_states[-1]` holds depends on the version of transformers.
        before_norm = []
        norm = self.language_model.get_decoder().norm
        with norm.register_forward_pre_hook(lambda _, inputs: before_norm.append(inputs[0])):
            output = self.language_model.model(
                inputs_embeds=self.embed(ids, point_tokens)[None],
                position_ids=positions,
                cache=cache,
                use_cache=cache is not None,
                **images,
            )
        return before_norm[0][0], output.last_hidden_state[0]

    def logits(self, normed: Tensor) -> Tensor:
        """Float32, over the tokenizer's own tokens and then ours."""
        text = self.language_model.get_output_embeddings()(normed)[..., : self.chat.first_added_id]
        return torch.cat([text, normed @ self.added_embeddings.to(normed.dtype).T], dim=-1).float()

    def mask_logits(self, scene: EncodedScene, phrases: Sequence[Tensor]) -> Tensor:
        """A phrase's query is the mean state of its words; the <SEG> after it plays no part."""
        queries = torch.stack([states.float().mean(dim=0) for states in phrases]) if phrases else torch.empty(0)
        return self.mask_decoder(queries, scene.features, scene.mask_features)
