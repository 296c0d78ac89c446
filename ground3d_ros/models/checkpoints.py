"""Making, saving and loading the networks of both papers."""

import json
import logging
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from safetensors import SafetensorError
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

from ground3d_ros.models.fase3d.tokenizer import Fase3dTokenizer
from ground3d_ros.models.ground3d import released
from ground3d_ros.models.ground3d.encoder import Ground3dEncoder
from ground3d_ros.models.hub import model_folder
from ground3d_ros.models.point_language.chat import Chat
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.network import PointLanguageModel
from ground3d_ros.models.point_language.placement import Placement, fill, needed_tensors
from ground3d_ros.models.point_language.stored import Stored, read_pth, read_safetensors
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
FILE_NAME = "model.safetensors"
SHIPPED = "shipped"  # names the Fase3D checkpoint in this package
WEIGHT_FILES = (released.FILE_NAME, FILE_NAME)  # in a folder with both, the first counts
METADATA_KEY = "ground3d_ros"
ENCODERS = {"ground3d": Ground3dEncoder, "fase3d": Fase3dTokenizer}
# Their layers have the names that the adapters look for.
MODEL_TYPES = ("qwen3_vl", "qwen3", "qwen2", "llama")
TEXT_FILES = ("*.json", "*.txt", "*.jinja")


def create(design: Design) -> PointLanguageModel:
    """A network to train: the pretrained language model in float32, and all else fresh."""
    folder = model_folder(design.language_model)
    return _assemble(design, folder, lambda kind, _: kind.from_pretrained(folder, dtype=torch.float32))


def own_tensors(network: PointLanguageModel) -> dict[str, torch.Tensor]:
    """All but the language model's frozen weights."""
    return {
        name: tensor.detach().cpu().contiguous()
        for name, tensor in needed_tensors(network).items()
        if tensor.requires_grad or not network.pretrained_name(name)
    }


def save(network: PointLanguageModel, folder: Path, trained_steps: int) -> None:
    header = {"version": FORMAT_VERSION, "trained_steps": trained_steps, "design": asdict(network.design)}
    folder.mkdir(parents=True, exist_ok=True)
    write_tensors(folder / FILE_NAME, own_tensors(network), header)


