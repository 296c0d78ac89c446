"""PointCloud2 messages as arrays and back."""

import array
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ground3d_ros.sensors.images import grid
from ground3d_ros.types import Array, Ground3dError

FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
UINT32, FLOAT32 = 6, 7
CHANNEL_NAMES = (("red", "green", "blue"), ("r", "g", "b"), ("diffuse_red", "diffuse_green", "diffuse_blue"))


@dataclass(frozen=True, eq=False)
class Cloud:
    """An unorganised cloud has one row."""

    points: Array  # (H, W, 3) float32; not finite where there is none
    colors: Array | None  # (H, W, 3) uint8 RGB

    @property
    def valid(self) -> Array:
        """(H, W) bool. Some drivers put missing points at the origin."""
        return np.asarray(np.isfinite(self.points).all(axis=-1) & self.points.any(axis=-1))


def cloud_fields(
    points: Array, colors: Array, make_field: Callable[..., Any], **uint32_columns: Array
) -> dict[str, Any]:
    """The fields of a PointCloud2. `make_field` is the PointField class."""
    datatypes = dict.fromkeys(("x", "y", "z", "rgb"), FLOAT32) | dict.fromkeys(uint32_columns, UINT32)
    words = np.zeros((len(points), len(datatypes)), "<u4")
    words.view("<f4")[:, :3] = points
    words.view(np.uint8)[:, 12:15] = colors[:, ::-1]  # declared a float, but the bits are 0x00RRGGBB
    for column, values in enumerate(uint32_columns.values(), 4):
        words[:, column] = values
    return {
        "height": 1,
        "width": len(points),
        "fields": [
            make_field(name=name, offset=4 * column, datatype=datatype, count=1)
            for column, (name, datatype) in enumerate(datatypes.items())
        ],
        "is_bigendian": False,
        "point_step": 4 * len(datatypes),
        "row_step": words.nbytes,
        "data": array.array("B", words.tobytes()),
        "is_dense": True,
    }


def cloud_records(message: Any) -> Array:
    """An (H, W) structured view of every field."""
    order = ">" if message.is_bigendian else "<"
    fields = {field.name: field for field in message.fields if field.datatype in FIELD_TYPES}
    formats = [
        (order + FIELD_TYPES[field.datatype], (field.count,) if field.count > 1 else ()) for field in fields.values()
    ]
    offsets = [field.offset for field in fields.values()]
    try:
        item = np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": message.point_step})
    except ValueError as error:
        raise Ground3dError(f"A cloud's fields do not fit in its points of {message.point_step} bytes.") from error
    # Publishers often leave row_step unset when there is one row.
    row_bytes = message.row_step if message.height > 1 else message.width * message.point_step
    return grid(message.data, message.height, message.width, row_bytes, item)


def decode_cloud(message: Any) -> Cloud:
    return cloud_of_records(cloud_records(message))


def cloud_of_records(records: Array) -> Cloud:
    names = [name for name in records.dtype.names or () if not records.dtype[name].shape]
    if not {"x", "y", "z"} <= set(names):
        raise Ground3dError(f"The cloud needs the fields x, y and z, and has {', '.join(names) or 'none'}.")
    with np.errstate(over="ignore", invalid="ignore"):
        points = np.stack([records[axis] for axis in "xyz"], axis=-1).astype(np.float32, copy=False)
    return Cloud(points, _colors(records, names))


def _colors(records: Array, names: list[str]) -> Array | None:
    for name in ("rgb", "rgba"):
        if name in names and records.dtype[name].itemsize == 4:
            bits = records[name].view(records.dtype[name].byteorder + "u4")
            return np.stack([(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=-1)
    for channels in CHANNEL_NAMES:
        if set(channels) <= set(names):
            colors = np.nan_to_num(np.stack([records[channel] for channel in channels], axis=-1))
            top = colors.max(initial=0)
            scale = 255 if colors.dtype.kind == "f" and top <= 1 else 1 / 257 if top > 255 else 1
            return np.asarray(np.clip(np.rint(colors * float(scale)), 0, 255), np.uint8)
    return None
