"""The footprint of a box that the camera circles, in a map fused from jittering poses.

python -m benchmarks.jitter RECORDING LENGTH_M WIDTH_M      (the floor is at zero, and the box over 0.2 m tall)
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ground3d_ros.geometry.boxes import upright_box
from ground3d_ros.geometry.voxels import clusters
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array

RUNS, JITTER_M, JITTER_DEG = 30, 0.03, 2.0


def jittered(frame: Frame, rng: np.random.Generator) -> Frame:
    pose = frame.map_from_camera.copy()
    pose[:3, :3] = Rotation.from_euler("z", rng.normal(0, JITTER_DEG), degrees=True).as_matrix() @ pose[:3, :3]
    pose[:2, 3] += rng.normal(0, JITTER_M, 2)
    return replace(frame, map_from_camera=pose)


def footprint_m(frames: list[Frame], place: Array, reach_m: float) -> Array:
    mapper = Mapper(Settings())
    for frame in frames:
        mapper.integrate(frame)
    points = mapper.snapshot().points
    points = points[(points[:, 2] > 0.2) & (np.linalg.norm(points[:, :2] - place[:2], axis=1) < reach_m)]
    labels = clusters(points, 0.03)
    return upright_box(points[labels == np.bincount(labels).argmax()]).size[:2]


def main(recording: str, *sides_m: str) -> None:
    frames, true_m = list(read_frames(Path(recording), Settings())), np.array(sides_m, float)
    faced = [
        frame.points_in_map(np.array(frame.camera.width // 2), np.array(frame.camera.height // 2)) for frame in frames
    ]
    place = np.median(faced, axis=0)
    print(f"As recorded: {np.round(100 * (footprint_m(frames, place, true_m[0]) - true_m), 1)} cm off")
    runs = ([jittered(frame, rng) for frame in frames] for rng in map(np.random.default_rng, range(RUNS)))
    errors_cm = 100 * (np.array([footprint_m(run, place, true_m[0]) for run in runs]) - true_m)
    worse_cm = np.abs(errors_cm).max(axis=1)
    print(f"Jittered: both sides within 2 cm in {np.count_nonzero(worse_cm <= 2)} of {RUNS} runs", end="; ")
    print(f"the worse side {np.median(worse_cm):.1f} cm off at the median and {worse_cm.max():.1f} cm at most")
    print(f"Median error of the length and the width: {np.round(np.median(errors_cm, axis=0), 1)} cm")


if __name__ == "__main__":
    main(*sys.argv[1:])
