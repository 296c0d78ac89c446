"""What to train and how, read from a YAML file."""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ground3d_ros.models.point_language.design import Design
from ground3d_ros.settings.setting import check, setting
from ground3d_ros.training.samples import blaming
from ground3d_ros.types import Ground3dError

SHIPPED = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class Stage:
    trains: str = setting("all", "With masks, the language model is never run.", choices=("all", "masks"))
    steps: int = setting(1000, "Of the optimiser.", between=(0, 10**9))
    epochs: float = setting(0.0, "If over 0, it sets the steps.", between=(0, 10**6))
    batch: int = setting(1, "Clouds in a step, over all processes together.", between=(1, 4096))
    dialogues: int = setting(1, "Drawn for each cloud. They share one reading of it.", between=(1, 256))
    chained: bool = setting(False, "They form one conversation, and so see each other.")
    rate: float = setting(1e-4, "Of the mask decoder and all else that is new.", between=(0, 1))
    encoder_rate: float = setting(1e-4, "Of the point encoder.", between=(0, 1))
    language_rate: float = setting(1e-4, "Of the LoRA and the added tokens.", between=(0, 1))
    decay: str = setting("cosine", "Of the rates.", choices=("cosine", "polynomial"))
    warmup_steps: int = setting(0, "Over which the rates rise.", between=(0, 10**9))
    weight_decay: float = setting(0.05, "AdamW's.", between=(0, 1))
    clip: float = setting(1.0, "The largest norm of the gradient.", between=(1e-6, 1e6))

    def rate_share(self, step: int) -> float:
        done = step / self.steps
        decayed = 0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2 if self.decay == "cosine" else (1 - done) ** 0.95
        return float(decayed * min(1, (step + 1) / (self.warmup_steps + 1)))


@dataclass(frozen=True)
class Lessons:
    seed: int = setting(0, "Of the first weights and of all draws.", between=(0, 2**31))
    parts: bool = setting(True, "Whether questions about parts are taught.")
    pick_weight: float = setting(1.0, "How much likelier a question that picks is drawn.", between=(0.01, 100))
    dice_weight: float = setting(4.0, "Against the cross-entropy of the masks.", between=(0, 100))
    by_size: bool = setting(False, "In the mask loss a superpoint counts by its points.")
    yaw_degrees: float = setting(180.0, "A cloud is turned by up to this much.", between=(0, 180))
    scale: float = setting(0.0, "And scaled by up to this share; the answers' numbers are not.", between=(0, 0.5))
    warp_m: float = setting(0.0, "Half of the clouds are bent smoothly by about this much.", between=(0, 1))
    tint: float = setting(0.0, "The spread of a gain on each colour channel.", between=(0, 1))


@dataclass(frozen=True)
class Recipe:
    design: Design
    lessons: Lessons
    stages: Mapping[str, Stage]  # in order


def read_recipe(name: str, changes: Sequence[str] = ()) -> Recipe:
    """`name` is a shipped recipe or a file. A change looks like `design.enhancer=false` or `joint.steps=50`."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    path, yaml = shipped.get(name, Path(name).expanduser()), YAML(typ="safe")
    if not path.is_file():
        raise Ground3dError(f"The recipe {name} is no file, and none of {', '.join(shipped)}.")
    with blaming(path):
        content = yaml.load(path.read_bytes())
        if not isinstance(content, dict) or not all(isinstance(values, dict | None) for values in content.values()):
            raise ValueError("it must hold sections of settings, such as `joint: {steps: 500}`")
    sections = {str(key): dict(values or {}) for key, values in {"design": {}, "lessons": {}, **content}.items()}
    for change in changes:
        key, equals, value = change.partition("=")
        section, _, entry = key.partition(".")
        if not equals or section not in sections:
            raise Ground3dError(f"{change!r} is no SECTION.NAME=VALUE; the sections are {', '.join(sections)}.")
        with blaming(Path(change)):
            sections[section][entry] = yaml.load(value)
        if entry == "steps" and not any(each.startswith(f"{section}.epochs=") for each in changes):
            sections[section].pop("epochs", None)  # which would overrule it
    kinds = {"design": Design, "lessons": Lessons}
    built = {key: _build(kinds.get(key, Stage), values, f"{path}, {key}") for key, values in sections.items()}
    recipe = Recipe(built.pop("design"), built.pop("lessons"), built)
    if not any(stage.trains == "all" and (stage.steps or stage.epochs) for stage in recipe.stages.values()):
        raise Ground3dError(f"{path} needs a stage that trains all, or the language model would never learn to answer.")
    if any(stage.trains == "masks" for stage in recipe.stages.values()) and not recipe.design.query_words:
        raise Ground3dError(f"{path} has a stage that trains masks alone, which needs design.query_words.")
    return recipe


def _build(kind: Any, values: Mapping[str, Any], where: str) -> Any:
    known = {entry.name: entry for entry in fields(kind)}
    try:
        for name in values.keys() - known.keys():
            nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0)[0]
            raise Ground3dError(f"There is no setting {name!r}. Did you mean {nearest!r}?")
        return kind(**{name: check(known[name], value) for name, value in values.items()})
    except Ground3dError as error:
        raise Ground3dError(f"{where}: {error}") from error
