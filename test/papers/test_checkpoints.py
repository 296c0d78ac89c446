"""Released files and our own: what loads, in which precision, and how a bad one is named."""

import hashlib
import json
import os
import shutil
from collections import OrderedDict
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from accelerate import init_empty_weights
from safetensors.torch import load_file, save_file

from benchmarks.random_models import UNUSED_SHAPES, small_tokenizer
from ground3d_ros import Ground3dError
from ground3d_ros.backends.point_language.regions import Survey
from ground3d_ros.models import checkpoints
from ground3d_ros.models.checkpoints import Checkpoint
from ground3d_ros.models.ground3d import released
from ground3d_ros.models.ground3d.encoder import Ground3dEncoder
from ground3d_ros.models.point_language import placement
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.generation import Prefixes, Speaker
from ground3d_ros.models.point_language.mask_decoder import MaskDecoder
from ground3d_ros.models.point_language.stored import read_pth
from ground3d_ros.settings.language_models import RELEASED_VARIANTS

CPU = torch.device("cpu")
LAYER = f"{released.QWEN}model.language_model.layers.1."
# Of the sorted "key<TAB>[shape]" lines of the 409 tensors that the authors' modules hold outside Qwen.
PUBLISHED_KEYS_SHA256 = "68706fd4f313ccaf063281dd2ada91fe8a3773ab717347fed2f2e90f03a5575c"


def test_our_modules_have_the_published_keys_and_shapes():
    with init_empty_weights():
        encoder, decoder = Ground3dEncoder(released.design_of("4B-3D", 32), 2560), MaskDecoder(32, 2560, 256, 6)
    ours = torch.nn.ModuleDict({"encoder": encoder, "mask_decoder": decoder}).state_dict()
    shapes = UNUSED_SHAPES | {released.name_in_file(name): tensor.shape for name, tensor in ours.items()}
    lines = sorted(f"{name}\t[{','.join(map(str, shape))}]\n" for name, shape in shapes.items())
    assert hashlib.sha256("".join(lines).encode()).hexdigest() == PUBLISHED_KEYS_SHA256