def write_tensors(path: Path, tensors: dict[str, torch.Tensor], header: dict[str, Any]) -> None:
    """A kill, a power cut or a full disk leaves the earlier file whole."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        save_file(tensors, partial, {METADATA_KEY: json.dumps(header)})
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, SafetensorError) as error:
        partial.unlink(missing_ok=True)
        raise Ground3dError(f"Cannot write {path}: {error}. No earlier save was lost.") from error


def find(name: str) -> Path:
    """The weight file that a hub id, a folder or a path stands for."""
    if name == SHIPPED:
        return Path(__file__).parent / "fase3d" / "shipped" / FILE_NAME
    if (path := Path(name).expanduser()).is_file():
        return path
    if name.startswith(("/", "~", ".")) and not path.exists():
        raise Ground3dError(f"The checkpoint {name} does not exist.")
    folder = model_folder(name, WEIGHT_FILES)
    for file in map(folder.joinpath, WEIGHT_FILES):
        if file.is_file():
            return file
    raise Ground3dError(f"The checkpoint {name} holds neither {FILE_NAME} nor {released.FILE_NAME}.")


@dataclass(frozen=True)
class Checkpoint:
    """A weight file of ours or a released one, opened but not yet read. Equal ones load the same network."""

    path: Path
    modified_ns: int
    design: Design
    tensors: dict[str, Stored] = field(compare=False)
    is_released: bool

    @classmethod
    def open(cls, path: Path, variant: str = "auto", language_model: str = "") -> "Checkpoint":
        if is_released := path.suffix != ".safetensors":
            tensors = read_pth(path)
            design = released.recognize(path, tensors, variant)
        else:
            tensors, metadata = read_safetensors(path)
            design = _design(path, metadata)
        design = replace(design, language_model=language_model or design.language_model)
        return cls(path.absolute(), path.stat().st_mtime_ns, design, tensors, is_released)

    def language_folder(self) -> Path:
        """Downloads the language model's weights only if this file lacks them."""
        name = self.design.language_model
        return model_folder(name, TEXT_FILES) if self._holds_language_model else model_folder(name)

    def load(self, device: torch.device, precision: str = "auto") -> PointLanguageModel:
        folder = self.language_folder()
        with init_empty_weights(include_buffers=False):
            network = _assemble(self.design, folder, lambda kind, config: kind.from_config(config))
        fill(network, self._weights(network, folder), Placement.choose(network, device, precision))
        return network

    @property
    def _holds_language_model(self) -> bool:
        return self.is_released and any(name.endswith(".base_layer.weight") for name in self.tensors)

    def _weights(self, network: PointLanguageModel, folder: Path) -> dict[str, Stored]:
        """Every name and shape is checked before any values are read."""
        files = [] if self._holds_language_model else sorted(folder.glob("*.safetensors"))
        pretrained = {name: entry for file in files for name, entry in read_safetensors(file)[0].items()}
        weights, unknown = {}, set(self.tensors)
        for name, tensor in needed_tensors(network).items():
            key, source = released.name_in_file(name) if self.is_released else name, self.path
            entry = self.tensors.get(key)
            unknown.discard(key)
            if entry is None and not self._holds_language_model and (stock := network.pretrained_name(name)):
                key, source, entry = stock, folder, pretrained.get(stock)
            if entry is None:
                raise Ground3dError(f"{source} lacks the tensor {key}.")
            if self.is_released and name == "added_embeddings":
                entry = released.added_rows(network, entry)
            if entry.shape != tensor.shape:
                raise Ground3dError(
                    f"The tensor {key} in {entry.file} has the shape {list(entry.shape)}, where this model on "
                    f"{self.design.language_model} needs {list(tensor.shape)}."
                )
            weights[name] = entry
        if ignored := sorted(key for key in unknown if not released.UNUSED.search(key)):
            logger.warning("Ignoring %d unknown tensors in %s, such as %s.", len(ignored), self.path, ignored[0])
        return weights


def _design(path: Path, metadata: dict[str, str]) -> Design:
    try:
        header = json.loads(metadata[METADATA_KEY])
        if header["version"] != FORMAT_VERSION:
            raise Ground3dError(
                f"{path} has format version {header['version']}, and this release of ground3d_ros reads version "
                f"{FORMAT_VERSION}. Use the release that wrote it."
            )
        if header["trained_steps"] < 1:
            raise Ground3dError(f"{path} was never trained, and random weights would give random answers.")
        return Design(**header["design"])
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise Ground3dError(f"{path} is no checkpoint of ground3d_ros: its header has the fault {error!r}.") from error


def _assemble(design: Design, folder: Path, build: Callable[[Any, Any], Any]) -> PointLanguageModel:
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise Ground3dError(f"{folder} holds no usable language model: {str(error).splitlines()[0]}") from error
    usable = MODEL_TYPES[:1] if design.images else MODEL_TYPES
    if config.model_type not in usable:
        raise Ground3dError(f"{design.language_model} is a {config.model_type} model; use one of {', '.join(usable)}.")
    kind = AutoModelForImageTextToText if config.model_type == "qwen3_vl" else AutoModelForCausalLM
    encoder = ENCODERS[design.encoder](design, config.get_text_config().hidden_size)
    language_model = build(kind, config)
    if design.language_layers:
        _keep_first_layers(language_model, design.language_layers)
    return PointLanguageModel(design, encoder, language_model, Chat(tokenizer, design))


def _keep_first_layers(language_model: Any, count: int) -> None:
    layers, config = language_model.get_decoder().layers, language_model.config.get_text_config()
    del layers[count:]
    config.num_hidden_layers = len(layers)
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:count]
