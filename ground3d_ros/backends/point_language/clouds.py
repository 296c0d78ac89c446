"""From a map's points to the cloud that a model reads. Training and answering both come through here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from ground3d_ros.geometry.superpoints import superpoints, thin
from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.models.point_language.hints import TRAITS, Hints
from ground3d_ros.types import Array

# Of bearing in radians, and of the logarithms of distance, height and volume.
NOTICEABLE_TRAITS = np.array([0.03, 0.04, 0.04, 0.15])
NOTICEABLE_GAP_M = 0.1
OUTLINE_SAMPLE = 100


@dataclass(frozen=True, eq=False)
class Outline:
    """What 2D models make of one region."""

    covers: Array  # (N,) bool, over points
    names: Mapping[str, float]  # each with its chance


def cut(
    points: Array, colors: Array, normals: Array, most_points: int, budget: int, outlines: Sequence[Outline] = ()
) -> tuple[Cloud, Array, Array]:
    """The cloud, the rows that it keeps, and each row's stand-in among those. No superpoint crosses an outline."""
    groups = np.zeros(len(points), np.int64)
    for outline in outlines:
        groups = 2 * groups + outline.covers
        groups = (np.cumsum(np.bincount(groups) > 0) - 1)[groups]
    kept, stand_ins = thin(points, most_points, groups)
    ids = superpoints(points[kept], normals[kept], budget, groups[kept])
    return Cloud(points[kept], colors[kept], normals[kept], ids), kept, stand_ins


def with_hints(cloud: Cloud, outlines: Sequence[Outline], viewer: Array, embed: Callable[[str], Array]) -> Cloud:
    """`outlines` are over the cloud's own points, and `viewer` is cloud_from_viewer: x forward, y left."""
    halves = [(np.bincount(cloud.superpoints, one.covers) > cloud.sizes / 2, one.names) for one in outlines]
    held = [(cover, names) for cover, names in halves if cover.any()]
    covers = np.array([cover for cover, _ in held], bool).reshape(len(held), len(cloud.sizes))
    embeddings = [sum(chance * embed(name) for name, chance in names.items()) for _, names in held]
    seen = (cloud.points - viewer[:3, 3]) @ viewer[:3, :3]
    samples = [thinned(seen[cover[cloud.superpoints]], OUTLINE_SAMPLE) for cover in covers]
    gaps_m = np.array([[cdist(a[:40], b[:40]).min() for a in samples] for b in samples])
    shared = (covers * cloud.sizes.astype(np.float32)) @ covers.T
    hints = Hints(
        covers,
        np.array(embeddings, np.float32).reshape(len(held), len(embed("wall"))),
        np.array([*map(traits_of, samples)], np.float32).reshape(len(held), TRAITS),
        (gaps_m / NOTICEABLE_GAP_M).astype(np.float32),
        shared / np.minimum.outer(shared.diagonal(), shared.diagonal()),
        embed,
    )
    return replace(cloud, hints=hints)


def traits_of(seen: Array) -> Array:
    """Bearing to the left, distance, height and volume of points in the viewer's frame, in noticeable steps."""
    low, middle, high = np.percentile(seen, [2, 50, 98], axis=0)
    spreads_m = np.sqrt(np.linalg.eigvalsh(np.cov(seen[:, :2].T, bias=True)).clip(0))
    sides_m = np.array([*(3.5 * spreads_m), high[2] - low[2]]) + 0.02
    sizes = np.log([np.percentile(np.linalg.norm(seen, axis=1), 5) + 0.02, sides_m[2], sides_m.prod()])
    return np.asarray(np.array([np.arctan2(middle[1], middle[0]), *sizes]) / NOTICEABLE_TRAITS)
