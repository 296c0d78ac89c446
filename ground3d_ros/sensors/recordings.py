"""Frames from any kind of recording."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError


def read_frames(source: Path | str, settings: Settings) -> Iterator[Frame]:
    folder = Path(source)
    if not (folder / "color").is_dir():
        raise Ground3dError(f"{folder} is not a frame folder.")
    k = np.loadtxt(folder / "intrinsics.txt").tolist()
    for index, path in enumerate(sorted((folder / "color").iterdir())):
        color = np.array(Image.open(path).convert("RGB"))
        depth_m = np.array(Image.open(folder / "depth" / f"{path.stem}.png"), np.float32) * np.float32(0.001)
        camera = Pinhole(k[0][0], k[1][1], k[0][2], k[1][2], color.shape[1], color.shape[0])
        yield Frame(color, depth_m, camera, np.loadtxt(folder / "pose" / f"{path.stem}.txt"), index / 30)
