"""Samples from whatever the command line names."""

from collections.abc import Sequence
from pathlib import Path

from ground3d_ros.training import layout, scannet
from ground3d_ros.training.samples import Entry, require_existing
from ground3d_ros.types import Ground3dError


def entries_of(paths: Sequence[Path], split: str, scans: Path | None = None) -> list[Entry]:
    """A folder gives its `split`. A question file is one split already, and gives all that it has."""
    require_existing(paths)
    found = [entry for path in paths if path.is_dir() for entry in layout.entries(path, split)]
    if files := [path for path in paths if not path.is_dir()]:
        found += scannet.entries(files, scans)
    if not found:
        raise Ground3dError(f"There is nothing in the {split} split of {', '.join(map(str, paths))}.")
    return found
