"""Sparse 3D convolution in plain torch, with spconv's weight layout: (out, x, y, z, in)."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

CPU_BATCH_ROWS = 4096  # few enough that their products stay in the processor's cache
CENTER = 13  # among the 27 cells of a 3x3x3 kernel


class Pairs:
    """Which input row reaches which output row through which kernel cell."""

    def __init__(self, sources: Tensor) -> None:
        """`sources` is (kernel cells, outputs): an input row, or -1."""
        batches = sources.split(CPU_BATCH_ROWS, dim=1) if sources.device.type == "cpu" else [sources]
        self._batches = [_Batch(batch.contiguous()) for batch in batches]

    def convolve(self, features: Tensor, weight: Tensor) -> Tensor:
        kernels = weight.flatten(1, 3).permute(1, 2, 0).unbind()
        return torch.cat([batch.convolve(features, kernels) for batch in self._batches])


class _Batch:
    """Products are made cell by cell, then summed output by output in one pass, which beats `index_add_`."""

    def __init__(self, sources: Tensor) -> None:
        used = sources >= 0
        pairs = torch.nonzero(used.flatten())[:, 0]
        self._cell_sizes = used.sum(dim=1).tolist()
        self._inputs = sources.take(pairs).split(self._cell_sizes)
        places = used.cumsum(dim=0, dtype=torch.int32)
        self._starts = places[-1].cumsum(dim=0) - places[-1]
        self._products = torch.empty_like(pairs)
        self._products[(places + (self._starts - 1)).take(pairs)] = torch.arange(len(pairs), device=pairs.device)

    def convolve(self, features: Tensor, kernels: Sequence[Tensor]) -> Tensor:
        cells = zip(self._inputs, kernels, strict=True)
        if torch.is_grad_enabled():
            products = torch.cat([features.index_select(0, rows) @ kernel for rows, kernel in cells])
        else:
            products = features.new_empty(len(self._products), kernels[0].shape[1])
            for (rows, kernel), part in zip(cells, products.split(self._cell_sizes), strict=True):
                torch.mm(features.index_select(0, rows), kernel, out=part)
        return nn.functional.embedding_bag(self._products, products, self._starts, mode="sum")


class _Trainable(torch.autograd.Function):
    """3x3x3 in one product. Being a neighbour is mutual, so the gradient is gathered too, and never scattered."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, rows: Tensor) -> Tensor:
        context.save_for_backward(features, weight, rows)
        return _around(features, rows) @ weight.flatten(1).T

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        features, weight, rows = context.saved_tensors
        around, mirrored = _around(gradients[0], rows), weight.flip(1, 2, 3).permute(1, 2, 3, 0, 4)
        of_mirrored = (around.T @ features).view(mirrored.shape)
        return around @ mirrored.flatten(0, 3), of_mirrored.permute(3, 0, 1, 2, 4).flip(1, 2, 3), None


def _around(features: Tensor, rows: Tensor) -> Tensor:
    """(voxels, 27 * width). `rows` count from 1, and 0 is an empty cell."""
    return nn.functional.pad(features, (0, 0, 1, 0)).index_select(0, rows).view(len(features), -1)


