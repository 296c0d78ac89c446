"""Whether a frame and the keyframes show the same world in the same place."""

from collections.abc import Sequence

import numpy as np

from ground3d_ros.mapping.alignment import Aligner
from ground3d_ros.mapping.samples import Samples
from ground3d_ros.mapping.sighting import SEEN, SEEN_THROUGH, sight
from ground3d_ros.mapping.tracking import gap_m
from ground3d_ros.types import Array

AGREES, DISAGREES = 0.9, 0.6  # the same origin from the first up, another under the second
LOCALISATION_ERROR_M = 0.09  # is forgiven
LEAST_SAMPLES = 25
FACING = 0.6
_ANGLES = np.arange(8) * np.pi / 8
DIRECTIONS = np.vstack([np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES]), [0, 0, 1]])


def agreement(view: Samples, keyframes: Sequence[Samples]) -> float | None:
    """The share of surfaces that both see in one place, and neither sees through, in the worst direction.

    A surface shows a shift only along its normal, so a floor and one wall can disagree but never agree: that is None.
    """
    aligner, pose = Aligner(view), view.frame.map_from_camera
    aligner.choose(keyframes)
    if (fit := aligner.fit(pose)) and gap_m(fit.map_from_camera, pose) < LOCALISATION_ERROR_M:
        view = Samples.of(view.frame, fit.map_from_camera)
    shares = shares_by_direction(view, keyframes)
    worst = float(np.nanmin([*shares, 1.0]))
    return worst if worst < AGREES or not np.isnan(shares[:-1]).any() else None


def shares_by_direction(view: Samples, keyframes: Sequence[Samples]) -> Array:
    """NaN where too little faces that way."""
    verdicts, found = np.zeros(len(view.points), np.uint8), []
    for keyframe in keyframes:
        sight(keyframe.frame, view.points, view.frame, verdicts)
        found.append((keyframe, sight(view.frame, keyframe.points, keyframe.frame)))
    tallies = np.zeros((2, len(DIRECTIONS)))
    overlapping = [(keyframe, theirs) for keyframe, theirs in found if theirs.any()]
    for samples, theirs in overlapping:
        tallies += _tally(samples, theirs)
    # All keyframes together weigh no more than the frame.
    tallies *= min(1.0, np.count_nonzero(verdicts) / max(sum(np.count_nonzero(each) for _, each in overlapping), 1))
    agreeing, conflicting = tallies + _tally(view, verdicts)
    judged = agreeing + conflicting
    return np.asarray(agreeing / np.where(judged >= LEAST_SAMPLES, judged, np.nan))


def _tally(samples: Samples, verdicts: Array) -> Array:
    facing = np.abs(samples.normals @ DIRECTIONS.T) > FACING
    return np.array([facing[verdicts >= SEEN].sum(axis=0), facing[verdicts == SEEN_THROUGH].sum(axis=0)])
