"""A run's folder: its model, its curves, and the state that it resumes from."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from ground3d_ros.models import checkpoints
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.network import PointLanguageModel
from ground3d_ros.training.recipe import Lessons, Stage
from ground3d_ros.training.samples import blaming
from ground3d_ros.types import Ground3dError

STATE_VERSION = 1
STATE_FILE, CURVES_FILE = "state.safetensors", "curves.csv"
HEADING = "step,stage,text_loss,mask_loss,mask_iou,seconds"


class RunFolder:
    def __init__(self, folder: Path, identity: Mapping[str, Any]) -> None:
        """`identity` is all that the run's outcome depends on. A folder of another run is refused."""
        self.folder, self.steps_done = folder, 0
        self._identity = json.loads(json.dumps(identity))
        self._state, self._curves = folder / STATE_FILE, folder / CURVES_FILE
        if self._state.exists():
            with blaming(self._state):
                header = _header(self._state)
                if changed := self._changes(header):
                    raise Ground3dError(
                        f"{folder} holds a run with another {' and '.join(changed)}. "
                        f"Name a new folder; --start-from {folder} takes its weights along."
                    )
                self.steps_done = header["steps_done"]
        elif any((folder / name).exists() for name in checkpoints.WEIGHT_FILES):
            raise Ground3dError(f"{folder} holds a model already. Name a new folder.")
        elif self._curves.exists() and not self._curves.read_bytes().startswith(HEADING.encode()):
            raise Ground3dError(f"Training would overwrite {self._curves}, which is not its own. Name a new folder.")
        elif folder.is_file():
            raise Ground3dError(f"{folder} is a file. Name a new folder.")

    def _changes(self, header: Mapping[str, Any]) -> list[str]:
        """Only what the run's own release noted can be compared."""
        if header["version"] != STATE_VERSION:
            return ["format version"]
        then, now = ({**one, "recipe": _comparable(one["recipe"])} for one in (header["identity"], self._identity))
        return [key for key in then if then[key] != now[key]]

    def restore(self, network: PointLanguageModel, optimizer: torch.optim.Optimizer) -> None:
        with blaming(self._state):
            tensors = load_file(self._state)
        if missing := checkpoints.own_tensors(network).keys() - tensors.keys():
            raise Ground3dError(f"{self._state} lacks the tensor {min(missing)}.")
        network.load_state_dict({name: value for name, value in tensors.items() if "/" not in name}, strict=False)
        moments: dict[int, dict[str, Tensor]] = {}
        for name, value in tensors.items():
            if "/" in name:
                index, key = name.split("/")
                moments.setdefault(int(index), {})[key] = value.clone()
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        # Moments are stored by position, and the fused optimiser would write past the end of one that is too short.
        if any(state["exp_avg"].shape != weight.shape for weight, state in optimizer.state.items()):
            raise Ground3dError(f"The optimiser's moments in {self._state} do not fit this model's weights.")

    def save(self, network: PointLanguageModel, optimizer: torch.optim.Optimizer, steps: int, speaks: bool) -> None:
        """The state is one file, replaced at once. The model is written only once it `speaks`."""
        moments = optimizer.state_dict()["state"]
        tensors = {f"{index}/{key}": value for index, state in moments.items() for key, value in state.items()}
        header = {"version": STATE_VERSION, "steps_done": steps, "identity": self._identity}
        checkpoints.write_tensors(self._state, checkpoints.own_tensors(network) | tensors, header)
        if speaks:
            checkpoints.save(network, self.folder, steps)

    def start_curves(self) -> None:
        """Drops the rows of steps that a kill has undone."""
        self.folder.mkdir(parents=True, exist_ok=True)
        rows = self._curves.read_text().splitlines()[1 : self.steps_done + 1] if self._curves.exists() else []
        partial = self._curves.with_name(f"{CURVES_FILE}.partial")
        partial.write_text("".join(f"{row}\n" for row in [HEADING, *rows]))
        partial.replace(self._curves)

    def log(self, step: int, stage: str, values: Sequence[float]) -> None:
        with self._curves.open("a") as file:
            print(step, stage, *(f"{value:.4f}" for value in values), sep=",", file=file)


def steps_saved(folder: Path) -> int:
    with blaming(state := folder / STATE_FILE):
        return int(_header(state)["steps_done"]) if state.exists() else 0


def _header(state: Path) -> Any:
    with safe_open(state, "pt") as file:
        return json.loads(file.metadata()[checkpoints.METADATA_KEY])


def _comparable(recipe: Mapping[str, Any]) -> list[object]:
    """The stages' order counts. A setting that is newer than the run has its default."""
    stages = [(name, Stage(**values)) for name, values in recipe["stages"].items()]
    return [Design(**recipe["design"]), Lessons(**recipe["lessons"]), *stages]
