"""A run's folder: its model, its curves, and the state that it resumes from."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from ground3d_ros.models import checkpoints
from ground3d_ros.models.point_language.network import PointLanguageModel
from ground3d_ros.training.samples import blaming
from ground3d_ros.types import Ground3dError

STATE_VERSION = 1
STATE_FILE, CURVES_FILE = "state.safetensors", "curves.csv"
COLUMNS = ("step", "stage", "text_loss", "mask_loss", "mask_iou", "seconds")


class RunFolder:
    def __init__(self, folder: Path, identity: Mapping[str, Any]) -> None:
        """`identity` is all that the run's outcome depends on. A folder of another run is refused."""
        self.folder, self.steps_done = folder, 0
        self._identity = json.loads(json.dumps(identity))
        self._state, self._curves = folder / STATE_FILE, folder / CURVES_FILE
        if self._state.exists():
            with blaming(self._state), safe_open(self._state, "pt") as file:
                header = json.loads(file.metadata()[checkpoints.METADATA_KEY])
                changed = [key for key, value in self._identity.items() if header["identity"].get(key) != value]
                if header["version"] != STATE_VERSION or changed:
                    raise Ground3dError(
                        f"{folder} holds a run with another {' and '.join(changed) or 'format version'}. "
                        f"Name a new folder; --start-from {folder} takes its weights along."
                    )
                self.steps_done = header["steps_done"]
        elif (folder / checkpoints.FILE_NAME).exists():
            raise Ground3dError(f"{folder} holds a model already, which training would overwrite. Name a new folder.")

    def restore(self, network: PointLanguageModel, optimizer: torch.optim.Optimizer) -> None:
        with blaming(self._state):
            tensors = load_file(self._state)
        network.load_state_dict({name: value for name, value in tensors.items() if "/" not in name}, strict=False)
        moments: dict[int, dict[str, Tensor]] = {}
        for name, value in tensors.items():
            if "/" in name:
                index, key = name.split("/")
                moments.setdefault(int(index), {})[key] = value.clone()
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})

    def save(self, network: PointLanguageModel, optimizer: torch.optim.Optimizer, steps: int, speaks: bool) -> None:
        """The state is one file, replaced at once. The model is written only once it `speaks`."""
        moments = optimizer.state_dict()["state"]
        tensors = {f"{index}/{key}": value for index, state in moments.items() for key, value in state.items()}
        header = {"version": STATE_VERSION, "steps_done": steps, "identity": self._identity}
        partial = self._state.with_suffix(".partial")
        save_file(checkpoints.own_tensors(network) | tensors, partial, {checkpoints.METADATA_KEY: json.dumps(header)})
        partial.replace(self._state)
        if speaks:
            checkpoints.save(network, self.folder, steps)

    def start_curves(self) -> None:
        """Drops the rows of steps that a kill has undone."""
        self.folder.mkdir(parents=True, exist_ok=True)
        rows = self._curves.read_text().splitlines()[1 : self.steps_done + 1] if self._curves.exists() else []
        partial = self._curves.with_name(f"{CURVES_FILE}.partial")
        partial.write_text("".join(f"{row}\n" for row in [",".join(COLUMNS), *rows]))
        partial.replace(self._curves)

    def log(self, step: int, stage: str, values: Sequence[float]) -> None:
        with self._curves.open("a") as file:
            print(step, stage, *(f"{value:.4f}" for value in values), sep=",", file=file)
