"""What a command asks: a recording, or the running nodes."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ground3d_ros.cli.options import checked_namespace, chosen_settings
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)


@contextmanager
def open_scene(args: argparse.Namespace) -> Iterator[Any]:
    """A `Scene` for a source, else a `LiveScene`."""
    settings = chosen_settings(args)
    if args.source:
        from ground3d_ros.scene import Scene

        yield Scene.open(args.source, progress=not args.quiet, **settings)
        return
    if settings:
        raise Ground3dError(f"Running nodes keep their own settings. Give {', '.join(settings)} to their launch file.")
    try:
        from ground3d_ros.nodes.client import SceneClient
        from ground3d_ros.nodes.live_scene import LiveScene
    except ImportError as error:
        raise Ground3dError(
            f"Name a recording, or source ROS 2 and this package to ask running nodes ({error})."
        ) from error
    with SceneClient(checked_namespace(args)) as client:
        logger.info("Asking the running nodes.")
        yield LiveScene(client)
