import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ground3d_ros.backends.open_vocab.images import cropped, upright, widened
from ground3d_ros.backends.open_vocab.lifting import lift
from ground3d_ros.backends.open_vocab.vocabulary import BY_NAME, is_rival, split_compound


def mask_of(frame, box):
    return (frame.color == box[2]).all(axis=2)


def test_a_mask_that_spills_brings_no_floor(room):
    frame = room.frame(noise=np.random.default_rng(0))
    mask = mask_of(frame, room.crate)
    points, colors = lift(frame, ndimage.binary_dilation(mask, iterations=3))
    assert len(points) > 0.93 * mask.sum()
    assert (colors == room.crate[2]).all(axis=1).mean() > 0.97
    assert np.percentile(points[:, 0], 99.5) < 0.21


def test_the_wall_seen_through_a_handle_is_left_out(room):
    ring = [((0, y0, z0), (0.05, y1, z1), (9, 9, 9)) for y0, z0, y1, z1 in (
        (-0.2, 0.7, 0.2, 0.84), (-0.2, 0.96, 0.2, 1.1), (-0.2, 0.7, -0.06, 1.1), (0.06, 0.7, 0.2, 1.1)
    )]  # fmt: skip
    frame = room.frame(ring, room.pose(target=(0, 0, 0.9)))
    points, _ = lift(frame, ndimage.binary_fill_holes(mask_of(frame, ring[0])))
    assert len(points) > 5000
    assert points[:, 0].max() < 0.06


def test_a_flat_thing_is_not_cleaned_away_with_its_support(room):
    mat = ((-0.2, -0.2, 0), (0.2, 0.2, 0.001), (9, 9, 9))
    frame = room.frame([mat], noise=np.random.default_rng(0))
    assert len(lift(frame, mask_of(frame, mat))[0]) > 0.9 * mask_of(frame, mat).sum()


def test_a_mask_without_depth_has_no_points(room):
    frame = room.frame()
    mask = mask_of(frame, room.crate)
    frame.depth_m[ndimage.binary_erosion(mask)] = 0
    assert lift(frame, mask)[0].shape == (0, 3)


@pytest.mark.parametrize("roll_deg", [0, 30, 80, 180, -100])
def test_turning_and_cropping_a_frame_moves_no_point(room, roll_deg):
    pose = room.pose()
    pose[:3, :3] @= Rotation.from_euler("z", roll_deg, degrees=True).as_matrix()
    frame = cropped(upright(room.frame(pose=pose)), 11, 7, 220, 230, 2)
    assert -frame.map_from_camera[2, 1] > abs(frame.map_from_camera[2, 0])
    points = frame.points_in_map(*np.nonzero(mask_of(frame, room.crate))[::-1])
    assert len(points) > 500
    assert ((points > np.subtract(room.crate[0], 1e-4)) & (points < np.add(room.crate[1], 1e-4))).all()


@pytest.mark.parametrize(
    ("listed", "noun", "rivals"),
    [
        ("sofa", "couch", False),
        ("armchair", "chair", False),
        ("table", "coffee table", False),
        ("chair", "rocking chair", False),
        ("desk", "coffee table", True),
        ("computer monitor", "television", True),
        ("mug", "theremin", True),
    ],
)
def test_what_competes_with_a_noun(listed, noun, rivals):
    assert is_rival(BY_NAME[listed], noun) == rivals


def test_only_a_part_splits_from_its_compound():
    assert split_compound("drawer handle") == ("drawer", "handle")
    assert split_compound("tv stand") == split_compound("light switch") == split_compound("handle") == ("", "")


@pytest.mark.parametrize("pixels", [0, 1, 2, 5])
def test_widening_is_a_maximum_filter(pixels):
    for shape in (40, 30), (3, 50), (1, 1):
        mask = np.random.default_rng(pixels).random(shape) < 0.02
        assert (widened(mask, pixels) == ndimage.maximum_filter(mask, 2 * pixels + 1)).all()
