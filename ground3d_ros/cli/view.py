"""`ground3d view`: the browser page, served until Ctrl-C."""

import argparse
import logging
import signal
import socket
from functools import partial
from ipaddress import ip_address
from typing import Any, NoReturn

from ground3d_ros.cli import options
from ground3d_ros.cli.scenes import open_scene
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    summary = "Serve a page with the map, a question box and the answer in 3D."
    command = options.add_command(commands, "view", "[SOURCE]", summary)
    options.add_source_or_namespace(command)
    command.add_argument("--host", default="127.0.0.1", help="the address to listen on. Default: this machine alone")
    command.add_argument("--port", default=8080, type=_port, help="or the next that is free. Default: 8080")
    options.add_targets(command)
    command.set_defaults(run=_serve)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 65536):
        raise argparse.ArgumentTypeError(f"{text} is no port from 0 to 65535")
    return int(text)


def _serve(args: argparse.Namespace) -> NoReturn:
    try:
        from ground3d_ros.viewing.page import Page
    except ImportError as error:
        raise Ground3dError(f"The page needs the view extra: pip install 'viser>=1.1' ({error}).") from error
    host = _own_address(args.host)
    with open_scene(args) as scene:
        page = Page(partial(scene.ask, grasps=args.grasps, goals=args.goals), host, args.port)
        if args.source:
            page.show_map(scene.snapshot.points, scene.snapshot.colors, scene.snapshot.map_from_viewer[:3, 3])
        else:
            scene.follow_map(page.show_map)
        if not ip_address(host).is_loopback:
            logger.warning("The page has no password: whoever can reach this machine can see the map and ask.")
        print(f"Open http://{host}:{page.port}/ in a browser. Ctrl-C ends it.", flush=True)
        while True:
            signal.pause()


def _own_address(host: str) -> str:
    """Tried first, since viser takes a wrong address for a busy port and tries the next one."""
    try:
        with socket.create_server((host, 0)) as probe:
            return str(probe.getsockname()[0])
    except (OSError, TypeError) as error:
        raise Ground3dError(f"{host!r} is no IPv4 address of this machine ({error}).") from error