def test_a_trainers_file_loads_and_none_of_its_code_runs(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    flat = torch.arange(24.0)
    state = {"a": flat[4:10].view(2, 3).T, "b": torch.nn.Parameter(flat.bfloat16()), "c": torch.tensor(7)}
    extras = {"meta": {"trap": Trap(), "seed": np.int64(1)}, "message_hub": SimpleNamespace(log=np.ones(3), seen={1})}
    wrapped = OrderedDict((f"module.{name}", tensor) for name, tensor in state.items())
    torch.save({"state_dict": wrapped, **extras}, tmp_path / "file.pth")
    torch.testing.assert_close({name: entry.read() for name, entry in read_pth(tmp_path / "file.pth").items()}, state)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("key", ["unet.u.conv.2.weight", "decoder.out_norm.bias", f"{LAYER}mlp.up_proj.weight"])
def test_a_missing_tensor_and_a_wrong_shape_are_named(random_state, load_released, key):
    with pytest.raises(Ground3dError, match=f"lacks the tensor {key}"):
        load_released({name: tensor for name, tensor in random_state.items() if name != key})
    with pytest.raises(Ground3dError, match=rf"{key} in .* has the shape \[3\]"):
        load_released(random_state | {key: torch.zeros(3)})


def test_only_unknown_tensors_are_warned_of(random_state, load_released, caplog):
    load_released(random_state | {"novel.weight": torch.zeros(1)})
    assert "Ignoring 1 unknown tensors" in caplog.text


@pytest.mark.parametrize("kept_share", [0, 0.5, 0.9999])
def test_a_truncated_file_is_named(taught, tmp_path, kept_share):
    whole = checkpoints.find(taught["checkpoint"])
    (tmp_path / whole.name).write_bytes(whole.read_bytes()[: int(whole.stat().st_size * kept_share)])
    with pytest.raises(Ground3dError, match=f"{whole.name} is truncated"):
        Checkpoint.open(tmp_path / whole.name)


def test_a_path_without_weights_is_named(tmp_path):
    with pytest.raises(Ground3dError, match="holds neither"):
        checkpoints.find(str(tmp_path))
    with pytest.raises(Ground3dError, match="does not exist"):
        checkpoints.find(str(tmp_path / "absent"))


def test_a_file_without_the_frozen_weights_takes_them_from_the_language_model(
    random_state, load_released, qwen, tmp_path
):
    frozen = [key for key in random_state if released.QWEN in key and "lora_" not in key and "embed_tokens" not in key]
    stock = {key.removeprefix(released.QWEN).replace(".base_layer", ""): random_state[key] for key in frozen}
    stock["model.language_model.embed_tokens.weight"] = torch.zeros_like(stock.pop("lm_head.weight"))
    save_file(stock, shutil.copytree(qwen, tmp_path / "qwen") / "model.safetensors")
    slim = {key: tensor for key, tensor in random_state.items() if key not in frozen}
    loaded = load_released(slim, language_model=tmp_path / "qwen")
    torch.testing.assert_close(loaded.state_dict(), load_released(random_state).state_dict())


def test_another_tokenizer_is_refused(random_state, load_released, qwen, tmp_path):
    small_tokenizer(padded_to=2000).save_pretrained(shutil.copytree(qwen, tmp_path / "qwen"))
    with pytest.raises(Ground3dError, match="tokenizer has 2000 tokens"):
        load_released(random_state, language_model=tmp_path / "qwen")


@pytest.mark.parametrize("variant", RELEASED_VARIANTS)
def test_the_variant_comes_from_the_name_or_the_setting_and_is_never_guessed(variant, tmp_path):
    tensors = {"q_proj.lora_A.default.weight": SimpleNamespace(shape=(32, 64))}
    cached = tmp_path.parent / f"models--amolharsh--Ground3D-LMM-{variant}/snapshots/1f/pytorch_model.pth"
    unnamed = tmp_path.parent / "weights.pth"
    expected = released.design_of(variant, 32)
    assert released.recognize(cached, tensors, "auto") == released.recognize(unnamed, tensors, variant) == expected
    with pytest.raises(Ground3dError, match="Set checkpoint_variant"):
        released.recognize(unnamed, tensors, "auto")


@pytest.mark.parametrize("encoder", ["ground3d", "fase3d"])
def test_every_new_weight_gets_a_gradient_and_comes_back_from_its_checkpoint(small_design, room, tmp_path, encoder):
    network = checkpoints.create(replace(small_design, encoder=encoder, width=24))
    turns = [Turn("a", "A <p>tin</p><SEG>.", (0.5, 0.5, 0) if encoder == "fase3d" else None), Turn("b", "<p>c</p>")]
    trained = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    with torch.no_grad():
        for parameter in trained.values():
            parameter += 0.02 * torch.randn_like(parameter)  # some start at zero, which stops the gradients behind them
    forced = network.train()(room, turns)
    (torch.nn.functional.cross_entropy(forced.logits, forced.targets) + forced.mask_logits.square().mean()).backward()
    idle = {name for name, parameter in trained.items() if parameter.grad is None or not parameter.grad.any()}
    # No later layer reads what the last one makes of the point tokens.
    assert {name for name in idle if ".layers.1." not in name or ".text." in name} == set()
    checkpoints.save(network, tmp_path, trained_steps=1)
    assert not any(network.pretrained_name(name) for name in load_file(tmp_path / checkpoints.FILE_NAME))
    loaded = Checkpoint.open(checkpoints.find(str(tmp_path))).load(CPU)
    torch.testing.assert_close(vars(loaded(room, turns)), vars(network.eval()(room, turns)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format version 2"),
        ({"trained_steps": 0}, "never trained"),
        ({"design": {"colour": 1}}, "no checkpoint of ground3d_ros"),
        ({"design": {"width": 10**9}}, "width lies between"),
        ({"design": {"prompt": "{question}"}}, "A prompt holds"),
    ],
)
def test_a_bad_header_is_named(tmp_path, change, message):
    header = {"version": 1, "trained_steps": 5, "design": {}} | change
    save_file({"a": torch.zeros(1)}, tmp_path / "model.safetensors", {checkpoints.METADATA_KEY: json.dumps(header)})
    with pytest.raises(Ground3dError, match=message):
        Checkpoint.open(tmp_path / "model.safetensors")


@pytest.mark.parametrize(
    ("precision", "compute", "bytes_per_weight"),
    [("half", torch.float32, 2), ("half", torch.bfloat16, 2), ("half", torch.float16, 2), ("4bit", torch.float32, 0.5)],
)
@torch.no_grad()
def test_smaller_precisions_give_the_same_answer(
    taught, load_taught, snapshot, monkeypatch, precision, compute, bytes_per_weight
):
    """The half types for activations are what a GPU computes in."""
    if precision == "4bit":
        pytest.importorskip("bitsandbytes")
    monkeypatch.setattr(placement, "fast_dtype", lambda _: compute)
    network = load_taught(taught, precision=precision)
    layer = network.language_model.get_decoder().layers[0].mlp.up_proj
    assert getattr(layer, "base_layer", layer).weight.nbytes == 64 * 128 * bytes_per_weight
    (region,) = Survey(snapshot, network.design, 2000).regions(1)
    reply = Speaker(network).reply(
        network.encode(region.cloud, region.images), [Turn("How tall is the crate?")], Prefixes(0), 20
    )
    assert reply.phrases == ("crate",)
    chosen = (reply.mask_logits[0] > 0).numpy()[region.cloud.superpoints]
    assert np.median(region.cloud.colors[chosen], axis=0) == pytest.approx((220, 30, 30), abs=5)


def test_too_little_memory_is_said_before_loading_and_when_it_runs_out(fase3d, load_taught, monkeypatch):
    with pytest.raises(Ground3dError, match="ran out of memory"), placement.enough_memory():
        torch.empty(1 << 60, dtype=torch.uint8)
    monkeypatch.setattr(placement.psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    with pytest.raises(Ground3dError, match=r"needs about .* GB are free. Set precision to 4bit"):
        load_taught(fase3d)
