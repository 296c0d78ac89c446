"""The properties of Fase3D that hold whatever its weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from transformers import AutoModelForCausalLM

from benchmarks.encoders import QWEN_3B_WIDTH, tokenize, tokenizer_gflops
from benchmarks.random_models import generated_room
from ground3d_ros.models import checkpoints
from ground3d_ros.models.fase3d import curves, enhancer, graph, lora, merging, tokenizer
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.encoder import Cloud


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize("length", [1, 63, 64, 128, 300])
def test_open_gates_make_the_windowed_filter_the_identity(length):
    signal = torch.randn(8, 3, length)
    torch.testing.assert_close(enhancer.windowed_filter(signal, torch.ones(8, 65)), signal)


def test_a_low_pass_gate_keeps_slow_waves_and_removes_fast_ones():
    slow, fast = (torch.sin(2 * torch.pi * torch.arange(640) * waves / 128).expand(1, 1, -1) for waves in (2, 40))
    filtered = enhancer.windowed_filter(slow + fast, (torch.arange(65) < 20).float()[None])
    torch.testing.assert_close(filtered[..., 128:-128], slow[..., 128:-128], atol=1e-4, rtol=0)


def test_the_enhancer_starts_as_the_identity_and_returns_each_row_to_its_place():
    block, features = enhancer.Enhancer(24), torch.randn(200, 24)
    orders = torch.stack([torch.randperm(200) for _ in range(4)])
    torch.testing.assert_close(block(features, orders), features)
    block.after.weight.copy_(torch.eye(24))
    block.raw_gates.fill_(np.log(np.e - 1))
    torch.testing.assert_close(block(features, orders), features + block.before(block.norm(features)))


def test_the_global_filter_is_the_identity_with_open_gates_and_touches_only_point_tokens():
    is_point, states = torch.tensor([True, False, True]), torch.randn(1, 3, 64)
    norm = lora.FilteredNorm(torch.nn.Identity(), 64, lora.Modality(is_point))
    torch.testing.assert_close(norm(states), states)
    norm.gates.zero_()
    torch.testing.assert_close(norm(states), states * torch.tensor([0.5, 1, 0.5])[:, None])


def test_point_tokens_and_text_take_different_adapters():
    is_point, states, base = torch.tensor([True, False]), torch.randn(1, 2, 8), torch.nn.Linear(8, 4)
    for branch, changed in (("points", [True, False]), ("text", [False, True])):
        layer = lora.DecoupledLora(base, 2, lora.Modality(is_point))
        getattr(layer, branch)[1].weight.fill_(1)
        assert (layer(states) != base(states)).any(dim=-1)[0].tolist() == changed


def test_a_fresh_model_gives_its_base_models_logits_on_text(small_design, llama):
    network, ids = checkpoints.create(small_design), torch.randint(300, (12,))
    logits = network.logits(network.run(ids, network.positions(ids, None))[1])[:, : network.chat.first_added_id]
    torch.testing.assert_close(logits, AutoModelForCausalLM.from_pretrained(llama)(ids[None]).logits[0])


def test_the_z_order_key_interleaves_the_bits():
    x, y, z = np.random.default_rng(0).integers(0, 1024, (3, 200), np.int32)
    expected = sum((axis >> bit & 1) << 3 * bit + place for bit in range(10) for place, axis in enumerate((x, y, z)))
    assert (curves.z_order_key(x, y, z) == expected).all()


@pytest.mark.parametrize(("corner", "step"), [((0, 0, 0), 1), ((992, 32, 480), 1), ((0, 0, 0), 32)])
def test_consecutive_hilbert_keys_are_face_neighbours(corner, step):
    cells = (np.indices((32, 32, 32)).reshape(3, -1) * step + np.array(corner)[:, None]).astype(np.int32)
    keys = curves.hilbert_key(*cells)
    assert (np.diff(np.sort(keys) // step**3) == 1).all()
    assert (np.abs(np.diff(cells[:, np.argsort(keys)])).sum(axis=0) == step).all()


def test_the_four_curves_differ_and_take_a_flat_cloud(room):
    orders = curves.curve_orders(room.points * np.float32([1, 1, 0]))
    assert len({tuple(order) for order in orders}) == 4
    assert (np.sort(orders, axis=1) == np.arange(len(room.points))).all()


def test_the_graph_is_the_window_vote_counted_one_by_one(room):
    count = len(room.sizes)
    votes = np.zeros((count, count), int)
    for keys in curves.curve_keys(room.points):
        ids = room.superpoints[np.lexsort((room.superpoints, keys))]
        for center in range(0, len(ids), 16):
            np.add.at(votes[ids[center]], ids[max(center - 32, 0) : center + 33], 1)
    votes = (votes + votes.T) * (1 - np.eye(count, dtype=int))
    distances = np.where(votes > 0, np.linalg.norm(room.centers - room.centers[:, None], axis=2), np.inf)
    kept = distances.argsort(axis=1).argsort(axis=1) < 8
    assert (votes * ~(kept | kept.T)).any()
    assert (graph.vote_graph(room).toarray() == votes * (kept | kept.T)).all()


@pytest.mark.parametrize("count", [1, 20, 256])
def test_anchors_are_distinct_and_cover_the_scene_once_there_are_enough(room, count):
    votes = graph.vote_graph(room)
    anchors = merging.choose_anchors(room, votes, count)
    assert len(set(anchors)) == len(anchors) == min(count, len(room.sizes))
    assert (np.diff(curves.curve_keys(room.centers[anchors])[merging.HILBERT]) >= 0).all()
    assert ({*anchors, *votes[anchors].indices} == set(range(len(room.sizes)))) == (count > 1)


def test_a_tokens_pooling_weights_sum_to_one_over_its_anchors_neighbours(room):
    votes = graph.vote_graph(room)
    anchors, features = merging.choose_anchors(room, votes, 10), torch.eye(len(room.sizes))
    weights = merging.merge(features, votes, anchors)
    torch.testing.assert_close(weights.sum(dim=1), torch.ones(10))
    assert ((weights > 0).numpy() == (votes[anchors].toarray() + features[anchors].numpy() > 0)).all()


def test_shuffling_the_points_leaves_the_tokens_unchanged(room):
    model = tokenizer.Fase3dTokenizer(Design(scene_tokens=12), 64)
    model.enhancer.after.weight.normal_(std=0.1)
    shuffled = room.take(np.random.default_rng(0).permutation(len(room.points)))
    torch.testing.assert_close(tokenize(model, shuffled), tokenize(model, room))


def test_a_superpoints_feature_is_the_mean_of_its_points_tokens(room):
    model = tokenizer.Fase3dTokenizer(Design(enhancer=False), 64)
    (low, high), own = room.bounds, room.superpoints == 3
    positions = np.rint((room.points[own] - np.float32([*(low + high)[:2] / 2, low[2]])) * 1000) / 1000
    # The table's first step gives each wave's frequency.
    angles = torch.tensor(positions[..., None] * 1000) * torch.atan2(*model.table[1].double().chunk(2))
    attributes = torch.tensor(np.hstack([room.colors[own] / 127.5 - 1, room.normals[own]])).float()
    looks = model.point_out(model.point_in(attributes).relu())
    expected = (looks + torch.cat([angles.sin(), angles.cos()], dim=2).flatten(1).float()).mean(dim=0)
    torch.testing.assert_close(model(room)[3], expected, atol=1e-4, rtol=0)


def test_sampling_keeps_every_superpoint():
    ids = np.minimum(np.arange(200_000), 500)
    points = np.random.default_rng(0).random((len(ids), 3), np.float32)
    sampled = tokenizer.sample(Cloud(points, points, points, ids))
    assert (len(sampled.points), len(sampled.sizes)) == (50_000, 501)


def test_the_tokenizer_takes_under_half_the_papers_parameters_and_operations():
    room = generated_room(50_000)
    most_superpoints = replace(room, superpoints=curves.curve_orders(room.points)[2].argsort() // 25)
    model = tokenizer.Fase3dTokenizer(Design(), QWEN_3B_WIDTH)
    assert tokenize(model, most_superpoints).shape == (256, QWEN_3B_WIDTH)
    assert sum(parameter.numel() for parameter in model.parameters()) <= 10.54e6 / 2
    assert 0.3 < tokenizer_gflops(model, most_superpoints) <= 2.04 / 2


def test_proposals_are_the_tightly_knit_groups():
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(5), [1, 4, 9, 20, 30]))
    same = groups == groups[:, None]
    clusters = graph.proposals(sparse.csr_array(np.where(same, 50, 0.001)), count=5)
    assert ((clusters == clusters[:, None]) == same).all()
