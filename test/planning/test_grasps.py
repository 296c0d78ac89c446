import json

import numpy as np
import pytest
from PIL import Image

from benchmarks import grasps as physics
from benchmarks.simulation import Block, photograph
from ground3d_ros.backends.open_vocab.lifting import lift
from ground3d_ros.geometry.boxes import upright_box
from ground3d_ros.planning.closeup import find_again
from ground3d_ros.planning.grasps import hand_reach_m, plan_grasps
from ground3d_ros.planning.refusal import NoTargetError
from ground3d_ros.sensors.frame import looking_at
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.settings import Settings
from ground3d_ros.types import GroundedObject

TABLE = Block(0, 0, 4, 4, -0.1, 0)
WALL = Block(1, 0, 0.1, 4, 0, 2)
CARTON = Block(0, 0, 0.12, 0.05, 0, 0.1, yaw=0.4)


def thing_in(frame, mask):
    points, colors = lift(frame, mask)
    return GroundedObject(3, "thing", 1.0, upright_box(points), points, colors, 0.0)


def look(*blocks, eye=(-0.45, 0, 0.5), seed=0):
    """A view, and the first block as it shows it."""
    pose = looking_at(eye, [0, 0, 0.08])
    frame, index = photograph([*blocks, TABLE, WALL], physics.CAMERA, pose, np.random.default_rng(seed))
    return frame, thing_in(frame, index == 0)


def grasps_of(frame, thing, **settings):
    gripper = Settings(**settings)
    return plan_grasps(find_again(frame, thing, hand_reach_m(gripper)), thing.id, gripper)


@pytest.mark.parametrize("seed", range(4))
def test_a_box_is_taken_across_its_narrow_side_however_it_is_turned(seed):
    rng = np.random.default_rng(seed)
    width_m, yaw = rng.uniform(0.03, 0.06), rng.uniform(0, np.pi)
    grasps = grasps_of(*look(Block(0, 0, 0.14, width_m, 0, 0.09, yaw), seed=seed))
    best = grasps[0]
    assert abs(best.pose[:2, 1] @ [-np.sin(yaw), np.cos(yaw)]) > 0.97
    assert best.width == pytest.approx(width_m, abs=0.008) and np.linalg.norm(best.center[:2]) < 0.025
    assert all(grasp.width < grasp.opening <= 0.085 and 0 < grasp.score <= best.score <= 1 for grasp in grasps)


@pytest.mark.parametrize("axes", ["zy", "zx", "xy", "xz"])
def test_the_pose_is_that_of_the_tool_link(axes):
    grasp = grasps_of(*look(CARTON), tool_axes=axes, tool_offset_m=0.2)[0]
    ahead, sideways = (grasp.pose[:3, "xyz".index(axis)] for axis in axes)
    assert np.linalg.det(grasp.pose) == pytest.approx(1)
    assert grasp.pose[:3, 3] + 0.2 * ahead == pytest.approx(grasp.center)
    assert grasp.contacts[0] + grasp.width * sideways == pytest.approx(grasp.contacts[1])


def test_a_contact_on_the_far_side_is_flagged():
    grasp = grasps_of(*look(Block(0, 0, 0.04, 0.2, 0, 0.12)))[0]
    assert abs(grasp.pose[0, 1]) > 0.95 and not grasp.contacts_seen


def test_what_is_too_wide_for_one_gripper_suits_a_larger():
    view = look(Block(0, 0, 0.14, 0.11, 0, 0.1, yaw=0.3))
    with pytest.raises(NoTargetError, match="too wide"):
        grasps_of(*view)
    assert grasps_of(*view, gripper_opening_m=0.14)[0].width == pytest.approx(0.11, abs=0.01)


def test_one_face_of_a_deep_box_is_not_taken_for_a_thin_plate():
    with pytest.raises(NoTargetError):
        grasps_of(*look(Block(0.1, 0, 0.25, 0.15, 0, 0.2), eye=(-0.6, 0, 0.15)))


def test_fingers_do_not_go_where_the_neighbours_are():
    neighbours = [Block(0, y, 0.3, 0.1, 0, 0.1) for y in (-0.078, 0.078)]
    with pytest.raises(NoTargetError, match=r"hit something|not seen"):
        grasps_of(*look(Block(0, 0, 0.15, 0.05, 0, 0.08), *neighbours))


def test_under_a_shelf_the_hand_comes_from_the_side():
    shelf = Block(0, 0, 0.3, 0.8, 0.2, 0.22)
    for grasp in grasps_of(*look(Block(0, 0, 0.05, 0.05, 0, 0.14, round=True), shelf, eye=(-0.65, 0, 0.22))):
        assert grasp.center[2] - 0.15 * grasp.approach[2] < shelf.bottom


def test_space_with_no_depth_is_not_taken_for_free():
    frame, thing = look(CARTON)
    u, v, _ = frame.project(thing.points)
    kept = np.zeros(frame.depth_m.shape, bool)
    kept[int(v.min()) : int(v.max()) + 20, int(u.min()) : int(u.max())] = True
    frame.depth_m[~kept] = 0
    with pytest.raises(NoTargetError, match="not seen the space"):
        grasps_of(frame, thing)


@pytest.mark.parametrize("error_m", [(0.04, 0, 0), (-0.02, 0.035, 0.01)])
def test_a_thing_is_found_again_despite_a_pose_error_and_not_its_twin(error_m):
    cans = [Block(0, y, 0.06, 0.06, 0, 0.11, round=True) for y in (0, 0.13)]
    _, thing = look(*cans, eye=(-1.0, 0.3, 0.7))
    frame, _ = look(*cans, seed=1)
    frame.map_from_camera[:3, 3] += error_m
    assert grasps_of(frame, thing)[0].center[:2] == pytest.approx(error_m[:2], abs=0.008)


def test_a_thing_that_has_gone_is_not_found_again():
    _, thing = look(CARTON)
    frame, _ = look(Block(0, 0.2, 0.12, 0.05, 0, 0.1))
    assert find_again(frame, thing, 0.2) is None


def test_the_top_grasp_lifts_more_than_a_top_down_one():
    trials = [physics.trial(seed) for seed in range(len(physics.KINDS))]
    lifted = sum(outcome == "lifted" for _, outcome, _, _ in trials)
    assert lifted >= 9 and lifted > sum(top_down for _, _, top_down, _ in trials)


def test_real_table_top_things_get_grasps_that_fit_them(data):
    folder = data / "frames" / "nocs_real_test_1"
    frame, instances = next(read_frames(folder, Settings())), np.array(Image.open(folder / "instance" / "000000.png"))
    ids = {label["name"]: int(number) for number, label in json.loads((folder / "labels.json").read_text()).items()}
    widths_m = {name: grasps_of(frame, thing_in(frame, instances == ids[name]))[0].width for name in ("can", "bowl")}
    assert 0.05 < widths_m["can"] < 0.075 and widths_m["bowl"] < 0.04  # across the can, and on the bowl's rim
