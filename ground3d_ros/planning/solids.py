"""A thing seen from one side as a solid, and the pairs of opposite contacts on it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.planning.closeup import Closeup
from ground3d_ros.planning.free_space import seen_free
from ground3d_ros.types import Array

FINEST_CELL_M = 0.003
MOST_CELLS = 400_000
BORDER = 5  # cells, so that smoothing does not meet the grid's edge
SMOOTHING_CELLS = 1.8
CONTACT_SAMPLES = 1200
FRICTION_COSINE = np.cos(np.radians(25))


@dataclass(frozen=True, eq=False)
class ContactPairs:
    centers: Array  # (N, 3)
    axes: Array  # (N, 3) unit vectors from one contact to the other
    widths_m: Array
    alignment: Array  # 0 at the edge of the friction cones, 1 on their axes


class Solid:
    """What was seen of the thing, and all that lies under that without having been seen to be empty."""

    def __init__(self, closeup: Closeup) -> None:
        points = closeup.points
        low, high = points.min(axis=0), points.max(axis=0)
        low[2] = low[2] if closeup.support_m is None else closeup.support_m
        pixel_m = closeup.range_m / closeup.frame.camera.fx
        self.cell_m = max(FINEST_CELL_M, 1.3 * pixel_m, float(np.cbrt(np.prod(high - low + 0.03) / MOST_CELLS)))
        self._origin = low - BORDER * self.cell_m
        seen = np.zeros(self._cells(high) + BORDER + 1, bool)
        seen[tuple(self._cells(points).T)] = True
        roofed = np.logical_or.accumulate(seen[..., ::-1], axis=2)[..., ::-1]
        roofed |= ndimage.binary_closing(roofed, np.ones((3, 3, 1), bool))  # the gaps between pixels
        roofed[..., :BORDER] = False
        under = np.argwhere(roofed)
        self._filled = seen
        self._filled[tuple(under[~seen_free([closeup.frame], self._places(under))].T)] = True

        self._density = ndimage.gaussian_filter(self._filled.astype(np.float32), SMOOTHING_CELLS)
        self._slope = np.stack(np.gradient(self._density), axis=-1)
        self._seen = cKDTree(points)
        self.skin = self._places(np.argwhere(self._filled & ~ndimage.binary_erosion(self._filled)))
        self.centroid = self._places(np.argwhere(self._filled)).mean(axis=0)

    def was_seen(self, places: Array) -> Array:
        return np.asarray(self._seen.query(places)[0] < 0.003 + self.cell_m)

    def contact_pairs(self, longest_m: float) -> ContactPairs:
        """From places just outside, straight in: to the first way out, as for a rim, and to the last."""
        outside = thinned(np.argwhere(ndimage.binary_dilation(self._filled) & ~self._filled), CONTACT_SAMPLES)
        starts, inward = self._places(outside), self._inward(outside)
        along_m = np.arange(0, longest_m + 2 * self.cell_m, self.cell_m / 2)
        cells = self._cells(starts[:, None] + along_m[:, None] * inward[:, None])
        cells = np.clip(cells, 0, np.array(self._filled.shape) - 1)
        inside = self._filled[tuple(np.moveaxis(cells, 2, 0))]
        leaves = inside[:, :-1] & ~inside[:, 1:]
        rays = np.flatnonzero(leaves.any(axis=1))
        first, last = leaves[rays].argmax(axis=1) + 1, leaves.shape[1] - leaves[rays, ::-1].argmax(axis=1)
        rays, steps = np.concatenate([rays, rays[last > first]]), np.concatenate([first, last[last > first]])

        near, far = inward[rays], -self._inward(cells[rays, steps])
        alignment = ((near * far).sum(axis=1) - FRICTION_COSINE) / (1 - FRICTION_COSINE)
        kept = alignment > 0
        axes = (near + far)[kept]
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        centers = starts[rays] + near * along_m[steps, None] / 2
        return ContactPairs(centers[kept], axes, along_m[steps][kept] - self.cell_m, alignment[kept])

    def _inward(self, cells: Array) -> Array:
        slope = self._slope[tuple(cells.T)]
        return np.asarray(slope / np.maximum(np.linalg.norm(slope, axis=1, keepdims=True), 1e-9))

    def _cells(self, places: Array) -> Array:
        return np.asarray(np.floor((places - self._origin) / self.cell_m), int)

    def _places(self, cells: Array) -> Array:
        return np.asarray(self._origin + (cells + 0.5) * self.cell_m)
