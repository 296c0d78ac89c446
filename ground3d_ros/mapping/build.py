"""The map of a whole recording, in one call."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from ground3d_ros.mapping.mapper import Mapper, viewer_of
from ground3d_ros.mapping.saved import SavedMap
from ground3d_ros.mapping.snapshot import Snapshot, new_epoch
from ground3d_ros.sensors.bare_clouds import BareCloud
from ground3d_ros.sensors.recordings import open_recording
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError


def build_map(source: Path | str, settings: Settings, progress: bool = False) -> Snapshot:
    return map_recording(source, settings, progress).snapshot


def map_recording(source: Path | str, settings: Settings, progress: bool = False) -> SavedMap:
    """With the voxels, so that it can be saved and mapped on."""
    recording = open_recording(source, settings)
    if isinstance(recording, BareCloud):
        return SavedMap(_snapshot_of_cloud(recording))
    mapper = Mapper(settings)
    for frame in tqdm(recording, "Mapping", unit=" frames", disable=not progress, leave=False):
        mapper.integrate(frame)
    if mapper.fixed_camera.is_moving or mapper.fixed_camera.moves:
        raise Ground3dError(f"The camera moves in {source}, but fixed_camera is set. A moving camera needs poses.")
    if not mapper.revision:
        raise Ground3dError(f"No frame of {source} could be fused. {mapper.problem}")
    snapshot = mapper.snapshot()
    if not len(snapshot.points):
        raise Ground3dError(
            f"{source} shows no surface between {settings.min_depth_m:g} m and {settings.max_depth_m:g} m from the "
            "camera. Check depth_unit_m and max_depth_m."
        )
    return SavedMap(snapshot, mapper.state())


def _snapshot_of_cloud(cloud: BareCloud) -> Snapshot:
    """The points are the surface already; fusing pictures of them would only lose some."""
    return Snapshot(
        epoch=new_epoch(),
        revision=1,
        points=cloud.points,
        colors=cloud.colors,
        normals=cloud.normals,
        voxel_size_m=cloud.spacing_m,
        keyframes=dict(enumerate(cloud.views, 1)),
        map_from_viewer=viewer_of(cloud.views[0]),
        stamp_s=0.0,
        seen_s=np.zeros(len(cloud.points)),
        views_are_drawn=True,
    )
