"""After a jump in localisation the whole map moves along. This finds out whether its older part was right before."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ground3d_ros.mapping.agreement import AGREES, DISAGREES, shares_by_direction
from ground3d_ros.mapping.alignment import CLEAR_GAIN, GOOD_FIT, Aligner
from ground3d_ros.mapping.samples import Samples
from ground3d_ros.mapping.tracking import between, gap_m
from ground3d_ros.types import Array


def was_right(view: Samples, keyframe: Samples, former_pose: Array) -> bool | None:
    """Whether the view bears out the keyframe's former pose or else its present one. None if it cannot tell."""
    now = shares_by_direction(view, [keyframe])
    if (now[:-1] >= AGREES).all():
        return False
    if not (now < DISAGREES).any():
        return None
    before = shares_by_direction(view, [Samples.of(keyframe.frame, former_pose)])
    return bool((before[now < DISAGREES] >= AGREES).any() and not (before < DISAGREES).any()) or None


def spread_over_loop(keyframes: Sequence[Samples], former_poses: Sequence[Array | None], start: int) -> list[Array]:
    """Poses for keyframes in the order taken. The drift that the jump undid grew along the way from `start` on.

    The last of `keyframes` is the newest frame, which stays as it is and gets none.
    """
    poses = [keyframe.frame.map_from_camera for keyframe in keyframes]
    end = min(max(index for index, pose in enumerate(former_poses) if pose is not None) + 1, len(poses) - 1)
    travel_m = np.cumsum([0, *(gap_m(*pair) for pair in pairwise(poses))])
    shares = np.clip((travel_m - travel_m[start]) / max(travel_m[end] - travel_m[start], 1e-6), 0, 1)
    placed = [keyframes[-1]]
    for keyframe, former, pose, share in zip(keyframes[:-1], former_poses, poses, shares, strict=False):
        keyframe = Samples.of(keyframe.frame, pose if former is None else between(former, pose, share))
        aligner = Aligner(keyframe)  # drift is never quite even
        aligner.choose(placed)
        fit = aligner.fit(keyframe.frame.map_from_camera)
        is_better = fit and fit.share > max(GOOD_FIT, fit.share_before + CLEAR_GAIN / 2)
        placed.append(Samples.of(keyframe.frame, fit.map_from_camera) if fit and is_better else keyframe)
    return [keyframe.frame.map_from_camera for keyframe in placed[1:]]
