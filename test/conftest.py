import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ground3d_ros.sensors.frame import Frame, Pinhole, looking_at


@pytest.fixture(scope="session", autouse=True)
def own_data_home(tmp_path_factory):
    """No test restores the user's autosave, or replaces it."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data_home"))


@pytest.fixture(scope="module", autouse=True)
def one_thread(request):
    """spconv is wrong with more, training repeats exactly only on as many, and tiny models gain nothing from them."""
    if request.path.parent.name in ("papers", "training"):
        import torch

        request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
        torch.set_num_threads(1)


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which are not ours to ship."""
    folder = os.environ.get("GROUND3D_TEST_DATA")
    if not folder:
        pytest.skip("set GROUND3D_TEST_DATA to the folder of real recordings")
    return Path(folder)


class Room:
    """Walls 2 m from the origin. A box is its lowest corner, its highest, and a colour."""

    camera = Pinhole(260.0, 260.0, 159.5, 119.5, 320, 240)
    crate = ((-0.2, -0.15, 0.0), (0.2, 0.15, 0.3), (200, 20, 20))
    mug = ((-0.04, -0.44, 0.0), (0.04, -0.36, 0.1), (20, 20, 200))

    def pose(self, eye=(-1.2, 0.0, 0.9), target=(0.0, 0.0, 0.1)):
        return looking_at(eye, target)

    def orbit(self, steps):
        return [self.pose((1.2 * np.cos(a), 1.2 * np.sin(a), 0.9)) for a in np.arange(steps) * 2 * np.pi / steps]

    def frame(self, boxes=(crate,), pose=None, stamp_s=0.0, camera=camera, noise=None, rays=None):
        pose = self.pose() if pose is None else pose
        v, u = np.indices((camera.height, camera.width))
        rays = (camera.back_project(u, v, np.ones(u.shape)) if rays is None else rays) @ pose[:3, :3].T + 1e-12
        eye = pose[:3, 3]
        depth = np.maximum(([-2, -2, 0] - eye) / rays, ([2, 2, 2.5] - eye) / rays).min(axis=-1)
        hit = eye + rays * depth[..., None] + 0.003
        tiles = np.floor(hit / 0.17) @ [12.9898, 78.233, 37.719]
        color = np.repeat((np.sin(tiles) * 437.585 % 1 * 150 + 60)[..., None], 3, axis=-1).astype(np.uint8)
        for low, high, tint in boxes:
            one, other = (low - eye) / rays, (high - eye) / rays
            near, far = np.minimum(one, other).max(axis=-1), np.maximum(one, other).min(axis=-1)
            front = (near < far) & (near > 0) & (near < depth)
            depth[front], color[front] = near[front], tint
        if noise:
            depth += noise.normal(0, 0.002, depth.shape) * depth**2
        return Frame(color, depth.astype(np.float32), camera, pose, stamp_s)

    def within(self, points, box, margin=0.015):
        """Flags the points on a box, leaving out the floor."""
        return ((points > np.subtract(box[0], margin)) & (points < np.add(box[1], margin))).all(axis=1) & (
            points[:, 2] > 0.015
        )

    def shown(self, frame, box):
        v, u = np.nonzero(frame.depth_m)
        return int(self.within(frame.points_in_map(u, v), box).sum())


@pytest.fixture(scope="session")
def room():
    return Room()


@pytest.fixture
def random_pose():
    rng = np.random.default_rng(0)

    def make():
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.normal(size=3)
        return pose

    return make


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share costly fixtures, so one worker runs them all. The longest folders start first."""
    items.sort(key=lambda item: item.path.parent.name not in ("nodes", "open_vocab", "papers"))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
