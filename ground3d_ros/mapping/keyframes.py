"""Chooses the few frames that are worth understanding."""

import numpy as np

from ground3d_ros.sensors.frame import Frame


class Keyframes:
    def __init__(self, limit: int) -> None:
        self.frames: dict[int, Frame] = {}
        self.evicted = 0
        self._limit = limit
        self._last_id = 0

    def consider(self, frame: Frame) -> None:
        v, u = np.mgrid[8 : frame.camera.height : 16, 8 : frame.camera.width : 16].reshape(2, -1)
        valid = frame.depth_m[v, u] > 0
        points = frame.points_in_map(u[valid], v[valid])
        rays = points - frame.map_from_camera[:3, 3]
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        covered = np.zeros(len(points), bool)
        for keyframe in self.frames.values():
            column, row, depth_m = keyframe.project(points)
            inside = (depth_m > 0) & (column >= 0) & (row >= 0)
            inside &= (column < keyframe.camera.width) & (row < keyframe.camera.height)
            measured = keyframe.depth_m[np.where(inside, row, 0).astype(int), np.where(inside, column, 0).astype(int)]
            its_rays = points - keyframe.map_from_camera[:3, 3]
            alike = (its_rays * rays).sum(axis=1) > 0.7 * np.linalg.norm(its_rays, axis=1)
            covered |= inside & alike & (np.abs(measured - depth_m) < 0.05 + 0.03 * depth_m)
        if len(points) and covered.mean() < 0.7:
            self._last_id += 1
            self.frames[self._last_id] = frame
        if len(self.frames) > self._limit:
            del self.frames[next(iter(self.frames))]
            self.evicted += 1
