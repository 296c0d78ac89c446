"""Chooses the few frames that are worth understanding, and retires those that the scene has outdated.

Frames are counted and never timed, so that a stream gives the same keyframes at any replay rate.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from ground3d_ros.geometry.voxels import cell_keys
from ground3d_ros.mapping.samples import Samples
from ground3d_ros.mapping.sighting import SEEN, SEEN_THROUGH, SEEN_WELL, is_pose_error, sight
from ground3d_ros.mapping.state import Stored, keyframe_arrays, stored_keyframes
from ground3d_ros.sensors.cameras import Lens, resample
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

MAX_PIXELS = 1280 * 800
NEW_SURFACE = 0.2  # share of the view that no keyframe shows
NEW_SURFACE_AT_REST = 0.04  # a camera that stops is about to be asked what it faces
NEW_LOOK = 0.33  # share that no keyframe shows from this side and this near
REST_FRAMES = 8
CHANGE_PERIOD = 2  # frames between looks for change
GONE_LOOKS, APPEARED_LOOKS = 3, 6  # in a row; a passer-by does not stay for six
CHANGE_SAMPLES = 4  # touching each other
CHANGE_CELL_M = 0.08
NEEDED_SHARE = 0.005  # of a keyframe that no other shows
BLANK_MARGIN_M = 0.08  # the foot of a thing lies too near its support to be seen through


class _View(Samples):
    @cached_property
    def gone_for(self) -> Array:
        """Looks in a row that saw through each point."""
        return np.zeros(len(self.points), np.int16)

    def patches(self, marked: Array) -> list[Array]:
        """The groups of marked points, as flags, in which enough touch for them to be a thing and not noise."""
        if np.count_nonzero(marked) < CHANGE_SAMPLES:
            return []
        image = np.zeros_like(self.valid)
        image[self.valid] = marked
        labels = ndimage.label(image)[0][self.valid]
        return [labels == label for label in 1 + np.flatnonzero(np.bincount(labels)[1:] >= CHANGE_SAMPLES)]


class Keyframes:
    def __init__(self, limit: int, budget_bytes: int, reach_m: float) -> None:
        """Changes farther off than `reach_m` are taken for noise."""
        self.evicted = 0
        self._limit, self._budget_bytes, self._reach_m = limit, budget_bytes, reach_m
        self._views: dict[int, _View] = {}
        self._last_id = self._frames = self._frames_at_rest = 0
        self._rest_pose = np.zeros((4, 4))
        self._appeared_for: dict[int, int] = {}  # looks in a row, by cell

    @property
    def frames(self) -> dict[int, Frame]:
        return {number: view.frame for number, view in self._views.items()}

    @property
    def samples(self) -> list[Samples]:
        return list(self._views.values())

    @property
    def size_bytes(self) -> int:
        return sum(view.frame.color.nbytes + view.frame.depth_m.nbytes for view in self._views.values())

    def arrays(self) -> dict[str, Array]:
        counts = {"evicted_keyframes": self.evicted, "last_keyframe_id": self._last_id}
        return {name: np.array(count, np.int64) for name, count in counts.items()} | keyframe_arrays(self.frames)

    def restore(self, stored: Stored) -> None:
        self._views = {number: _View.of(frame) for number, frame in stored_keyframes(stored).items()}
        self.evicted, self._last_id = (
            stored.value(name, np.int64) for name in ("evicted_keyframes", "last_keyframe_id")
        )
        self._keep_limits()

    def consider(self, frame: Frame) -> None:
        view = _View.of(frame)
        self._frames += 1
        verdicts = _best_verdicts(view.points, view.frame, self._views.values())
        wanted = self._shows_more(view, verdicts)
        if self._frames % CHANGE_PERIOD == 0:
            wanted |= self._shows_newcomer(view, verdicts)
        outdated = self._outdated_by(view.frame)
        if outdated:
            valid = [other for number, other in self._views.items() if number not in outdated]
            wanted |= any(_uncovers(view.frame, gone, valid) for gone in outdated.values())
            wanted |= bool(view.patches(verdicts == SEEN_THROUGH))  # the thing may have moved there
        if wanted:
            self._add(_own_copy(view.frame))
        for number, gone in outdated.items():
            self._retire(number, gone, view.frame)
        self._keep_limits()

    def _keep_limits(self) -> None:
        while len(self._views) > 1 and (len(self._views) > self._limit or self.size_bytes > self._budget_bytes):
            self._evict()

    def _add(self, frame: Frame) -> None:
        self._last_id += 1
        self._views[self._last_id] = _View.of(frame)

    def _shows_more(self, view: _View, verdicts: Array) -> bool:
        if np.abs(view.frame.map_from_camera - self._rest_pose).max() > 0.02:
            self._rest_pose, self._frames_at_rest = view.frame.map_from_camera, 0
        self._frames_at_rest += 1
        if not self._views:
            return len(verdicts) > 0
        # Whatever stands where a keyframe saw free space is judged as a change, and has to stay a while.
        judged = max(len(verdicts), view.valid.size / 4)
        unseen, through, poorly, _ = np.bincount(verdicts, minlength=4) / judged
        least = NEW_SURFACE_AT_REST if self._frames_at_rest == REST_FRAMES else NEW_SURFACE
        return bool(unseen > least or unseen + poorly > NEW_LOOK * (1 - through) > 0)

    def _shows_newcomer(self, view: _View, verdicts: Array) -> bool:
        new = np.flatnonzero(verdicts == SEEN_THROUGH)
        new = new[self._in_reach(view.points[new], view.frame)]
        cells = cell_keys(view.points[new], CHANGE_CELL_M).tolist()
        self._appeared_for = {cell: self._appeared_for.get(cell, 0) + 1 for cell in cells}
        stayed = np.zeros(len(verdicts), bool)
        stayed[new] = [self._appeared_for[cell] >= APPEARED_LOOKS for cell in cells]
        return bool(2 * np.count_nonzero(stayed) > len(new) and view.patches(stayed))

    def _in_reach(self, points: Array, frame: Frame) -> Array:
        return np.asarray(np.linalg.norm(points - frame.map_from_camera[:3, 3], axis=1) < self._reach_m)

    def _outdated_by(self, frame: Frame) -> dict[int, Array]:
        """The keyframes that show something that has gone, each with the points where it was."""
        witness = _with_open_space(frame)
        outdated: dict[int, Array] = {}
        for number, view in self._views.items():
            if (self._frames + number) % CHANGE_PERIOD:
                continue
            verdicts = sight(witness, view.points, view.frame)
            view.gone_for[verdicts >= SEEN] = 0
            if (through := verdicts == SEEN_THROUGH).any():
                through[through] = self._in_reach(view.points[through], frame)
                view.gone_for[through] = np.minimum(view.gone_for[through] + 1, GONE_LOOKS)
                for patch in view.patches(through & (view.gone_for >= GONE_LOOKS)):
                    if is_pose_error(witness, view.points[patch], view.points, view.frame):
                        view.gone_for[patch] = 0
                    else:
                        outdated[number] = np.vstack([outdated.get(number, view.points[:0]), view.points[patch]])
        return outdated

    def _retire(self, number: int, gone: Array, frame: Frame) -> None:
        """Drop an outdated keyframe. What only it shows is kept as a new one, with the vanished part blanked."""
        rest = _blanked(self._views.pop(number).frame, gone, _with_open_space(frame))
        if _own_share(_View.of(rest), self._views.values(), SEEN) > NEEDED_SHARE:
            self._add(rest)

    def _evict(self) -> None:
        def need(number: int, verdict: int) -> float:
            others = (view for other, view in self._views.items() if other != number)
            return _own_share(self._views[number], others, verdict, step=7)

        number = min(list(self._views)[:-1], key=lambda number: need(number, SEEN_WELL))
        self.evicted += need(number, SEEN) > NEEDED_SHARE
        del self._views[number]


def _best_verdicts(points: Array, measured_by: Frame, views: Iterable[_View]) -> Array:
    verdicts = np.zeros(len(points), np.uint8)
    for view in reversed(list(views)):
        if sight(view.frame, points, measured_by, verdicts).min(initial=SEEN_WELL) == SEEN_WELL:
            break
    return verdicts


def _uncovers(frame: Frame, gone: Array, views: list[_View]) -> bool:
    """Whether what lies behind the vanished points is news."""
    u, v, _ = frame.project(gone)
    u, v = np.clip(np.rint([u, v]).T, 0, [frame.camera.width - 1, frame.camera.height - 1]).astype(int).T
    behind = frame.points_in_map(u, v)[frame.depth_m[v, u] > 0]
    return not len(behind) or bool(np.mean(_best_verdicts(behind, frame, views) < SEEN) > 0.2)


def _own_share(view: _View, others: Iterable[_View], verdict: int, step: int = 1) -> float:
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


def _blanked(keyframe: Frame, gone: Array, witness: Frame) -> Frame:
    """Without the regions that the witness sees through and that hold the `gone` points."""
    v, u = np.nonzero(keyframe.depth_m)
    through = np.zeros(keyframe.depth_m.shape, bool)
    through[v, u] = sight(witness, keyframe.points_in_map(u, v), keyframe) == SEEN_THROUGH
    regions = ndimage.label(through)[0]
    u, v, depth_m = keyframe.project(gone)
    blank = through & np.isin(regions, regions[np.rint(v).astype(int), np.rint(u).astype(int)])
    margin = int(BLANK_MARGIN_M * keyframe.camera.fx / np.median(depth_m))
    blank = ndimage.maximum_filter(blank, 2 * margin + 1)
    color = np.where(blank[..., None], np.uint8(128), keyframe.color)
    return replace(keyframe, color=color, depth_m=np.where(blank, np.float32(0), keyframe.depth_m))
