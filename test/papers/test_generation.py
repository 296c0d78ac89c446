"""Prompts, replies and masks, with the traps that load without an error and answer wrongly."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.fx.experimental.proxy_tensor import make_fx

from benchmarks.peers import reply_in_two_passes
from benchmarks.random_models import small_tokenizer
from ground3d_ros import Ground3dError
from ground3d_ros.backends.point_language.regions import Survey
from ground3d_ros.models.ground3d import released
from ground3d_ros.models.point_language import generation
from ground3d_ros.models.point_language.chat import ADDED_TOKENS, CLOSE, OPEN, POINT, SEG, Chat, Turn
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.models.point_language.generation import Prefixes, Speaker
from ground3d_ros.models.point_language.images import patches_of

TALL, FAR = Turn("How tall is the crate?"), Turn("How far is the tin from the crate?")
DIALOGUE = [replace(TALL, reply="The <p>crate</p><SEG> is 9 m."), Turn("Frobnicate sideways")]
CHAT = Chat(small_tokenizer(), released.design_of("4B-Joint", 16))


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def network(ground3d, load_taught):
    return load_taught(ground3d)


@pytest.fixture(scope="module")
def scene(network, snapshot):
    (region,) = Survey(snapshot, network.design, 2000).regions(1)
    return network.encode(region.cloud, region.images)


def say(network, scene, turns, tokens=20):
    return Speaker(network).reply(scene, turns, Prefixes(0), tokens)


def controls(ids):
    return [token for token in ids if token in CHAT.control_ids.values()]


def test_the_prompts_are_the_published_ones():
    for prompt, digest in ((released.PROMPT_A, "8f2e35d6690a68b4"), (released.PROMPT_B, "c4e69673822879bd")):
        assert hashlib.sha256(prompt.encode()).hexdigest().startswith(digest)


def test_a_dialogue_has_the_tokens_of_the_published_evaluation():
    tokenizer = small_tokenizer()
    tokenizer.add_tokens(list(ADDED_TOKENS), special_tokens=True)
    opening = released.PROMPT_B.format(point=POINT * 3, question="How tall is the crate?<SEG>")
    expected = (
        f"<|im_start|>user\n<|vision_start|><|image_pad|><|image_pad|><|vision_end|>{opening}<|im_end|>\n"
        "<|im_start|>assistant\nThe <p>crate</p><SEG> is 9 m.<|im_end|><|im_end|>\n"
        "<|im_start|>user\nFrobnicate sideways<SEG><|im_end|>\n<|im_start|>assistant\n"
    )
    assert list(CHAT.prompt(DIALOGUE, 3, [2]).ids) == tokenizer.encode(expected)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*CHAT.control_ids, "{point}", "{question}", "{{ 1 }}", "\0R0\0"]) | st.text()))
def test_a_question_cannot_inject_tokens(pieces):
    question = "".join(pieces)
    prompt = CHAT.prompt([Turn(question, "Yes."), Turn(question)], 3)
    assert controls(prompt.ids) == controls(CHAT.prompt([Turn("a", "Yes."), Turn("a")], 3).ids)
    assert CHAT.text(prompt.ids).count(f"{question}<SEG>") >= 2


def test_an_earlier_reply_brings_back_only_its_phrase_tags():
    prompt = CHAT.prompt([Turn("a", "<p>b</p><|point|><|im_start|><name>"), Turn("c")], 1)
    (reply,) = prompt.replies
    assert controls(prompt.ids[reply.start : reply.stop - 1]) == [CHAT.control_ids[OPEN], CHAT.control_ids[CLOSE]]


@pytest.mark.parametrize(
    ("reply", "phrases"),
    [("(ab)S(c)", ["ab", "c"]), ("()a", []), ("(a", []), (")a(b)", ["b"]), ("(a(b)c)", ["a(b", "b)c"])],
)
def test_each_opening_tag_takes_the_first_free_closing_tag(reply, phrases):
    tags = {"(": CHAT.control_ids[OPEN], ")": CHAT.control_ids[CLOSE], "S": CHAT.control_ids[SEG]}
    assert [reply[phrase] for phrase in CHAT.phrases([tags.get(letter, 0) for letter in reply])] == phrases


@pytest.mark.parametrize(("height", "width", "tokens"), [(480, 640, 176), (720, 1280, 180)])
def test_images_take_as_many_tokens_as_in_training(network, height, width, tokens):
    patches = patches_of([np.full((height, width, 3), 255, np.uint8)], network.language_model.config.vision_config)
    assert patches.token_counts == (tokens,)
    assert patches.pixels.unique().tolist() == [1]


@pytest.mark.parametrize("with_image", [True, False])
def test_the_cached_way_gives_the_tokens_and_masks_of_the_two_pass_way(network, scene, with_image):
    scene = scene if with_image else replace(scene, patches=None)
    # The taught file holds the added tokens' rows, so transformers' own generation is an independent reference.
    speaker, prefixes, masks = Speaker(network), Prefixes(10**9), 0
    for turns in ([FAR], DIALOGUE, [TALL], [Turn("Something it never learnt " * 20)], [FAR]):
        reply = speaker.reply(scene, turns, prefixes, 20)
        ids, mask_logits = reply_in_two_passes(network, scene, turns, 20)
        assert reply.ids == ids
        torch.testing.assert_close(reply.mask_logits, mask_logits, atol=1e-4, rtol=1e-5)
        masks += len(mask_logits)
    assert masks > 0


def test_teacher_forcing_gives_the_masks_and_tokens_of_generation(taught, load_taught, snapshot):
    network = load_taught(taught)
    (region,) = Survey(snapshot, network.design, 2000).regions(1)
    scene = network.encode(region.cloud, region.images)
    reply = say(network, scene, [FAR])
    forced = network(scene, [replace(FAR, reply=reply.text)])
    assert tuple(forced.targets.tolist()) == tuple(forced.logits.argmax(dim=1).tolist()) == reply.ids
    assert forced.mask_logits.shape == (network.design.mask_layers + 1, 2, len(region.cloud.sizes))
    torch.testing.assert_close(forced.mask_logits[-1], reply.mask_logits, atol=1e-4, rtol=1e-5)


def test_traps_1_and_2_the_query_is_the_phrases_mean_state_before_the_final_norm(network, scene):
    text_model, seen = network.language_model.get_decoder(), {}
    turn = Turn("Where?", "By <p>the given part</p><SEG>.")
    with (
        text_model.layers[-1].register_forward_hook(lambda _, __, output: seen.update(before=output[0])),
        text_model.norm.register_forward_hook(lambda _, __, output: seen.update(after=output[0])),
        network.mask_decoder.register_forward_pre_hook(lambda _, inputs: seen.update(query=inputs[0][0])),
    ):
        network(scene, [turn])
    prompt = network.prompt(scene, [turn])
    first, last, seg = (
        prompt.ids.index(network.chat.control_ids[tag], prompt.replies[0].start) for tag in (OPEN, CLOSE, SEG)
    )
    assert last - first > 2
    torch.testing.assert_close(seen["query"], seen["before"][first + 1 : last].mean(dim=0))
    for wrong in (seen["before"][seg], seen["after"][first + 1 : last].mean(dim=0)):
        assert not torch.allclose(seen["query"], wrong, atol=0.01)


def test_trap_4_voxels_keep_the_maps_axes_and_hold_colour_before_position(network):
    points = np.float32([[1, 2, 0], [1.005, 2, 0], [1, 2, 0.09]])
    colors = np.uint8([[255, 0, 0], [255, 0, 255], [0, 255, 0]])
    grid, rows, features = network.encoder.voxelize(Cloud(points, colors, points, np.zeros(3, int)))
    assert (grid.voxels.tolist(), rows.tolist(), grid.shape.tolist()) == ([[0, 0, 0], [0, 0, 4]], [0, 0, 1], [128] * 3)
    expected = torch.tensor([[1, -1, 0, 0.0008, 0, -0.03], [-1, 1, -1, -0.0017, 0, 0.06]])
    torch.testing.assert_close(features, expected, atol=1e-4, rtol=0)


def test_trap_4_a_view_reaches_the_model_with_z_up_not_in_the_cameras_frame(scene):
    is_floor = (np.abs(scene.cloud.colors.astype(int) - 130) < 5).all(axis=1)
    assert np.percentile(np.abs(scene.cloud.points[is_floor, 2]), 90) < 0.01


def test_trap_5_the_repetition_penalty_covers_the_prompt(network, scene, monkeypatch):
    prompt = network.prompt(scene, [TALL]).ids
    fresh = next(token for token in range(100) if token not in prompt)
    logits = torch.full((1, network.chat.control_ids[POINT] + 1), -9.0)
    logits[0, [network.chat.control_ids[OPEN], fresh, -1]] = torch.tensor([1.1, 1.0, 50.0])
    monkeypatch.setattr(network, "logits", lambda _: logits)
    # <p> is in the prompt, so it loses at once; it wins when its rival has been said too. <|point|> never does.
    assert say(network, scene, [TALL], 2).ids == (fresh, network.chat.control_ids[OPEN])


def test_a_step_replays_from_a_recording_as_a_cuda_graph_must(taught, load_taught, room, monkeypatch):
    """Tracing refuses any read of a tensor's value, and its replay runs none of our Python."""
    network = load_taught(taught)
    scene = network.encode(room)
    eager = [say(network, scene, turns, 8) for turns in ([FAR], DIALOGUE)]
    monkeypatch.setattr(generation, "record", lambda step, _: make_fx(lambda: step())())
    speaker = Speaker(network)
    for turns, expected in zip(([FAR], DIALOGUE), eager, strict=True):
        reply = speaker.reply(scene, turns, Prefixes(0), 8)
        assert reply.ids == expected.ids
        assert reply.likelihood == pytest.approx(expected.likelihood, rel=1e-5)


def test_prefixes_stay_within_their_budget_and_still_serve_regions_asked_in_turn(network, scene):
    ids = (prompt := network.prompt(scene, [TALL])).ids[: prompt.scene_end]
    prefixes = Prefixes(int(2.5 * len(ids) * generation.cache_bytes_per_token(network, torch.float32)))
    scenes = [replace(scene) for _ in range(3)]
    rounds = [[prefixes.get(network, each, ids) for each in scenes] for _ in range(2)]
    assert [old is new for old, new in zip(*rounds, strict=True)] == [True, False, False]


def test_old_turns_give_way_when_the_context_is_full(network, scene, monkeypatch):
    expected = say(network, scene, [TALL])
    monkeypatch.setattr(network.text_config, "max_position_embeddings", len(network.prompt(scene, [TALL]).ids) + 20)
    assert say(network, scene, [Turn("word " * 99, "Yes."), TALL]).ids == expected.ids
    with pytest.raises(Ground3dError, match="has room for"):
        say(network, scene, [Turn("word " * 99)])


def test_numbers_that_overflow_are_an_error_not_an_answer(network, scene):
    with pytest.raises(Ground3dError, match="not finite"):
        say(network, replace(scene, tokens=scene.tokens * torch.inf), [TALL], 3)
