"""A loop of 640x480 frames for a camera at 30 Hz, made from real frames that lie further apart.

Between two real frames the camera turns on the spot, which any frame can be redrawn for exactly.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation, Slerp

from examples.demo import write_motorcycle
from ground3d_ros.sensors.fixed_camera import levelled
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings

WIDTH, HEIGHT = 640, 480
STEP_RAD, STEP_M = np.radians(0.7), 0.012  # a frame's: 21 degrees and 0.36 m a second
PAN_RAD = np.radians(6)
MOST_FRAMES = 1200


def write_footage(source, folder):
    if source:
        real = list(read_frames(source, Settings()))
        stops = [(frame, frame.map_from_camera) for frame in real]
    else:
        frame = levelled(next(read_frames(write_motorcycle(folder / "motorcycle"), Settings(fixed_camera=True))))
        stops = [(frame, _panned(frame.map_from_camera, angle)) for angle in (-PAN_RAD, PAN_RAD)]
    old = stops[0][0].camera
    camera = replace(old, cx=(WIDTH - 1) / 2, cy=(HEIGHT - 1) / 2, width=WIDTH, height=HEIGHT)
    shots = [shot for pair in pairwise(stops) for shot in _between(*pair)][:MOST_FRAMES]
    colors, depths = (
        np.lib.format.open_memmap(folder / f"{name}.npy", "w+", kind, (len(shots), HEIGHT, WIDTH, *channels))
        for name, kind, channels in (("color", np.uint8, (3,)), ("depth", np.uint16, ()))
    )
    for index, (frame, pose) in enumerate(shots):
        colors[index], depths[index] = _turned(frame, pose, camera)
    np.save(folder / "poses.npy", [pose for _, pose in shots])
    np.save(folder / "lens.npy", [camera.fx, camera.fy, camera.cx, camera.cy])


def _panned(pose, angle_rad):
    panned = pose.copy()
    panned[:3, :3] = Rotation.from_euler("z", angle_rad).as_matrix() @ pose[:3, :3]
    return panned


def _between(first, second):
    turns = Rotation.from_matrix([first[1][:3, :3], second[1][:3, :3]])
    angle_rad, shift_m = (turns[0].inv() * turns[1]).magnitude(), np.linalg.norm((first[1] - second[1])[:3, 3])
    for share in np.linspace(0, 1, 1 + int(max(angle_rad / STEP_RAD, shift_m / STEP_M)), endpoint=False):
        frame = (first if share < 0.5 else second)[0]
        pose = frame.map_from_camera.copy()
        pose[:3, :3] = Slerp([0, 1], turns)(share).as_matrix()
        yield frame, pose


def _turned(frame, pose, camera):
    old_from_new = frame.map_from_camera[:3, :3].T @ pose[:3, :3]
    warp = _matrix(frame.camera) @ old_from_new @ np.linalg.inv(_matrix(camera))
    color, depth_m = (
        np.asarray(Image.fromarray(each).transform((WIDTH, HEIGHT), Image.PERSPECTIVE, (warp / warp[2, 2]).ravel()[:8]))
        for each in (frame.color, frame.depth_m)
    )
    old_z = warp[2, 0] * (np.arange(WIDTH) + 0.5) + warp[2, 1] * (np.arange(HEIGHT)[:, None] + 0.5) + warp[2, 2]
    return color, np.clip(np.rint(1000 * depth_m / old_z), 0, 65535)


def _matrix(camera):
    """Pillow puts a pixel's centre at one half."""
    return np.array([[camera.fx, 0, camera.cx + 0.5], [0, camera.fy, camera.cy + 0.5], [0, 0, 1]])
