"""What the commands share. Options for settings are made from their definitions."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from ground3d_ros.settings import Settings
from ground3d_ros.settings.mapping import MappingSettings
from ground3d_ros.settings.nodes import NodeSettings
from ground3d_ros.settings.planning import PlanningSettings
from ground3d_ros.types import Ground3dError

# Bags carry TF too, so the frame to build the map in is needed without nodes as well.
NODE_ONLY = {entry.name for entry in fields(NodeSettings)} - {"map_frame"}
SETTINGS = [entry for entry in fields(Settings) if entry.name not in NODE_ONLY]
NOT_OF_MODELS = fields(NodeSettings) + fields(MappingSettings) + fields(PlanningSettings)
MODEL_SETTINGS = [entry for entry in fields(Settings) if entry not in NOT_OF_MODELS]
SOURCES = "frame folder, bag, saved map, PLY or PCD file"
SUCCESS, ERROR, NOT_SAFE, INTERRUPTED, PIPE_CLOSED = 0, 1, 3, 130, 141
STYLE: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}


def add_command(
    commands: Any, name: str, arguments: str, summary: str, settings: Sequence[Field[Any]] = SETTINGS
) -> argparse.ArgumentParser:
    """A sub-command with the options that all have. Its `run` default returns an exit code, or None for success."""
    usage = " ".join(filter(None, ("%(prog)s", arguments, "[options]")))
    command: argparse.ArgumentParser = commands.add_parser(
        name, usage=usage, help=summary, description=summary, **STYLE
    )
    command.add_argument("--quiet", action="store_true", help="show no progress")
    command.add_argument("--debug", action="store_true", help="show the traceback of an error")
    _add_settings(command, settings)
    return command


def chosen_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The settings that the command line names; the rest keep their defaults."""
    return {entry.name: getattr(args, entry.name) for entry in SETTINGS if entry.name in args}


def _add_settings(parser: argparse.ArgumentParser, settings: Sequence[Field[Any]]) -> None:
    group = parser.add_argument_group("settings")
    for entry in settings:
        kind, choices = type(entry.default), entry.metadata["choices"]
        metavar = {int: "N", float: "X"}.get(kind, "NAME")
        form: dict[str, Any] = {"type": kind, "choices": choices or None, "metavar": metavar}
        notes = [entry.metadata["help"]]
        notes += [f"One of {', '.join(choices)}."] if choices else []
        notes += [f"Default: {entry.default}."] if entry.default != "" else []
        group.add_argument(
            "--" + entry.name.replace("_", "-"),
            default=argparse.SUPPRESS,
            help=" ".join(notes).replace("%", "%%"),
            **({"action": argparse.BooleanOptionalAction} if kind is bool else form),
        )


def add_source_or_namespace(command: argparse.ArgumentParser) -> None:
    where = command.add_mutually_exclusive_group()
    where.add_argument("source", metavar="SOURCE", type=user_path, nargs="?", help=f"{SOURCES}; else the running nodes")
    where.add_argument("--namespace", metavar="NAME", help="of the running nodes")


def add_targets(command: argparse.ArgumentParser) -> None:
    command.add_argument("--grasps", action="store_true", help='add grasps to each answer, as "pick up" does')
    command.add_argument("--goals", action="store_true", help='add navigation goals, as "go to" does')


def checked_namespace(args: argparse.Namespace) -> str:
    namespace: str = args.namespace or ""
    if not re.fullmatch(r"/?([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", namespace, re.ASCII):
        raise Ground3dError(f"{namespace!r} is no ROS namespace; one looks like /robot1.")
    return namespace


def user_path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()
