"""A camera without poses: levels it by a plane in view, and notices when it moves."""

from dataclasses import replace

import numpy as np
from PIL import Image

from ground3d_ros.geometry.planes import find_support, levelled_pose
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array, Ground3dError

TILES, TILE_SIDE = (6, 8), 20
TEXTURED = 1.5  # grey levels from pixel to pixel; sensor noise stays under it at this size
CORNERED = 0.02  # of at most 0.25, when edges run every way
LEAST_STILL_SHARE = 0.4  # the rest of the view may be things that move
SETTLING_FRAMES = 15
FIXED_HINT = "If the camera never moves, set fixed_camera:=true (--fixed-camera on the command line)."


def levelled(frame: Frame) -> Frame:
    step = max(round(np.sqrt(frame.depth_m.size / 5000)), 1)
    v, u = np.mgrid[: frame.camera.height : step, : frame.camera.width : step]
    pose = levelled_pose(*find_support(frame.camera.back_project(u, v, frame.depth_m[v, u])))
    return replace(frame, map_from_camera=pose, map_from_base=None, up_is_estimated=True)


def is_same_view(one: Frame, other: Frame) -> bool:
    return _Glimpse(one).matches(_Glimpse(other))


class FixedCamera:
    def __init__(self) -> None:
        self.moves = 0  # times that it has come to rest in a new place
        self.is_moving = False
        self._home: tuple[_Glimpse, Array] | None = None
        self._stop: _Glimpse | None = None
        self._frames_at_stop = 0

    def expect(self, keyframe: Frame) -> None:
        """Go on from a saved map's view and pose."""
        self._home = _Glimpse(keyframe), keyframe.map_from_camera

    def place(self, frame: Frame) -> Frame:
        """The frame with its pose. Raises while the camera is away from where it was levelled and not at rest."""
        glimpse = _Glimpse(frame)
        self.is_moving = bool(self._home and not glimpse.matches(self._home[0]))
        if not self.is_moving:
            self._stop = None
        elif self._stop and glimpse.matches(self._stop):
            self._frames_at_stop += 1
            if self._frames_at_stop >= SETTLING_FRAMES:
                self._home, self._stop, self.is_moving = None, None, False
                self.moves += 1
        else:
            self._stop, self._frames_at_stop = glimpse, 1
        if self.is_moving:
            raise Ground3dError(
                "The camera has moved or is blocked, but fixed_camera is set. The map starts anew when the view is "
                "at rest; a camera that moves needs poses."
            )
        self._home = self._home or (glimpse, levelled(frame).map_from_camera)
        return replace(frame, map_from_camera=self._home[1], map_from_base=None, up_is_estimated=True)


class _Glimpse:
    """A small picture in tiles. Depth alone would miss a slide along a wall, and colour alone a bare room."""

    def __init__(self, frame: Frame) -> None:
        size = TILES[1] * TILE_SIDE, TILES[0] * TILE_SIDE
        grey = np.asarray(Image.fromarray(frame.color).convert("L").resize(size, Image.Resampling.BOX), np.float32)
        self._edges = np.hstack([_tiled(np.gradient(grey, axis=axis)) for axis in (0, 1)])
        across, down = np.hsplit(self._edges, 2)
        xx, yy, xy = ((a * b).mean(axis=1) for a, b in ((across, across), (down, down), (across, down)))
        # A straight edge looks the same after a move along it.
        self._has_corners = xx * yy - xy**2 > CORNERED * (xx + yy) ** 2
        self._depth_m = _tiled(np.asarray(Image.fromarray(frame.depth_m).resize(size, Image.Resampling.NEAREST)))
        nearest_m = np.where(self._depth_m > 0, self._depth_m, np.inf).min(axis=1)
        self._stepped = self._depth_m.max(axis=1) > 1.25 * nearest_m

    def matches(self, other: "_Glimpse") -> bool:
        both = (self._depth_m > 0) & (other._depth_m > 0)
        agree = both & (np.abs(self._depth_m - other._depth_m) < 0.01 + 0.02 * self._depth_m)
        ours, theirs = (np.sqrt(np.mean(each._edges**2, axis=1)) for each in (self, other))
        textured = np.minimum(ours, theirs) > TEXTURED
        alike = np.mean(self._edges * other._edges, axis=1) > 0.7 * ours * theirs
        stepped = self._stepped & other._stepped
        votes = np.concatenate(
            [alike[textured & (self._has_corners | ~alike)], (agree.sum(axis=1) > 0.85 * both.sum(axis=1))[stepped]]
        )
        if len(votes) >= 4 and votes.mean() < LEAST_STILL_SHARE:
            return False
        return bool(agree.sum() >= LEAST_STILL_SHARE * both.sum())


def _tiled(image: Array) -> Array:
    return image.reshape(TILES[0], TILE_SIDE, TILES[1], TILE_SIDE).swapaxes(1, 2).reshape(-1, TILE_SIDE**2)
