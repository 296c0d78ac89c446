"""The `ground3d` command. Answers go to stdout; progress and errors go to stderr."""

import argparse
import io
import logging
import os
import signal
import sys
from importlib.metadata import version
from typing import Any, NoReturn

from ground3d_ros.cli import asking, doctor, maps, training, view
from ground3d_ros.cli.options import ERROR, INTERRUPTED, PIPE_CLOSED, STYLE, SUCCESS, chosen_settings
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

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
    parser = argparse.ArgumentParser(
        prog="ground3d",
        description="Ask a 3D scene a question; get back objects and measurements.",
        epilog=f"{EXAMPLES}\n\n{EXIT_CODES}",
        **STYLE,
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in (asking, view, maps, training, doctor):
        module.add_commands(commands)
    return parser


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit code. It takes over the process's logging and Ctrl-C."""
    args = build_parser().parse_args(argv)
    signal.signal(signal.SIGINT, _leave)
    # Spinning OpenMP threads make the models several times slower when another program uses a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    _set_up_output(args)
    try:
        Settings.of(chosen_settings(args))  # a wrong value is named before any slow import
        return args.run(args) or SUCCESS
    except KeyboardInterrupt:
        _leave()
    except BrokenPipeError:  # as after `| head`; flushing at exit would fail once more
        os._exit(PIPE_CLOSED)
    except (Ground3dError, OSError) as error:
        logger.exception("ground3d: error: %s", error)
    except Exception as error:
        logger.exception("ground3d: unexpected error: %r. Run again with --debug to see where.", error)
    return ERROR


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
