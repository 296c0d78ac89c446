"""Views of a generated room, with exact labels."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from ground3d_ros.backends.open_vocab.images import look
from ground3d_ros.settings import Settings
from ground3d_ros.training.rooms.arranging import arrange, camera_pose
from ground3d_ros.training.rooms.catalog import KINDS
from ground3d_ros.training.rooms.confusion import NOUNS, confused_outlines, renamed, unrelated
from ground3d_ros.training.rooms.rendering import Stage
from ground3d_ros.training.views import ABSENT_NAMES, Labelled, fused

VIEWS_PER_ROOM = 2


def generated_views(settings: Settings, hints: bool, rng: Generator) -> Iterator[Labelled]:
    room = arrange(rng)
    stage = Stage(room, rng)
    for _ in range(VIEWS_PER_ROOM):
        shot = stage.shoot(camera_pose(room, rng), rng)
        snapshot = fused(shot.frame, settings)
        rows, columns, shown, _ = look(shot.frame, snapshot.points)
        objects, parts = (np.where(shown, ids[rows, columns], -1) for ids in (shot.objects, shot.parts))
        labels = np.unique(objects[objects >= 0]).tolist()
        names = [room.things[label].kind.name for label in labels]
        names = renamed(names, rng) if hints else names
        absent = unrelated(NOUNS if hints else [kind.name for kind in KINDS], names, ABSENT_NAMES, rng)
        by_label = dict(zip(labels, names, strict=True))
        part_names = {label: stage.parts[label] for label in np.unique(parts[parts >= 0]).tolist()}
        outlines = confused_outlines(snapshot.points, objects, by_label, absent, rng) if hints else None
        if labels:
            yield Labelled(shot.frame, snapshot, objects, parts, by_label, part_names, absent, outlines)
