"""The training loop, in one process or in several under `accelerate launch`."""

import hashlib
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from math import ceil
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import reduce
from torch import Tensor, nn
from tqdm import tqdm
from transformers import AutoTokenizer

from ground3d_ros.models import checkpoints
from ground3d_ros.models.device import choose_device
from ground3d_ros.models.hub import model_folder
from ground3d_ros.models.point_language.network import LANGUAGE, PointLanguageModel
from ground3d_ros.models.point_language.stored import read_safetensors
from ground3d_ros.settings import Settings
from ground3d_ros.training.lessons import Curriculum
from ground3d_ros.training.losses import losses_of
from ground3d_ros.training.progress import RunFolder
from ground3d_ros.training.recipe import Recipe, Stage
from ground3d_ros.training.samples import Entry
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

WORDS = (LANGUAGE, "added_embeddings", "copy_head.")
WORD_IDS = "copy_head.own_ids"
TOKEN_MAKERS = ("encoder.scene_adapter", "encoder.place_adapter", "encoder.point2token")
WORD_SAMPLES = 60
SMOOTHING = 0.05


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    entries: Sequence[Entry]
    folder: Path
    settings: Settings
    start_from: str = ""  # a checkpoint whose every tensor is taken
    words_from: str = ""  # one whose tensors for wording are, where they fit
    save_every_s: float = 60.0
    progress: bool = False


class Trainer:
    def __init__(self, job: Job) -> None:
        self._job, recipe = job, job.recipe
        self._accelerator = Accelerator(cpu=choose_device(job.settings.device).type == "cpu")
        self._stages = {
            name: replace(stage, steps=ceil(stage.epochs * len(job.entries) / stage.batch) or stage.steps)
            for name, stage in recipe.stages.items()
        }
        names = "\n".join("/".join(Path(entry.name).parts[-2:]) for entry in job.entries)
        identity: dict[str, object] = {"recipe": asdict(recipe), "data": hashlib.sha256(names.encode()).hexdigest()}
        identity["max_superpoints"] = job.settings.max_superpoints
        self._run = RunFolder(job.folder, identity)
        torch.manual_seed(recipe.lessons.seed)
        with self._accelerator.local_main_process_first():  # one download
            self._network = network = checkpoints.create(recipe.design).to(self._accelerator.device).train()
            self._curriculum = Curriculum(job.entries, recipe, job.settings, network.takes_places)
        groups: dict[str, list[nn.Parameter]] = {"rate": [], "encoder_rate": [], "language_rate": []}
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                groups[_rate_of(name)].append(parameter)
        self._parameters = [parameter for group in groups.values() for parameter in group]
        listed = [{"params": group, "setting": rate} for rate, group in groups.items()]
        self._optimizer = torch.optim.AdamW(listed, betas=(0.9, 0.98), fused=True)
        if self._run.steps_done:
            self._run.restore(network, self._optimizer)
            logger.info("Resuming after step %d.", self._run.steps_done)
            return
        if job.start_from or job.words_from:
            _take_weights(network, job.start_from or job.words_from, everything=bool(job.start_from))
        if network.copy_head:
            network.copy_head.learn_words(self._uncopied_words())

    def _uncopied_words(self) -> list[int]:
        """The tokens that some answers have and their questions do not, the commonest first."""
        chat, counts = self._network.chat, Counter[int]()
        for number in range(min(WORD_SAMPLES, len(self._job.entries))):
            for turns in self._curriculum.lesson(number, Stage(dialogues=256)).dialogues:
                prompt = chat.prompt(turns, 1)
                for reply in prompt.replies:
                    counts.update(
                        set(prompt.ids[reply.start : reply.stop]) - set(prompt.ids[prompt.scene_end : reply.start])
                    )
        return [token for token, _ in counts.most_common()]

    @property
    def is_main(self) -> bool:
        return bool(self._accelerator.is_main_process)

    def train(self) -> int:
        """Returns the number of steps, those of earlier starts included."""
        run, total = self._run, sum(stage.steps for stage in self._stages.values())
        self._accelerator.wait_for_everyone()
        if self.is_main:
            run.start_curves()
        saved_s, speaks, smooth = time.monotonic(), False, None
        shows = self._job.progress and self.is_main
        with tqdm(total=total, initial=run.steps_done, unit="step", disable=not shows, mininterval=1) as bar:
            for step, (name, stage, in_stage, first_lesson) in enumerate(self._steps(), 1):
                speaks |= stage.trains == "all"
                if step <= run.steps_done:
                    continue
                start_s = time.monotonic()
                figures = self._step(stage, in_stage, first_lesson)
                if self.is_main:
                    run.log(step, name, [*figures.tolist(), time.monotonic() - start_s])
                smooth = figures if smooth is None or not in_stage else smooth.lerp(figures, SMOOTHING)
                bar.set_postfix_str("{}: text {:.2f}, mask {:.2f}, IoU {:.2f}".format(name, *smooth), refresh=False)
                bar.update()
                if self.is_main and (
                    time.monotonic() - saved_s > self._job.save_every_s or in_stage + 1 == stage.steps
                ):
                    run.save(self._network, self._optimizer, step, speaks)
                    saved_s = time.monotonic()
        if self.is_main and run.steps_done == total:  # a kill may have come between the two files
            checkpoints.save(self._network, run.folder, total)
        if faults := self._curriculum.faults:
            logger.warning("%d of %d samples were left out, as said above.", len(faults), len(self._job.entries))
        self._accelerator.end_training()
        return total

    def _steps(self) -> Iterator[tuple[str, Stage, int, int]]:
        """Each step's stage, its number in that stage, and the number of its first lesson."""
        lessons = 0
        for name, stage in self._stages.items():
            for step in range(stage.steps):
                yield name, stage, step, lessons
                lessons += stage.batch

    def _step(self, stage: Stage, in_stage: int, first_lesson: int) -> Tensor:
        accelerator, lessons = self._accelerator, self._job.recipe.lessons
        figures = torch.zeros(3, device=accelerator.device)
        for number in range(first_lesson, first_lesson + stage.batch)[
            accelerator.process_index :: accelerator.num_processes
        ]:
            torch.manual_seed(lessons.seed + number)  # for dropout
            losses = losses_of(self._network, self._curriculum.lesson(number, stage), stage, lessons) / stage.batch
            if losses.requires_grad:
                losses[:2].sum().backward()
            figures += losses.detach()
        if accelerator.num_processes > 1:
            figures = reduce(figures, "sum")
            self._sum_gradients()
        if not (nn.utils.clip_grad_norm_(self._parameters, stage.clip).isfinite() and figures.isfinite().all()):
            raise Ground3dError("The loss is no longer finite. The last save is whole; try lower rates from it.")
        if not in_stage:
            self._optimizer.state.clear()
        for group in self._optimizer.param_groups:
            group["lr"] = getattr(stage, group["setting"]) * stage.rate_share(in_stage)
            group["weight_decay"] = stage.weight_decay
        self._optimizer.step()
        self._optimizer.zero_grad()
        return figures.cpu()

    def _sum_gradients(self) -> None:
        """Not DistributedDataParallel: which parameters take part differs by stage and by lesson."""
        used = torch.tensor([one.grad is not None for one in self._parameters], device=self._accelerator.device)
        shared = [one for one, count in zip(self._parameters, reduce(used.int(), "sum"), strict=True) if count]
        flat = [(torch.zeros_like(one) if one.grad is None else one.grad).flatten() for one in shared]
        summed = reduce(torch.cat(flat), "sum").split([*map(len, flat)]) if flat else ()
        for parameter, gradient in zip(shared, summed, strict=True):
            parameter.grad = gradient.view_as(parameter)


