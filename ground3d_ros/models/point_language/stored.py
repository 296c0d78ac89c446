"""The tensors in a weight file. Shapes are known at once, values are read on demand, and no code is run."""

import io
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ground3d_ros.types import Ground3dError

MAX_PICKLE_BYTES = 256 << 20
STORAGE_DTYPES = {
    "FloatStorage": torch.float32,
    "BFloat16Storage": torch.bfloat16,
    "HalfStorage": torch.float16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
}


@dataclass(frozen=True)
class Stored:
    shape: tuple[int, ...]
    read: Callable[[], Tensor]
    file: Path


@contextmanager
def _reading(path: Path, *faults: type[Exception]) -> Iterator[None]:
    try:
        yield
    except faults as error:
        raise Ground3dError(f"{path} is truncated, damaged or no weight file ({error}). Get it again.") from error


def read_safetensors(path: Path) -> tuple[dict[str, Stored], dict[str, str]]:
    """The tensors and the metadata."""

    def read(name: str) -> Tensor:
        # Opened each time, so that mapped pages do not pile up beside the converted weights.
        with safe_open(path, "pt") as file:
            return file.get_tensor(name).clone()

    with _reading(path, SafetensorError, OSError), safe_open(path, "pt") as file:
        shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
        return {name: Stored(shape, partial(read, name), path) for name, shape in shapes.items()}, file.metadata() or {}


def read_pth(path: Path) -> dict[str, Stored]:
    """The state dict that `torch.save` wrote, bare or under "state_dict" among a trainer's other objects.

    `torch.load` would refuse those objects or run their code, and could not read one tensor at a time.
    """
    with _reading(path, Exception), zipfile.ZipFile(path) as archive:  # a bad pickle can raise anything
        index = next((entry for entry in archive.infolist() if entry.filename.endswith("/data.pkl")), None)
        if index is None or index.file_size > MAX_PICKLE_BYTES:
            raise ValueError(f"it holds no data.pkl of at most {MAX_PICKLE_BYTES >> 20} MB")
        content = _TensorsOnly(path, archive, index).load()
        state = content.get("state_dict", content)
        return {name.removeprefix("module."): entry for name, entry in state.items() if isinstance(entry, Stored)}


class _TensorsOnly(pickle.Unpickler):
    """Imports nothing: tensors become `Stored`, and every other object an inert stand-in."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, index: zipfile.ZipInfo) -> None:
        super().__init__(io.BytesIO(archive.read(index)))
        self._path, self._archive, self._folder = path, archive, index.filename.removesuffix("data.pkl")

    def find_class(self, module: str, name: str) -> Any:
        # Made anew each time, because a pickle can set attributes on whatever it is given.
        class Inert:
            def __init__(self, *_: Any, **__: Any) -> None: ...

            def __call__(self, *_: Any) -> "Inert":
                return self

            __setstate__ = __setitem__ = append = extend = add = __call__

        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda storage, offset, shape, strides, *_: self._stored(storage, offset, shape, strides)
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in STORAGE_DTYPES:
                return STORAGE_DTYPES[name]
        return Inert

    def persistent_load(self, storage: Any) -> Any:
        return storage

    def _stored(self, storage: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Stored | None:
        _, dtype, key, *_ = storage
        if not isinstance(dtype, torch.dtype) or 0 in shape:
            return None
        entry, path = self._archive.getinfo(f"{self._folder}data/{key}"), self._path
        span = 1 + sum((side - 1) * stride for side, stride in zip(shape, strides, strict=True))
        if entry.compress_type != zipfile.ZIP_STORED or not 0 <= offset <= entry.file_size // dtype.itemsize - span:
            raise ValueError(f"{entry.filename} is compressed or too short")

        def read() -> Tensor:
            values = torch.empty(span, dtype=dtype)
            with _reading(path, OSError, struct.error), path.open("rb") as file:
                file.seek(entry.header_offset + 26)  # where a zip entry gives the lengths of its name and extras
                file.seek(sum(struct.unpack("<HH", file.read(4))) + offset * dtype.itemsize, io.SEEK_CUR)
                if file.readinto(values.view(torch.uint8).numpy().data) != values.nbytes:
                    raise OSError(f"{entry.filename} ends early")
            return values.as_strided(shape, strides).contiguous()

        return Stored(tuple(shape), read, path)
