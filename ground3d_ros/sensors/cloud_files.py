"""PLY and PCD files."""

import io
import struct
from pathlib import Path

import lzf
import numpy as np

from ground3d_ros.sensors.clouds import Cloud, cloud_of_records
from ground3d_ros.types import Array, Ground3dError

CLOUD_SUFFIXES = (".ply", ".pcd")
MAX_POINTS = 30_000_000
MAX_HEADER_LINES = 1000
LZF_MAX_RATIO = 90
PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
PLY_TYPES |= {"float": "f4", "double": "f8"}
PLY_ORDERS = {"ascii": "<", "binary_little_endian": "<", "binary_big_endian": ">"}


def ply_bytes(points: Array, colors: Array, normals: Array | None = None) -> bytes:
    floats = points if normals is None else np.hstack([points, normals])
    vertices = np.empty(len(points), [("floats", "<f4", floats.shape[1]), ("color", "u1", 3)])
    vertices["floats"], vertices["color"] = floats, colors
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property float {name}" for name in ("x", "y", "z", "nx", "ny", "nz")[: floats.shape[1]]]
    header += [f"property uchar {name}" for name in ("red", "green", "blue")]
    return "\n".join([*header, "end_header\n"]).encode() + vertices.tobytes()


def read_cloud_file(path: Path) -> Cloud:
    with path.open("rb") as file:
        try:
            return cloud_of_records(_read_ply(file) if path.suffix.lower() == ".ply" else _read_pcd(file))
        except KeyError as error:
            raise Ground3dError(f"Cannot read {path}: its header lacks or misspells {error}.") from error
        except (Ground3dError, ValueError, TypeError, IndexError, OverflowError, struct.error) as error:
            raise Ground3dError(f"Cannot read {path}. {error}") from error


def _header(file: io.BufferedReader, last_word: str) -> list[list[str]]:
    lines = []
    for _ in range(MAX_HEADER_LINES):
        if words := file.readline(4096).decode("utf-8-sig", "replace").split():
            lines.append(words)
            if words[0] == last_word:
                return lines
    raise Ground3dError(f"It has no header that ends in {last_word}.")


def _read_ply(file: io.BufferedReader) -> Array:
    """The vertices. Faces are left out."""
    lines = _header(file, "end_header")
    entries = {words[0]: words[1:] for words in reversed(lines)}
    encoding, (element, count) = entries["format"][0], entries["element"]
    if element != "vertex":
        raise Ground3dError(f"Its first element is {element!r}, not the vertices.")
    fields = []
    for words in lines[lines.index(["element", element, count]) + 1 :]:
        if words[0] == "element":
            break
        if words[0] == "property":
            fields.append((words[2], PLY_ORDERS[encoding] + np.dtype(PLY_TYPES.get(words[1], words[1])).str[1:]))
    read = _text_records if encoding == "ascii" else _binary_records
    return read(file, np.dtype(fields), _checked(int(count)))[None]


def _read_pcd(file: io.BufferedReader) -> Array:
    header = {words[0]: words[1:] for words in _header(file, "DATA")}
    names, encoding = header["FIELDS"], header["DATA"][0]
    columns = zip(names, header["TYPE"], header["SIZE"], header.get("COUNT", ["1"] * len(names)), strict=True)
    item = np.dtype(
        [  # padding is named "_", perhaps more than once
            (f"_{index}" if name == "_" else name, f"<{kind.lower()}{int(size)}", () if count == "1" else (int(count),))
            for index, (name, kind, size, count) in enumerate(columns)
        ]
    )
    height, width = int(header["HEIGHT"][0]), int(header["WIDTH"][0])
    read = {"ascii": _text_records, "binary": _binary_records, "binary_compressed": _compressed_records}[encoding]
    return read(file, item, _checked(height * width)).reshape(height, width)


def _checked(count: int) -> int:
    if not 0 < count <= MAX_POINTS:
        raise Ground3dError(f"It declares {count} points; from 1 to {MAX_POINTS} can be read.")
    return count


def _require_bytes(file: io.BufferedReader, count: int) -> None:
    if Path(file.name).stat().st_size - file.tell() < count:
        raise Ground3dError("It is cut short: it holds fewer points than its header declares.")


def _binary_records(file: io.BufferedReader, item: np.dtype, count: int) -> Array:
    _require_bytes(file, count * item.itemsize)
    return np.fromfile(file, item, count)


def _text_records(file: io.BufferedReader, item: np.dtype, count: int) -> Array:
    _require_bytes(file, count)
    table = np.loadtxt((line for line in file if line.strip()), max_rows=count, ndmin=2)
    names = item.names or ()
    widths = [int(np.prod(item[name].shape)) for name in names]
    if table.shape != (count, sum(widths)):
        raise Ground3dError(
            f"It declares {count} rows of {sum(widths)} numbers, and has {len(table)} of {len(table.T)}."
        )
    records = np.empty(count, item)
    for name, values in zip(names, np.split(table, np.cumsum(widths)[:-1], axis=1), strict=True):
        if name in ("rgb", "rgba") and item[name].kind == "f" and (values >= 0).all():
            # PCL declares a float, and prints either that float or its bits as an integer.
            values = np.where(values >= 1, values.astype("<u4").view("<f4"), values.astype("<f4"))
        with np.errstate(over="ignore", invalid="ignore"):
            records[name] = values.reshape(records[name].shape)
    return records


def _compressed_records(file: io.BufferedReader, item: np.dtype, count: int) -> Array:
    """LZF over the fields, one after the other."""
    packed_bytes, plain_bytes = struct.unpack("<II", file.read(8))
    _require_bytes(file, packed_bytes)
    plausible = plain_bytes == count * item.itemsize and plain_bytes <= LZF_MAX_RATIO * packed_bytes
    if not (plain := plausible and lzf.decompress(file.read(packed_bytes), plain_bytes)):
        raise Ground3dError("Its compressed points do not match its header.")
    records = np.empty(count, item)
    for name, (kind, offset, *_) in (item.fields or {}).items():
        records[name] = np.frombuffer(plain, kind, count, offset * count)
    return records
