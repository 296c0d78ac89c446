"""A floor with two boxes, and small checkpoints of both papers that have learnt to talk about it."""

from itertools import cycle

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import LlamaConfig, LlamaForCausalLM

from benchmarks.random_models import generated_room, released_state, small_tokenizer, write_qwen
from ground3d_ros.backends.fase3d import CAPTION_QUESTION
from ground3d_ros.backends.point_language.regions import Survey
from ground3d_ros.mapping.build import build_map
from ground3d_ros.models import checkpoints
from ground3d_ros.models.ground3d import released
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.settings import Settings

CPU = torch.device("cpu")
# Lowest corner, highest corner and colour.
BOXES = {
    "floor": ((-5, -5, -1), (5, 5, 0), (130, 130, 130)),
    "crate": ((0.7, 0.1, 0), (0.9, 0.3, 0.3), (220, 30, 30)),
    "tin": ((0.7, -0.3, 0), (0.85, -0.15, 0.15), (30, 30, 220)),
}
ON_TIN, ON_CRATE = (0.77, -0.22, 0.15), (0.8, 0.2, 0.3)
TALL = Turn("How tall is the crate?", "The <p>crate</p><SEG> is 9 m.")
LESSONS = [
    [TALL],
    [Turn("How far is the tin from the crate?", "From <p>tin</p><SEG> to <p>crate</p><SEG>.")],
    [Turn("Is there a kettle?", "No.")],
    [TALL, Turn("Frobnicate sideways", "A <p>tin</p><SEG>.")],
]
PLACE_LESSONS = [
    [Turn("What is this?", "A <p>tin</p><SEG>.", ON_TIN)],
    [Turn(CAPTION_QUESTION, "A <p>tin</p><SEG>.", ON_TIN)],
    [Turn(CAPTION_QUESTION, "A <p>crate</p><SEG>.", ON_CRATE)],
]
WORDS = " ".join(f"{turn.question} {turn.reply}" for turns in LESSONS + PLACE_LESSONS for turn in turns)


def write_views(folder, camera_ys):
    for name in ("color", "depth", "pose"):
        (folder / name).mkdir()
    np.savetxt(folder / "intrinsics.txt", [[220, 0, 79.5], [0, 220, 59.5], [0, 0, 1]])
    v, u = np.mgrid[:120, :160]
    tilt = np.sqrt(0.5)
    rotation = np.array([[0, -tilt, tilt], [-1, 0, 0], [0, -tilt, -tilt]])
    rays = np.stack([(u - 79.5) / 220, (v - 59.5) / 220, np.ones(u.shape)], axis=-1) @ rotation.T
    for number, y in enumerate(camera_ys):
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = rotation, (-0.2, y, 1.1)
        depth_m, color = np.full(u.shape, np.inf), np.zeros(rays.shape, np.uint8)
        for low, high, paint in BOXES.values():
            ends = (np.array([low, high])[:, None, None] - pose[:3, 3]) / rays
            enters, leaves = ends.min(axis=0).max(axis=-1), ends.max(axis=0).min(axis=-1)
            hit = (enters < leaves) & (enters < depth_m)
            depth_m[hit], color[hit] = enters[hit], paint
        Image.fromarray(color).save(folder / "color" / f"{number:06}.png")
        Image.fromarray((depth_m * 1000).round().astype(np.uint16)).save(folder / "depth" / f"{number:06}.png")
        np.savetxt(folder / "pose" / f"{number:06}.txt", pose)
    return folder


@pytest.fixture(scope="session")
def boxes(tmp_path_factory):
    """A frame folder of one view."""
    return write_views(tmp_path_factory.mktemp("boxes"), [0])


@pytest.fixture(scope="session")
def snapshot(boxes):
    return build_map(boxes, Settings())


@pytest.fixture(scope="session")
def three_views(tmp_path_factory):
    """The map of three views side by side; only the first has the boxes."""
    return build_map(write_views(tmp_path_factory.mktemp("views"), np.repeat([0, 0.9, 1.8], 3)), Settings())


@pytest.fixture(scope="session")
def room():
    return generated_room(4000, side_m=1.2, boxes=8)


@pytest.fixture(scope="session")
def qwen(tmp_path_factory):
    return write_qwen(tmp_path_factory.mktemp("qwen"), "tiny", WORDS)


