"""The map of a whole recording, in one call."""

from pathlib import Path

from tqdm import tqdm

from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError


def build_map(source: Path | str, settings: Settings, progress: bool = False) -> Snapshot:
    mapper = Mapper(settings)
    for frame in tqdm(read_frames(source, settings), "Mapping", unit=" frames", disable=not progress, leave=False):
        mapper.integrate(frame)
    if not mapper.revision:
        raise Ground3dError(f"No frame of {source} could be fused. {mapper.problem}")
    return mapper.snapshot()
