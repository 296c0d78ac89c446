"""One mask of a view, and its points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ground3d_ros.backends.open_vocab.images import widened
from ground3d_ros.backends.open_vocab.lifting import lift
from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array


@dataclass(eq=False)
class Region:
    frame: Frame  # of the mask's size
    color: Array  # the image at its full size
    bits: Array  # the mask, packed
    embedding: Array
    quality: float  # 0 to 2: the segmenter's own estimate, plus how sharp the outline is
    bounds: Array  # left, top, right, bottom as shares of the image
    own_bits: Array | None = None  # the pixels that lifting has kept, packed; None until it is lifted
    points_bytes: int = 0  # while `lifted` is held

    @property
    def mask(self) -> Array:
        return self._unpacked(self.bits)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def own_mask(self) -> Array:
        """The mask less what lifting cleans away. Pixels are a hundredth of points' size, and follow a new pose."""
        if self.own_bits is None:
            own = np.zeros(self.frame.depth_m.shape, bool)
            own[self.frame.pixels_of(lift(self.frame, self.mask)[0])[:2]] = True
            self.own_bits = np.packbits(own)
        return self._unpacked(self.own_bits)

    @cached_property
    def lifted(self) -> tuple[Array, Array]:
        """Points and colours."""
        rows, columns = np.nonzero(self.own_mask)
        points, colors = self.frame.points_in_map(columns, rows), self.frame.color[rows, columns]
        self.points_bytes = points.nbytes + colors.nbytes
        return points, colors

    @property
    def raw_points(self) -> Array:
        """A sample of all that lies well inside the mask, before any cleaning."""
        inner = np.flatnonzero(~widened(~self.mask, 1) & (self.frame.depth_m > 0))
        rows, columns = np.divmod(thinned(inner, 2000), self.frame.camera.width)
        return self.frame.points_in_map(columns, rows)

    @cached_property
    def size_m(self) -> float:
        """A low estimate of its longest side, which bleeding edges do not inflate."""
        points = self.raw_points
        return float(np.ptp(np.percentile(points, [15, 85], axis=0), axis=0).max()) if len(points) else 0.0

    def shed_points(self) -> None:
        """They come back from `own_bits` when next needed."""
        vars(self).pop("lifted", None)
        self.points_bytes = 0

    def shared_pixels(self, other: "Region") -> int:
        return int(np.count_nonzero(np.unpackbits(np.bitwise_and(self.bits, other.bits))))

    def _unpacked(self, bits: Array) -> Array:
        return np.unpackbits(bits, count=self.frame.depth_m.size).reshape(self.frame.depth_m.shape).view(bool)
