"""The sparse U-Net. Modules are named and numbered as in the released checkpoints."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ground3d_ros.models.ground3d.sparse import Grid, Pairs

FEWEST_VOXELS = 48


class Convolution(nn.Module):
    def __init__(self, in_width: int, out_width: int, side: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(out_width, side, side, side, in_width))
        nn.init.kaiming_uniform_(self.weight)


class Stages(nn.Sequential):
    """Layers in a row, whose convolutions all run over the same voxels."""

    def over(self, voxels: Grid | Pairs, features: Tensor) -> Tensor:
        for layer in self:
            features = voxels.convolve(features, layer.weight) if isinstance(layer, Convolution) else layer(features)
        return features


class Norm(nn.BatchNorm1d):
    """A batch is one cloud, and its deepest level may have too few voxels for statistics of their own."""

    def forward(self, features: Tensor) -> Tensor:
        if len(features) >= FEWEST_VOXELS:
            return super().forward(features)
        return nn.functional.batch_norm(
            features, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )


def activation(width: int) -> tuple[nn.Module, nn.Module]:
    return Norm(width, eps=1e-4), nn.ReLU(inplace=True)


class Block(nn.Module):
    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.i_branch = nn.ModuleDict({} if in_width == width else {"0": Convolution(in_width, width, 1)})
        self.conv_branch = Stages(
            *activation(in_width), Convolution(in_width, width, 3), *activation(width), Convolution(width, width, 3)
        )

    def forward(self, grid: Grid, features: Tensor) -> Tensor:
        residual = self.conv_branch.over(grid, features)
        if not self.i_branch:
            return residual + features
        # spconv reshapes a 1x1x1 kernel where it should transpose it, and the weights were trained that way.
        return residual + features @ self.i_branch.get_parameter("0.weight").reshape(features.shape[1], -1)


class Blocks(nn.Module):
    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.block0, self.block1 = Block(in_width, width), Block(width, width)

    def forward(self, grid: Grid, features: Tensor) -> Tensor:
        return self.block1(grid, self.block0(grid, features))


class UNet(nn.Module):
    """One level, and within it all the deeper ones."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        width, *deeper = widths
        self.blocks = Blocks(width, width)
        self.u = UNet(deeper) if deeper else None
        if deeper:
            self.conv = Stages(*activation(width), Convolution(width, deeper[0], 2))
            self.deconv = Stages(*activation(deeper[0]), Convolution(deeper[0], width, 2))
            self.blocks_tail = Blocks(2 * width, width)

    def forward(self, grid: Grid, features: Tensor) -> Tensor:
        features = self.blocks(grid, features)
        if self.u is None:
            return features
        coarse, down, up = grid.halved()
        context = self.deconv.over(up, self.u(coarse, self.conv.over(down, features)))
        return self.blocks_tail(grid, torch.cat([features, context], dim=1))
