"""The command line's grammar. Options for settings are made from their definitions."""

import argparse
from dataclasses import Field, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ground3d_ros.settings import Settings
from ground3d_ros.settings.mapping import MappingSettings
from ground3d_ros.settings.nodes import NodeSettings
from ground3d_ros.settings.planning import PlanningSettings

# Bags carry TF too, so the frame to build the map in is needed without nodes as well.
NODE_ONLY = {entry.name for entry in fields(NodeSettings)} - {"map_frame"}
SETTINGS = [entry for entry in fields(Settings) if entry.name not in NODE_ONLY]
NOT_OF_MODELS = fields(NodeSettings) + fields(MappingSettings) + fields(PlanningSettings)
MODEL_SETTINGS = [entry for entry in fields(Settings) if entry not in NOT_OF_MODELS]
SOURCES = "frame folder, bag, PLY or PCD file"
EXIT_CODES = """exit codes:
  0    every answer is OK, a "no" included
  1    an error; its cause is printed
  2    a wrong command line
  3    an answer is not safe to act on: ambiguous, unsure, not found or not understood
  130  stopped with Ctrl-C"""
EXAMPLES = """examples:
  ground3d ask kitchen/ "How tall is the table?" --picture table.png
  ground3d ask kitchen/ "Where is the mug?" "the left one" "How wide is it?" --json"""


class ShowVersion(argparse.Action):
    """Looks the version up only when asked, so that the other commands also run from a bare checkout."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"{parser.prog} {version('ground3d_ros')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    style: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
    parser = argparse.ArgumentParser(
        prog="ground3d",
        description="Ask a 3D scene a question; get back objects and measurements.",
        epilog=f"{EXAMPLES}\n\n{EXIT_CODES}",
        **style,
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, arguments, summary in (
        ("ask", "SOURCE QUESTION [QUESTION ...] ", "Answer questions about a recording, as one dialogue."),
        ("chat", "[SOURCE] ", "Answer one question per line of input, until its end or Ctrl-D."),
        ("view", "[SOURCE] ", "Serve a page with the map, a question box and the answer in 3D."),
        ("fetch", "", "Download a backend's models, so that later runs need no network."),
    ):
        usage = f"%(prog)s {arguments}[options]"
        command = commands.add_parser(name, usage=usage, help=summary, description=summary, **style)
        if name == "ask":
            command.add_argument("source", metavar="SOURCE", type=_path, help=SOURCES)
        if name in ("chat", "view"):
            where = command.add_mutually_exclusive_group()
            where.add_argument(
                "source", metavar="SOURCE", type=_path, nargs="?", help=f"{SOURCES}; else the running nodes"
            )
            where.add_argument("--namespace", metavar="NAME", help="of the running nodes")
        if name == "view":
            command.add_argument(
                "--host", default="127.0.0.1", help="the address to listen on. Default: this machine alone"
            )
            command.add_argument("--port", default=8080, type=_port, help="or the next that is free. Default: 8080")
        if name in ("ask", "chat"):
            command.add_argument("--json", action="store_true", help="print each answer as one line of JSON")
            command.add_argument("--picture", metavar="FILE", type=_picture_path, help="draw the last answer here")
        if name != "fetch":
            command.add_argument("--grasps", action="store_true", help='add grasps to each answer, as "pick up" does')
            command.add_argument("--goals", action="store_true", help='add navigation goals, as "go to" does')
        if name == "ask":
            command.add_argument("questions", metavar="QUESTION", nargs="+", type=_question, help="each in quotes")
        command.add_argument("--quiet", action="store_true", help="show no progress")
        command.add_argument("--debug", action="store_true", help="show the traceback of an error")
        _add_settings(command, MODEL_SETTINGS if name == "fetch" else SETTINGS)
    return parser


def chosen_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The settings that the command line names; the rest keep their defaults."""
    return {entry.name: getattr(args, entry.name) for entry in SETTINGS if entry.name in args}


def _add_settings(parser: argparse.ArgumentParser, settings: list[Field[Any]]) -> None:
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


def _question(text: str) -> str:
    if text.lower() in ("the", "is", "are"):
        raise argparse.ArgumentTypeError('put each question in quotes, as in "How tall is the chair?"')
    return text


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 65536):
        raise argparse.ArgumentTypeError(f"{text} is no port from 0 to 65535")
    return int(text)


def _picture_path(text: str) -> Path:
    """Checked now, and not after minutes of work."""
    path = _path(text)
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise argparse.ArgumentTypeError(f"{path} must end in .png or .jpg")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path
