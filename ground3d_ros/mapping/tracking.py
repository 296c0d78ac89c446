"""Keeps frames in line with the map while localisation jitters or jumps, and says when the map has to follow it.

Poses are taken as given for as long as each frame's depth fits that of the frame before.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median_low
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ground3d_ros.mapping.alignment import CLEAR_GAIN, GOOD_FIT, Aligner, Fit
from ground3d_ros.mapping.samples import Samples
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

LEVER_M = 1.5  # a turn counts as the shift that it gives this far ahead
SAME_M = 0.002
JITTER_M = 0.035  # a usual error in the motion from one frame to the next, above which poses are not trusted
JITTER_FRAMES, WARY_FRAMES = 15, 30
LEAP_M = 0.015
# A lone small leap is localisation correcting itself. Overruling it would take the map away from the given poses.
SMALL_LEAP_M, LONE_FRAMES = 0.06, 120
SPOT_CHECKS = 4  # one frame in this many
MOST_TRUST = 0.8  # in the camera going on as it did
ODOMETRY_DRIFT = 0.05  # of the travel; at this rate the given poses take over from it
NUDGE_M = 0.04  # the most that depth may correct steady odometry by; more is a thing that has moved
JUMP_M, JUMP_FRAMES = 0.18, 3
DRIFT_M, DRIFT_FRAMES = 0.1, 60
# A new map, or one that has just jumped, lies where a few poses put it. At these ages it goes to their mean.
BIAS_M, SETTLING_AGES = 0.025, (12, 48)
# Frames this far apart share too little for depth to overrule their poses: one corner of a room fits another.
# Only after a few close frames can such a hop be localisation jumping under a camera that has hardly moved.
HOP_M, CLOSE_FRAMES = 0.5, 3
IDENTITY = np.eye(4)


class Shift(NamedTuple):
    new_from_old: Array
    closes_loop: bool  # so that older parts of the map may have been right as they were


class _Placed(NamedTuple):
    fused: Array
    given: Array
    gap_m: float


class Tracker:
    def __init__(self) -> None:
        self._offset = IDENTITY  # fused_from_given, as far as odometry tells
        self._map_from_odom: Array | None = None
        self._last: Samples | None = None  # at its guessed pose
        self._pose = self._step = IDENTITY  # fused, and the motion that led there
        self._errors_m: deque[float] = deque(maxlen=JITTER_FRAMES)
        self._roughness_m: deque[float] = deque(maxlen=JITTER_FRAMES)
        self._wary_for = 0  # frames
        self._misses = np.full(2, 1e-4)  # mean squares, of the guessed and the foreseen poses
        self._history: deque[_Placed] = deque(maxlen=DRIFT_FRAMES)
        self._age = self._close_for = 0
        self._since_leap = LONE_FRAMES
        self._off_m = 0.0  # from the given pose to where odometry alone puts the camera

    def place(self, frame: Frame, keyframes_near: Callable[[Array], Sequence[Samples]]) -> Array:
        """The pose to fuse the frame at."""
        given = np.array(frame.map_from_camera, float)
        pose = guess = self._guess(given, frame.map_from_odom)
        if self._last and gap_m(guess, self._last.frame.map_from_camera) < SAME_M / 10:
            self._errors_m.append(0.0)
            pose = self._pose if self._wary_for else guess
        else:
            view = Samples.of(replace(frame, depth_m=frame.depth_m.copy()), guess)
            if self._close_for < CLOSE_FRAMES and gap_m(guess, self._pose) > HOP_M:
                self._wary_for, self._step = 0, IDENTITY
            elif self._last:
                aligner = Aligner(view)
                self._judge_motion(aligner, view, self._last)
                if self._wary_for or self._offset is not IDENTITY:
                    aligner.choose(keyframes_near(view.bounds))
                    pose = self._fitted(aligner, view) if self._wary_for else self._held(aligner, view, given)
                self._step = np.linalg.inv(self._pose) @ pose
            self._last = view
        # Once poses are steady again, what is left of their error must not come as a step.
        if pose is not guess and self._wary_for <= 1:
            self._offset = pose @ np.linalg.inv(given)
            self._last = Samples.of(self._last.frame, pose)
        self._close_for = 0 if gap_m(pose, self._pose) > HOP_M else self._close_for + 1
        self._wary_for, self._age, self._pose = max(self._wary_for - 1, 0), self._age + 1, pose
        self._since_leap += 1
        self._history.append(_Placed(pose, given, gap_m(pose, given)))
        return pose

    def take_shift(self) -> Shift | None:
        """How the map has to move, if the given poses have left it for good."""
        gaps_m = [placed.gap_m for placed in self._history]
        rules = [(JUMP_FRAMES, max(JUMP_M, 2.5 * median_low(gaps_m[:-JUMP_FRAMES] or [0.0]))), (DRIFT_FRAMES, DRIFT_M)]
        for frames, least_m in rules + [(self._age * 3 // 4, BIAS_M)] * (self._age in SETTLING_AGES):
            # Most frames must be off; for a jump, all of them.
            if len(gaps_m) < frames or sorted(gaps_m[-frames:])[(frames - JUMP_FRAMES) // 2] < least_m:
                continue
            shift, scatter_m = _mean_shift(list(self._history)[-frames:])
            if self._last and gap_m(shift @ self._pose, self._pose) > max(least_m, 2 * scatter_m / math.sqrt(frames)):
                self._pose, self._offset = shift @ self._pose, IDENTITY if self._wary_for else shift @ self._offset
                self._last = Samples.of(self._last.frame, self._offset @ self._history[-1].given)
                self._history.clear()
                self._age *= least_m == BIAS_M
                return Shift(shift, closes_loop=least_m != BIAS_M)
        return None

    def _guess(self, given: Array, map_from_odom: Array | None) -> Array:
        """Where the camera is if only odometry has moved it."""
        before, self._map_from_odom = self._map_from_odom, map_from_odom
        if before is not None and map_from_odom is not None and not np.array_equal(before, map_from_odom):
            self._offset = self._offset @ before @ np.linalg.inv(map_from_odom)
        if self._offset is IDENTITY:
            return given
        guess = self._offset @ given
        self._off_m = off_m = gap_m(guess, given)
        if off_m < SAME_M:
            self._offset = IDENTITY
            return given
        travel_m = gap_m(guess, self._last.frame.map_from_camera) if self._last else 0.0
        guess = between(guess, given, min(ODOMETRY_DRIFT * travel_m / off_m, 1))
        self._offset = guess @ np.linalg.inv(given)
        return guess

    def _judge_motion(self, aligner: Aligner, view: Samples, last: Samples) -> None:
        """Grow wary if the guessed motion is wrong. The last frame shares this one's flaws; a keyframe does not."""
        guess, foreseen = view.frame.map_from_camera, last.frame.map_from_camera @ self._step
        # While the poses run smoothly, a misfit would mean that something in view has moved.
        error_m = roughness_m = gap_m(guess, foreseen)
        self._roughness_m.append(roughness_m)
        if roughness_m > LEAP_M:
            # Poses that are always rough, as a hand's are, and have proved sound need only a check now and then.
            is_usual = len(self._errors_m) > SPOT_CHECKS and roughness_m < 3 * median_low(self._roughness_m)
            if is_usual and self._age % SPOT_CHECKS and self._errors_m[-1] < JITTER_M:
                return
            aligner.choose([last])
            if not (fit := _best_fit(aligner, guess, foreseen)) or fit.share < GOOD_FIT:
                return
            error_m = min(_moves_m(view.points, guess, fit.map_from_camera), roughness_m)
            if error_m > LEAP_M and gap_m(fit.map_from_camera, foreseen) < 0.5 * roughness_m:
                if error_m > SMALL_LEAP_M or self._since_leap < LONE_FRAMES:
                    self._wary_for = WARY_FRAMES  # the pose leapt, and the camera did not
                self._since_leap = 0
        self._errors_m.append(error_m)
        if len(self._errors_m) > 1 and median_low(self._errors_m) > JITTER_M:
            self._wary_for = WARY_FRAMES

    def _fitted(self, aligner: Aligner, view: Samples) -> Array:
        guess, foreseen = view.frame.map_from_camera, self._pose @ self._step
        # Where the depth pins nothing down, the one that has done better lately counts more.
        trust = self._misses[0] / self._misses.sum()
        start = between(guess, foreseen, min(trust, MOST_TRUST)) if trust > 0.5 else guess
        if not (fit := _best_fit(aligner, start, foreseen)) or fit.share < min(GOOD_FIT, fit.share_before):
            return start if gap_m(guess, foreseen) < JUMP_M else guess
        if _moves_m(view.points, guess, fit.map_from_camera, start) > LEAP_M:
            fit = aligner.fit(fit.map_from_camera) or fit  # a fit keeps some of its start's error
        self._misses += 0.2 * (
            np.square([gap_m(fit.map_from_camera, each) for each in (guess, foreseen)]) - self._misses
        )
        return fit.map_from_camera

    def _held(self, aligner: Aligner, view: Samples, given: Array) -> Array:
        """Against the drift towards the given poses, where that would blur what is mapped already.

        It never leads farther from them: a real camera's flaws bias every fit, and nudges would add up.
        """
        guess = view.frame.map_from_camera
        fit = aligner.fit(guess)
        is_nudge = fit and fit.share > GOOD_FIT and _moves_m(view.points, guess, fit.map_from_camera) < NUDGE_M
        return fit.map_from_camera if fit and is_nudge and gap_m(fit.map_from_camera, given) <= self._off_m else guess


