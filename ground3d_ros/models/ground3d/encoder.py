"""Voxels through the U-Net, pooled to superpoints: one token each."""

from typing import Any

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn

from ground3d_ros.models.ground3d.sparse import Grid
from ground3d_ros.models.ground3d.unet import Convolution, Stages, UNet, activation
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.encoder import Cloud, Encoder, group_means, runs_of
from ground3d_ros.models.point_language.mask_decoder import projector

MIN_GRID_SIDE = 128
LEVELS = 5
ADAPTED = ["q_proj", "k_proj", "v_proj", "o_proj", "attn.qkv", "attn.proj"]


class Ground3dEncoder(Encoder):
    def __init__(self, design: Design, token_width: int) -> None:
        super().__init__()
        self._rank, self._voxel_size_m = design.lora_rank, design.voxel_size_m
        self.input_conv = Stages(Convolution(6, design.width, 3))
        self.unet = UNet([design.width * level for level in range(1, LEVELS + 1)])
        self.output_layer = nn.Sequential(*activation(design.width))
        self.point2token = projector(design.mask_width, design.mask_width, token_width)

    def forward(self, cloud: Cloud) -> Tensor:
        grid, rows, features = self.voxelize(cloud)
        features = self.output_layer(self.unet(grid, self.input_conv.over(grid, features)))
        points, starts = runs_of(self.tensor(cloud.superpoints))
        return group_means(features, rows[points], starts)

    def voxelize(self, cloud: Cloud) -> tuple[Grid, Tensor, Tensor]:
        """The grid, each point's row in it, and each voxel's mean colour and centred position."""
        # In NumPy: CUDA would multiply by the reciprocal, and points on a voxel's face would change sides.
        voxels = self.tensor(((cloud.points - cloud.bounds[0]) / np.float32(self._voxel_size_m)).astype(np.int64))
        grid, rows = Grid.around(voxels, (voxels.amax(dim=0) + 1).clamp(min=MIN_GRID_SIDE))
        centred = self.tensor(cloud.points - cloud.points.mean(axis=0, dtype=np.float64)).float()
        features = torch.cat([self.tensor(cloud.colors) / 127.5 - 1, centred], dim=1)
        return grid, rows, group_means(features, *runs_of(rows))

    def scene_tokens(self, cloud: Cloud, features: Tensor, mask_features: Tensor) -> Tensor:
        return self.point2token(mask_features)

    def adapt(self, language_model: Any) -> None:
        lora = LoraConfig(r=self._rank, lora_alpha=2 * self._rank, lora_dropout=0.1, target_modules=ADAPTED)
        inject_adapter_in_model(lora, language_model)
