"""From CameraInfo to an ideal pinhole image."""

from dataclasses import astuple, dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.types import Array, Ground3dError

FISHEYE_MODELS = ("equidistant", "fisheye", "Kannala Brandt4")
RADIAL_MODELS = ("plumb_bob", "rational_polynomial", "Brown Conrady", "Modified Brown Conrady", "Inverse Brown Conrady")
GAZEBO_PLACEHOLDER = Pinhole(277.0, 277.0, 160.0, 120.0, 320, 240)  # what SDF gives a camera that states no intrinsics


@dataclass(frozen=True)
class Lens:
    pinhole: Pinhole
    coefficients: tuple[float, ...] = ()  # in OpenCV's order; empty for no distortion
    fisheye: bool = False

    def resized(self, width: int, height: int) -> "Lens":
        old = self.pinhole
        if (width, height) == (old.width, old.height):
            return self
        across, down = width / old.width, height / old.height
        center = (old.cx + 0.5) * across - 0.5, (old.cy + 0.5) * down - 0.5
        return replace(self, pinhole=Pinhole(old.fx * across, old.fy * down, *center, width, height))

    def sees_like(self, other: "Lens") -> bool:
        """Whether the two pinholes agree to a pixel, image size aside."""
        theirs = other.resized(self.pinhole.width, self.pinhole.height).pinhole
        return bool(np.abs(np.subtract(astuple(self.pinhole), astuple(theirs))).max() < 1)

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Where the rays (x, y, 1) meet the image plane."""
        k = (*self.coefficients, *[0.0] * 8)
        r2 = x * x + y * y
        if self.fisheye:
            radius = np.maximum(np.sqrt(r2), 1e-9)
            angle = np.arctan(radius)
            scale = angle * np.polyval([k[3], k[2], k[1], k[0], 1], angle**2) / radius
            return x * scale, y * scale
        scale = np.polyval([k[4], k[1], k[0], 1], r2) / np.polyval([k[7], k[6], k[5], 1], r2)
        return (
            x * scale + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x),
            y * scale + 2 * k[3] * x * y + k[2] * (r2 + 2 * y * y),
        )


def lens_of(info: Any, width: int, height: int, rectified: bool) -> Lens:
    """The lens of an image of this size. A rectified image follows P, a raw one K and D."""
    k, p, d = (_numbers(info, name) for name in "kpd")
    fx, fy, cx, cy = (p[[0, 5, 2, 6]] if rectified and p[0] else k[[0, 4, 2, 5]]).tolist()
    if not (fx > 0 and fy > 0 and np.isfinite([fx, fy, cx, cy, *d]).all()):
        raise Ground3dError(f"CameraInfo has a focal length of {fx:g} by {fy:g}: the camera is not calibrated.")
    roi = info.roi
    if roi.width and roi.height:
        full = Pinhole(fx, fy, cx - roi.x_offset, cy - roi.y_offset, roi.width, roi.height)
    else:
        binned_from = width * max(info.binning_x, 1), height * max(info.binning_y, 1)
        full = Pinhole(fx, fy, cx, cy, info.width or binned_from[0], info.height or binned_from[1])
    if full != GAZEBO_PLACEHOLDER and replace(full, width=320, height=240) == GAZEBO_PLACEHOLDER:
        raise Ground3dError(
            f"CameraInfo holds Gazebo's placeholder for 320x240 pixels, not a lens of {full.width}x{full.height}. "
            "Give the sensor's <lens> its <intrinsics>, or update Gazebo."
        )
    Lens(full).resized(width, height).pinhole.check()
    fisheye = info.distortion_model in FISHEYE_MODELS
    if rectified or not (d.any() or fisheye):
        return Lens(full).resized(width, height)
    if not fisheye and (info.distortion_model not in (*RADIAL_MODELS, "") or d[8:].any()):
        raise Ground3dError(f"The distortion model {info.distortion_model!r} is unknown here; use a rectified topic.")
    return Lens(full, tuple(d.tolist()) or (0.0,), fisheye).resized(width, height)


def registers_undistorted(depth_info: Any) -> bool:
    """Whether its driver draws registered depth without the colour lens's distortion.

    Zeros in D do not tell: version 1 of Orbbec's driver sends them with distorted depth.
    """
    d, model = _numbers(depth_info, "d"), depth_info.distortion_model
    is_oak = model in RADIAL_MODELS and depth_info.header.frame_id.endswith("_camera_optical_frame")
    is_orbbec_2 = model == "plumb_bob" and len(d) == 8
    return bool((is_oak or is_orbbec_2) and not d.any())


def camera_info_fields(camera: Pinhole) -> dict[str, Any]:
    fx, fy, cx, cy = map(float, astuple(camera)[:4])
    return {
        "width": camera.width,
        "height": camera.height,
        "distortion_model": "plumb_bob",
        "d": [0.0] * 5,
        "k": [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
        "r": np.eye(3).ravel().tolist(),
        "p": [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
    }


def resample(image: Array, lens: Lens, camera: Pinhole) -> Array:
    """The image as an ideal camera in the same place sees it. Nearest pixels, so that depth edges stay edges."""
    if lens == Lens(camera):
        return image
    source, outside = _pixel_table(lens, camera)
    result = np.take(image.reshape(-1, *image.shape[2:]), source, axis=0)
    result[outside] = 0
    return np.asarray(result)


def blank_unseen(image: Array, lens: Lens) -> None:
    """Zero the pixels of the lens's ideal image that its real one does not reach."""
    if lens.coefficients:
        image[_pixel_table(lens, lens.pinhole)[1]] = 0


def _numbers(info: Any, name: str) -> Array:
    """ROS 1 spells these fields in capitals."""
    return np.asarray(getattr(info, name if hasattr(info, name) else name.upper()), float)


@lru_cache(maxsize=4)
def _pixel_table(lens: Lens, camera: Pinhole) -> tuple[Array, tuple[Array, ...]]:
    v, u = np.indices((camera.height, camera.width))
    x, y = lens.distort((u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy)
    real = lens.pinhole
    column, row = np.floor(x * real.fx + real.cx + 0.5), np.floor(y * real.fy + real.cy + 0.5)
    inside = (column >= 0) & (column < real.width) & (row >= 0) & (row < real.height)
    return np.where(inside, row * real.width + column, 0).astype(np.intp), np.nonzero(~inside)
