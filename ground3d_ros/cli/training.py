"""`ground3d dataset`, `train` and `eval`."""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from ground3d_ros.cli.options import add_command, chosen_settings, user_path
from ground3d_ros.settings import Settings
from ground3d_ros.settings.language_models import LanguageModelSettings
from ground3d_ros.settings.mapping import MappingSettings
from ground3d_ros.settings.query import QuerySettings
from ground3d_ros.types import Ground3dError

VISION = [entry for entry in fields(QuerySettings) if entry.name != "backend"]
BUDGET = [entry for entry in fields(LanguageModelSettings) if entry.name == "max_superpoints"]
DATA = "data set folder, or a ScanQA, SQA3D, ScanRefer or Nr3D file"


def add_commands(commands: Any) -> None:
    summary = "Write a data set, from recordings that open_vocab labels or from generated rooms."
    settings = [*fields(MappingSettings), *VISION, *BUDGET]
    command = add_command(commands, "dataset", "FOLDER (RECORDING ... | --rooms N)", summary, settings)
    command.add_argument("folder", metavar="FOLDER", type=user_path, help="a new one")
    command.add_argument(
        "recordings", metavar="RECORDING", type=user_path, nargs="*", help="frame folder, bag or cloud"
    )
    _number(command, "--rooms", 0, (1, 10**6), "generate this many, each with two views")
    _number(command, "--views", 40, (1, 4096), "the most keyframes to label in each recording")
    _number(command, "--wholes", 1, (0, 64), "objects in each such view whose parts are looked for")
    _number(command, "--points", 16000, (1000, 10**6), "a view is thinned to about this many; the papers have 100000")
    _number(command, "--val-share", 0.2, (0, 1), "of the rooms or views, kept aside for `ground3d eval`")
    _number(command, "--seed", 0, (0, 2**31), "of the rooms and questions")
    command.add_argument("--hints", action="store_true", help="add the extra input that the fase3d-hints recipe reads")
    command.set_defaults(run=_dataset)

    summary = "Train a model for the ground3d or fase3d backend. The same command resumes a run that was stopped."
    command = add_command(commands, "train", "RECIPE DATA [DATA ...] --out FOLDER", summary, [*VISION, *BUDGET])
    command.add_argument("recipe", metavar="RECIPE", help="a YAML file, or a name such as fase3d-cpu")
    _data(command)
    command.add_argument("--out", metavar="FOLDER", type=user_path, required=True, help="for the model and its curves")
    command.add_argument("--set", metavar="CHANGE", action="append", default=[], help="such as joint.steps=500")
    start = command.add_mutually_exclusive_group()
    start.add_argument(
        "--start-from", metavar="MODEL", default="", help="a checkpoint of the same design, or `shipped`"
    )
    start.add_argument("--words-from", metavar="MODEL", default="", help="take only what it has learnt of wording")
    _number(command, "--save-every-s", 60.0, (0, 10**6), "the most work that a kill can cost")
    command.set_defaults(run=_train)

    summary = "Score a backend on a data set with the papers' metrics."
    command = add_command(commands, "eval", "DATA [DATA ...]", summary)
    _data(command)
    command.add_argument("--split", choices=("val", "train"), default="val", help="Default: val")
    _number(command, "--views", 0, (1, 10**9), "score only this many, evenly spread")
    _number(command, "--dialogues", 0, (1, 10**9), "and only this many questions or dialogues of each")
    command.add_argument("--out", metavar="FOLDER", type=user_path, help="for every answer, and a page of the worst")
    command.add_argument("--json", action="store_true", help="print the figures as JSON")
    command.set_defaults(run=_eval)


def _dataset(args: argparse.Namespace) -> None:
    if bool(args.rooms) == bool(args.recordings):
        raise Ground3dError("Name recordings to label, or give --rooms; one of the two.")
    with _train_extra():
        from ground3d_ros.training.making import Order, from_recordings, from_rooms

        order = Order(args.folder, _settings(args), args.points, args.val_share, args.hints, args.seed, not args.quiet)
        if args.rooms:
            counts = from_rooms(order, args.rooms)
        else:
            counts = from_recordings(order, args.recordings, args.views, args.wholes)
    print(
        f"{args.folder}: {counts['train']} views to train on, {counts['val']} aside, {counts['questions']} questions."
    )


def _train(args: argparse.Namespace) -> None:
    from ground3d_ros.training.recipe import read_recipe
    from ground3d_ros.training.sources import entries_of

    recipe, entries = read_recipe(args.recipe, args.set), entries_of(args.data, "train", args.scans)
    from ground3d_ros.training.progress import steps_saved
    from ground3d_ros.training.trainer import Job, Trainer

    starts = args.start_from, args.words_from
    trainer = Trainer(Job(recipe, entries, args.out, _settings(args), *starts, args.save_every_s, not args.quiet))
    is_main, earlier, steps = trainer.is_main, steps_saved(args.out), trainer.train()
    done = f"Trained for {steps} steps."
    if earlier == steps:
        done = (
            f"Nothing was trained: {args.out} holds this run, finished after {steps} steps. "
            "To train on changed labels or from another model, name a new folder."
        )
    if is_main:
        print(f"{done} Use it with: --backend {recipe.design.encoder} --checkpoint {args.out}")


def _eval(args: argparse.Namespace) -> None:
    with _train_extra():
        from ground3d_ros.training.evaluation import evaluate
        from ground3d_ros.training.sources import entries_of

    entries = entries_of(args.data, args.split, args.scans)
    figures = evaluate(entries, _settings(args), args.views, args.dialogues, args.out, not args.quiet)
    lines = [f"{name:48}{figure.value:8.2f}   n={figure.questions}" for name, figure in figures.items()]
    print(json.dumps({name: figure._asdict() for name, figure in figures.items()}) if args.json else "\n".join(lines))


def _settings(args: argparse.Namespace) -> Settings:
    return Settings.of(chosen_settings(args))


@contextmanager
def _train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise Ground3dError(f"This needs {error.name}: pip install '.[train]' in its clone.") from error


def _data(command: argparse.ArgumentParser) -> None:
    command.add_argument("data", metavar="DATA", type=user_path, nargs="+", help=DATA)
    command.add_argument(
        "--scans", metavar="FOLDER", type=user_path, help="ScanNet's scans, which those four files need"
    )


def _number(command: argparse.ArgumentParser, name: str, default: float, between: tuple[int, int], about: str) -> None:
    kind: Callable[[str], float] = type(default)

    def number(text: str) -> float:
        if not between[0] <= (value := kind(text)) <= between[1]:
            raise argparse.ArgumentTypeError(f"{text} is not between {between[0]} and {between[1]}")
        return value

    about += f". Default: {default}" * (default >= between[0])
    command.add_argument(name, type=number, default=default, metavar="N" if kind is int else "X", help=about)