class Grid:
    """The occupied voxels of one level, in rising order of x, y, z."""

    def __init__(self, voxels: Tensor, shape: Tensor) -> None:
        self.voxels, self.shape = voxels, shape

    @classmethod
    def around(cls, voxels: Tensor, shape: Tensor) -> tuple["Grid", Tensor]:
        """The grid that holds these voxels, which may repeat, and the row of each."""
        keys, rows = torch.unique(_keys(voxels, shape), return_inverse=True)
        distinct = voxels.new_empty(len(keys), 3)
        distinct[rows] = voxels
        return cls(distinct, shape), rows

    def convolve(self, features: Tensor, weight: Tensor) -> Tensor:
        """Submanifold 3x3x3: the output lies on the input's voxels."""
        return self._convolve(features, weight) if len(features) else features.new_zeros(0, len(weight))

    @cached_property
    def _convolve(self) -> Callable[[Tensor, Tensor], Tensor]:
        if spconv_takes_over(self.voxels.device):
            return Spconv(self).convolve
        if torch.is_grad_enabled():
            sources = self._neighbours()
            sources[CENTER] = torch.arange(len(self.voxels), device=sources.device)
            rows = (sources.T + 1).flatten()
            return lambda features, weight: _Trainable.apply(features, weight, rows)
        pairs = Pairs(self._neighbours())
        # A voxel's own term needs no gathering.
        return lambda features, weight: pairs.convolve(features, weight).addmm_(features, weight[:, 1, 1, 1].T)

    def _neighbours(self) -> Tensor:
        """(27, voxels): the row in each cell around each voxel, or -1. The centre is left empty."""
        keys = _keys(self.voxels, self.shape)
        rows, count = torch.arange(len(keys), device=keys.device), len(keys)
        steps = _keys(torch.tensor(list(product((-1, 0, 1), repeat=3)), device=keys.device), self.shape)
        sources = keys.new_full((27, count + 1), -1)  # misses are written to the spare column
        for cell in range(CENTER):
            wanted = keys + steps[cell]
            if cell % 3 == 0:  # the two cells above this one follow it in the sorted keys
                found = torch.searchsorted(keys, wanted)
            hit = keys.take(found) == wanted
            sources[cell, :count] = torch.where(hit, found, -1)
            sources[26 - cell].scatter_(0, torch.where(hit, found, count), rows)
            found += hit
        return sources[:, :count]

    def halved(self) -> tuple["Grid", Pairs, Pairs]:
        """The next level, and the 2x2x2 pairs down to it and back. The last slice of an odd side has no parent."""
        parents, shape = self.voxels // 2, self.shape // 2
        children = torch.nonzero((parents < shape).all(dim=1))[:, 0]
        coarse, rows = Grid.around(parents[children], shape)
        x, y, z = (self.voxels[children] % 2).T
        cells = 4 * x + 2 * y + z
        down, up = rows.new_full((8, len(coarse.voxels)), -1), rows.new_full((8, len(self.voxels)), -1)
        down[cells, rows], up[cells, children] = children, rows
        return coarse, Pairs(down), Pairs(up)


def _keys(voxels: Tensor, shape: Tensor) -> Tensor:
    """One spare slice on each axis keeps a step off the edge from landing in the next row."""
    return (voxels[:, 0] * (shape[1] + 1) + voxels[:, 1]) * (shape[2] + 1) + voxels[:, 2]


@cache
def spconv_takes_over(device: torch.device) -> bool:
    """Never on the CPU, where spconv is silently wrong with more than one thread."""
    if device.type != "cuda" or not find_spec("spconv"):
        return False
    from spconv.cppconstants import CPU_ONLY_BUILD

    return not CPU_ONLY_BUILD


class Spconv:
    """The 3x3x3 convolutions of one grid, which are nearly all the work, through spconv."""

    def __init__(self, grid: Grid) -> None:
        from spconv.pytorch import SparseConvTensor

        in_batch_zero = nn.functional.pad(grid.voxels, (1, 0)).int()
        self._tensor = SparseConvTensor(grid.voxels.float(), in_batch_zero, grid.shape.tolist(), batch_size=1)

    def convolve(self, features: Tensor, weight: Tensor) -> Tensor:
        layer = _spconv_layer(weight.shape[-1], len(weight))
        # The output carries the pairs that the first call found.
        self._tensor = torch.func.functional_call(layer, {"weight": weight}, self._tensor.replace_feature(features))
        return self._tensor.features


@cache
def _spconv_layer(in_width: int, out_width: int) -> Any:
    from spconv.pytorch import SubMConv3d

    return SubMConv3d(in_width, out_width, 3, padding=1, bias=False, indice_key="grid")
