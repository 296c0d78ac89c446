"""`ground3d ask`, `chat` and `fetch`."""

import argparse
import io
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ground3d_ros.cli import options
from ground3d_ros.cli.output import as_json, as_text
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError, Status

ERROR_STATUSES = {Status.NO_DATA, Status.NOT_READY, Status.TIMEOUT, Status.INVALID_REQUEST, Status.FAILED}


def add_commands(commands: Any) -> None:
    summary = "Answer questions about a recording, as one dialogue."
    ask = options.add_command(commands, "ask", "SOURCE QUESTION [QUESTION ...]", summary)
    ask.add_argument("source", metavar="SOURCE", type=options.user_path, help=options.SOURCES)
    ask.add_argument("questions", metavar="QUESTION", nargs="+", type=_question, help="each in quotes")
    summary = "Answer one question per line of input, until its end or Ctrl-D."
    chat = options.add_command(commands, "chat", "[SOURCE]", summary)
    options.add_source_or_namespace(chat)
    for command in (ask, chat):
        command.add_argument("--json", action="store_true", help="print each answer as one line of JSON")
        command.add_argument("--picture", metavar="FILE", type=_picture_path, help="draw the last answer here")
        options.add_targets(command)
        command.set_defaults(run=_answer)
    summary = "Download a backend's models and compile fusion, so that later runs need no network and start sooner."
    options.add_command(commands, "fetch", "", summary, options.MODEL_SETTINGS).set_defaults(run=_fetch)


def _fetch(args: argparse.Namespace) -> None:
    from ground3d_ros.engine import fetch
    from ground3d_ros.mapping.mapper import warm_up
    from ground3d_ros.sensors.compiling import announce_compiling

    settings = Settings.of(options.chosen_settings(args))
    fetch(settings)
    announce_compiling()
    warm_up()
    print(f"The {settings.backend} backend is ready to run with no network.")


def _answer(args: argparse.Namespace) -> int:
    typed = args.command == "chat" and sys.stdin.isatty()
    statuses = _converse(args, args.questions if args.command == "ask" else _input_lines(typed))
    if typed or statuses <= {Status.OK}:  # a person who types has read each answer and moved on
        return options.SUCCESS
    return options.ERROR if statuses & ERROR_STATUSES else options.NOT_SAFE


def _converse(args: argparse.Namespace, questions: Iterable[str]) -> set[Status]:
    # These take seconds to import, which --help and a mistyped option should not wait for.
    from PIL import Image

    from ground3d_ros.cli.scenes import open_scene
    from ground3d_ros.viewing.pictures import draw_answer

    if args.picture and not args.source:
        raise Ground3dError("--picture needs a recording. The nodes publish theirs on ground3d/answer_image.")
    statuses = set()
    with open_scene(args) as scene:
        for question in questions:
            answer = scene.ask(question, grasps=args.grasps, goals=args.goals)
            statuses.add(answer.status)
            if not args.json and args.command == "ask" and len(args.questions) > 1:
                print(f"> {question}")
            print(as_json(question, answer) if args.json else as_text(answer), flush=True)
            if args.picture:
                Image.fromarray(draw_answer(scene.snapshot, answer, question)).save(args.picture)
    return statuses


def _input_lines(typed: bool) -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding=sys.stdin.encoding if typed else "utf-8-sig", errors="replace")
    if typed:
        print("Ask a question. Ctrl-D or `quit` leaves.", file=sys.stderr)
    for line in map(str.strip, _typed_lines() if typed else sys.stdin):
        if line.lower() in ("quit", "exit"):
            return
        if line:
            yield line


def _typed_lines() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401  (gives `input` its editing keys and history)
    while True:
        # The line editor must see Ctrl-C itself, to put the terminal back as it was.
        leave = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            line = input("> " if sys.stdout.isatty() else "")
        except EOFError:
            print(file=sys.stderr)
            return
        finally:
            signal.signal(signal.SIGINT, leave)
        yield line


def _question(text: str) -> str:
    if text.lower() in ("the", "is", "are"):
        raise argparse.ArgumentTypeError('put each question in quotes, as in "How tall is the chair?"')
    return text


def _picture_path(text: str) -> Path:
    """Checked now, and not after minutes of work."""
    path = options.user_path(text)
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise argparse.ArgumentTypeError(f"{path} must end in .png or .jpg")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path
