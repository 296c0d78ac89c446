"""Frames in; snapshots and changes out."""

import secrets
import threading

import numpy as np

from ground3d_ros.mapping.blocks import REACH, SIDE
from ground3d_ros.mapping.changes import MapChange
from ground3d_ros.mapping.keyframes import Keyframes
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.mapping.surface import Surface
from ground3d_ros.mapping.volume import Volume
from ground3d_ros.sensors.fixed_camera import FixedCamera
from ground3d_ros.sensors.frame import Frame, Pinhole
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
            self._volume = Volume(self._settings)
            self._keyframes = Keyframes(self._settings.max_keyframes, self._settings.max_depth_m)
            self._keyframe_revisions: dict[int, int] = {}
            self._surface = Surface()
            self._history: list[tuple[int, Array]] = [(0, self._surface.keys)]  # revision, blocks changed up to it
            self._map_from_viewer, self._stamp_s = np.eye(4), 0.0
            self._up_is_estimated = False

    @property
    def evicted_blocks(self) -> int:
        return self._volume.evicted_blocks

    def integrate(self, frame: Frame) -> bool:
        """False if the frame was not fused; `problem` then says why."""
        with self._lock:
            try:
                self._check(frame)
                if self._settings.fixed_camera:
                    moves, frame = self.fixed_camera.moves, self.fixed_camera.place(frame)
                    if self.fixed_camera.moves > moves:
                        self._clear()
            except Ground3dError as error:
                self.problem = str(error)
                return False
            self.problem = ""
            self.revision += 1
            self._volume.integrate(frame)
            self._keyframes.consider(frame)
            known = self._keyframe_revisions
            self._keyframe_revisions = {number: known.get(number, self.revision) for number in self._keyframes.frames}
            self._map_from_viewer, self._stamp_s = viewer_of(frame), frame.stamp_s
            self._up_is_estimated = frame.up_is_estimated
            return True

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

    def _check(self, frame: Frame) -> None:
        shape = (frame.camera.height, frame.camera.width)
        if frame.depth_m.shape != shape or frame.color.shape != (*shape, 3):
            raise Ground3dError(f"Colour {frame.color.shape}, depth {frame.depth_m.shape} and camera {shape} differ.")
        limit_m = REACH * SIDE * self._settings.voxel_size_m / 2
        if not np.abs(frame.map_from_camera).max() < limit_m:
            raise Ground3dError(f"The camera's pose is not within {limit_m:.0f} m of the map's origin.")
        if not frame.depth_m[::4, ::4].any() and frame.open_space is None:
            raise Ground3dError("The depth image is empty. Is the camera covered, or too near to what it faces?")


def new_epoch() -> int:
    """Random, so that a restarted process never repeats one."""
    return 1 + secrets.randbits(62)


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
    mapper = Mapper(Settings(voxel_budget_mb=8))
    camera = Pinhole(64.0, 64.0, 31.5, 31.5, 64, 64)
    for _ in range(2):
        mapper.integrate(Frame(np.zeros((64, 64, 3), np.uint8), np.ones((64, 64), np.float32), camera, np.eye(4), 0.0))
    mapper.snapshot()
