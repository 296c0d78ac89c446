"""Fusion beside Open3D's VoxelBlockGrid, frame by frame in one run, and then at ten times the size.

Usage: python benchmarks/fusion.py RECORDING. Both get one thread, and times are CPU time.
"""

import os
import sys
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
import open3d as o3d
from scipy.spatial import cKDTree

from ground3d_ros.mapping.fusion import TRUNCATION
from ground3d_ros.mapping.mapper import Mapper, warm_up
from ground3d_ros.mapping.volume import Volume
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings

SETTINGS = Settings(voxel_size_m=0.01, max_depth_m=4.0)
SNAPSHOT_PERIOD = 10
ROOM_M = 10.0


class Peer:
    def __init__(self, side):
        kinds = [o3d.core.float32, o3d.core.uint16, o3d.core.uint16]
        fields = ["tsdf", "weight", "color"]
        self.grid = o3d.t.geometry.VoxelBlockGrid(
            fields, kinds, [1, 1, 3], SETTINGS.voxel_size_m, side, 2**24 // side**3
        )

    def integrate(self, depth, color, intrinsic, extrinsic):
        limits = 1000.0, SETTINGS.max_depth_m, TRUNCATION
        blocks = self.grid.compute_unique_block_coordinates(depth, intrinsic, extrinsic, *limits)
        self.grid.integrate(blocks, depth, color, intrinsic, intrinsic, extrinsic, *limits)

    def points(self, least_weight=0.5):
        return self.grid.extract_point_cloud(least_weight).point.positions.numpy()


def peer_input(frame):
    # Open3D rounds a projected voxel down to its pixel, so in its terms a pixel's centre lies at one half.
    camera = replace(frame.camera, cx=frame.camera.cx + 0.5, cy=frame.camera.cy + 0.5)
    return (
        o3d.t.geometry.Image(np.rint(frame.depth_m * 1000).astype(np.uint16)),
        o3d.t.geometry.Image(frame.color),
        o3d.core.Tensor([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1.0]]),
        o3d.core.Tensor(np.linalg.inv(frame.map_from_camera)),
    )


def compare(frames):
    mapper, volume, peers = Mapper(SETTINGS), Volume(SETTINGS), {side: Peer(side) for side in (4, 8, 16)}
    times_ms = defaultdict(list)

    def timed(name, call, *arguments):
        start_s = time.process_time()
        call(*arguments)
        times_ms[name].append(1000 * (time.process_time() - start_s))

    for number, frame in enumerate(frames, 1):
        if is_due := number % SNAPSHOT_PERIOD == 0:
            mapper.snapshot()
        timed(("fuse", 0), volume.integrate, frame)
        timed(("all", 0), mapper.integrate, frame)
        for side, peer in peers.items():
            timed(("fuse", side), peer.integrate, *peer_input(frame))
        if is_due:
            timed(("snapshot", 0), mapper.snapshot)
            for side, peer in peers.items():
                timed(("snapshot", side), peer.points)
    for name, ours, theirs in (
        ("fuse and clear", "fuse", "fuse"),
        ("the same with checks, pose tracking and keyframes", "all", "fuse"),
        ("snapshot", "snapshot", "snapshot"),
    ):
        ours_ms = np.median(times_ms[ours, 0])
        peer_ms, side = min((np.median(times_ms[theirs, side]), side) for side in peers)
        print(f"{name}: {ours_ms:.1f} ms; Open3D (blocks of {side}) {peer_ms:.1f} ms; {peer_ms / ours_ms:.1f}x faster")
    ours, theirs = mapper.snapshot().points, peers[8].points()
    for name, first, second in (
        ("ours and Open3D's", ours, theirs),
        ("ours and Open3D's default, of voxels seen over 3 times", ours, peers[8].points(3.0)),
        ("Open3D's own with blocks of 8 and of 4", theirs, peers[4].points()),
    ):
        pairs = (first, second), (second, first)
        shares = [np.mean(cKDTree(b).query(a)[0] <= SETTINGS.voxel_size_m) for a, b in pairs]
        print(f"surfaces within a voxel of each other, {name}: {shares[0]:.1%} and {shares[1]:.1%}")


def lap_ms(mapper, frames, shift_m=0.0):
    """The mean time of a frame, with the recording moved along x."""
    shift = np.eye(4) + shift_m * np.eye(4, k=3)
    moved = [replace(frame, map_from_camera=shift @ frame.map_from_camera) for frame in frames]
    start_s = time.process_time()
    assert all(map(mapper.integrate, moved))
    return 1000 * (time.process_time() - start_s) / len(frames)


def scale(frames):
    """The tenth lap of one room, and the tenth of ten rooms in a row, each beside a first lap run just before it."""
    roomy = replace(SETTINGS, memory_budget_mb=4000, max_keyframes=200)  # so that nothing is evicted
    for name, step_m in (("ten times the frames", 0.0), ("ten times the floor area", ROOM_M)):
        small, large = Mapper(roomy), Mapper(roomy)
        for lap in range(9):
            lap_ms(large, frames, lap * step_m)
        small_ms, large_ms = lap_ms(small, frames), lap_ms(large, frames, 9 * step_m)
        sizes_mb = [(each.voxel_bytes + each.keyframe_bytes) / 2**20 for each in (small, large)]
        surface = len(large.snapshot().points) / len(small.snapshot().points)
        assert not large.evicted_blocks and not large.evicted_keyframes
        print(
            f"{name}: {large_ms:.1f} ms a frame against {small_ms:.1f} ms, {large_ms / small_ms:.2f}x; "
            f"{sizes_mb[1]:.0f} MB against {sizes_mb[0]:.0f} MB, {sizes_mb[1] / sizes_mb[0]:.1f}x "
            f"for {surface:.1f}x the surface"
        )


def main(recording):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Open3D sizes its thread pool by this
    warm_up()
    frames = list(read_frames(recording, SETTINGS))
    compare(frames)
    scale(frames)


if __name__ == "__main__":
    main(sys.argv[1])
