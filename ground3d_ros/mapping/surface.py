"""Surface points grouped by block, so that a change replaces only its own blocks."""

from dataclasses import dataclass, field

import numpy as np

from ground3d_ros.types import Array


@dataclass(frozen=True, eq=False)
class Surface:
    """Blocks are in the order of their keys, whatever the order in which they came."""

    keys: Array = field(default_factory=lambda: np.empty(0, np.int64))
    sizes: Array = field(default_factory=lambda: np.empty(0, np.int32))  # points in each block
    seen_s: Array = field(default_factory=lambda: np.empty(0))  # when depth last fell on each block
    points: Array = field(default_factory=lambda: np.empty((0, 3), np.float32))
    colors: Array = field(default_factory=lambda: np.empty((0, 3), np.uint8))
    normals: Array = field(default_factory=lambda: np.empty((0, 3), np.float32))

    def patched(self, patch: "Surface") -> "Surface":
        """A copy with the patch's blocks in place of its own. A block without points is removed."""
        kept = np.flatnonzero(~np.isin(self.keys, patch.keys, assume_unique=True))
        rows = np.concatenate([kept, len(self.keys) + np.flatnonzero(patch.sizes)])
        keys = np.concatenate([self.keys, patch.keys])[rows]
        order = np.argsort(keys, kind="stable")
        return _gather([self, patch], rows[order], keys[order])

    def patch_of(self, keys: Array) -> "Surface":
        """The blocks with these sorted keys. One that is not here comes without points."""
        rows = np.flatnonzero(np.isin(self.keys, keys, assume_unique=True))
        present = _gather([self], rows, self.keys[rows])
        sizes, seen_s, places = np.zeros(len(keys), np.int32), np.zeros(len(keys)), np.searchsorted(keys, present.keys)
        sizes[places], seen_s[places] = present.sizes, present.seen_s
        return Surface(keys, sizes, seen_s, present.points, present.colors, present.normals)


def _gather(sources: list[Surface], rows: Array, keys: Array) -> Surface:
    """The blocks at these rows of one or two surfaces laid end to end, copied in runs of neighbours."""
    if not len(rows):
        return Surface()
    sizes = np.concatenate([source.sizes for source in sources])
    ends = np.cumsum(sizes)
    origin = (rows >= len(sources[0].keys)).astype(int)
    stops = ends[rows] - origin * len(sources[0].points)
    starts = stops - sizes[rows]
    first = np.flatnonzero(np.r_[True, (starts[1:] != stops[:-1]) | (origin[1:] != origin[:-1])])
    last = np.r_[first[1:], len(rows)] - 1
    runs = list(zip(origin[first].tolist(), map(slice, starts[first].tolist(), stops[last].tolist()), strict=True))
    columns = []
    for arrays in zip(*((source.points, source.colors, source.normals) for source in sources), strict=True):
        columns.append(np.concatenate([arrays[source][run] for source, run in runs]))
    return Surface(keys, sizes[rows], np.concatenate([source.seen_s for source in sources])[rows], *columns)
