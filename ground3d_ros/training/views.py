"""One labelled frame as a sample: fused, cut and asked about just as a backend will meet it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ground3d_ros.backends.point_language.clouds import Outline, cut
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.settings import Settings
from ground3d_ros.training.questions import Asker, Item
from ground3d_ros.training.samples import Sample
from ground3d_ros.types import Array

FEWEST_POINTS = 30  # of a thing that is asked about
ABSENT_NAMES = 2  # asked about in each view


@dataclass(frozen=True, eq=False)
class Labelled:
    frame: Frame
    snapshot: Snapshot  # of that frame alone
    objects: Array  # (N,) over the snapshot's points; -1 for none
    parts: Array
    object_names: Mapping[int, str]  # of all that show
    part_names: Mapping[int, tuple[int, str]]  # each with its whole
    absent: Sequence[str]  # names of things that are not in view
    outlines: Sequence[Outline] | None


def fused(frame: Frame, settings: Settings) -> Snapshot:
    mapper = Mapper(replace(settings, fixed_camera=False))
    mapper.integrate(replace(frame, map_from_base=None))
    return mapper.snapshot()


def sample_of(view: Labelled, most_points: int, most_superpoints: int, rng: Generator) -> Sample:
    snapshot, viewer = view.snapshot, view.snapshot.map_from_viewer
    fields = snapshot.points, snapshot.colors, snapshot.normals
    cloud, kept, _ = cut(*fields, most_points, most_superpoints, view.outlines or ())
    outlines = view.outlines and [replace(outline, covers=outline.covers[kept]) for outline in view.outlines]
    sample = Sample(cloud, {"object": view.objects[kept], "part": view.parts[kept]}, (), outlines, viewer)
    seen = (cloud.points - viewer[:3, 3]) @ viewer[:3, :3]
    things = [("object", label, name, None) for label, name in view.object_names.items()]
    items = [
        Item(label, name, seen[own], whole)
        for level, label, name, whole in things + [("part", i, n, w) for i, (w, n) in view.part_names.items()]
        if (own := sample.points_of((level, label))).sum() >= FEWEST_POINTS
        and np.any(sample.superpoints_of((level, label)))
    ]
    asker = Asker(items, list(view.object_names.values()), rng)
    return replace(sample, dialogues=asker.dialogues(view.absent, picks=outlines is not None))
