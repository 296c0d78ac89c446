"""The RGB-D image behind a cloud that one camera took."""

import numpy as np

from ground3d_ros.sensors.clouds import Cloud
from ground3d_ros.sensors.frame import GREY, Frame, Pinhole
from ground3d_ros.sensors.splatting import splat
from ground3d_ros.types import Array

BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
WIDEST_SLOPE = 1.75  # of a ray from the camera's axis: 60 degrees
MAX_SIDE = 1280


def camera_view(cloud: Cloud, stamp_s: float = 0.0) -> Frame | None:
    """A frame posed in the cloud's own axes, optical or body. None unless a camera at the origin saw all of it."""
    colors = np.full(cloud.points.shape, GREY, np.uint8) if cloud.colors is None else cloud.colors
    valid = cloud.valid
    for cloud_from_camera in (np.eye(4), BODY_FROM_OPTICAL):
        points = cloud.points[valid] @ cloud_from_camera[:3, :3].astype(np.float32)
        if len(points) < 100 or not (np.abs(points[:, :2]) < WIDEST_SLOPE * points[:, 2:]).all():
            continue
        slopes = points[:, :2] / points[:, 2:]
        if camera := _camera_of_grid(slopes, valid):
            depth_m = np.zeros(valid.shape, np.float32)
            depth_m[valid] = points[:, 2]
            return Frame(np.ascontiguousarray(colors), depth_m, camera, cloud_from_camera, stamp_s)
        camera = _camera_around(slopes)
        depth_m, shown = splat(points, points[:, 2] * (1.5 / camera.fx), np.eye(4), camera)
        u, v = np.rint(slopes * camera.fx + [camera.cx, camera.cy]).astype(int).T
        if np.mean(points[:, 2] > 1.03 * depth_m[v, u]) < 0.1:
            color = np.where(shown[..., None] < 0, np.uint8(GREY), colors[valid][shown])
            return Frame(color, depth_m, camera, cloud_from_camera, stamp_s)
    return None


def _camera_of_grid(slopes: Array, valid: Array) -> Pinhole | None:
    """The pinhole that puts each point of an organised cloud at its own row and column, if there is one."""
    step = 1 + len(slopes) // 5000
    fits = []
    for slope, pixel in zip(slopes[::step].T, np.argwhere(valid)[::step].T[::-1], strict=True):
        terms = np.c_[slope, np.ones(len(slope))]
        focal, center = fit = np.linalg.lstsq(terms, pixel, rcond=None)[0]
        if focal < 10 or np.abs(terms @ fit - pixel).max() > 1.5:
            return None
        fits.append((float(focal), float(center)))
    (fx, cx), (fy, cy) = fits
    return Pinhole(fx, fy, cx, cy, valid.shape[1], valid.shape[0])


def _camera_around(slopes: Array) -> Pinhole:
    """A pinhole that holds all these rays, with about one to a pixel."""
    low, span = slopes.min(axis=0), np.maximum(np.ptp(slopes, axis=0), 1e-3)
    cells = int(np.sqrt(len(slopes)) / 5)
    filled = np.count_nonzero(np.histogramdd(slopes, bins=cells)[0]) / cells**2
    focal = float(min(np.sqrt(len(slopes) / (filled * span.prod())), MAX_SIDE / span.max()))
    margin = 4
    width, height = (np.ceil(span * focal).astype(int) + 2 * margin + 1).tolist()
    cx, cy = (margin - low * focal).tolist()
    return Pinhole(focal, focal, cx, cy, width, height)
