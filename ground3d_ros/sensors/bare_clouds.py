"""A cloud that comes with no camera: its surface, and pictures of it for the 2D models."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ground3d_ros.geometry.voxels import one_per_cell, thinned
from ground3d_ros.sensors.cloud_files import read_cloud_file
from ground3d_ros.sensors.cloud_views import camera_view
from ground3d_ros.sensors.fixed_camera import levelled
from ground3d_ros.sensors.frame import GREY, Frame, Pinhole, looking_along
from ground3d_ros.sensors.splatting import splat
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array, Ground3dError

CAMERA = Pinhole(480.0, 480.0, 319.5, 239.5, 640, 480)
NEIGHBOURS = 12
MAX_SPACING_M = 0.25
MAX_VIEWS = 12
GOOD_RANGE_M = 1.5
LEAST_GAIN = 0.03  # share of the points that one more view must add
ROOM_SIZE_M, EYE_HEIGHT_M, STAND_SPACING_M = 3.0, 1.5, 2.5
BACKGROUND = 235
HOLE_PIXELS = 15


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
    # A small scene is drawn from finer points than the map keeps, or its pictures would be all squares.
    low, high = np.quantile(thinned(points, 20_000), [0.005, 0.995], axis=0)
    pixel_m = float(np.linalg.norm(high - low)) / CAMERA.width
    kept = one_per_cell(points, float(np.clip(pixel_m, settings.voxel_size_m / 4, settings.voxel_size_m)))
    points = points[kept]
    colors = np.full(points.shape, GREY, np.uint8) if cloud.colors is None else cloud.colors[valid][kept]
    if len(surface := one_per_cell(points, settings.voxel_size_m)) <= NEIGHBOURS:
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
        views.append(Frame(_patched(color.astype(np.uint8), shown < 0), depth_m, CAMERA, pose, 0))
    normals[np.where(facing != 0, facing, normals[:, 2]) < 0] *= -1
    return BareCloud(points[surface], colors[surface], normals[surface], max(spacing_m, settings.voxel_size_m), views)


def _patched(color: Array, is_empty: Array) -> Array:
    """Small holes take the nearest colour: as specks of background they would make a thing look broken."""
    nearest = ndimage.distance_transform_edt(is_empty, return_distances=False, return_indices=True)
    is_background = ndimage.grey_opening(is_empty, HOLE_PIXELS)
    return np.where(is_background[..., None], np.uint8(BACKGROUND), color[tuple(nearest)])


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
        drawn_m, _ = splat(sample, sample_sides_m, np.linalg.inv(pose), small)
        rows, columns, depth_m, inside = Frame(drawn_m, drawn_m, small, pose, 0).pixels_of(sample)
        shown = inside & (depth_m < drawn_m[rows, columns] + 2 * sample_sides_m)
        row[shown] = np.minimum(GOOD_RANGE_M / depth_m[shown], 1)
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
    poses = [looking_along(center, yaw, np.radians(25)) for yaw in yaws]
    for pose in poses:  # each backs away until nearly all is in its picture
        right, down, ahead = ((points - center) @ pose[:3, :3]).T
        needed_m = np.maximum(np.abs(right) * CAMERA.fx / CAMERA.cx, np.abs(down) * CAMERA.fy / CAMERA.cy) - ahead
        pose[:3, 3] = center - max(1.1 * np.quantile(needed_m, 0.99), 0.3) * pose[:3, 2]
    if size[:2].max() > ROOM_SIZE_M:
        xs, ys = (
            np.linspace(low[axis], high[axis], 2 * int(np.clip(size[axis] // STAND_SPACING_M, 2, 5)) + 1)[1::2]
            for axis in (0, 1)
        )
        eyes = [np.zeros(3), *(np.array([x, y, low[2] + EYE_HEIGHT_M]) for x in xs for y in ys)]
        poses += [looking_along(eye, yaw, np.radians(15)) for eye in eyes for yaw in yaws]
    return poses
