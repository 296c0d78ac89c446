"""Points to superpoint features to scene tokens, with no 3D convolution."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ground3d_ros.models.fase3d.curves import curve_orders
from ground3d_ros.models.fase3d.enhancer import Enhancer
from ground3d_ros.models.fase3d.graph import vote_graph
from ground3d_ros.models.fase3d.lora import Modality, add_adapters
from ground3d_ros.models.fase3d.merging import choose_anchors, merge
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.encoder import Cloud, Encoder, group_means, runs_of
from ground3d_ros.types import Array

SAMPLED_POINTS = 50_000
POINT_WIDTH = 64
PLACE_NEIGHBOURS = 16
PERIOD_MM, SHORTEST_WAVE_MM = 20_000, 50


def sample(cloud: Cloud) -> Cloud:
    """The same uniform sample every time. Each superpoint keeps a point, or it could never be in a mask."""
    if len(cloud.points) <= SAMPLED_POINTS:
        return cloud
    priority = np.random.default_rng(0).random(len(cloud.points))
    one_of_each = np.empty(len(cloud.sizes), np.int64)
    one_of_each[cloud.superpoints] = np.arange(len(cloud.points))
    priority[one_of_each] = -1
    return cloud.take(np.sort(np.argpartition(priority, SAMPLED_POINTS)[:SAMPLED_POINTS]))


def fourier_table(waves: int) -> Tensor:
    """(PERIOD_MM, 2 * waves): sines and cosines at each millimetre. All waves repeat with that period."""
    counts = np.geomspace(1, max(PERIOD_MM / SHORTEST_WAVE_MM - waves, 1), waves).round() + np.arange(waves)
    angles = 2 * np.pi * np.arange(PERIOD_MM)[:, None] * counts / PERIOD_MM
    return torch.tensor(np.concatenate([np.sin(angles), np.cos(angles)], axis=1), dtype=torch.float32)


def _adapter(width: int, out_width: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, out_width))


class Fase3dTokenizer(Encoder):
    takes_places = True
    table: Tensor

    def __init__(self, design: Design, token_width: int) -> None:
        super().__init__()
        self._design, self._modality = design, Modality()
        self.point_in, self.point_out = nn.Linear(6, POINT_WIDTH), nn.Linear(POINT_WIDTH, design.width)
        # With the default start, colour and normal would drown in the position code that is added to them.
        nn.init.normal_(self.point_in.weight, std=2.0)
        nn.init.normal_(self.point_in.bias, std=1.0)
        self.enhancer = Enhancer(design.width) if design.enhancer else None
        self.scene_adapter, self.place_adapter = (
            _adapter(design.width, token_width),
            _adapter(design.width, token_width),
        )
        self.register_buffer("table", fourier_table(design.width // 6), persistent=False)

    def forward(self, cloud: Cloud) -> Tensor:
        origin, cloud = _origin(cloud), sample(cloud)
        superpoints = self.tensor(cloud.superpoints)
        runs = runs_of(superpoints)
        attributes = torch.cat([self.tensor(cloud.colors) / 127.5 - 1, self.tensor(cloud.normals)], dim=1)
        # The mean commutes with the last linear layer, which so runs on superpoints, not on points.
        looks = self.point_out(group_means(self.point_in(attributes).relu_(), *runs))
        features = looks + self._mean_codes(cloud.points - origin, *runs)
        return self.enhancer(features, self.tensor(curve_orders(cloud.centers))) if self.enhancer else features

    def scene_tokens(self, cloud: Cloud, features: Tensor, mask_features: Tensor) -> Tensor:
        cloud = sample(cloud)
        graph = vote_graph(cloud)
        return self.scene_adapter(merge(features, graph, choose_anchors(cloud, graph, self._design.scene_tokens)))

    def place_token(self, cloud: Cloud, place: tuple[float, float, float]) -> Tensor:
        distances = np.linalg.norm(cloud.points - np.array(place), axis=1)
        nearest = np.argpartition(distances, min(PLACE_NEIGHBOURS, len(distances) - 1))[:PLACE_NEIGHBOURS]
        around = np.vstack([place, cloud.points[nearest]]) - _origin(cloud)
        return self.place_adapter(self._mean_codes(around, *runs_of(self.tensor(np.zeros(len(around), np.int64)))))

    def adapt(self, language_model: Any) -> None:
        add_adapters(language_model, self._design.lora_rank, self._design.lora_layers, self._modality)

    def mark_point_tokens(self, is_point: Tensor | None) -> None:
        self._modality.is_point = is_point

    def _mean_codes(self, positions_m: Array, rows: Tensor, starts: Tensor) -> Tensor:
        """The mean Fourier code of each run, looked up and summed in one pass: no code per point is ever held."""
        millimetres = self.tensor(np.rint(positions_m.T * 1000).astype(np.int64) % PERIOD_MM)
        return torch.cat([group_means(self.table, axis[rows], starts) for axis in millimetres], dim=1)


def _origin(cloud: Cloud) -> Array:
    """The middle of the cloud's box in x and y, and its bottom."""
    low, high = cloud.bounds
    return np.array([*(low[:2] + high[:2]) / 2, low[2]], np.float32)
