"""Frames in; snapshots and changes out."""

import threading
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ground3d_ros.mapping.agreement import agreement
from ground3d_ros.mapping.blocks import REACH, SIDE
from ground3d_ros.mapping.budget import FEATURE_BYTES_PER_KEYFRAME, budget_of
from ground3d_ros.mapping.changes import MapChange
from ground3d_ros.mapping.fusion import within_range
from ground3d_ros.mapping.keyframes import Keyframes
from ground3d_ros.mapping.samples import Samples
from ground3d_ros.mapping.snapshot import Snapshot, new_epoch
from ground3d_ros.mapping.state import LARGEST, Stored, require
from ground3d_ros.mapping.surface import Surface
from ground3d_ros.mapping.tracking import Tracker
from ground3d_ros.mapping.volume import Volume
from ground3d_ros.sensors.fixed_camera import FixedCamera, is_same_view
from ground3d_ros.sensors.frame import Frame, Pinhole, is_rigid
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array, Ground3dError

HISTORY = 32  # extractions that a change can reach back over


class Mapper:
    """Safe to share between threads. The map depends on the frames alone, not on when it is looked at."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.RLock()
        self.reset()

    def reset(self) -> None:
        with self._lock:
            self.fixed_camera = FixedCamera()
            self._clear()

    def _clear(self) -> None:
        with self._lock:
            self.epoch = new_epoch()
            self.revision = 0
            self.problem = ""  # why the last frame was refused
            self.shifts = 0  # times that the map has moved to follow localisation
            self._tracker = Tracker()
            self._volume = Volume(self._settings)
            self._keyframes = self._new_keyframes()
            self._keyframe_revisions: dict[int, int] = {}
            self._surface = Surface()
            self._history: list[tuple[int, Array]] = [(0, self._surface.keys)]  # revision, blocks changed up to it
            self._map_from_viewer, self._stamp_s = np.eye(4), 0.0
            self._up_is_estimated = False

    def _new_keyframes(self) -> Keyframes:
        budget = budget_of(self._settings)
        limit = min(self._settings.max_keyframes, budget.feature_bytes // FEATURE_BYTES_PER_KEYFRAME)
        return Keyframes(limit, budget.keyframe_bytes, self._settings.max_depth_m)

    @property
    def voxel_bytes(self) -> int:
        return self._volume.size_bytes

    @property
    def keyframe_bytes(self) -> int:
        with self._lock:
            return self._keyframes.size_bytes

    @property
    def evicted_keyframes(self) -> int:
        return self._keyframes.evicted

    @property
    def evicted_blocks(self) -> int:
        return self._volume.evicted_blocks

    def integrate(self, frame: Frame) -> bool:
        """False if the frame was not fused; `problem` then says why."""
        with self._lock:
            try:
                frame = self._checked(frame)
                if frame.turns_fast:
                    raise Ground3dError("The camera turns faster than max_turn_rate_deg_s.")
                if self._settings.fixed_camera:
                    moves, frame = self.fixed_camera.moves, self.fixed_camera.place(frame)
                    if self.fixed_camera.moves > moves:
                        self._clear()
            except Ground3dError as error:
                self.problem = str(error)
                return False
            self.problem = ""
            self.revision += 1
            given, frame = frame.map_from_camera, self._placed(frame)
            self._volume.integrate(frame)
            self._keyframes.consider(frame, frame.map_from_camera @ np.linalg.inv(given))
            known = self._keyframe_revisions
            self._keyframe_revisions = {number: known.get(number, self.revision) for number in self._keyframes.frames}
            self._map_from_viewer, self._stamp_s = viewer_of(frame), frame.stamp_s
            self._up_is_estimated = frame.up_is_estimated
            return True

    def accepts(self, frame: Frame) -> bool:
        """Whether the frame is sound. If not, `problem` says why."""
        try:
            self._checked(frame)
            self.problem = ""
        except Ground3dError as error:
            self.problem = str(error)
        return not self.problem

    def _placed(self, frame: Frame) -> Frame:
        """At the pose that suits the map, which moves first if localisation has jumped."""
        keyframes = self._keyframes
        pose = self._tracker.place(frame, lambda bounds: list(keyframes.near(bounds).values()))
        if shift := self._tracker.take_shift():
            pose = shift.new_from_old @ pose
            keyframes.shift(shift)
        is_closed = keyframes.in_doubt and keyframes.close_loop(Samples.of(frame, pose))
        if shift or is_closed:
            self.shifts += 1
            self._volume.rebuild(keyframes.frames.values(), shift.new_from_old if shift else np.eye(4))
        return replace(frame, map_from_camera=pose)

    def snapshot(self) -> Snapshot:
        with self._lock:
            if self._history[-1][0] != self.revision:
                patch = self._volume.take_patch()
                self._surface = self._surface.patched(patch)
                self._history = [*self._history[-HISTORY:], (self.revision, patch.keys)]
            return Snapshot(
                epoch=self.epoch,
                revision=self.revision,
                points=self._surface.points,
                colors=self._surface.colors,
                normals=self._surface.normals,
                voxel_size_m=self._settings.voxel_size_m,
                keyframes=dict(self._keyframes.frames),
                map_from_viewer=self._map_from_viewer,
                stamp_s=self._stamp_s,
                up_is_estimated=self._up_is_estimated,
                evicted_keyframes=self._keyframes.evicted,
                seen_s=np.repeat(self._surface.seen_s, self._surface.sizes),
            )

    def changes_since(self, revision: int, epoch: int | None = None) -> MapChange:
        """The whole state for revision 0, for another epoch, or for a revision too long ago."""
        with self._lock:
            now, surface = self.snapshot(), self._surface
            if epoch not in (None, self.epoch) or not self._history[0][0] <= revision <= self.revision:
                revision = 0
            changed = [keys for reached, keys in self._history if reached > revision]
            new = [number for number, added in self._keyframe_revisions.items() if added > revision]
        if revision:
            surface = surface.patch_of(np.unique(np.concatenate([surface.keys[:0], *changed])))
        return MapChange(
            epoch=now.epoch,
            base_revision=revision,
            revision=now.revision,
            block_keys=surface.keys,
            block_sizes=surface.sizes,
            block_seen_s=surface.seen_s,
            points=surface.points,
            colors=surface.colors,
            normals=surface.normals,
            keyframe_ids=tuple(now.keyframes),
            new_keyframes={number: now.keyframes[number] for number in new},
            voxel_size_m=now.voxel_size_m,
            map_from_viewer=now.map_from_viewer,
            stamp_s=now.stamp_s,
            up_is_estimated=now.up_is_estimated,
            evicted_keyframes=now.evicted_keyframes,
        )

    def state(self) -> dict[str, Array]:
        """The whole map as the arrays that `mapping.state` lists. Keyframes' images are shared, not copied."""
        with self._lock:
            return {
                "voxel_size_m": np.array(self._settings.voxel_size_m),
                "revision": np.array(self.revision, np.int64),
                "stamp_s": np.array(self._stamp_s, float),
                "up_is_estimated": np.array(self._up_is_estimated),
                "map_from_viewer": self._map_from_viewer.copy(),
                **self._volume.arrays(),
                **self._keyframes.arrays(),
            }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Become the map of an earlier `state`, in a new epoch. After a `Ground3dError` nothing has changed."""
        stored = Stored(arrays)
        if (voxel_size_m := stored.value("voxel_size_m", np.float64)) != self._settings.voxel_size_m:
            raise Ground3dError(f"The saved map needs a voxel_size_m of {voxel_size_m:g}.")
        revision, stamp_s = stored.value("revision", np.int64), stored.value("stamp_s", np.float64, (-LARGEST, LARGEST))
        up_is_estimated = stored.value("up_is_estimated", np.bool_)
        viewer = stored.array("map_from_viewer", np.float64, (4, 4)).copy()
        require(is_rigid(viewer), "map_from_viewer is no pose")
        volume, keyframes = Volume(self._settings), self._new_keyframes()
        volume.restore(stored)
        keyframes.restore(stored)
        require(revision or not (keyframes.frames or len(arrays["block_seen_s"])), "revision is 0")
        with self._lock:
            self.reset()
            self.revision, self._volume, self._keyframes = revision, volume, keyframes
            self._keyframe_revisions = dict.fromkeys(keyframes.frames, revision)
            self._map_from_viewer, self._stamp_s, self._up_is_estimated = viewer, stamp_s, up_is_estimated
            if self._settings.fixed_camera and keyframes.frames:
                self.fixed_camera.expect(keyframes.samples[-1].frame)

    def agreement(self, frame: Frame) -> float | None:
        """From 0 to 1; `AGREES` or more means the same origin. None if what both show cannot tell. Fuses nothing."""
        with self._lock:
            keyframes = self._keyframes.samples
        try:
            frame = self._checked(frame)
        except Ground3dError:
            return None
        if self._settings.fixed_camera and keyframes:
            return float(is_same_view(frame, keyframes[-1].frame))
        return agreement(Samples.of(frame), keyframes)

    def _checked(self, frame: Frame) -> Frame:
        """Without the depth that lies outside the camera's range."""
        shape = (frame.camera.height, frame.camera.width)
        if frame.depth_m.shape != shape or frame.color.shape != (*shape, 3):
            raise Ground3dError(f"Colour {frame.color.shape}, depth {frame.depth_m.shape} and camera {shape} differ.")
        frame.camera.check()
        if not abs(frame.stamp_s) < LARGEST:
            raise Ground3dError(f"The frame's stamp is {frame.stamp_s:g}, which is no time in seconds.")
        limit_m = REACH * SIDE * self._settings.voxel_size_m / 2
        if not np.abs(frame.map_from_camera).max() < limit_m:
            raise Ground3dError(f"The camera's pose is not within {limit_m:.0f} m of the map's origin.")
        if not is_rigid(frame.map_from_camera):
            raise Ground3dError("The camera's pose is not a turn and a shift.")
        near_m, far_m = self._settings.min_depth_m, max(self._settings.camera_range_m, self._settings.max_depth_m)
        depth_m, count = within_range(frame.depth_m, near_m, far_m)
        if not count and frame.open_space is None:
            raise Ground3dError(
                f"No depth lies from {near_m:g} m to {far_m:g} m. Check depth_unit_m, min_depth_m and camera_range_m."
                if frame.depth_m.any()
                else "The depth image is empty. Is the camera covered, or too near to what it faces?"
            )
        return replace(frame, depth_m=depth_m)


def viewer_of(frame: Frame) -> Array:
    """The robot's base, else the camera, levelled: x forward, y left, z up."""
    if frame.map_from_base is not None:
        pose, forward = frame.map_from_base, frame.map_from_base[:2, 0]
    else:
        pose, forward = frame.map_from_camera, frame.map_from_camera[:2, 2]
        if np.hypot(*forward) < 0.2:  # looking straight down or up: the top or bottom of the image is ahead
            forward = pose[:2, 1] * np.sign(pose[2, 2])
    yaw = np.arctan2(forward[1], forward[0])
    viewer = np.eye(4)
    viewer[:2, :2] = [[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]]
    viewer[:3, 3] = pose[:3, 3]
    return viewer


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, so that the first real frame does not wait."""
    mapper = Mapper(Settings(memory_budget_mb=20))
    camera = Pinhole(64.0, 64.0, 31.5, 31.5, 64, 64)
    frame = Frame(np.zeros((64, 64, 3), np.uint8), np.ones((64, 64), np.float32), camera, np.eye(4), 0.0)
    for step in range(3):
        mapper.integrate(replace(frame, map_from_camera=np.eye(4) + 0.02 * step * np.eye(4, k=3)))
    mapper.agreement(frame)
    mapper.snapshot()
