"""The `ground3d` command. Answers go to stdout; progress and errors go to stderr."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NoReturn

from ground3d_ros.cli.options import build_parser, chosen_settings
from ground3d_ros.cli.output import as_json, as_text
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError, Status

logger = logging.getLogger(__name__)

SUCCESS, ERROR, NOT_SAFE, INTERRUPTED, PIPE_CLOSED = 0, 1, 3, 130, 141
ERROR_STATUSES = {Status.NO_DATA, Status.NOT_READY, Status.TIMEOUT, Status.INVALID_REQUEST, Status.FAILED}


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit code. It takes over the process's logging and Ctrl-C."""
    args = build_parser().parse_args(argv)
    signal.signal(signal.SIGINT, _leave)
    # Spinning OpenMP threads make the models several times slower when another program uses a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    _set_up_output(args)
    try:
        return _run(args)
    except KeyboardInterrupt:
        _leave()
    except BrokenPipeError:  # as after `| head`; flushing at exit would fail once more
        os._exit(PIPE_CLOSED)
    except (Ground3dError, OSError) as error:
        logger.exception("ground3d: error: %s", error)
    except Exception as error:
        logger.exception("ground3d: unexpected error: %r. Run again with --debug to see where.", error)
    return ERROR


def _run(args: argparse.Namespace) -> int:
    settings = Settings.of(chosen_settings(args))
    if args.command == "fetch":
        from ground3d_ros.engine import fetch

        fetch(settings)
        print(f"The {settings.backend} backend is ready to run with no network.")
        return SUCCESS
    if args.command == "view":
        from ground3d_ros.cli.view import serve

        serve(args)
    typed = args.command == "chat" and sys.stdin.isatty()
    statuses = _converse(args, args.questions if args.command == "ask" else _input_lines(typed))
    if typed:  # the person has read each answer and moved on
        return SUCCESS
    return ERROR if statuses & ERROR_STATUSES else NOT_SAFE if statuses - {Status.OK} else SUCCESS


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
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            line = input("> " if sys.stdout.isatty() else "")
        except EOFError:
            print(file=sys.stderr)
            return
        finally:
            signal.signal(signal.SIGINT, _leave)
        yield line


def _leave(*_: object) -> NoReturn:
    """End at once: an orderly exit would wait for running downloads, and libraries may swallow an exception."""
    os.write(2, b"\nInterrupted.\n")
    os._exit(INTERRUPTED)


class _MessageOnly(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return record.getMessage()


def _set_up_output(args: argparse.Namespace) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter() if args.debug else _MessageOnly())
    package = logging.getLogger("ground3d_ros")
    package.handlers, package.propagate = [handler], False
    package.setLevel(logging.WARNING if args.quiet else logging.INFO)
    if args.quiet:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