def _rate_of(name: str) -> str:
    if name.startswith(WORDS):
        return "language_rate"
    return "encoder_rate" if name.startswith("encoder.") and not name.startswith(TOKEN_MAKERS) else "rate"


def _take_weights(network: PointLanguageModel, checkpoint: str, *, everything: bool) -> None:
    path = checkpoints.find(checkpoint)
    if path.suffix != ".safetensors":
        raise Ground3dError(f"Training starts only from a model that `ground3d train` wrote, which {path} is not.")
    stored, wanted = read_safetensors(path)[0], checkpoints.own_tensors(network)
    asked = [name for name in wanted if everything or name.startswith(WORDS)]
    names = [name for name in asked if name in stored and stored[name].shape == wanted[name].shape]
    if (missing := sorted(set(asked) - set(names))) and (everything or not names):
        raise Ground3dError(f"{path} does not fit this recipe's design: it has no {missing[0]} of the same shape.")
    if WORD_IDS in names:
        _require_same_tokens(path, network.design.language_model)
    network.load_state_dict({name: stored[name].read() for name in names}, strict=False)


def _require_same_tokens(path: Path, ours: str) -> None:
    """The copying head knows its words by id. Renumbering is no cure: it has learnt on that model's embeddings."""
    if (theirs := checkpoints.Checkpoint.open(path).design.language_model) == ours:
        return
    learnt = f"{path} learnt its words with the tokenizer of {theirs}"
    try:
        folders = [model_folder(name, checkpoints.TEXT_FILES) for name in (theirs, ours)]
        old, new = (AutoTokenizer.from_pretrained(folder, trust_remote_code=False).get_vocab() for folder in folders)
    except (Ground3dError, OSError, ValueError) as error:
        raise Ground3dError(f"{learnt}, which cannot be compared with this one: {error}") from error
    if old != new:
        raise Ground3dError(
            f"{learnt}, and {ours} has another. Add --set design.language_model={theirs}, or start afresh."
        )
