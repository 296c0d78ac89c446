"""Boxes round noisy points."""

import numpy as np

from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.types import Array, Box

STRAY_PERCENT = 0.5
YAWS = np.radians(np.arange(0, 90, 1.5))


def span(values: Array) -> tuple[float, float]:
    """The least and the greatest value, strays left out.

    A surface seen face on piles its points at the very end, where noise scatters them to both sides. There
    the pile's middle is the end; the outermost points would add the noise to every size.
    """
    ordered = np.sort(values)
    return -_upper_end(-ordered[::-1]), _upper_end(ordered)


def without_clutter(points: Array) -> Array:
    """Furniture less the small things on it, if most of it is a level top. Masks often take them in."""
    top_m = _face_under_scraps(np.sort(points[:, 2]), 15, 0.45)
    return points if top_m is None else points[points[:, 2] <= top_m]


def _face_under_scraps(ordered: Array, scrap_percent: float, face_share: float) -> float | None:
    """Where a dense face ends, if a few values stand a little proud of it."""
    low, nearly, high = _percentiles(ordered, STRAY_PERCENT, 100 - scrap_percent, 100 - STRAY_PERCENT)
    band = _band(low, high)
    first, last = np.searchsorted(ordered, [nearly - band / 2, end := nearly + band / 4])
    is_dense = last - first > face_share * len(ordered)
    return float(end) if is_dense and end < high < nearly + 0.15 * (high - low) else None


def _band(low: float, high: float) -> float:
    """How far noise scatters a face."""
    return min(0.12 * (high - low), 0.06)


def _upper_end(ordered: Array) -> float:
    low, high = _percentiles(ordered, STRAY_PERCENT, 100 - STRAY_PERCENT)
    band = _band(low, high)
    if (end := _face_under_scraps(ordered, 4, 0.3)) is not None:
        ordered, high = ordered[: np.searchsorted(ordered, end)], end
    start, inner = np.searchsorted(ordered, [high - band, high - 2 * band])
    pile, background = len(ordered) - start, start - inner
    if pile < 0.05 * len(ordered) or pile < 3 * background:
        return float(high)
    middle = ordered[len(ordered) - (pile - background) // 2 - 1]
    # Noise falls away from a pile's middle. A table's legs pile up too, but stay as dense right to the end.
    outer = np.diff(np.searchsorted(ordered, np.linspace(middle, high, 3), side="right"))
    return float(high if outer[1] > 0.7 * outer[0] else middle)


def _percentiles(ordered: Array, *percents: float) -> Array:
    """As `np.percentile` along the last axis, which would sort the values again and take several times as long."""
    places = np.array(percents) / 100 * (ordered.shape[-1] - 1)
    below, above = (ordered[..., rounded(places).astype(int)] for rounded in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (places % 1)).T


def upright_box(points: Array) -> Box:
    """The box with a vertical third axis whose walls the points hug best."""
    sample = thinned(points, 1500)[:, :2].astype(np.float64)
    sample -= sample.mean(axis=0)
    along = np.stack([np.cos(YAWS), np.sin(YAWS)], axis=1) @ sample.T
    across = np.stack([-np.sin(YAWS), np.cos(YAWS)], axis=1) @ sample.T
    sides, to_wall = [], []
    for values in (along, across):
        low, high = _percentiles(np.sort(values, axis=1), 1, 99)[..., None]
        sides.append((high - low)[:, 0] + 1e-3)
        to_wall.append(np.minimum(np.abs(values - low), np.abs(high - values)))
    # Area alone cannot tell the two seen walls of a box from the diagonal that closes them.
    cost = sides[0] * sides[1] * (np.minimum(*to_wall).mean(axis=1) + 1e-3)
    yaw = YAWS[np.argmin(cost)]
    box = _box_along(points, _turn(yaw))
    return box if box.size[0] >= box.size[1] else _box_along(points, _turn(yaw - np.pi / 2))


def thinnest_direction(points: Array) -> Array:
    """The unit vector along which the points spread least, for things that lean."""
    return np.asarray(np.linalg.eigh(np.cov(thinned(points, 3000).T, bias=True))[1][:, 0])


def in_footprint(box: Box, points: Array, margin_m: float = 0.0) -> Array:
    """Which points lie over or under the upright box."""
    offsets = np.abs((points[:, :2] - box.center[:2]) @ box.rotation[:2, :2])
    return np.asarray((offsets <= box.size[:2] / 2 + margin_m).all(axis=1))


def in_bounds(points: Array, low: Array, high: Array) -> Array:
    """The indices of the points between two corners. One axis at a time, as most of a map fails on the first."""
    index = np.flatnonzero((points[:, 0] >= low[0]) & (points[:, 0] <= high[0]))
    for axis in (1, 2):
        values = points[index, axis]
        index = index[(values >= low[axis]) & (values <= high[axis])]
    return index


def meeting(bounds: Array, low: Array, high: Array) -> Array:
    """Which of the (N, 2, 3) lowest and highest corners span some of the space between two others."""
    bounds = bounds.reshape(-1, 2, 3)
    return np.asarray(((bounds[:, 0] <= high) & (bounds[:, 1] >= low)).all(axis=1))


def _turn(yaw: float) -> Array:
    return np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])


def _box_along(points: Array, rotation: Array) -> Box:
    low, high = np.array([span(values) for values in (thinned(points, 20_000) @ rotation).T]).T
    return Box(rotation @ (low + high) / 2, rotation, high - low)
