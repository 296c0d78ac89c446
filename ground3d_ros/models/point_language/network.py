"""The skeleton of both papers: an encoder, a Hugging Face language model and the mask decoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from transformers import Cache

from ground3d_ros.models.point_language.chat import ADDED_TOKENS, POINT, Chat, Prompt, Turn, without_tags
from ground3d_ros.models.point_language.copying import CopyHead, Sources, summed_logits
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.encoder import Cloud, Encoder
from ground3d_ros.models.point_language.hints import HintHead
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

    logits: Tensor  # (R, tokens that can be said): the prediction of each reply token, closing tokens included
    targets: Tensor  # (R,) the right columns
    mask_logits: Tensor  # (mask_layers + 1, phrases, M), the phrases of all replies in order


@dataclass(frozen=True, eq=False)
class Phrase:
    words: str
    query: Tensor  # (language model's width,) float32


class PointLanguageModel(nn.Module):
    def __init__(self, design: Design, encoder: Encoder, language_model: Any, chat: Chat) -> None:
        super().__init__()
        self.design, self.chat = design, chat
        self.text_config = language_model.config.get_text_config()
        self.encoder = encoder
        self.mask_decoder = MaskDecoder(
            design.width, self.text_config.hidden_size, design.mask_width, design.mask_layers
        )
        if design.hint_width:
            self.hint_in = nn.Linear(design.hint_width, design.width, bias=False)
            self.hint_head = HintHead(self.text_config.hidden_size, design.mask_width)
        self.copy_head = CopyHead(self.text_config.hidden_size) if design.language_layers else None
        if design.query_words:
            # From zero, so that a decoder that has learnt on the words alone starts where it left off.
            self.state_gains = nn.Parameter(torch.zeros(self.text_config.hidden_size))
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

    @property
    def takes_places(self) -> bool:
        return self.encoder.takes_places and self.design.places

    def pretrained_name(self, name: str) -> str | None:
        """What the language model's own files call this tensor of ours, if it comes from there."""
        stock = name.removeprefix(LANGUAGE).replace(".base_layer", "")
        return stock if name.startswith(LANGUAGE) and stock in self._pretrained else None

    def forward(self, scene: Cloud | EncodedScene, *dialogues: Sequence[Turn]) -> Forced:
        """One teacher-forced, differentiable pass over dialogues whose every turn has its reply."""
        scene = self.encode(scene) if isinstance(scene, Cloud) else scene
        prompts = [self.prompt(scene, turns) for turns in dialogues]
        passes = self._read(scene, dialogues, prompts)
        tails = [prompt.ids[prompt.scene_end :] for prompt in prompts]
        spoken, readable, replies, first = list[int](), [], [], 0
        for prompt, tail, (states, _) in zip(prompts, tails, passes, strict=True):
            for reply in prompt.replies:
                start = reply.start - prompt.scene_end
                replies.append(self.phrases(tail[start : start + len(reply)], states[start:]))
                spoken += range(first + start, first + start + len(reply))
                readable += [(first, first + start)] * len(reply)
            first += len(tail)
        ids, rows, spans = (torch.tensor(one, device=self.device) for one in (sum(tails, ()), spoken, readable))
        normed, masks = torch.cat([normed for _, normed in passes]), self.mask_logits(scene, replies)
        if not self.copy_head:
            return Forced(self.logits(normed[rows - 1]), ids[rows], masks)
        embedded, lengths = self.embed(ids), [*map(len, tails)]
        each = map(self.copy_head.sources, *(one.split(lengths) for one in (ids, embedded, normed)))
        sources = Sources(*map(torch.cat, zip(*(one.tensors() for one in each), strict=True)))
        places = torch.arange(len(ids), device=self.device)
        hidden = (places < spans[:, :1]) | (places >= spans[:, 1:])
        chances, said = self.copy_head(ids[rows - 1], embedded[rows - 1], normed[rows - 1], sources, hidden)
        distinct, columns = said.unique(return_inverse=True)
        return Forced(summed_logits(chances, columns, len(distinct)), columns[-len(ids) :][rows], masks)

    def _read(
        self, scene: EncodedScene, dialogues: Sequence[Sequence[Turn]], prompts: Sequence[Prompt]
    ) -> list[tuple[Tensor, Tensor]]:
        """Dialogues that open alike share one reading of the scene, and none sees another."""
        by_opening: dict[tuple[int, ...], list[int]] = {}
        for number, prompt in enumerate(prompts):
            by_opening.setdefault(prompt.ids[: prompt.scene_end], []).append(number)
        passes: dict[int, tuple[Tensor, Tensor]] = {}
        for numbers in by_opening.values():
            places = [token for number in numbers for token in self.place_tokens(scene, dialogues[number])]
            passes.update(zip(numbers, self._run_together(scene, [prompts[n] for n in numbers], places), strict=True))
        return [passes[number] for number in range(len(prompts))]

    def _run_together(
        self, scene: EncodedScene, prompts: Sequence[Prompt], places: Sequence[Tensor]
    ) -> list[tuple[Tensor, Tensor]]:
        """Both states of what follows the scene in each prompt."""
        end = prompts[0].scene_end
        wholes = [torch.tensor(prompt.ids, device=self.device) for prompt in prompts]
        ids, positions = (
            torch.cat([rows[0][..., :end], *(row[..., end:] for row in rows)], dim=-1)
            for rows in (wholes, [self.positions(whole, scene.patches) for whole in wholes])
        )
        lengths = [end, *(len(whole) - end for whole in wholes)]
        owner = torch.repeat_interleave(torch.tensor(lengths, device=self.device))
        sees = ((owner[:, None] == owner) | (owner == 0)).tril()[None, None]
        states, normed = self.run(ids, positions, torch.cat([scene.tokens, *places]), scene.patches, sees=sees)
        return list(zip(states.split(lengths), normed.split(lengths), strict=True))[1:]

    def encode(self, cloud: Cloud, images: Sequence[Array] = ()) -> EncodedScene:
        scene = self.encode_for_masks(cloud)
        tokens = self.encoder.scene_tokens(cloud, scene.features, scene.mask_features)
        patches = patches_of(images, self.language_model.config.vision_config) if images else None
        return replace(scene, tokens=tokens, patches=patches)

    def encode_for_masks(self, cloud: Cloud) -> EncodedScene:
        """Without tokens for the language model."""
        features = self.encoder(cloud)
        if self.design.hint_width and cloud.hints:
            covers, embeddings = map(self.encoder.tensor, (cloud.hints.covers, cloud.hints.embeddings))
            features = features + covers.T.float() @ self.hint_in(embeddings)
        return EncodedScene(cloud, features, self.mask_decoder.x_mask(features), features[:0], None)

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
        sees: Tensor | None = None,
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
            # By position, since the cache's keyword was renamed in transformers.
            output = self.language_model.model(
                None, sees, positions, cache, self.embed(ids, point_tokens)[None], use_cache=cache is not None, **images
            )
        return before_norm[0][0], output.last_hidden_state[0]

    def logits(self, normed: Tensor) -> Tensor:
        """Float32, over the tokenizer's own tokens and then ours."""
        text = self.language_model.get_output_embeddings()(normed)[..., : self.chat.first_added_id]
        return torch.cat([text, normed @ self.added_embeddings.to(normed.dtype).T], dim=-1).float()

    def phrases(self, ids: Sequence[int], states: Tensor | Sequence[Tensor]) -> list[Phrase]:
        """Those of one reply. A phrase's query is the mean state of its words; the <SEG> after it plays no part."""
        found = []
        for span in self.chat.phrases(ids):
            query = torch.stack(list(states[span])).float().mean(dim=0)
            if self.design.query_words:
                words = self.embed(torch.tensor(ids[span], device=self.device)).float()
                query = normalize(words).sum(dim=0) + self.state_gains * normalize(query, dim=0)
            found.append(Phrase(without_tags(self.chat.text(ids[span])), query))
        return found

    def mask_logits(self, scene: EncodedScene, replies: Sequence[Sequence[Phrase]]) -> Tensor:
        """(mask_layers + 1, phrases, M), for the phrases of all replies in order."""
        rows = [phrase.query for reply in replies for phrase in reply]
        queries, prior = torch.stack(rows) if rows else torch.empty(0), None
        if rows and self.design.hint_width and scene.cloud.hints:
            prior = self.hint_head(scene.cloud.hints, queries, [[phrase.words for phrase in one] for one in replies])
        return self.mask_decoder(queries, scene.features, scene.mask_features, prior)
