"""Chooses the few frames that are worth understanding, and retires those that the scene has outdated.

Frames are counted and never timed, so that a stream gives the same keyframes at any replay rate.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np
from PIL import Image

from ground3d_ros.geometry.boxes import meeting
from ground3d_ros.geometry.voxels import cell_keys
from ground3d_ros.mapping.loops import spread_over_loop, was_right
from ground3d_ros.mapping.outdating import View, blanked
from ground3d_ros.mapping.samples import Samples
from ground3d_ros.mapping.sighting import SEEN, SEEN_THROUGH, SEEN_WELL, sight
from ground3d_ros.mapping.state import Stored, keyframe_arrays, stored_keyframes
from ground3d_ros.mapping.tracking import IDENTITY, Shift
from ground3d_ros.sensors.cameras import Lens, resample
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

MAX_PIXELS = 1280 * 800
NEW_SURFACE = 0.2  # share of the view that no keyframe shows
NEW_SURFACE_AT_REST = 0.04  # a camera that stops is about to be asked what it faces
NEW_LOOK = 0.33  # share that no keyframe shows from this side and this near
REST_FRAMES = 8
CHANGE_PERIOD, CALM_PERIOD = 2, 4  # frames between looks for change; the second at a keyframe in no doubt
APPEARED_LOOKS = 6  # in a row; a passer-by does not stay for six
GLANCE_STEP = 7  # one sample in this many tells the share of a view that is new
CHANGE_CELL_M = 0.08
NEEDED_SHARE = 0.005  # of a keyframe that no other shows
NEAR_MARGIN_M = 0.5
# A screen changes colour all day. A place gets this many new keyframes for that in this many frames.
RECOLORINGS, RECOLORING_FRAMES, RECOLORING_REACH_M = 4, 1800, 0.4


class Keyframes:
    def __init__(self, limit: int, budget_bytes: int, reach_m: float) -> None:
        """Changes farther off than `reach_m` are taken for noise."""
        self.evicted = 0
        self._limit, self._budget_bytes, self._reach_m = limit, budget_bytes, reach_m
        self._views: dict[int, View] = {}
        self._last_id = self._frames = self._frames_at_rest = 0
        self._rest_pose = np.zeros((4, 4))
        self._appeared_for: dict[int, int] = {}  # looks in a row, by cell
        self._recolorings: deque[tuple[int, Array]] = deque(maxlen=64)  # the frame's number, and the places

    @property
    def frames(self) -> dict[int, Frame]:
        return {number: view.frame for number, view in self._views.items()}

    @property
    def samples(self) -> list[Samples]:
        return list(self._views.values())

    @property
    def size_bytes(self) -> int:
        return sum(view.frame.color.nbytes + view.frame.depth_m.nbytes for view in self._views.values())

    @property
    def in_doubt(self) -> bool:
        return any(view.former_pose is not None for view in self._views.values())

    def arrays(self) -> dict[str, Array]:
        counts = {"evicted_keyframes": self.evicted, "last_keyframe_id": self._last_id}
        return {name: np.array(count, np.int64) for name, count in counts.items()} | keyframe_arrays(self.frames)

    def restore(self, stored: Stored) -> None:
        self._views = {number: View.of(frame) for number, frame in stored_keyframes(stored).items()}
        self.evicted, self._last_id = (
            stored.value(name, np.int64) for name in ("evicted_keyframes", "last_keyframe_id")
        )
        self._keep_limits()

    def near(self, bounds: Array, margin_m: float = 0.0) -> dict[int, View]:
        """Those that saw some of this space, so that a frame's cost does not grow with the map."""
        all_bounds = np.array([view.bounds for view in self._views.values()])
        return dict(compress(self._views.items(), meeting(all_bounds, bounds[0] - margin_m, bounds[1] + margin_m)))

    def shift(self, shift: Shift) -> None:
        for number, view in list(self._views.items()):
            pose = view.frame.map_from_camera
            former = pose if view.former_pose is None and shift.closes_loop else view.former_pose
            self._renew(number, replace(view.frame, map_from_camera=shift.new_from_old @ pose), former)

    def close_loop(self, view: Samples) -> bool:
        """Move the keyframes again if the view shows that the last jump was drift being undone. True if so."""
        verdicts = {
            number: was_right(view, other, other.former_pose)
            for number, other in self.near(view.bounds).items()
            if other.former_pose is not None
        }
        if not any(verdicts.values()):
            for number in (number for number, verdict in verdicts.items() if verdict is False):
                self._views[number].former_pose = None
            return False
        numbers, views = list(self._views), list(self._views.values())
        start = min(index for index, number in enumerate(numbers) if verdicts.get(number))
        poses = spread_over_loop([*views, view], [*(each.former_pose for each in views), None], start)
        for number, other, pose in zip(numbers, views, poses, strict=True):
            self._renew(number, replace(other.frame, map_from_camera=pose), None)
        return True

    def _renew(self, number: int, frame: Frame, former_pose: Array | None) -> None:
        """Under a new id, since an id stands for a keyframe that never changes, but no younger than it was."""
        self._last_id += 1
        view = View.of(frame)
        old = self._views[number]
        view.former_pose = former_pose
        if np.array_equal(frame.map_from_camera, old.frame.map_from_camera):
            view.correction = old.correction
        self._views = dict((self._last_id, view) if each[0] == number else each for each in self._views.items())

    def consider(self, frame: Frame, correction: Array = IDENTITY) -> None:
        """`correction` is how tracking has moved the frame from its given pose."""
        view = View.of(frame)
        view.correction = correction
        near = self.near(view.bounds, NEAR_MARGIN_M) if frame.open_space is None else self._views
        self._frames += 1
        outdated, wanted = self._outdated_by(view, near)
        looks_closely = self._frames % CHANGE_PERIOD == 0
        step = 1 if looks_closely or outdated else GLANCE_STEP
        verdicts = _best_verdicts(view.points[::step].copy(), view.frame, near.values())
        wanted |= self._shows_more(view, verdicts, step)
        if looks_closely:
            wanted |= self._shows_newcomer(view, verdicts)
        if outdated:
            valid = [other for number, other in near.items() if number not in outdated]
            wanted |= any(_uncovers(view.frame, gone, valid) for gone in outdated.values())
            wanted |= bool(view.patches(verdicts == SEEN_THROUGH))  # the thing may have moved there
        if wanted:
            self._add(view)
        for number, gone in outdated.items():
            self._retire(number, gone, view.frame)
        self._keep_limits()

    def _keep_limits(self) -> None:
        while len(self._views) > 1 and (len(self._views) > self._limit or self.size_bytes > self._budget_bytes):
            self._evict()

    def _add(self, view: View) -> None:
        self._last_id += 1
        self._views[self._last_id] = kept = View.of(_own_copy(view.frame))
        kept.correction = view.correction

    def _shows_more(self, view: View, verdicts: Array, step: int) -> bool:
        if np.abs(view.frame.map_from_camera - self._rest_pose).max() > 0.02:
            self._rest_pose, self._frames_at_rest = view.frame.map_from_camera, 0
        self._frames_at_rest += 1
        if not self._views:
            return len(verdicts) > 0
        # Whatever stands where a keyframe saw free space is judged as a change, and has to stay a while.
        judged = max(len(verdicts), view.valid.size / 4 / step)
        unseen, through, poorly, _ = np.bincount(verdicts, minlength=4) / judged
        least = NEW_SURFACE_AT_REST if self._frames_at_rest == REST_FRAMES else NEW_SURFACE
        return bool(unseen > least or unseen + poorly > NEW_LOOK * (1 - through) > 0)

    def _shows_newcomer(self, view: View, verdicts: Array) -> bool:
        new = np.flatnonzero(verdicts == SEEN_THROUGH)
        new = new[self._in_reach(view.points[new], view.frame)]
        cells = cell_keys(view.points[new], CHANGE_CELL_M).tolist()
        self._appeared_for = {cell: self._appeared_for.get(cell, 0) + 1 for cell in cells}
        stayed = np.zeros(len(verdicts), bool)
        stayed[new] = [self._appeared_for[cell] >= APPEARED_LOOKS for cell in cells]
        return bool(2 * np.count_nonzero(stayed) > len(new) and view.patches(stayed))

    def _in_reach(self, points: Array, frame: Frame) -> Array:
        return np.asarray(np.linalg.norm(points - frame.map_from_camera[:3, 3], axis=1) < self._reach_m)

    def _outdated_by(self, view: View, views: dict[int, View]) -> tuple[dict[int, Array], bool]:
        """The keyframes that show something that has changed, with where, and whether any did in colour alone."""
        witness = view if view.frame.open_space is None else View.of(_with_open_space(view.frame))
        witness.correction = view.correction
        outdated: dict[int, Array] = {}
        recolored = []
        for number, other in views.items():
            if (self._frames + number) % (CHANGE_PERIOD if other.is_doubted else CALM_PERIOD):
                continue
            for points, only_color in other.changes(witness, self._reach_m):
                if only_color and self._flickers(points):
                    continue
                recolored += [points.mean(axis=0)] * only_color
                outdated[number] = np.vstack([outdated.get(number, points[:0]), points])
        if recolored:
            self._recolorings.append((self._frames, np.array(recolored)))
        return outdated, bool(recolored)

    def _flickers(self, points: Array) -> bool:
        recent = (places for at, places in self._recolorings if self._frames - at < RECOLORING_FRAMES)
        distances_m = (np.linalg.norm(places - points.mean(axis=0), axis=1).min() for places in recent)
        return sum(distance_m < RECOLORING_REACH_M for distance_m in distances_m) >= RECOLORINGS

    def _retire(self, number: int, gone: Array, frame: Frame) -> None:
        """Drop an outdated keyframe. What only it shows is kept as a new one, with the vanished part blanked."""
        view, others = self._views[number], (other for each, other in self._views.items() if each != number)
        rest = blanked(view.frame, gone, _with_open_space(frame))
        if _own_share(View.of(rest), others, SEEN) > NEEDED_SHARE:
            self._renew(number, rest, view.former_pose)
        else:
            del self._views[number]

    def _evict(self) -> None:
        def need(number: int, verdict: int) -> float:
            others = (view for other, view in self._views.items() if other != number)
            return _own_share(self._views[number], others, verdict, step=7)

        number = min(list(self._views)[:-1], key=lambda number: need(number, SEEN_WELL))
        self.evicted += need(number, SEEN) > NEEDED_SHARE
        del self._views[number]


