"""Frames from any kind of recording."""

from collections.abc import Iterator
from pathlib import Path

from ground3d_ros.sensors.bare_clouds import BareCloud, open_cloud_file
from ground3d_ros.sensors.cloud_files import CLOUD_SUFFIXES
from ground3d_ros.sensors.compiling import announce_compiling
from ground3d_ros.sensors.folders import read_frame_folder, read_tum_folder
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError

BAG_SUFFIXES = (".bag", ".mcap", ".db3")


def read_frames(source: Path | str, settings: Settings) -> Iterator[Frame]:
    """At least one frame, or a `Ground3dError`. A bare cloud gives rendered views."""
    recording = open_recording(source, settings)
    return iter(recording.views) if isinstance(recording, BareCloud) else recording


def open_recording(source: Path | str, settings: Settings) -> Iterator[Frame] | BareCloud:
    announce_compiling()
    try:
        path = _resolved(Path(source).expanduser())
        if path.is_file() and path.suffix.lower() in CLOUD_SUFFIXES:
            opened = open_cloud_file(path, settings)
            return opened if isinstance(opened, BareCloud) else iter([opened])
        if (path / "color").is_dir():
            return _checked(read_frame_folder(path, settings), path)
        if (path / "rgb.txt").is_file():
            return _steady(_checked(read_tum_folder(path, settings), path))
        if path.suffix in BAG_SUFFIXES or (path / "metadata.yaml").is_file():
            from ground3d_ros.sensors.bags import read_bag  # rosbags is slow to import

            return _steady(read_bag(path, settings))
    except OSError as error:
        raise _unreadable(error) from error
    raise Ground3dError(
        f"{path} is not a recording. Give a folder with color/, depth/ and intrinsics.txt, a TUM folder, "
        "a ROS bag, or one PLY or PCD file."
    )


def _resolved(path: Path) -> Path:
    """A folder that holds just one cloud or bag stands for it."""
    path.stat()
    if not path.is_dir() or any((path / marker).exists() for marker in ("color", "rgb.txt", "metadata.yaml")):
        return path
    files = [file for file in path.glob("[!.]*") if file.suffix.lower() in CLOUD_SUFFIXES + BAG_SUFFIXES]
    return files[0] if len(files) == 1 else path


def _checked(frames: Iterator[Frame], folder: Path) -> Iterator[Frame]:
    try:
        if not (first := next(frames, None)):
            raise Ground3dError(f"No colour image of {folder} has both depth and a valid pose at its time.")
        yield first
        yield from frames
    except OSError as error:
        raise _unreadable(error) from error


def _steady(frames: Iterator[Frame]) -> Iterator[Frame]:
    return (frame for frame in frames if not frame.turns_fast)


def _unreadable(error: OSError) -> Ground3dError:
    return Ground3dError(f"Cannot read {error.filename}: {error.strerror}.")
