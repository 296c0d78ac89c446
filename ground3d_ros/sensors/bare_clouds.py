"""A cloud that comes with no camera: its surface, and pictures of it for the 2D models."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from ground3d_ros.geometry.voxels import one_per_cell, thinned
from ground3d_ros.sensors.cloud_files import read_cloud_file
from ground3d_ros.sensors.cloud_views import GREY, camera_view
from ground3d_ros.sensors.fixed_camera import levelled
from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.sensors.splatting import splat
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array, Ground3dError

CAMERA = Pinhole(480.0, 480.0, 319.5, 239.5, 640, 480)
NEIGHBOURS = 12
MAX_SPACING_M = 0.25
MAX_VIEWS = 12
LEAST_GAIN = 0.03  # share of the points that one more view must add
ROOM_SIZE_M, EYE_HEIGHT_M, STAND_SPACING_M = 3.0, 1.5, 2.5
BACKGROUND = 235


@dataclass(frozen=True, eq=False)
class BareCloud:
    points: Array
    colors: Array
    normals: Array
    spacing_m: float
    views: list[Frame]


def open_cloud_file(path: Path, settings: Settings) -> Frame | BareCloud:
    """A frame, levelled, if one camera took the cloud. Any other cloud is taken to have z up."""
    cloud = read_cloud_file(path)
    valid = cloud.valid
    points = cloud.points[valid]
    if len(points) <= NEIGHBOURS or np.abs(points).max() > 1e5:
        raise Ground3dError(f"{path} has next to no points, or some over 100 km from its origin.")
    if np.median(points[:, 2]) < settings.max_depth_m and (frame := camera_view(cloud)):
        return levelled(frame)
    kept = one_per_cell(points, settings.voxel_size_m)
    points = points[kept]
    colors = np.full(points.shape, GREY, np.uint8) if cloud.colors is None else cloud.colors[valid][kept]
    if len(points) <= NEIGHBOURS:
        raise Ground3dError(f"All of {path} lies within a few voxels. Is it in metres?")
    normals, sides_m = _local_shape(points)
    if (spacing_m := float(np.median(sides_m)) / 2) > MAX_SPACING_M:
        raise Ground3dError(f"The points of {path} lie {spacing_m:.3g} units apart. Scale the cloud to metres.")
    sides_m = np.minimum(sides_m, 6 * spacing_m)
    views, facing = [], np.zeros(len(points))
    for pose in _best_poses(points, sides_m, min(MAX_VIEWS, settings.max_keyframes)):
        depth_m, shown = splat(points, sides_m, np.linalg.inv(pose), CAMERA)
        rays = pose[:3, 3] - points[shown]
        cosines = (rays * normals[shown]).sum(axis=-1) / np.linalg.norm(rays, axis=-1)
        facing += np.bincount(shown[shown >= 0], cosines[shown >= 0], len(points))
        # Without colour, shading is all that shows the shape.
        color = colors[shown] * (0.5 + np.abs(cosines[..., None]) if cloud.colors is None else 1)
        views.append(
            Frame(np.where(shown[..., None] < 0, BACKGROUND, color).astype(np.uint8), depth_m, CAMERA, pose, 0)
        )
    normals[np.where(facing != 0, facing, normals[:, 2]) < 0] *= -1
    return BareCloud(points, colors, normals, max(spacing_m, settings.voxel_size_m), views)


def _local_shape(points: Array) -> tuple[Array, Array]:
    """Each point's normal, of either sign, and the side of a square that closes the gaps to its neighbours."""
    tree = cKDTree(points, balanced_tree=False)
    normals, sides_m = np.empty_like(points), np.empty(len(points), np.float32)
    for start in range(0, len(points), 100_000):
        part = slice(start, start + 100_000)
        distances_m, neighbours = tree.query(points[part], NEIGHBOURS)
        spread = points[neighbours] - points[neighbours].mean(axis=1, keepdims=True)
        normals[part] = np.linalg.eigh(spread.swapaxes(1, 2) @ spread)[1][..., 0]
        sides_m[part] = 1.2 * distances_m[:, -1]
    return normals, sides_m


def _best_poses(points: Array, sides_m: Array, most: int) -> list[Array]:
    """Greedily, the views that show the most points not shown yet, and show them large."""
    chosen = thinned(np.arange(len(points)), 20_000)
    sample, sample_sides_m = points[chosen], sides_m[chosen] * np.sqrt(len(points) / len(chosen))
    small = Pinhole(CAMERA.fx / 4, CAMERA.fy / 4, 79.5, 59.5, 160, 120)
    poses = _candidate_poses(sample)
    quality = np.zeros((len(poses), len(sample)), np.float32)
    for row, pose in zip(quality, poses, strict=True):
        depth_m, shown = splat(sample, sample_sides_m, np.linalg.inv(pose), small)
        row[shown[shown >= 0]] = np.minimum(ROOM_SIZE_M / depth_m[shown >= 0], 1)
    best: list[Array] = []
    while len(best) < most:
        index = int(np.argmax(gains := quality.mean(axis=1)))
        if best and gains[index] < LEAST_GAIN:
            break
        best.append(poses[index])
        quality = np.maximum(quality - quality[index], 0)
    return best


def _candidate_poses(points: Array) -> list[Array]:
    """A ring that looks in from outside and, for a room, people standing in it and at the origin."""
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    center, size = (low + high) / 2, high - low
    yaws = np.radians(np.arange(0, 360, 45))
    distance_m, pitch = max(1.15 * float(np.linalg.norm(size)), 0.3), np.radians(25)
    poses = [_looking(np.zeros(3), yaw, pitch) for yaw in yaws]
    for pose in poses:
        pose[:3, 3] = center - distance_m * pose[:3, 2]
    if size[:2].max() > ROOM_SIZE_M:
        xs, ys = (
            np.linspace(low[axis], high[axis], 2 * int(np.clip(size[axis] // STAND_SPACING_M, 2, 5)) + 1)[1::2]
            for axis in (0, 1)
        )
        eyes = [np.zeros(3), *(np.array([x, y, low[2] + EYE_HEIGHT_M]) for x in xs for y in ys)]
        poses += [_looking(eye, yaw, np.radians(15)) for eye in eyes for yaw in yaws]
    return poses


def _looking(eye: Array, yaw: float, pitch_down: float) -> Array:
    forward = np.array([np.cos(yaw) * np.cos(pitch_down), np.sin(yaw) * np.cos(pitch_down), -np.sin(pitch_down)])
    right = np.array([np.sin(yaw), -np.cos(yaw), 0.0])
    pose = np.eye(4)
    pose[:3] = np.column_stack([right, np.cross(forward, right), forward, eye])
    return pose
