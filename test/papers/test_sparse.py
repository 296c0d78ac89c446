"""Sparse convolution against dense convolution and against spconv."""

import pytest
import torch
from torch.nn import functional

from benchmarks.peers import SpconvGrid
from ground3d_ros.models.ground3d import sparse
from ground3d_ros.models.ground3d.sparse import Grid
from ground3d_ros.models.ground3d.unet import Block, UNet

SHAPES = [(9, 8, 7), (4, 4, 4), (2, 15, 3)]


def random_grid(shape, seed=0, width=5, share=0.4):
    torch.manual_seed(seed)
    voxels = torch.nonzero(torch.rand(shape) < share)
    return Grid(voxels, torch.tensor(shape)), torch.randn(len(voxels), width)


def dense(grid, features):
    volume = features.new_zeros(*grid.shape.tolist(), features.shape[1]).index_put(tuple(grid.voxels.T), features)
    return volume.permute(3, 0, 1, 2)[None]


def at(grid, volume):
    return volume[0].permute(1, 2, 3, 0)[tuple(grid.voxels.T)]


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setattr(sparse, "CPU_BATCH_ROWS", 64)


@pytest.mark.parametrize("shape", SHAPES)
def test_submanifold_convolution_and_its_gradients_are_the_dense_ones(shape):
    grid, features = random_grid(shape)
    inputs = features.requires_grad_(), torch.randn(6, 3, 3, 3, 5, requires_grad=True)
    ours = grid.convolve(*inputs)
    theirs = at(grid, functional.conv3d(dense(grid, features), inputs[1].permute(0, 4, 1, 2, 3), padding=1))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    gradients = [torch.autograd.grad(output.square().mean(), inputs) for output in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    with torch.no_grad():
        torch.testing.assert_close(grid.convolve(*inputs), ours)


@pytest.mark.parametrize("shape", SHAPES)
def test_down_and_up_are_the_dense_ones_and_drop_an_odd_last_slice(shape):
    grid, features = random_grid(shape)
    coarse, down, up = grid.halved()
    lower, upper = torch.randn(6, 2, 2, 2, 5), torch.randn(5, 2, 2, 2, 6)
    halved = functional.conv3d(dense(grid, features), lower.permute(0, 4, 1, 2, 3), stride=2)
    torch.testing.assert_close(dense(coarse, down.convolve(features, lower)), halved, atol=1e-4, rtol=0)
    odd = [side % 2 for side in shape]
    restored = functional.conv_transpose3d(halved, upper.permute(4, 0, 1, 2, 3), stride=2, output_padding=odd)
    torch.testing.assert_close(up.convolve(at(coarse, halved), upper), at(grid, restored), atol=1e-4, rtol=0)


def test_the_training_convolution_has_the_same_values_and_true_gradients():
    torch.manual_seed(0)
    voxels, shape = torch.randint(0, 4, (25, 3)), torch.tensor([4, 4, 4])
    grid = Grid.around(voxels, shape)[0]
    features = torch.randn(len(grid.voxels), 2, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(3, 3, 3, 3, 2, dtype=torch.float64, requires_grad=True)
    with torch.no_grad():
        expected = Grid.around(voxels, shape)[0].convolve(features, weight)
    torch.testing.assert_close(grid.convolve(features, weight), expected)
    assert torch.autograd.gradcheck(grid.convolve, (features, weight))


def test_a_cloud_within_one_coarse_voxel_can_be_trained_on():
    grid = Grid.around(torch.tensor([[0, 0, 0], [1, 0, 0]]), torch.tensor([4, 4, 4]))[0]
    assert UNet([2, 4]).train()(grid, torch.ones(2, 2)).isfinite().all()


def test_a_level_that_loses_all_its_voxels_is_no_crash():
    grid = Grid(torch.tensor([[4, 0, 0]]), torch.tensor([5, 4, 4]))
    assert UNet([4, 8, 12]).eval()(grid, torch.ones(1, 4)).isfinite().all()


@pytest.mark.parametrize("taken_over", [False, True])
@torch.no_grad()
def test_the_unet_matches_spconv_on_one_thread(taken_over, monkeypatch):
    pytest.importorskip("spconv")
    monkeypatch.setattr(sparse, "spconv_takes_over", lambda _: taken_over)
    grid, features = random_grid((21, 18, 15), width=8, share=0.15)
    unet = UNet([8, 16, 24]).eval()
    torch.testing.assert_close(unet(grid, features), unet(SpconvGrid.like(grid), features), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_trap_3_the_skip_kernel_is_reshaped_as_spconv_does_not_transposed():
    grid, features = random_grid((4, 4, 4), width=6)
    block = Block(6, 3).eval()
    block.conv_branch[5].weight.zero_()
    weight = block.i_branch["0"].weight
    torch.testing.assert_close(block(grid, features), features @ weight.view(6, 3))
    assert not torch.allclose(block(grid, features), features @ weight.view(3, 6).T, atol=0.01)
    spconv = pytest.importorskip("spconv.pytorch")
    layer = spconv.SubMConv3d(6, 3, 1, bias=False)
    layer.weight.copy_(weight)
    torch.testing.assert_close(
        block(grid, features), layer(SpconvGrid.like(grid).tensor.replace_feature(features)).features
    )


@torch.no_grad()
def test_trap_6_spconv_never_runs_on_the_cpu_so_two_threads_are_right(monkeypatch):
    monkeypatch.setattr(sparse, "Spconv", lambda _: pytest.fail("spconv took over on the CPU"))
    monkeypatch.setattr(sparse, "CPU_BATCH_ROWS", 4096)
    grid, features = random_grid((30, 30, 30), width=16)
    weight = torch.randn(16, 3, 3, 3, 16)
    expected = at(grid, functional.conv3d(dense(grid, features), weight.permute(0, 4, 1, 2, 3), padding=1))
    torch.set_num_threads(2)
    try:
        torch.testing.assert_close(grid.convolve(features, weight), expected, atol=1e-3, rtol=0)
    finally:
        torch.set_num_threads(1)


def test_a_cpu_build_of_spconv_does_not_take_over_a_gpu():
    built_for_cpu = pytest.importorskip("spconv.cppconstants").CPU_ONLY_BUILD
    assert sparse.spconv_takes_over(torch.device("cuda")) is not built_for_cpu
