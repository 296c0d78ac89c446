"""Frame folders and TUM RGB-D folders."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ground3d_ros.sensors.calibration_files import read_intrinsics, read_lines, read_pose, read_rows
from ground3d_ros.sensors.cameras import Lens, resample
from ground3d_ros.sensors.fixed_camera import FIXED_HINT, levelled
from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.sensors.images import color_of_file, depth_of_file, in_metres
from ground3d_ros.sensors.transforms import TransformBuffer, TransformError
from ground3d_ros.sensors.turning import Turning
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array, Ground3dError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".webp")
FRAME_PERIOD_S = 1 / 30  # a frame folder has no stamps
TUM_DEPTH_UNIT_M = 1 / 5000
TUM_CAMERAS = {  # as published with the benchmark (Sturm et al., IROS 2012)
    "freiburg1": Pinhole(517.3, 516.5, 318.6, 255.3, 640, 480),
    "freiburg2": Pinhole(520.9, 521.0, 325.1, 249.7, 640, 480),
    "freiburg3": Pinhole(535.4, 539.2, 320.1, 247.6, 640, 480),
}


def read_frame_folder(folder: Path, settings: Settings) -> Iterator[Frame]:
    colors, depths = _by_stem(folder / "color", IMAGE_SUFFIXES), _by_stem(folder / "depth", IMAGE_SUFFIXES)
    poses = {} if settings.fixed_camera else _by_stem(folder / "pose", (".txt",))
    if not colors:
        raise Ground3dError(f"There are no images in {folder / 'color'}.")
    if not poses and len(colors) > 1 and not settings.fixed_camera:
        raise Ground3dError(f"There are no poses in {folder / 'pose'}. {FIXED_HINT}")
    for stem, path in colors.items():
        if stem not in depths or (poses and stem not in poses):
            missing = f"pose/{stem}.txt" if stem in depths else f"depth/{stem}.png"
            raise Ground3dError(f"{path} has no {folder / missing} to go with it.")
    camera = partial(read_intrinsics, folder / "intrinsics.txt")
    for index, (stem, path) in enumerate(colors.items()):
        pose = read_pose(poses[stem]) if poses else np.eye(4)
        if pose is not None:
            frame = _frame(path, depths[stem], settings.depth_unit_m, camera, pose, index * FRAME_PERIOD_S)
            yield frame if poses or settings.fixed_camera else levelled(frame)


def read_tum_folder(folder: Path, settings: Settings) -> Iterator[Frame]:
    colors, depths = _tum_list(folder / "rgb.txt"), _tum_list(folder / "depth.txt")
    trajectory = None if settings.fixed_camera else _tum_trajectory(folder / "groundtruth.txt")
    color_stamps_s = np.array([stamp_s for stamp_s, _ in colors])
    turning = Turning(settings.max_turn_rate_deg_s)
    for stamp_s, depth_path in depths:
        after = int(np.searchsorted(color_stamps_s, stamp_s))
        color_s, color_path = min(colors[max(after - 1, 0) : after + 1], key=lambda entry: abs(entry[0] - stamp_s))
        if abs(color_s - stamp_s) > settings.max_stamp_offset_s:
            continue
        try:
            pose = trajectory.lookup("world", "camera", stamp_s) if trajectory else np.eye(4)
        except TransformError:
            continue
        frame = _frame(color_path, depth_path, TUM_DEPTH_UNIT_M, partial(_tum_camera, folder), pose, stamp_s)
        yield turning.judged(frame)


def _frame(
    color_path: Path,
    depth_path: Path,
    unit_m: float,
    camera_of_size: Callable[[int, int], Pinhole],
    pose: Array,
    stamp_s: float,
) -> Frame:
    color = color_of_file(color_path.read_bytes(), str(color_path))
    depth_m = in_metres(depth_of_file(depth_path.read_bytes(), str(depth_path)), unit_m)
    depth_m[np.isinf(depth_m)] = 0
    camera = camera_of_size(color.shape[1], color.shape[0])
    depth_lens = Lens(camera).resized(depth_m.shape[1], depth_m.shape[0])
    return Frame(color, resample(depth_m, depth_lens, camera), camera, pose, stamp_s)


def _by_stem(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """In counting order: 2 comes before 10."""
    paths = [path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes]
    paths.sort(key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(24), path.stem), path.name))
    return {path.stem: path for path in paths}


def _tum_list(path: Path) -> list[tuple[float, Path]]:
    entries = []
    for number, line in read_lines(path):
        if not (match := re.fullmatch(r"(\d+\.?\d*)[\s,;]+(.+)", line)):
            raise Ground3dError(f"Line {number} of {path} is not a stamp and a file name.")
        entries.append((float(match[1]), path.parent / match[2].replace("\\", "/")))
    if not entries:
        raise Ground3dError(f"{path} lists no images.")
    return sorted(entries)


def _tum_trajectory(path: Path) -> TransformBuffer:
    if not path.is_file():
        raise Ground3dError(f"There are no poses: {path} is missing. {FIXED_HINT}")
    trajectory = TransformBuffer(horizon_s=math.inf)
    for row in sorted(read_rows(path)):
        if len(row) != 8:
            raise Ground3dError(f"{path} has a row of {len(row)} numbers; it needs: stamp tx ty tz qx qy qz qw.")
        trajectory.add_values("world", "camera", row[0], tuple(row[1:]), static=False)
    return trajectory


def _tum_camera(folder: Path, width: int, height: int) -> Pinhole:
    if (folder / "intrinsics.txt").is_file():
        return read_intrinsics(folder / "intrinsics.txt", width, height)
    for name, camera in TUM_CAMERAS.items():
        if name in folder.resolve().name:
            return Lens(camera).resized(width, height).pinhole
    raise Ground3dError(f"The name of {folder} does not say which TUM camera took it. Add an intrinsics.txt to it.")
