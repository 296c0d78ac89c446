"""Training on CUDA."""

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState

from ground3d_ros.models import checkpoints
from ground3d_ros.settings import Settings
from ground3d_ros.training.layout import entries
from ground3d_ros.training.progress import RunFolder
from ground3d_ros.training.recipe import read_recipe
from ground3d_ros.training.trainer import Job, Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("design", [("encoder=fase3d",), ("encoder=ground3d", "width=4")], ids=["fase3d", "ground3d"])
def test_a_run_on_the_gpu_resumes_and_follows_one_on_the_cpu(recipe, rooms, tmp_path, monkeypatch, design):
    read = read_recipe(recipe, [f"design.{change}" for change in design])

    def train(device):
        try:
            trainer = Trainer(
                Job(read, entries(rooms, "train"), tmp_path / device, Settings(device=device), save_every_s=0)
            )
            assert trainer._network.device.type == device
            trainer.train()
        finally:
            AcceleratorState._reset_state(reset_partial_state=True)  # it keeps a process's first device
        return np.loadtxt(tmp_path / device / "curves.csv", delimiter=",", skiprows=1, usecols=(2, 3))

    def log_until_step_5(self, step, *row):
        if step == 5:
            raise InterruptedError
        log(self, step, *row)

    expected, log = train("cpu"), RunFolder.log
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(RunFolder, "log", log_until_step_5)
        train("cuda")
    np.testing.assert_allclose(train("cuda"), expected, rtol=0.05)
    checkpoints.Checkpoint.open(tmp_path / "cuda" / checkpoints.FILE_NAME).load(torch.device("cpu"))
