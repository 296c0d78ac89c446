"""Choosing the few views that show an answer's objects best."""

from collections.abc import Sequence

import numpy as np

from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array, GroundedObject
from ground3d_ros.viewing.projection import render_cloud, seen_pixels

MAX_VIEWS = 4
SAMPLED_POINTS = 200
GOOD_ENOUGH = 0.2  # of an object's best view; below it, the object gets another


def _quality(frame: Frame, sample: Array) -> float:
    """Above all how much of the object is in sight; then how large and how central it is."""
    u, v = seen_pixels(frame, sample)
    if len(u) == 0:
        return 0.0
    x, y = u / frame.camera.width - 0.5, v / frame.camera.height - 0.5
    return float(len(u) / len(sample) * np.sqrt(x.std() + y.std() + 0.01) * (1 - np.mean(x**2 + y**2)))


def _rendered(snapshot: Snapshot, objects: Sequence[GroundedObject]) -> Frame:
    points = np.concatenate([*(thing.points for thing in objects), snapshot.points])
    colors = np.concatenate([*(thing.colors for thing in objects), snapshot.colors])
    focus = points[: sum(len(thing.points) for thing in objects)] if objects else points
    return render_cloud(points, colors, focus, snapshot.map_from_viewer[:3, 3], snapshot.voxel_size_m)


def choose_views(snapshot: Snapshot, objects: Sequence[GroundedObject]) -> list[Frame]:
    """Keyframes, best first, then a rendering for the objects that none shows. Empty only with nothing to show."""
    newest_first = list(snapshot.keyframes.values())[::-1]
    objects = [thing for thing in objects if len(thing.points)]
    if not objects:
        return newest_first[:1] or ([_rendered(snapshot, ())] if len(snapshot.points) else [])

    samples = [thinned(thing.points, SAMPLED_POINTS) for thing in objects]
    quality = np.array([[_quality(frame, sample) for frame in newest_first] for sample in samples])
    best = quality.max(axis=1, initial=0)
    unseen = [thing for thing, value in zip(objects, best, strict=True) if value == 0]
    rendered = [_rendered(snapshot, unseen)] if unseen else []
    waiting = quality[best > 0] / best[best > 0, None]
    views: list[Frame] = []
    while len(waiting) and len(views) + len(rendered) < MAX_VIEWS:
        # Among the views of the first object still waiting, the one that serves most of the others too.
        shown = waiting >= GOOD_ENOUGH
        choice = int(np.argmax(shown[0] * (shown * (1 + waiting)).sum(axis=0)))
        views.append(newest_first[choice])
        waiting = waiting[~shown[:, choice]]
    return views + rendered
