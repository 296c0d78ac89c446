"""One LoRA for point tokens and one for text, and the global filter on the former. peft cannot choose per token."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

HEADS = 8


@dataclass
class Modality:
    """Shared by all adapters of one model."""

    is_point: Tensor | None = None  # (tokens,) of the pass under way; None when all are text


class LowRank(nn.Sequential):
    def __init__(self, layer: nn.Linear, rank: int) -> None:
        up = nn.Linear(rank, layer.out_features, bias=False)
        nn.init.zeros_(up.weight)
        super().__init__(nn.Linear(layer.in_features, rank, bias=False), up)


class DecoupledLora(nn.Module):
    def __init__(self, layer: nn.Linear, rank: int, modality: Modality) -> None:
        super().__init__()
        self.base_layer, self._modality = layer, modality
        self.text, self.points = LowRank(layer, rank), LowRank(layer, rank)

    def forward(self, states: Tensor) -> Tensor:
        change, is_point = self.text(states), self._modality.is_point
        if is_point is not None:
            change = torch.where(is_point[:, None], self.points(states), change)
        return self.base_layer(states) + change


class FilteredNorm(nn.Module):
    """The norm before a feed-forward block, then the filter. It mixes channels, never tokens, so caching holds."""

    def __init__(self, norm: nn.Module, width: int, modality: Modality) -> None:
        super().__init__()
        self.base_layer, self._modality = norm, modality
        self.gates = nn.Parameter(torch.ones(HEADS, width // HEADS))

    def forward(self, states: Tensor) -> Tensor:
        states, is_point = self.base_layer(states), self._modality.is_point
        if is_point is None:
            return states
        spectra = torch.fft.fft(states.float().unflatten(-1, (HEADS, -1)))
        mixed = torch.fft.ifft(spectra * self.gates.float()).real.flatten(-2).to(states.dtype)
        return torch.where(is_point[:, None], (states + mixed) / 2, states)


def add_adapters(language_model: Any, rank: int, layers: int, modality: Modality) -> None:
    language_model.requires_grad_(False)
    for layer in language_model.get_decoder().layers[:layers]:
        width = layer.mlp.up_proj.in_features
        layer.post_attention_layernorm = FilteredNorm(layer.post_attention_layernorm, width, modality)
        for name in ("gate_proj", "up_proj", "down_proj"):
            setattr(layer.mlp, name, DecoupledLora(getattr(layer.mlp, name), rank, modality))
