"""What release 0.1 stored goes on opening, and on meaning what it meant.

`version_1.tar.xz` was written by that release's own code. It is never to be replaced: a new version of a format adds a
file beside it. It holds two generated rooms seen at 64x48, a random language model of width 8, two checkpoints, a run
that was stopped after its first step, and `expected.json`, which is what that release made of them.
The weights repeat every few values, so that they compress.
"""

import json
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from ground3d_ros.backends.point_language.clouds import with_hints
from ground3d_ros.models import checkpoints
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.training.progress import RunFolder
from ground3d_ros.training.recipe import read_recipe
from ground3d_ros.training.sources import entries_of
from ground3d_ros.training.trainer import Job, Trainer
from ground3d_ros.types import Ground3dError

STATE = Path("run/state.safetensors")


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Unpacks into the working folder, where the checkpoints look for their language model."""
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).with_name("version_1.tar.xz")) as archive:
        archive.extractall(filter="data")
    return json.loads(Path("expected.json").read_text())


def checksum(array):
    return zlib.crc32(np.ascontiguousarray(array, "<f4").tobytes())


def content_of(sample):
    cloud, labels = sample.cloud, sample.labels
    arrays = [cloud.points, cloud.colors, cloud.normals, cloud.superpoints, labels["object"], labels["part"]]
    arrays += [sample.viewer, *(outline.covers for outline in sample.outlines)]
    for frame in read_frames(sample.recording, Settings()) if sample.recording else ():
        arrays += [frame.color, np.rint(frame.depth_m * 1000), frame.map_from_camera.round(4) + 0, frame.camera.values]
    return {
        "arrays": [*map(checksum, arrays)],
        "names": [outline.names for outline in sample.outlines],
        "dialogues": [[[o.task, o.question, o.answer, [*map(list, o.targets)]] for o in t] for t in sample.dialogues],
        "images": [path.as_posix() for path in sample.images],
    }


@torch.no_grad()
def outputs_of(name):
    network = checkpoints.Checkpoint.open(checkpoints.find(name)).load(torch.device("cpu"))
    sample = entries_of([Path("rooms")], "train")[0].load()
    cloud, noun = sample.cloud, next(iter(sample.outlines[0].names))
    if width := network.design.hint_width:
        cloud = with_hints(cloud, sample.outlines, sample.viewer, lambda words: np.eye(width)[len(words) % width])
    place = tuple(cloud.points[0].tolist()) if network.takes_places else None
    forced = network(cloud, [Turn(f"Find the {noun}.", f"The <p>{noun}</p><SEG>.", place)])
    surprise = torch.nn.functional.cross_entropy(forced.logits, forced.targets, reduction="none")
    return {"words": surprise.tolist(), "masks": forced.mask_logits[-1, 0].tolist()}


def trainer():
    entries = entries_of([Path("rooms")], "train")
    return Trainer(Job(read_recipe("recipe.yaml"), entries, STATE.parent, Settings(device="cpu")))


@pytest.mark.parametrize("split", ["train", "val"])
def test_its_data_set_reads_as_it_did(expected, split):
    assert [content_of(entry.load()) for entry in entries_of([Path("rooms")], split)] == expected[split]


@pytest.mark.parametrize("name", ["fase3d", "ground3d"])
def test_its_checkpoints_load_whole_and_compute_what_they_did(expected, name, caplog, monkeypatch):
    monkeypatch.setattr(checkpoints.logger, "handlers", [caplog.handler])
    torch.testing.assert_close(outputs_of(name), expected[name], atol=1e-3, rtol=0)
    assert "Ignoring" not in caplog.text


def test_its_run_resumes_with_every_weight_and_its_own_moments(expected, monkeypatch):
    """The stored step had a rate of 0, and each weight for its own gradient."""
    stored, restore, checked = load_file(STATE), RunFolder.restore, []

    def checking(run, network, optimizer):
        restore(run, network, optimizer)
        weights = {name: tensor for name, tensor in stored.items() if "/" not in name}
        torch.testing.assert_close(checkpoints.own_tensors(network), weights)
        for weight in (one for one in network.parameters() if one.requires_grad):
            moments = {"step": torch.tensor(1.0), "exp_avg": 0.1 * weight, "exp_avg_sq": 0.02 * weight**2}
            torch.testing.assert_close(optimizer.state[weight], moments)
            checked.append(weight)

    monkeypatch.setattr(RunFolder, "restore", checking)
    first_rows = Path("run/curves.csv").read_text()
    assert trainer().train() == 2
    assert len(checked) == expected["trained_tensors"]
    assert Path("run/curves.csv").read_text().removeprefix(first_rows).startswith("2,joint,")
    checkpoints.Checkpoint.open(checkpoints.find("run")).load(torch.device("cpu"))


def rewrite_state(change):
    with safe_open(STATE, "pt") as file:
        header = json.loads(file.metadata()[checkpoints.METADATA_KEY])
    tensors = load_file(STATE)
    change(header, tensors)
    checkpoints.write_tensors(STATE, tensors, header)


def test_a_run_that_is_older_than_a_setting_resumes_with_its_default(expected):
    rewrite_state(lambda header, _: header["identity"]["recipe"]["lessons"].pop("tint"))
    assert trainer().train() == 2


def test_a_state_that_does_not_fit_the_model_is_refused(expected):
    rewrite_state(lambda _, tensors: tensors.update({"0/exp_avg": torch.zeros(1)}))
    with pytest.raises(Ground3dError, match="do not fit"):
        trainer()
    rewrite_state(lambda _, tensors: tensors.pop("state_gains"))
    with pytest.raises(Ground3dError, match="lacks the tensor state_gains"):
        trainer()
