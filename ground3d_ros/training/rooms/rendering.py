"""A room as a depth camera sees it, through MuJoCo's ray caster."""

from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.training.rooms.arranging import Room
from ground3d_ros.training.rooms.catalog import paint
from ground3d_ros.types import Array

WIDTH_PX, HEIGHT_PX = 256, 192
ROOM_HEIGHT_M = 2.6
FLOORS = ((140, 130, 120), (175, 150, 115), (95, 95, 100), (190, 185, 175))
FOCAL_BASELINE_PX_M = 43.5  # a Kinect's; its disparity comes in eighths of a pixel
SHAPES = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "ellipsoid": mujoco.mjtGeom.mjGEOM_ELLIPSOID,
}


@dataclass(frozen=True, eq=False)
class Shot:
    frame: Frame
    objects: Array  # (H, W) an index into the room's things, or -1
    parts: Array  # (H, W) an index into `Stage.parts`, or -1


class Stage:
    def __init__(self, room: Room, rng: Generator) -> None:
        self.parts: list[tuple[int, str]] = []  # the thing and the part's name
        spec, rows = mujoco.MjSpec(), []
        shell, wall = np.array([*room.half_m, ROOM_HEIGHT_M / 2]), rng.uniform(170, 225) + rng.normal(0, 8, 3)
        for outward in np.vstack([np.eye(3), -np.eye(3)]):
            spec.worldbody.add_geom(type=SHAPES["box"], size=shell, pos=2 * shell * outward + (0, 0, shell[2]))
            rows.append((*(rng.choice(FLOORS) + rng.normal(0, 6, 3) if outward[2] < 0 else wall), -1, -1))
        for index, thing in enumerate(room.things):
            turn = np.roll(Rotation.from_matrix(thing.rotation).as_quat(), 1)
            body, colors = spec.worldbody.add_body(pos=thing.foot_m, quat=turn), dict[str, Array]()
            for solid in thing.kind.build(rng, *thing.size_m):
                half_m = np.array(solid.size_m) / 2
                size = (half_m[0], half_m[2], 0) if solid.shape == "cylinder" else half_m
                body.add_geom(type=SHAPES[solid.shape], size=size, pos=solid.center_m)
                if solid.part and (index, solid.part) not in self.parts:
                    self.parts.append((index, solid.part))
                color = colors.setdefault(solid.material, paint(solid.material, rng))
                rows.append((*color, index, self.parts.index((index, solid.part)) if solid.part else -1))
        self._model, self._geoms = spec.compile(), np.array(rows)
        self._data = mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)

    def shoot(self, map_from_camera: Array, rng: Generator) -> Shot:
        focal_px = rng.uniform(0.72, 0.9) * WIDTH_PX
        camera = Pinhole(focal_px, focal_px, (WIDTH_PX - 1) / 2, (HEIGHT_PX - 1) / 2, WIDTH_PX, HEIGHT_PX)
        v, u = np.mgrid[:HEIGHT_PX, :WIDTH_PX]
        rays = camera.back_project(u, v, np.ones(u.shape)) @ map_from_camera[:3, :3].T
        geoms, depth_m, normals = np.empty(u.shape, np.int32), np.empty(u.shape), np.empty(rays.shape)
        eye, results = map_from_camera[:3, 3].copy(), (geoms.ravel(), depth_m.ravel(), normals.ravel())
        mujoco.mj_multiRay(self._model, self._data, eye, rays.ravel(), None, True, -1, *results, u.size, 20.0)

        light = rng.normal((0, 0, 1), 0.5)
        shade = rng.uniform(0.85, 1.1) * (0.78 + 0.22 * normals @ light / np.linalg.norm(light))
        blotches = ndimage.zoom(rng.normal(1, 0.04, (HEIGHT_PX // 16, WIDTH_PX // 16)), 16, order=1)
        color = self._geoms[geoms, :3] * (shade * blotches)[..., None] + rng.normal(0, 3, rays.shape)
        facing = np.abs((normals * rays).sum(axis=-1)) / np.linalg.norm(rays, axis=-1)
        frame = Frame(color.clip(0, 255).astype(np.uint8), _sensed(depth_m, facing, rng), camera, map_from_camera, 0.0)
        return Shot(frame, self._geoms[geoms, 3].astype(np.int16), self._geoms[geoms, 4].astype(np.int16))


def _sensed(depth_m: Array, facing: Array, rng: Generator) -> Array:
    """Noisy, stepped disparity, with holes at grazing angles and at edges."""
    disparity = FOCAL_BASELINE_PX_M / depth_m + ndimage.gaussian_filter(rng.normal(0, 0.15, depth_m.shape), 1)
    at_edge = ndimage.maximum_filter(depth_m, 2) - depth_m > 0.1
    lost = (facing < 0.08) | (at_edge & (rng.random(depth_m.shape) < 0.3))
    return np.where(lost, 0, FOCAL_BASELINE_PX_M * 8 / np.rint(disparity * 8)).astype(np.float32)
