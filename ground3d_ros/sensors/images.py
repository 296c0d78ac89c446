"""Image and CompressedImage messages, from rclpy or a bag, as arrays and back."""

import array
import io
import struct
from typing import Any

import numpy as np
from PIL import Image

from ground3d_ros.types import Array, Ground3dError

MAX_PIXELS = 4096 * 4096
COLOR_CHANNELS = {  # how many there are, and where red, green and blue lie
    "rgb8": (3, (0, 1, 2)),
    "bgr8": (3, (2, 1, 0)),
    "rgba8": (4, (0, 1, 2)),
    "bgra8": (4, (2, 1, 0)),
    "mono8": (1, (0, 0, 0)),
}
DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
DEPTH_HEADER = struct.Struct("<iff")  # of compressedDepth: a format code and two quantisation constants


def decode_color(message: Any) -> Array:
    """(H, W, 3) uint8 RGB."""
    if hasattr(message, "format"):
        return color_of_file(bytes(message.data), "The compressed colour image")
    if message.encoding not in COLOR_CHANNELS:
        raise Ground3dError(f"Colour is encoded as {message.encoding!r}; use one of {', '.join(COLOR_CHANNELS)}.")
    channels, order = COLOR_CHANNELS[message.encoding]
    pixels = _pixels(message, np.dtype((np.uint8, (channels,))))
    return pixels.copy() if message.encoding == "rgb8" else np.stack([pixels[..., c] for c in order], axis=-1)


def decode_depth(message: Any, unit_m: float = 0.001) -> Array:
    """(H, W) float32 metres, 0 where unknown. +inf, which means open space, is kept. `unit_m` is for 16 bits."""
    if hasattr(message, "format"):
        return in_metres(_decompress_depth(message.format, bytes(message.data)), unit_m)
    if message.encoding not in DEPTH_TYPES:
        raise Ground3dError(
            f"Depth is encoded as {message.encoding!r}, which holds no distances; use the driver's "
            f"{', '.join(DEPTH_TYPES)} topic, not a picture of it."
        )
    byte_order = ">" if message.is_bigendian else "<"
    return in_metres(_pixels(message, np.dtype(byte_order + DEPTH_TYPES[message.encoding])), unit_m)


def in_metres(depth: Array, unit_m: float) -> Array:
    if depth.dtype.kind == "f":
        return np.where(depth > 0, depth, 0).astype(np.float32, copy=False)
    # Drivers saturate what they cannot represent.
    return np.asarray(np.where(depth < 65535, depth, 0).astype(np.float32) * np.float32(unit_m))


def image_fields(pixels: Array) -> dict[str, Any]:
    """The fields of an Image that holds RGB colour or metric depth without loss."""
    encoding, kind = ("rgb8", "u1") if pixels.ndim == 3 else ("32FC1", "<f4")
    data = array.array("B", np.asarray(pixels, kind).tobytes())
    height, width = pixels.shape[:2]
    step = width * (3 if pixels.ndim == 3 else 4)
    return {"height": height, "width": width, "encoding": encoding, "is_bigendian": 0, "step": step, "data": data}


def color_of_file(content: bytes, name: str) -> Array:
    return np.array(_open(content, name).convert("RGB"))


def depth_of_file(content: bytes, name: str) -> Array:
    """The values of a 16-bit or float image, in its own unit."""
    image = _open(content, name)
    if not image.mode.startswith(("I", "F")):
        raise Ground3dError(f"{name} is an 8-bit {image.format}, which holds no distances; use 16-bit PNG.")
    return np.array(image)


def grid(data: Any, height: int, width: int, row_bytes: int, item: np.dtype[Any]) -> Array:
    """A view of padded rows."""
    if not 0 <= height * width <= MAX_PIXELS:
        raise Ground3dError(f"A message of {width}x{height} is over the limit of {MAX_PIXELS} pixels or points.")
    buffer = np.frombuffer(data, np.uint8)
    if row_bytes < width * item.itemsize or len(buffer) < height * row_bytes:
        raise Ground3dError(
            f"A message has {len(buffer)} bytes in rows of {row_bytes}: too few for {width}x{height} "
            f"items of {item.itemsize} bytes."
        )
    return np.ndarray((height, width), item, buffer, strides=(row_bytes, item.itemsize))


def _pixels(message: Any, item: np.dtype[Any]) -> Array:
    if not message.height or not message.width:
        raise Ground3dError("An image has no pixels.")
    return grid(message.data, message.height, message.width, message.step, item)


def _open(content: bytes, name: str) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "TIFF", "BMP", "PPM", "WEBP"])
        if image.width * image.height > MAX_PIXELS:
            raise Ground3dError(f"{name} is over the limit of {MAX_PIXELS} pixels.")
        image.load()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise Ground3dError(f"{name} is damaged, or is not a PNG, JPEG, TIFF, BMP, PPM or WebP image.") from error
    return image


def _decompress_depth(description: str, data: bytes) -> Array:
    name = "The compressed depth image"
    if "compressedDepth" not in description:
        return depth_of_file(data, name)
    if len(data) < DEPTH_HEADER.size + 8:
        raise Ground3dError(f"{name} is cut short.")
    _, numerator, offset = DEPTH_HEADER.unpack_from(data)
    body = data[DEPTH_HEADER.size :]
    if "rvl" in description:
        from ground3d_ros.sensors.rvl import decode_rvl  # Numba is slow to import, and few streams need it

        width, height = struct.unpack_from("<II", body)
        if not 0 < width * height <= MAX_PIXELS:
            raise Ground3dError(f"{name} claims {width}x{height} pixels.")
        values = decode_rvl(body[8:], width * height).reshape(height, width)
    else:
        values = depth_of_file(body, name)
    if not description.startswith("32FC1"):
        return values
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values > 0, numerator / (values.astype(np.float32) - offset), 0)
