"""The training loop: it learns, it resumes, and two processes do what one does."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from benchmarks.random_models import small_tokenizer
from ground3d_ros.cli.main import build_parser
from ground3d_ros.models import checkpoints
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.generation import Prefixes, Speaker
from ground3d_ros.settings import Settings
from ground3d_ros.training.layout import entries
from ground3d_ros.training.lessons import Curriculum
from ground3d_ros.training.losses import mask_loss
from ground3d_ros.training.progress import steps_saved
from ground3d_ros.training.recipe import SHIPPED, Stage, read_recipe
from ground3d_ros.training.samples import Entry
from ground3d_ros.training.trainer import Job, Trainer
from ground3d_ros.types import Ground3dError

PATIENCE_S = 600  # only a failing test waits this long
MAIN = "import sys; from ground3d_ros.cli.main import main; sys.exit(main())"
KILL_BEFORE_SAVING_STEP_6 = """
import signal
from ground3d_ros.training.progress import RunFolder
save = RunFolder.save
RunFolder.save = lambda *given: signal.raise_signal(signal.SIGKILL) if given[3] == 6 else save(*given)
"""


def train(recipe, listed, folder, *changes, **options):
    Trainer(Job(read_recipe(recipe, changes), listed, folder, Settings(device="cpu"), **options)).train()
    return folder


def curves(folder):
    return np.loadtxt(folder / "curves.csv", delimiter=",", skiprows=1, usecols=(0, 2, 3, 4))


def weights(folder):
    return load_file(folder / checkpoints.FILE_NAME)


@pytest.fixture(scope="module")
def alone(recipe, rooms, tmp_path_factory):
    return train(recipe, entries(rooms, "train"), tmp_path_factory.mktemp("alone"))


def start(recipe, rooms, folder, prelude="", **environment):
    command = [sys.executable, "-c", prelude + MAIN, "train", recipe, rooms, "--out", folder, "--device", "cpu"]
    return subprocess.Popen([*command, "--save-every-s", "0"], env=os.environ | {"OMP_NUM_THREADS": "1"} | environment)


def test_a_killed_run_resumes_to_the_very_same_model(recipe, rooms, alone, tmp_path):
    assert start(recipe, rooms, tmp_path, KILL_BEFORE_SAVING_STEP_6).wait(PATIENCE_S) == -signal.SIGKILL
    assert (len(curves(tmp_path)), steps_saved(tmp_path)) == (6, 5)
    train(recipe, entries(rooms, "train"), tmp_path)
    np.testing.assert_array_equal(curves(tmp_path), curves(alone))
    torch.testing.assert_close(weights(tmp_path), weights(alone), rtol=0, atol=0)


def test_two_processes_train_as_one_does(recipe, rooms, alone, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    processes = [start(recipe, rooms, tmp_path, WORLD_SIZE="2", RANK=rank, LOCAL_RANK=rank, **shared) for rank in "01"]
    try:
        assert [process.wait(PATIENCE_S) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    np.testing.assert_allclose(curves(tmp_path), curves(alone), atol=2e-3)
    torch.testing.assert_close(weights(tmp_path), weights(alone), rtol=0, atol=1e-3)


def test_a_finished_run_is_not_said_to_have_trained_again(recipe, rooms, tmp_path, capsys):
    short = ["--set", "masks.steps=0", "--set", "joint.steps=1", "--device", "cpu"]
    args = build_parser().parse_args(["train", recipe, str(rooms), "--out", str(tmp_path), *short])
    for said in ("Trained for 1 steps.", "Nothing was trained"):
        args.run(args)
        assert capsys.readouterr().out.startswith(said)


def test_another_run_does_not_overwrite_a_model(recipe, rooms, alone, tmp_path):
    listed = entries(rooms, "train")
    with pytest.raises(Ground3dError, match="another recipe"):
        train(recipe, listed, alone, "joint.steps=10")
    with pytest.raises(Ground3dError, match="another data"):
        train(recipe, listed[1:], alone)
    read = read_recipe(recipe)
    with pytest.raises(Ground3dError, match="another recipe"):
        Trainer(Job(replace(read, stages=dict(reversed(read.stages.items()))), listed, alone, Settings(device="cpu")))


@pytest.mark.parametrize("name", [*checkpoints.WEIGHT_FILES, "curves.csv"])
def test_a_file_of_the_users_is_neither_overwritten_nor_taken_for_the_result(recipe, rooms, tmp_path, name):
    (tmp_path / name).write_text("mine")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(Ground3dError, match="Name a new folder"):
            train(recipe, entries(rooms, "train"), out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_full_disk_is_named_and_leaves_the_last_save(tmp_path):
    path, limits = tmp_path / "state", resource.getrlimit(resource.RLIMIT_FSIZE)
    checkpoints.write_tensors(path, {"a": torch.ones(1)}, {})
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(Ground3dError, match=f"Cannot write {path}: .*too large"):
            checkpoints.write_tensors(path, {"a": torch.ones(1 << 20)}, {})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (load_file(path)["a"].tolist(), list(tmp_path.iterdir())) == ([1], [path])


def test_a_run_starts_from_a_model_of_its_design(recipe, rooms, alone, tmp_path):
    listed, still = entries(rooms, "train"), ("masks.steps=0", "joint.steps=1", "joint.encoder_rate=0")
    started = weights(train(recipe, listed, tmp_path / "same", *still, start_from=str(alone)))
    assert torch.equal(started["encoder.point_in.weight"], weights(alone)["encoder.point_in.weight"])
    with pytest.raises(Ground3dError, match="does not fit"):
        train(recipe, listed, tmp_path / "wider", "design.width=48", start_from=str(alone))


@pytest.mark.parametrize("option", ["words_from", "start_from"])
def test_word_ids_are_taken_only_from_a_model_with_the_same_tokenizer(recipe, rooms, alone, tmp_path, option):
    listed, copy = entries(rooms, "train"), shutil.copytree(Path(recipe).parent, tmp_path / "copy")
    changes = "masks.steps=0", "joint.steps=1", "joint.language_rate=0", f"design.language_model={copy}"
    taken = weights(train(recipe, listed, tmp_path / "same", *changes, **{option: str(alone)}))
    for name in "copy_head.own_ids", "copy_head.say.weight":
        assert torch.equal(taken[name], weights(alone)[name])
    small_tokenizer("quite other words").save_pretrained(copy)
    with pytest.raises(Ground3dError, match=f"tokenizer of {Path(recipe).parent}, and {copy} has another"):
        train(recipe, listed, tmp_path / "other", *changes, **{option: str(alone)})
    shutil.rmtree(copy)
    with pytest.raises(Ground3dError, match=f"tokenizer of {copy}, which cannot be compared"):
        train(recipe, listed, tmp_path / "gone", **{option: str(tmp_path / "same")})


def test_a_malformed_sample_is_named_and_left_out(recipe, rooms, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("ground3d_ros.training.lessons.logger.handlers", [caplog.handler])
    listed = entries(shutil.copytree(rooms, tmp_path / "rooms"), "train")
    os.truncate(listed[1].name, 200)
    train(recipe, listed, tmp_path / "run", "joint.steps=1")
    assert f"{listed[1].name} is malformed" in caplog.text
    with pytest.raises(Ground3dError, match="No usable sample"):
        train(recipe, listed[1:2], tmp_path / "none")


def test_a_sample_with_a_damaged_image_is_left_out_too(recipe, samples, tmp_path):
    (image := tmp_path / "0.jpg").write_bytes(samples[0].images[0].read_bytes()[:999])
    listed = [Entry("good", lambda: samples[0]), Entry("bad", lambda: replace(samples[0], images=[image]))]
    curriculum = Curriculum(listed, read_recipe(recipe, ["design.images=1"]), Settings(), takes_places=False)
    assert [len(curriculum.lesson(number, Stage()).images) for number in range(2)] == [1, 1]
    assert str(image) in curriculum.faults["bad"]


@pytest.mark.parametrize("encoder", ["fase3d", "ground3d"])
def test_both_encoders_learn_a_view_and_say_what_they_were_taught(recipe, samples, tmp_path, encoder):
    found = [talk for talk in samples[0].dialogues if talk[0].task == "named_grounding" and talk[0].level == "object"]
    sample = replace(samples[0], dialogues=found[:2])
    changes = f"design.encoder={encoder} design.width={24 if encoder == 'fase3d' else 4} design.voxel_size_m=0.15"
    changes += " lessons.yaw_degrees=0 lessons.warp_m=0 lessons.scale=0 masks.steps=0"
    changes += " joint.steps=35 joint.batch=1 joint.rate=2e-2 joint.encoder_rate=1e-2 joint.language_rate=5e-3"
    train(recipe, [Entry("one", lambda: sample)], tmp_path, *changes.split())
    _, text, mask, _ = curves(tmp_path).T
    assert text[-1] < 0.1 * text[0]
    assert mask[-1] < 0.7 * mask[0]
    network = checkpoints.Checkpoint.open(tmp_path / checkpoints.FILE_NAME).load(torch.device("cpu"))
    for (one,) in sample.dialogues:
        reply = Speaker(network).reply(network.encode(sample.cloud), [Turn(one.question)], Prefixes(0), 20)
        assert reply.text == one.answer.replace(" <p>", "<p> ")


@pytest.mark.parametrize("layers", [0, 1])
def test_dialogues_that_share_a_scene_do_not_see_each_other(recipe, samples, layers):
    network = checkpoints.create(read_recipe(recipe, [f"design.language_layers={layers}"]).design).eval()
    network.state_gains.data.fill_(1)
    talks = [[Turn(one.question, one.answer) for one in talk] for talk in samples[0].dialogues[-3:]]
    if network.copy_head:
        network.copy_head.learn_words(sorted({token for talk in talks for token in network.chat.prompt(talk, 1).ids}))
    together, apart = network(samples[0].cloud, *talks), [network(samples[0].cloud, talk) for talk in talks]

    def losses(forced):
        return torch.nn.functional.cross_entropy(forced.logits, forced.targets, reduction="none")

    torch.testing.assert_close(losses(together), torch.cat([*map(losses, apart)]), atol=1e-4, rtol=0)
    masks = torch.cat([one.mask_logits for one in apart], dim=1)
    torch.testing.assert_close(together.mask_logits, masks, atol=1e-4, rtol=0)


def test_the_mask_loss_is_the_papers():
    truths = torch.tensor([[1.0, 1, 0, 0]])
    logits = (100 * truths - 50).repeat(7, 1, 1)
    undecided = np.log(2) + 4 * 0.5
    for layer, weight in enumerate([1, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 0, 1]):
        loss = mask_loss(logits.index_fill(0, torch.tensor(layer), 0), truths, torch.ones(4), dice_weight=4)
        assert float(loss) == pytest.approx(weight * undecided, abs=1e-4)


def test_the_shipped_recipes_are_valid_and_a_slip_is_named(recipe):
    assert {read_recipe(path.stem).design.encoder for path in SHIPPED.glob("*.yaml")} == {"fase3d", "ground3d"}
    for change, message in {
        "joint.step=3": "Did you mean 'steps'",
        "joint.steps=many": "takes a int",
        "join.steps=3": "the sections are",
        "joint.steps=0": "needs a stage that trains all",
        "design.query_words=false": "needs design.query_words",
    }.items():
        with pytest.raises(Ground3dError, match=message):
            read_recipe(recipe, [change])


def test_steps_that_are_set_overrule_the_recipes_epochs():
    assert read_recipe("ground3d-paper").stages["joint"].epochs > 0
    stage = read_recipe("ground3d-paper", ["joint.steps=5"]).stages["joint"]
    assert (stage.steps, stage.epochs) == (5, 0)
    for both in permutations(["joint.steps=5", "joint.epochs=2"]):
        assert read_recipe("ground3d-paper", both).stages["joint"].epochs == 2


@pytest.mark.parametrize("text", ["", "steps: 5", "- joint", "joint: [5]"])
def test_a_recipe_of_the_wrong_form_is_told_the_right_one(tmp_path, text):
    (path := tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(Ground3dError, match="must hold sections of settings"):
        read_recipe(str(path))
