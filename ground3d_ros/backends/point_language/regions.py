"""A map as pieces that a language model can read: single views, or overlapping parts of a large room."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.spatial import cKDTree

from ground3d_ros.backends.point_language.clouds import cut, with_hints
from ground3d_ros.backends.point_language.naming import Namer
from ground3d_ros.geometry.superpoints import MIN_POINTS
from ground3d_ros.geometry.voxels import clusters, thinned
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array, Ground3dError

COVERAGE_SAMPLE = 5000
MIN_VIEW_GAIN = 0.03  # the share of the map that a further view must add
# Shares of a region's superpoints, from its middle outwards. Only the core counts as covered, so regions overlap.
CORE, UNCUT = 0.6, 0.9
POINT_REACH_M = 1.0  # a box's centre may lie well inside the thing
SAME_PLACE_VOXELS, SAME_COLOR_LEVELS = 1.5, 80
MAX_STRAY_SHARE = 0.005


@dataclass(frozen=True, eq=False)
class Region:
    cloud: Cloud  # what the model reads
    images: tuple[Array, ...]
    map_rows: Array  # all the map's points in it, which may be denser than the cloud
    superpoints: Array  # of those
    at_cut: Array  # (M,) bool: so near to where the region was cut out that a thing may go on beyond it


class Part:
    """One view or the whole map, cut into regions if it has more superpoints than the budget."""

    def __init__(
        self,
        snapshot: Snapshot,
        view: Frame | None,
        images: tuple[Array, ...],
        most_points: int,
        budget: int,
        namer: Namer | None,
    ) -> None:
        map_rows = np.flatnonzero(_sees(view, snapshot.points)) if view else np.arange(len(snapshot.points))
        points, colors, normals = (field[map_rows] for field in (snapshot.points, snapshot.colors, snapshot.normals))
        outlines = namer.outlines(view, points) if namer and view else []
        self._cloud, kept, stand_ins = cut(points, colors, normals, most_points, budget, outlines)
        if namer:
            outlines = [replace(outline, covers=outline.covers[kept]) for outline in outlines]
            self._cloud = with_hints(self._cloud, outlines, snapshot.map_from_viewer, namer.embed)
        self._map_rows, self._superpoints = map_rows, self._cloud.superpoints[stand_ins]
        self._images = images
        self._at_cut = np.zeros(len(self._cloud.sizes), bool)
        if view and len(snapshot.keyframes) > 1:
            beyond = cKDTree(snapshot.points[~view.pixels_of(snapshot.points)[3]], balanced_tree=False)
            goes_on = np.isfinite(beyond.query(points[kept], distance_upper_bound=2 * snapshot.voxel_size_m)[0])
            self._at_cut[self._cloud.superpoints[goes_on]] = True
        self._tiles = _tiles(self._cloud.centers, snapshot.map_from_viewer[:3, 3], budget)
        self._regions: dict[int, Region] = {}

    def __iter__(self) -> Iterator[Region]:
        return map(self._region, range(len(self._tiles)))

    def around(self, map_row: int) -> Region:
        """The region that has this point deepest inside."""
        superpoint = self._superpoints[np.searchsorted(self._map_rows, map_row)]
        ranks = [np.argmax(np.append(tile, superpoint) == superpoint) for tile in self._tiles]  # last where absent
        return self._region(int(np.argmin(ranks)))

    def _region(self, index: int) -> Region:
        if index not in self._regions:
            tile, count = self._tiles[index], len(self._cloud.sizes)
            inside, at_cut = np.zeros(count, bool), self._at_cut.copy()
            inside[tile] = True
            at_cut[tile[int(UNCUT * len(tile)) :]] |= len(tile) < count
            held = inside[self._superpoints]
            self._regions[index] = Region(
                self._cloud.take(inside[self._cloud.superpoints]),
                self._images,
                self._map_rows[held],
                (np.cumsum(inside) - 1)[self._superpoints[held]],
                at_cut[inside],
            )
        return self._regions[index]


def _tiles(centers: Array, viewer: Array, budget: int) -> list[Array]:
    """Discs of `budget` superpoints that cover them all, the nearest to the viewer first. Each runs outwards."""
    if len(centers) <= budget:
        return [np.arange(len(centers))]
    tree, tiles, covered = cKDTree(centers), [], np.zeros(len(centers), bool)
    for seed in np.argsort(np.linalg.norm(centers - viewer, axis=1)):
        if not covered[seed]:
            tiles.append(tree.query(centers[seed], budget)[1])
            covered[tiles[-1][: int(CORE * budget)]] = True
    return tiles


class Survey:
    """The regions of one snapshot. Each is made when it is first asked for."""

    def __init__(self, snapshot: Snapshot, design: Design, budget: int, namer: Namer | None = None) -> None:
        self.snapshot, self._design, self._budget, self._namer = snapshot, design, budget, namer
        self._parts: dict[Frame | None, Part] = {}

    def regions(self, most: int) -> list[Region]:
        return list(islice((region for view in self._views for region in self._part(view)), most))

    def region_around(self, place: tuple[float, float, float]) -> Region:
        distance_m, row = self._tree.query(place)
        if distance_m > POINT_REACH_M:
            raise Ground3dError(f"The point is {distance_m:.3g} m from the nearest mapped surface. Is its frame right?")
        point = self.snapshot.points[row : row + 1]
        views = [frame for frame in self._frames if _sees(frame, point)[0]] if self._design.one_view else []
        return self._part(max(views, key=lambda frame: _facing(frame, point[0]), default=None)).around(row)

    def still_shows(self, newer: Snapshot) -> bool:
        """A live map gets a new revision with every frame, even while nothing in view moves."""
        old = self.snapshot
        if (old.epoch, old.revision) == (newer.epoch, newer.revision):
            return True
        if old.epoch != newer.epoch or abs(len(old.points) - len(newer.points)) > 0.1 * len(old.points):
            return False
        tree = _look_tree(newer)
        return _holds(self._looks, tree) and _holds(tree, self._looks)

    @cached_property
    def _looks(self) -> cKDTree:
        return _look_tree(self.snapshot)

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.snapshot.points, balanced_tree=False)

    @property
    def _frames(self) -> list[Frame]:
        return list(self.snapshot.keyframes.values())

    @cached_property
    def _views(self) -> list[Frame | None]:
        """The newest keyframe, then those that add most. None is the whole map."""
        sample = thinned(self.snapshot.points, COVERAGE_SAMPLE)
        unread = {frame: _sees(frame, sample) for frame in reversed(self._frames)} if self._design.one_view else {}
        views: list[Frame | None] = []
        while unread := {frame: seen for frame, seen in unread.items() if seen.mean() >= MIN_VIEW_GAIN}:
            best = max(unread, key=lambda frame: unread[frame].sum()) if views else next(iter(unread))
            views.append(best)
            unread = {frame: seen & ~unread[best] for frame, seen in unread.items()}
        return views or [None]

    def _part(self, view: Frame | None) -> Part:
        if view not in self._parts:
            frames = [view] if view else self._frames
            evenly = np.linspace(0, len(frames) - 1, min(self._design.images, len(frames))).round().astype(int)
            images = tuple(frames[index].color for index in evenly)
            self._parts[view] = Part(self.snapshot, view, images, self._design.points, self._budget, self._namer)
        return self._parts[view]


def _sees(frame: Frame, points: Array) -> Array:
    """Which points lie on the surface that this frame measured."""
    rows, columns, depth_m, inside = frame.pixels_of(points)
    return np.asarray(inside & (np.abs(frame.depth_m[rows, columns] - depth_m) < 0.03 + 0.02 * depth_m))


def _facing(frame: Frame, point: Array) -> float:
    ray = point - frame.map_from_camera[:3, 3]
    return float(ray @ frame.map_from_camera[:3, 2] / np.linalg.norm(ray))


def _look_tree(snapshot: Snapshot) -> cKDTree:
    """Position and colour together, each in units of its own tolerance."""
    places = snapshot.points / (SAME_PLACE_VOXELS * snapshot.voxel_size_m)
    return cKDTree(np.hstack([places, snapshot.colors / SAME_COLOR_LEVELS]), balanced_tree=False)


def _holds(tree: cKDTree, other: cKDTree) -> bool:
    """Whether it has the other's surface. Sensor noise scatters its strays; a thing that has moved makes a patch."""
    strays = other.data[np.isinf(tree.query(other.data, distance_upper_bound=1)[0]), :3]
    if len(strays) < MIN_POINTS[0]:
        return True
    return len(strays) < MAX_STRAY_SHARE * other.n and np.bincount(clusters(strays, 2)).max() < MIN_POINTS[0]
