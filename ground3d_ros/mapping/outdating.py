"""Finds what a keyframe shows that is no longer so, and blanks it."""

import itertools
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from ground3d_ros.mapping.alignment import CLEAR_GAIN, GOOD_FIT, Aligner
from ground3d_ros.mapping.recoloring import colors_at, has_own_color, recolored
from ground3d_ros.mapping.samples import Samples
from ground3d_ros.mapping.sighting import SEEN, SEEN_THROUGH, SEEN_WELL, sight
from ground3d_ros.mapping.tracking import IDENTITY, gap_m
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

GONE_LOOKS = 3  # in a row
CHANGE_SAMPLES = 4  # touching each other
BLANK_MARGIN_M = 0.08  # the foot of a thing lies too near its support to be seen through
THING_M = 0.4
STEADY_M = 0.3  # a camera that has moved less since it last saw a thing cannot have lost it to pose error
WARP = 0.025  # of the range: what two views of a camera differ by, however well they are aligned
UNWARPED = 0.95  # with this share of the points just where they belong, there is none
DIRECTIONS = np.array(sorted(itertools.product((0, -1, 1), repeat=3), key=any), np.float32)
DIRECTIONS[:, 2] /= 2  # localisation knows height best, and a larger drop would sink small things into their support


class View(Samples):
    former_pose: Array | None = None  # before a jump that no later view has borne out for this one
    correction: Array = IDENTITY  # fused_from_given: how tracking moved it from its given pose
    is_doubted = False
    _last_look: Array | None = None  # the pose of the last witness

    @cached_property
    def _colors(self) -> Array:
        return colors_at(self.frame, self.valid, self.step)

    @cached_property
    def _has_own_color(self) -> Array:
        return np.asarray(has_own_color(self)[self.valid])

    @cached_property
    def _doubts(self) -> Array:
        """Looks in a row that contradicted each point."""
        return np.zeros(len(self.points), np.int8)

    @cached_property
    def _watched(self) -> Array:
        """Flags the points that were just where they belong, until a steady camera began to doubt them."""
        return np.zeros(len(self.points), bool)

    def patches(self, marked: Array) -> list[Array]:
        """The groups of marked points, as flags, in which enough touch for them to be a thing and not noise."""
        if np.count_nonzero(marked) < CHANGE_SAMPLES:
            return []
        image = np.zeros_like(self.valid)
        image[self.valid] = marked
        labels = ndimage.label(image)[0][self.valid]
        return [labels == label for label in 1 + np.flatnonzero(np.bincount(labels)[1:] >= CHANGE_SAMPLES)]

    def changes(self, witness: "View", reach_m: float) -> list[tuple[Array, bool]]:
        """Take one more look. Returns the points of each patch that has changed, and whether only in colour."""
        frame, pose = witness.frame, witness.frame.map_from_camera
        close = np.zeros(len(self.points), bool)
        verdicts = sight(frame, self.points, self.frame, close=close)
        through, seen = verdicts == SEEN_THROUGH, verdicts >= SEEN
        doubted = through | recolored(frame, self.points, self._colors, (verdicts == SEEN_WELL) & self._has_own_color)
        if self._last_look is None or gap_m(pose, self._last_look) > STEADY_M:
            self._watched[:] &= self._doubts > 0
        self._last_look = pose
        fine = seen & ~doubted
        self._doubts[:] *= ~fine
        self._watched[:] = (fine & close) | (~fine & self._watched)
        rows = np.flatnonzero(doubted)
        doubted[rows] = ((self.points[rows] - pose[:3, 3]) ** 2).sum(axis=1) < reach_m**2
        self._doubts[rows] = np.minimum(self._doubts[rows] + doubted[rows], GONE_LOOKS)
        self.is_doubted = bool(self.patches(doubted))
        found = []
        for patch in self.patches(doubted & (self._doubts >= GONE_LOOKS)) if self.is_doubted else ():
            self._doubts[patch] = 0
            if not through[patch].any() and not _shows_own_color(witness, self.points[patch]):
                continue
            is_watched = np.mean(self._watched[patch] & through[patch]) > 0.5
            if not self._is_pose_error(witness, patch, np.sum(close & seen) / max(seen.sum(), 1), bool(is_watched)):
                found.append((self.points[patch], not through[patch].any()))
        return found

    def _is_pose_error(self, witness: "View", patch: Array, close_share: float, is_watched: bool) -> bool:
        """Whether the patch is where it belongs, give or take a little, by any way of aligning the two views."""
        frame = witness.frame
        if gap_m(self.frame.map_from_camera, frame.map_from_camera) < 0.01:
            return False
        rows = np.flatnonzero(patch)
        rows = rows[:: 1 + len(rows) // 100]
        motions = [IDENTITY, witness.correction @ np.linalg.inv(self.correction)]
        if not is_watched and (motion := self._alignment(witness, close_share)) is not None:
            motions.append(motion)
        places = [self.points[rows] @ motion[:3, :3].T + motion[:3, 3] for motion in motions]
        range_m = np.linalg.norm(places[0].mean(axis=0) - frame.map_from_camera[:3, 3])
        shifts = DIRECTIONS * WARP * range_m if close_share < UNWARPED else DIRECTIONS[:1]
        points = (np.array(places)[:, None] + shifts[:, None]).reshape(-1, 3).astype(np.float32)
        seen = sight(frame, points, self.frame) >= SEEN
        colors = np.tile(self._colors[rows], (len(points) // len(rows), 1))
        fine = seen & ~recolored(frame, points, colors, seen, most_share=1.0)
        return bool((fine.reshape(-1, len(rows)).mean(axis=1) > 0.7).any())

    def _alignment(self, witness: Samples, close_share: float) -> Array | None:
        """The motion that fits this view to the witness, if one does clearly better than none."""
        aligner, pose = Aligner(self), self.frame.map_from_camera
        aligner.choose([witness])
        if not (fit := aligner.fit(pose)) or fit.share <= max(GOOD_FIT, fit.share_before + CLEAR_GAIN / 4):
            return None
        motion, close = fit.map_from_camera @ np.linalg.inv(pose), np.zeros(len(self.points), bool)
        aligned = (self.points @ motion[:3, :3].T + motion[:3, 3]).astype(np.float32)
        seen = sight(witness.frame, aligned, self.frame, close=close) >= SEEN
        # The fit may have followed the thing itself, to the harm of all else.
        return motion if np.sum(close & seen) >= close_share * seen.sum() else None


def _shows_own_color(witness: Samples, points: Array) -> bool:
    rows, columns, _, _ = witness.frame.pixels_of(points)
    flags = has_own_color(witness)
    cells = np.minimum(np.array([rows, columns]).T // witness.step, np.array(flags.shape) - 1)
    return bool(np.count_nonzero(flags[tuple(cells.T)]) >= CHANGE_SAMPLES)


def blanked(keyframe: Frame, gone: Array, witness: Frame) -> Frame:
    """Without the `gone` points, and the regions around them that the witness sees through."""
    v, u = np.nonzero(keyframe.depth_m)
    blank = np.zeros(keyframe.depth_m.shape, bool)
    points, close = keyframe.points_in_map(u, v), np.zeros(len(u), bool)
    verdicts = sight(witness, points, keyframe, close=close)
    # A side of a moved thing may be only a little off.
    is_near = ((points > gone.min(axis=0) - THING_M) & (points < gone.max(axis=0) + THING_M)).all(axis=1)
    blank[v, u] = (verdicts == SEEN_THROUGH) | ((verdicts >= SEEN) & ~close & is_near)
    v, u, depth_m, _ = keyframe.pixels_of(gone)
    blank[v, u] = True
    regions = ndimage.label(blank)[0]
    margin = int(BLANK_MARGIN_M * keyframe.camera.fx / np.median(depth_m))
    blank = ndimage.maximum_filter(np.isin(regions, regions[v, u]), 2 * margin + 1)
    color = np.where(blank[..., None], np.uint8(128), keyframe.color)
    return replace(keyframe, color=color, depth_m=np.where(blank, np.float32(0), keyframe.depth_m))
