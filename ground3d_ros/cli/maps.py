"""`ground3d map`."""

import argparse
from pathlib import Path
from typing import Any

from ground3d_ros.cli import options
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError


def add_commands(commands: Any) -> None:
    summary = "Save the map of a recording, so that it answers at once, or export its surface."
    command = options.add_command(commands, "map", "SOURCE FILE", summary)
    command.add_argument("source", metavar="SOURCE", type=options.user_path, help=options.SOURCES)
    command.add_argument("file", metavar="FILE", type=_map_path, help="a map ends in .npz, a coloured cloud in .ply")
    command.add_argument("--no-models", action="store_true", help="leave the keyframes to be understood when opened")
    command.set_defaults(run=_save)


def _save(args: argparse.Namespace) -> None:
    from ground3d_ros.mapping.saved import write_map
    from ground3d_ros.scene import Scene, open_map

    settings, path = Settings.of(options.chosen_settings(args)), args.file.resolve()
    is_cloud = path.suffix.lower() == ".ply"
    if is_cloud and path == args.source.resolve():
        raise Ground3dError(f"{args.file} is the source. Give the export another name.")
    saved = open_map(args.source, settings, not args.quiet)
    if is_cloud or args.no_models:
        write_map(path, saved)
    else:
        Scene(saved, settings, not args.quiet).save(path)
    held = f"{len(saved.snapshot.points):,} points" + f", {len(saved.snapshot.keyframes)} keyframes" * (not is_cloud)
    print(f"Saved {args.file}: {held}, {path.stat().st_size / 1e6:.1f} MB.")


def _map_path(text: str) -> Path:
    """Checked now, and not after minutes of work."""
    path = options.user_path(text)
    if path.suffix.lower() not in (".npz", ".ply"):
        raise argparse.ArgumentTypeError(f"{path} must end in .npz or .ply")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path