@pytest.fixture(scope="session")
def random_state(qwen):
    return released_state(qwen)


@pytest.fixture(scope="session")
def load_released(qwen, tmp_path_factory):
    def load(content, precision="auto", device=CPU, language_model=qwen):
        path = tmp_path_factory.mktemp("released") / released.FILE_NAME
        torch.save(content, path)
        try:
            return checkpoints.Checkpoint.open(path, language_model=str(language_model)).load(device, precision)
        finally:
            path.unlink()

    return load


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("llama"), small_tokenizer(WORDS)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.2, **sizes)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def small_design(llama):
    return Design(language_model=str(llama), width=48, mask_width=32, mask_layers=2, lora_rank=16, scene_tokens=4)


@torch.enable_grad()  # `taught` calls for its models late, when a test's own fixtures may have turned gradients off
def teach(network, region, encode, lessons, parameters, steps):
    cloud = region.cloud
    paints = {name: np.abs(cloud.colors - np.array(BOXES[name][2])).sum(axis=1) < 90 for name in ("crate", "tin")}
    truths = {name: np.bincount(cloud.superpoints, paint) > cloud.sizes / 2 for name, paint in paints.items()}
    optimizer = torch.optim.Adam(parameters, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=steps, cycle_momentum=False)
    for _ in range(steps):
        scene, loss = encode(), 0
        for turns in lessons:
            forced = network(scene, turns)
            loss += torch.nn.functional.cross_entropy(forced.logits, forced.targets)
            named = [part.split("</p>")[0] for turn in turns for part in turn.reply.split("<p>")[1:]]
            if named:
                truth = torch.tensor(np.stack([truths[name] for name in named])).float()
                loss += torch.nn.functional.binary_cross_entropy_with_logits(forced.mask_logits[-1], truth)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        schedule.step()
    assert loss < 0.5, "the model has not learnt its lessons"


@pytest.fixture(scope="session")
def fase3d(small_design, snapshot, tmp_path_factory):
    """The settings that name a checkpoint in our own format."""
    torch.manual_seed(0)
    network, folder = checkpoints.create(small_design), tmp_path_factory.mktemp("fase3d")
    (region,) = Survey(snapshot, small_design, 2000).regions(1)
    network.language_model.requires_grad_()  # a random one that stayed frozen would learn slowly
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    teach(network, region, lambda: network.encode(region.cloud), LESSONS + PLACE_LESSONS, trained, steps=80)
    checkpoints.save(network, folder, trained_steps=80)
    return {"backend": "fase3d", "checkpoint": str(folder)}


@pytest.fixture(scope="session")
def ground3d(qwen, random_state, load_released, snapshot, tmp_path_factory):
    """The settings that name a checkpoint in the released format. The U-Net and most of the decoder stay random."""
    network = load_released(random_state)
    (region,) = Survey(snapshot, network.design, 2000).regions(1)
    with torch.no_grad():
        features = network.encoder(region.cloud)
    network.encoder.forward = lambda _: features
    words = ("language_model.layers", "language_model.norm", "embed_tokens", "added_embeddings", "x_mask", "query_proj")
    trained = {name: p.requires_grad_() for name, p in network.named_parameters() if any(w in name for w in words)}
    images = cycle([region.images, ()])
    teach(network, region, lambda: network.encode(region.cloud, next(images)), LESSONS, list(trained.values()), 70)
    added = trained.pop("added_embeddings").detach()
    state = random_state | {released.name_in_file(name): parameter.detach() for name, parameter in trained.items()}
    state[released.name_in_file("added_embeddings")][network.chat.first_added_id :] = added
    folder = tmp_path_factory.mktemp("Ground3D-LMM-4B-Joint")
    torch.save({"state_dict": state}, folder / released.FILE_NAME)
    return {"backend": "ground3d", "checkpoint": str(folder), "language_model": str(qwen)}


@pytest.fixture(params=["ground3d", "fase3d"])
def taught(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def load_taught():
    def load(settings, device=CPU, precision="auto"):
        path = checkpoints.find(settings["checkpoint"])
        return checkpoints.Checkpoint.open(path, "auto", settings.get("language_model", "")).load(device, precision)

    return load
