"""Points seen through a camera: which are in sight, the pixels they cover, and a view of a bare cloud."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.sensors.frame import Frame, Pinhole, looking_along
from ground3d_ros.types import Array

NEAR_M = 0.02
MAX_SPACING_PX = 24.0
PINHOLE_PX = 40
MAX_RENDERED_POINTS = 300_000
VIRTUAL_CAMERA = Pinhole(fx=600, fy=600, cx=319.5, cy=239.5, width=640, height=480)
LOOK_DOWN_RAD = 0.55
BACKDROP = (62, 69, 82)


def _same_surface(depth_m: Array, other_m: Array) -> Array:
    return np.asarray(np.abs(depth_m - other_m) <= 0.015 + 0.02 * depth_m)


def in_image(frame: Frame, points: Array) -> tuple[Array, Array, Array, Array]:
    """Index, column, row and depth of the points that land in the image."""
    rows, columns, depth_m, inside = frame.pixels_of(points)
    index = np.flatnonzero(inside & (depth_m > NEAR_M))
    return index, columns[index], rows[index], depth_m[index]


def seen_pixels(frame: Frame, points: Array) -> tuple[Array, Array]:
    """Column and row of the points that the frame shows: not hidden, and not seen through either."""
    _, u, v, depth_m = in_image(frame, points)
    seen = _same_surface(depth_m, frame.depth_m[v, u])
    return u[seen], v[seen]


def _spacing_px(hit: Array) -> float:
    """How far apart the set pixels lie where they are sparse."""
    pixels = np.argwhere(hit)
    tree = cKDTree(pixels, balanced_tree=False, compact_nodes=False)
    distances_px = np.minimum(tree.query(thinned(pixels, 200), k=[5])[0], MAX_SPACING_PX)
    return float(np.percentile(distances_px, 80))


def covered_pixels(frame: Frame, points: Array) -> Array:
    """(H, W) bool: the surface that the points sample, with the gaps between them closed."""
    covered = np.zeros(frame.depth_m.shape, bool)
    u, v = seen_pixels(frame, points)
    if len(u) == 0:
        return covered
    covered[v, u] = True
    radius_px = 2.5 + _spacing_px(covered)
    margin = int(radius_px) + 2
    window = np.s_[max(v.min() - margin, 0) : v.max() + margin, max(u.min() - margin, 0) : u.max() + margin]
    distance_px, nearest = ndimage.distance_transform_edt(~covered[window], return_indices=True)
    closed = ndimage.distance_transform_edt(distance_px <= radius_px) > radius_px - 0.5
    # Closing must not paint over a thin thing in front, or fill the hole of a handle.
    depth_m = frame.depth_m[window]
    covered[window] |= closed & (_same_surface(depth_m, depth_m[tuple(nearest)]) | (depth_m == 0))
    # Depth noise leaves pinholes, and each would get an outline.
    gaps, _ = ndimage.label(~covered[window])
    covered[window] |= (np.bincount(gaps.ravel()) <= PINHOLE_PX)[gaps] & closed
    return covered


def render_cloud(points: Array, colors: Array, focus: Array, viewer: Array, voxel_size_m: float) -> Frame:
    """A view of the cloud from the viewer's side and above that holds `focus`, with what is in front cut away."""
    low, high = np.percentile(thinned(focus, 5000), [0.5, 99.5], axis=0)
    center, radius_m = (low + high) / 2, max(float(np.linalg.norm(high - low)) / 2, 0.1)
    heading = np.arctan2(center[1] - viewer[1], center[0] - viewer[0])
    distance_m = 2.6 * radius_m
    map_from_camera = looking_along(center, heading, LOOK_DOWN_RAD)
    map_from_camera[:3, 3] -= distance_m * map_from_camera[:3, 2]
    shape = VIRTUAL_CAMERA.height, VIRTUAL_CAMERA.width
    color = np.full((*shape, 3), BACKDROP, np.uint8)
    frame = Frame(color, np.zeros(shape, np.float32), VIRTUAL_CAMERA, map_from_camera, 0.0)

    index, u, v, depth_m = in_image(frame, points)
    kept = thinned(np.flatnonzero(depth_m > distance_m - 1.3 * radius_m), MAX_RENDERED_POINTS)
    if len(kept) == 0:
        return frame
    far_to_near = kept[np.argsort(-depth_m[kept])]
    nearness = np.full(shape, -1)
    np.maximum.at(nearness, (v[far_to_near], u[far_to_near]), np.arange(len(kept)))
    voxel_px = min(VIRTUAL_CAMERA.fx * voxel_size_m / distance_m, MAX_SPACING_PX)
    nearness = ndimage.maximum_filter(nearness, size=round(1.3 * max(voxel_px, _spacing_px(nearness >= 0))))
    drawn = nearness >= 0
    front = far_to_near[nearness[drawn]]
    frame.color[drawn], frame.depth_m[drawn] = colors[index[front]], depth_m[front]
    return frame
