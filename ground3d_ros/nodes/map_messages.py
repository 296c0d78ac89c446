"""Map changes and occupancy grids as messages and back, with nothing lost."""

import array
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import safetensors.numpy
from nav_msgs.msg import MapMetaData, OccupancyGrid
from std_msgs.msg import Header

from ground3d_ros import msg
from ground3d_ros.mapping.changes import MapChange
from ground3d_ros.mapping.understanding import Understanding, fingerprint
from ground3d_ros.nodes.messages import depth_message, image_message, pose_message, read_pose
from ground3d_ros.planning.occupancy import Grid
from ground3d_ros.sensors.frame import Frame, Pinhole
from ground3d_ros.sensors.images import decode_color, decode_depth
from ground3d_ros.types import Array, Ground3dError

# DDS keeps a buffer of the largest size that it has sent, and a loop closure moves every keyframe at once.
MOST_PICTURES = 4  # keyframes with their pixels in one message
MOST_ARRAYS = 64
MAX_MAKER_CHARS = 200


def change_message(change: MapChange, header: Header, problem: str) -> msg.MapChange:
    has_pixels = len(change.new_keyframes) <= MOST_PICTURES
    return msg.MapChange(
        header=header,
        problem=problem,
        epoch=change.epoch,
        base_revision=change.base_revision,
        revision=change.revision,
        block_keys=_sequence("q", change.block_keys),
        block_sizes=_sequence("i", change.block_sizes),
        block_seen_s=_sequence("d", change.block_seen_s),
        points=_sequence("f", change.points),
        colors=_sequence("B", change.colors),
        normals=_sequence("f", change.normals),
        keyframe_ids=list(change.keyframe_ids),
        new_keyframes=[keyframe_message(number, frame, has_pixels) for number, frame in change.new_keyframes.items()],
        voxel_size_m=change.voxel_size_m,
        map_from_viewer=np.ravel(change.map_from_viewer).astype(float),
        stamp_s=float(change.stamp_s),
        up_is_estimated=change.up_is_estimated,
        evicted_keyframes=change.evicted_keyframes,
    )


def read_change(message: msg.MapChange, pictures: Mapping[int, Frame] | None = None) -> MapChange:
    """A keyframe that came without pixels takes those of its fingerprint from `pictures`, or is left out."""
    keyframes = {}
    for each in message.new_keyframes:
        if each.color.data:
            keyframes[each.id] = read_keyframe(each)
        elif known := (pictures or {}).get(each.fingerprint):
            keyframes[each.id] = replace(known, **_placement(each, known.camera.width, known.camera.height))
    return MapChange(
        epoch=message.epoch,
        base_revision=message.base_revision,
        revision=message.revision,
        block_keys=np.frombuffer(message.block_keys, np.int64),
        block_sizes=np.frombuffer(message.block_sizes, np.int32),
        block_seen_s=np.frombuffer(message.block_seen_s, np.float64),
        points=np.frombuffer(message.points, np.float32).reshape(-1, 3),
        colors=np.frombuffer(message.colors, np.uint8).reshape(-1, 3),
        normals=np.frombuffer(message.normals, np.float32).reshape(-1, 3),
        keyframe_ids=tuple(message.keyframe_ids),
        new_keyframes=keyframes,
        voxel_size_m=message.voxel_size_m,
        map_from_viewer=message.map_from_viewer.reshape(4, 4),
        stamp_s=message.stamp_s,
        up_is_estimated=message.up_is_estimated,
        evicted_keyframes=message.evicted_keyframes,
    )


def keyframe_message(number: int, frame: Frame, has_pixels: bool = True) -> msg.Keyframe:
    message = msg.Keyframe(
        id=number,
        fingerprint=fingerprint(frame),
        stamp_s=float(frame.stamp_s),
        intrinsics=frame.camera.values,
        map_from_camera=np.ravel(frame.map_from_camera).astype(float),
    )
    if has_pixels:
        message.color, message.depth = image_message(Header(), frame.color), depth_message(Header(), frame)
    return message


def read_keyframe(message: msg.Keyframe) -> Frame:
    depth_m = decode_depth(message.depth)
    open_space = np.isinf(depth_m)
    return Frame(
        color=decode_color(message.color),
        depth_m=np.where(open_space, 0, depth_m),
        open_space=open_space if open_space.any() else None,
        **_placement(message, message.color.width, message.color.height),
    )


def _placement(message: msg.Keyframe, width: int, height: int) -> dict[str, Any]:
    fx, fy, cx, cy = message.intrinsics.tolist()
    camera, pose = Pinhole(fx, fy, cx, cy, width, height), message.map_from_camera.reshape(4, 4)
    return {"camera": camera, "map_from_camera": pose, "stamp_s": message.stamp_s}


def understanding_message(kept: Understanding) -> msg.Understanding:
    packed = safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in kept.arrays.items()})
    return msg.Understanding(fingerprint=kept.fingerprint, maker=kept.maker, arrays=array.array("B", packed))


def read_understanding(message: msg.Understanding) -> Understanding:
    try:
        arrays = safetensors.numpy.load(message.arrays.tobytes())
    except Exception as error:  # safetensors and NumPy raise many kinds
        raise Ground3dError(f"A keyframe's understanding cannot be read: {error}") from error
    # The names go into saved maps.
    plain = all(re.fullmatch(r"\w{1,64}", name, re.ASCII) for name in arrays)
    if not (plain and len(arrays) <= MOST_ARRAYS and 0 < len(message.maker) <= MAX_MAKER_CHARS):
        raise Ground3dError(f"A keyframe's understanding needs a maker, and up to {MOST_ARRAYS} arrays named plainly.")
    return Understanding(message.fingerprint, message.maker, arrays)


def grid_message(grid: Grid, header: Header) -> OccupancyGrid:
    height, width = grid.cells.shape
    info = MapMetaData(resolution=grid.cell_m, width=width, height=height, origin=pose_message(grid.map_from_grid))
    return OccupancyGrid(header=header, info=info, data=_sequence("b", grid.cells))


def read_grid(message: OccupancyGrid, map_from_frame: Array) -> Grid:
    info = message.info
    if not (0.001 <= info.resolution <= 10 and 0 < len(message.data) == info.width * info.height):
        raise Ground3dError(
            f"It has {len(message.data)} cells for {info.width} by {info.height} of {info.resolution:g} m."
        )
    map_from_grid = map_from_frame @ read_pose(info.origin)
    if not (map_from_grid[2, 2] > 0.99 and np.isfinite(map_from_grid).all()):
        raise Ground3dError("It is not level.")
    return Grid(np.frombuffer(message.data, np.int8).reshape(info.height, info.width), info.resolution, map_from_grid)


def _sequence(typecode: str, values: Array) -> array.array:
    """rclpy takes an `array.array` whole, and anything else element by element."""
    return array.array(typecode, np.asarray(values, typecode).tobytes())
