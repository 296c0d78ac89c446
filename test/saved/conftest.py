import pytest

from ground3d_ros.mapping.keeper import MapKeeper
from ground3d_ros.sensors.frame import Pinhole
from ground3d_ros.settings import Settings

CAMERA = Pinhole(130.0, 130.0, 79.5, 59.5, 160, 120)


@pytest.fixture(scope="session")
def frames(room):
    """Round a crate, from its corners, so that each view shows where the origin is."""
    eyes = [(-1.0, -1.0, 0.9), (1.0, -1.0, 0.9), (1.0, 1.0, 0.9), (-1.0, 1.0, 0.9)]
    return [room.frame(pose=room.pose(eye, (0, 0, 0.4)), stamp_s=10.0 * n, camera=CAMERA) for n, eye in enumerate(eyes)]


@pytest.fixture
def start(tmp_path):
    """Starts as the perception node does, always with the same maps folder."""

    def start(*frames, **settings):
        keeper = MapKeeper(Settings(**{"voxel_size_m": 0.04, "maps_folder": str(tmp_path / "maps"), **settings}))
        keeper.restore_autosave()
        for frame in frames:
            keeper.take(frame)
        return keeper

    return start
