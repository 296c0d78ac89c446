"""What one snapshot says about the space round a thing: the floor, the viewer, and what was in sight."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ground3d_ros.geometry.supports import floor_height_m, level_points
from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.geometry.walls import walls
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.sensors.frame import GREY, Frame, reaching
from ground3d_ros.types import Array, Box

BASE_HEIGHT_M = 0.15  # a viewer this near the surface is a base that stands on it
CAMERA_HEIGHT_M = 1.0  # cameras look at tables from less than this above them
DARK = 16  # of 255


class Surroundings:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.viewer: Array = snapshot.map_from_viewer[:3, 3]

    @cached_property
    def level(self) -> Array:
        """The surface points that face up."""
        return level_points(self.snapshot.points, self.snapshot.normals)

    @cached_property
    def floor_m(self) -> float | None:
        return floor_height_m(self.snapshot.points, self.level, self.snapshot.voxel_size_m)

    @cached_property
    def floor_is_sure(self) -> bool:
        """The lowest surface in view may be a table or a seat, unless it is wide or lies where a floor would."""
        if self.floor_m is None:
            return False
        area_m2 = np.count_nonzero(np.abs(self.level[:, 2] - self.floor_m) < 0.06) * self.snapshot.voxel_size_m**2
        drop_m = self.viewer[2] - self.floor_m
        return bool(area_m2 > 3 or abs(drop_m) < BASE_HEIGHT_M or drop_m > CAMERA_HEIGHT_M)

    @cached_property
    def walls(self) -> list[Array]:
        """Indices of surface points."""
        return walls(self.snapshot.points, self.snapshot.normals, self.snapshot.voxel_size_m)

    @cached_property
    def white(self) -> Array:
        """The colour of the light, taken from the brightest surfaces that are not burnt out."""
        colors = thinned(self.snapshot.colors, 20_000).astype(np.float32)
        colors = colors[(colors.max(axis=1) < 250) & (colors.min(axis=1) > 0.5 * colors.max(axis=1))]
        if len(colors) < 100:
            return np.full(3, 255.0)
        brightness = colors.sum(axis=1)
        return np.asarray(colors[brightness >= np.percentile(brightness, 85)].mean(axis=0))

    @cached_property
    def is_featureless(self) -> bool:
        """Whether it was mapped in the dark, or from clouds without colour."""
        colors = thinned(self.snapshot.colors, 2000)
        return bool(len(colors) and ((colors == GREY).all() or np.mean(colors < DARK) > 0.99))

    def around(self, box: Box, margin_m: float) -> Array:
        """The indices of the surface points within the box's bounds along the map's axes."""
        return self.snapshot.within(box.corners.min(axis=0) - margin_m, box.corners.max(axis=0) + margin_m)

    def level_around(self, box: Box, margin_m: float) -> Array:
        index = self.around(box, margin_m)
        return level_points(self.snapshot.points[index], self.snapshot.normals[index])

    def resolution_m(self, points: Array) -> tuple[float, float]:
        """The range and a pixel's width at these points, in the nearest keyframe that faces them."""
        sample, best = thinned(points, 50), None
        for frame in reaching(self.snapshot.keyframes.values(), sample):
            _, _, depth_m, inside = frame.pixels_of(sample)
            if inside.mean() > 0.3:
                range_m = float(np.median(depth_m[inside]))
                best = min(best or (np.inf, 0.0), (range_m, range_m / frame.camera.fx))
        return best or (float(np.linalg.norm(sample.mean(axis=0) - self.viewer)), self.snapshot.voxel_size_m)

    def end_was_seen(self, points: Array, outward: Array, frames: Sequence[Frame] = ()) -> bool:
        """Whether these frames, or else the keyframes, looked past the points' end, so that it is the true end."""
        sample = thinned(points, 3000)
        end = sample[np.argsort(sample @ outward)[-max(len(sample) // 40, 1) :]]
        in_view, seen = np.zeros((2, len(end)), bool)
        for frame in frames or reaching(self.snapshot.keyframes.values(), sample):
            sight = end.mean(axis=0) - frame.map_from_camera[:3, 3]
            range_m = float(np.linalg.norm(sight))
            step_m = max(0.012 * range_m, 0.015)
            measured_m, depth_m, inside = _look(frame, end + step_m * outward)
            if sight[:2] @ outward[:2] > 0.4 * range_m or sight @ outward > 0.8 * range_m:
                past = measured_m > depth_m - 0.3 * step_m  # on the far side, its own face may hide the end
            else:  # what lies just in front is a neighbour that it ends at, not something that hides it
                past = (measured_m == 0) | (measured_m > depth_m - 3 * step_m - 0.03)
            in_view |= inside
            seen |= inside & past
        # The picture's edge cuts a thing at a slant, leaving a corner of which only a little touches that edge.
        # Tops are mostly level, though, so a thing cut off at one side still shows its height.
        return bool(in_view.mean() > (0.6 if abs(outward[2]) > 0.9 else 0.97) and seen.mean() > 0.5)


def _look(frame: Frame, points: Array) -> tuple[Array, Array, Array]:
    """The depth measured towards each point, its own depth, and whether it is in the picture."""
    rows, columns, depth_m, inside = frame.pixels_of(points)
    # Registration leaves a band without depth round the picture, and what lies in it is out of view too.
    for place, axis in ((rows, 1), (columns, 0)):
        known = np.flatnonzero(frame.depth_m.any(axis=axis))
        inside &= (place > known.min(initial=1 << 30)) & (place < known.max(initial=0))
    return frame.depth_m[rows, columns], depth_m, inside