def gap_m(one: Array, other: Array) -> float:
    squares = (one[:3] - other[:3]) ** 2
    return math.sqrt(squares[:, 3].sum() + LEVER_M**2 / 2 * squares[:, :3].sum())


def between(start: Array, end: Array, share: float) -> Array:
    pose, turn = np.eye(4), Rotation.from_matrix(end[:3, :3] @ start[:3, :3].T).as_rotvec()
    pose[:3, :3] = Rotation.from_rotvec(share * turn).as_matrix() @ start[:3, :3]
    pose[:3, 3] = start[:3, 3] + share * (end[:3, 3] - start[:3, 3])
    return pose


def _best_fit(aligner: Aligner, start: Array, foreseen: Array) -> Fit | None:
    """From `foreseen` only if `start` does worse. A start that overlaps nothing stands: any floor fits any other."""
    fit, apart_m = aligner.fit(start), gap_m(start, foreseen)
    if fit and (apart_m > JUMP_M or (apart_m > NUDGE_M and fit.share < GOOD_FIT + CLEAR_GAIN)):
        other = aligner.fit(foreseen)
        return other if other and other.share > fit.share + CLEAR_GAIN / 2 else fit
    return fit


def _moves_m(points: Array, pose: Array, found: Array, start: Array | None = None) -> float:
    """How far points that were seen from `pose` move, on average, as the camera goes from `start` to `found`."""
    difference = (found - (pose if start is None else start)) @ np.linalg.inv(pose)
    moves = points[:: 1 + len(points) // 32] @ difference[:3, :3].T + difference[:3, 3]
    return math.sqrt((moves**2).sum() / len(moves))


def _mean_shift(history: Sequence[_Placed]) -> tuple[Array, float]:
    """given_from_fused on average, and how far single frames lie from that."""
    fused, given = np.array([each.fused for each in history]), np.array([each.given for each in history])
    shift = np.eye(4)
    shift[:3, :3] = Rotation.from_matrix(given[:, :3, :3] @ fused[:, :3, :3].swapaxes(1, 2)).mean().as_matrix()
    shift[:3, 3] = (given[:, :3, 3] - fused[:, :3, 3] @ shift[:3, :3].T).mean(axis=0)
    return shift, float(np.mean([gap_m(shift @ each.fused, each.given) for each in history]))
