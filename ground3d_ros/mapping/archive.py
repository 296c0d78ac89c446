"""Named arrays in a NumPy `.npz` file, written whole or not at all, and checked when read."""

import os
import threading
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import psutil

from ground3d_ros.types import Array, Ground3dError

MAGIC = b"PK\x03\x04"
_writing = threading.Lock()


@contextmanager
def replacing(path: Path, make_way: Callable[[], object] | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on the disk, right after `make_way`."""
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with _writing:
            _remove_orphans(path.parent)
            try:
                with part.open("wb") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                if make_way:
                    make_way()
                part.replace(path)
            finally:
                part.unlink(missing_ok=True)
    except OSError as error:
        raise Ground3dError(f"Cannot write {path}: {error.strerror}. No earlier save was lost.") from error
    with suppress(OSError):  # some file systems cannot, and the file is in place all the same
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could undo the renaming
        finally:
            os.close(folder)


def _remove_orphans(folder: Path) -> None:
    """What a killed process was writing."""
    for part in (part for suffix in ("npz", "ply") for part in folder.glob(f".*.{suffix}.*.part")):
        writer = part.name.split(".")[-2]
        if writer.isdecimal() and len(writer) < 10 and not psutil.pid_exists(int(writer)):
            part.unlink(missing_ok=True)


def write_arrays(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    # A zip file's index has no checksum, so the count shows whether damage there hides an array.
    np.savez(file, **arrays, array_count=np.array(len(arrays), np.int64))  # type: ignore[arg-type]


def read_arrays(path: Path) -> dict[str, Array]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise Ground3dError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            size_mb = sum(member.file_size for member in archive.infolist()) // 2**20
            if size_mb > psutil.virtual_memory().available // 2**20:
                raise ValueError(f"it says that it holds {size_mb} MB, which is more than the free memory")
            arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in archive.namelist()}
        if arrays.pop("array_count", np.array(-1)).tolist() != len(arrays):
            raise ValueError("arrays are missing")
    except Exception as error:  # zipfile and NumPy raise many kinds
        raise Ground3dError(f"{path} is damaged, or is no saved map ({error}).") from error
    return arrays


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # only reading to its end checks its checksum
            raise ValueError(f"{name} is longer than it says")
    return np.asarray(array)
