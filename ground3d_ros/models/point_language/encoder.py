"""What an encoder takes, and what the rest of the network asks of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ground3d_ros.models.point_language.hints import Hints
from ground3d_ros.types import Array


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Array  # (N, 3) float32 metres, z up
    colors: Array  # (N, 3) uint8 RGB
    normals: Array  # (N, 3) float32
    superpoints: Array  # (N,) ids from 0, without gaps
    hints: Hints | None = None

    @cached_property
    def sizes(self) -> Array:
        """Points in each superpoint."""
        return np.bincount(self.superpoints)

    @cached_property
    def centers(self) -> Array:
        """(M, 3) float64."""
        return np.stack([np.bincount(self.superpoints, axis) / self.sizes for axis in self.points.T], axis=1)

    @cached_property
    def bounds(self) -> Array:
        """(2, 3): the lowest and the highest coordinates."""
        return np.array([[axis.min(), axis.max()] for axis in self.points.T]).T

    def take(self, rows: Array) -> "Cloud":
        """These points, their superpoints numbered anew in the same order."""
        kept = self.superpoints[rows]
        stays = np.bincount(kept, minlength=len(self.sizes)) > 0
        hints = self.hints and replace(self.hints, covers=self.hints.covers[:, stays])
        return Cloud(self.points[rows], self.colors[rows], self.normals[rows], (np.cumsum(stays) - 1)[kept], hints)


class Encoder(nn.Module, ABC):
    """Runs in float32 whatever the language model does."""

    takes_places = False  # whether `place_token` works

    @abstractmethod
    def forward(self, cloud: Cloud) -> Tensor:
        """(M, width): a feature for each superpoint."""

    @abstractmethod
    def scene_tokens(self, cloud: Cloud, features: Tensor, mask_features: Tensor) -> Tensor:
        """(T, language model's width)."""

    def place_token(self, cloud: Cloud, place: tuple[float, float, float]) -> Tensor:
        """(1, language model's width): the token that tells the model of a place in the cloud."""
        raise TypeError(f"{type(self).__name__} has no coordinate prompts.")

    @abstractmethod
    def adapt(self, language_model: nn.Module) -> None:
        """Freeze a Hugging Face model and put this paper's LoRA into it."""

    def mark_point_tokens(self, is_point: Tensor | None) -> None:
        """Told before each pass of the language model which of its tokens are ours; None for none."""

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array), device=next(self.parameters()).device)


def runs_of(groups: Tensor) -> tuple[Tensor, Tensor]:
    """The rows sorted by group, and where each group starts among them. Groups count from 0, without gaps."""
    sizes = torch.bincount(groups)
    return torch.argsort(groups, stable=True), sizes.cumsum(0) - sizes


def group_means(values: Tensor, rows: Tensor, starts: Tensor) -> Tensor:
    # Torch's fast kernel only sums.
    sizes = starts.diff(append=starts.new_tensor([len(rows)]))
    return nn.functional.embedding_bag(rows, values, starts, mode="sum") / sizes[:, None]
