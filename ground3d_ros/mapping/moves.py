"""How the map moved between two snapshots, as it does when localisation jumps or a loop closes."""

from dataclasses import dataclass

import numpy as np

from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.mapping.understanding import fingerprint
from ground3d_ros.types import Array

AHEAD_M = 1.5  # of a camera, where what it shows usually is


@dataclass(frozen=True, eq=False)
class Move:
    revision: int  # the first that is known to have it
    places: Array  # (K, 3) what each keyframe faced before
    new_from_old: Array  # (K, 4, 4) a closed loop moves each by its own amount

    def applied(self, points: Array) -> Array:
        """To one thing's points, which go along with the keyframe that faced them."""
        motion = self.new_from_old[np.linalg.norm(self.places - points.mean(axis=0), axis=1).argmin()]
        return np.asarray(points @ motion[:3, :3].T + motion[:3, 3], points.dtype)


def move_between(old: Snapshot, new: Snapshot) -> Move | None:
    """None if no keyframe came back at another pose."""
    if old.epoch != new.epoch or old.keyframes.keys() == new.keyframes.keys():
        return None
    before, after = (
        {(fingerprint(frame), frame.stamp_s): frame.map_from_camera for frame in snapshot.keyframes.values()}
        for snapshot in (old, new)
    )
    pairs = np.array([(pose, after[key]) for key, pose in before.items() if key in after]).reshape(-1, 2, 4, 4)
    if np.array_equal(pairs[:, 0], pairs[:, 1]):
        return None
    return Move(new.revision, pairs[:, 0, :3] @ [0, 0, AHEAD_M, 1], pairs[:, 1] @ np.linalg.inv(pairs[:, 0]))