def _best_verdicts(points: Array, measured_by: Frame, views: Iterable[View]) -> Array:
    verdicts = np.zeros(len(points), np.uint8)
    for view in reversed(list(views)):
        if sight(view.frame, points, measured_by, verdicts).min(initial=SEEN_WELL) == SEEN_WELL:
            break
    return verdicts


def _uncovers(frame: Frame, gone: Array, views: list[View]) -> bool:
    """Whether what lies behind the vanished points is news."""
    u, v, _ = frame.project(gone)
    u, v = np.clip(np.rint([u, v]).T, 0, [frame.camera.width - 1, frame.camera.height - 1]).astype(int).T
    behind = frame.points_in_map(u, v)[frame.depth_m[v, u] > 0]
    return not len(behind) or bool(np.mean(_best_verdicts(behind, frame, views) < SEEN) > 0.2)


def _own_share(view: View, others: Iterable[View], verdict: int, step: int = 1) -> float:
    """The share of the view for which no other reaches this verdict."""
    verdicts = _best_verdicts(view.points[::step].copy(), view.frame, others)
    return float(np.count_nonzero(verdicts < verdict) * step / view.valid.size)


def _with_open_space(frame: Frame) -> Frame:
    return frame if frame.open_space is None else replace(frame, depth_m=frame.free_depth_m())


def _own_copy(frame: Frame) -> Frame:
    """Safe from a caller that reuses its arrays, and of bounded size."""
    scale = min(np.sqrt(MAX_PIXELS / frame.depth_m.size), 1)
    lens = Lens(frame.camera)
    camera = lens.resized(round(frame.camera.width * scale), round(frame.camera.height * scale)).pinhole
    color = np.array(Image.fromarray(frame.color).resize((camera.width, camera.height), Image.Resampling.BOX))
    return Frame(color, resample(frame.depth_m, lens, camera).copy(), camera, frame.map_from_camera, frame.stamp_s)
