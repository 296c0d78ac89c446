"""Lifts generated table-top things in MuJoCo with the top grasp, and with a top-down grasp at their centre.

    python -m benchmarks.grasps [--trials 200] [--first-seed 20000]

Each trial has one noisy view, an eroded mask and 5 mm of hand-eye error. A trial with no grasp counts as a failure.
Seeds below 20000 were used for tuning.
"""

import argparse
import time
from collections import Counter, defaultdict

import mujoco
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from benchmarks.simulation import noisy, rays_of
from ground3d_ros.backends.open_vocab.lifting import lift
from ground3d_ros.geometry.boxes import upright_box
from ground3d_ros.planning.closeup import find_again
from ground3d_ros.planning.grasps import PALM_DEPTH_M, TIP_M, hand_reach_m, plan_grasps
from ground3d_ros.planning.refusal import NoTargetError
from ground3d_ros.sensors.frame import Frame, Pinhole, looking_at
from ground3d_ros.settings import Settings
from ground3d_ros.types import GroundedObject

GRIPPER = Settings()
CAMERA = Pinhole(460.0, 460.0, 319.5, 239.5, 640, 480)
HAND_EYE_ERROR_M = 0.005
GRIP_N, LIFT_M = 30.0, 0.15
KINDS = ("box", "can", "bottle", "lying bottle", "ball", "mug", "bowl", "hammer", "banana", "bracket")


def geom(kind, size, position, euler=(0, 0, 0)):
    size, position, euler = (" ".join(f"{value:.5f}" for value in values) for values in (size, position, euler))
    return f'<geom type="{kind}" size="{size}" pos="{position}" euler="{euler}"/>'


def vessel(foot_m, rim_m, height_m):
    """A round wall of staves on a base."""
    lean, middle_m = np.arctan2(rim_m - foot_m, height_m), (foot_m + rim_m) / 2
    stave = (0.0025, rim_m * np.tan(np.pi / 16), height_m / 2 / np.cos(lean))
    return geom("cylinder", (foot_m, 0.003), (0, 0, 0.003)) + "".join(
        geom("box", stave, (middle_m * np.cos(a), middle_m * np.sin(a), height_m / 2 + 0.003), (0, lean, a))
        for a in np.arange(16) * np.pi / 8
    )


def shape(kind, rng):
    """The geoms of a thing that rests on z = 0, and its radius along the table."""
    u, lying = rng.uniform, (0, np.pi / 2, 0)
    if kind == "box":
        half = u(0.02, 0.08), u(0.012, 0.034), u(0.012, 0.09)
        return geom("box", half, (0, 0, half[2])), np.hypot(*half[:2])
    if kind == "can":
        r, h = u(0.018, 0.036), u(0.02, 0.07)
        return geom("cylinder", (r, h), (0, 0, h)), r
    if kind == "bottle":
        r, h = u(0.025, 0.045), u(0.05, 0.08)
        neck = geom("sphere", (r,), (0, 0, 2 * h)) + geom("cylinder", (0.014, 0.025), (0, 0, 2 * h + r + 0.015))
        return geom("cylinder", (r, h), (0, 0, h)) + neck, r
    if kind == "lying bottle":
        r, h = u(0.015, 0.034), u(0.04, 0.08)
        neck = geom("cylinder", (0.012, 0.02), (h + 0.02, 0, r), lying)
        return geom("cylinder", (r, h), (0, 0, r), lying) + neck, h + 0.04
    if kind == "ball":
        r = u(0.018, 0.035)
        return geom("ellipsoid", (r * u(1, 1.4), r, r), (0, 0, r)), 1.4 * r
    if kind == "mug":
        r, h = u(0.034, 0.048), u(0.07, 0.11)
        handle = "".join(geom("box", (0.014, 0.006, 0.004), (r + 0.014, 0, z * h)) for z in (0.25, 0.8))
        return vessel(r, r, h) + handle + geom("box", (0.004, 0.006, 0.3 * h), (r + 0.028, 0, 0.525 * h)), r + 0.03
    if kind == "bowl":
        r = u(0.055, 0.085)
        return vessel(u(0.55, 0.75) * r, r, u(0.045, 0.07)), r
    if kind == "hammer":
        h = u(0.07, 0.12)
        return geom("capsule", (0.012, h), (0, 0, 0.014), lying) + geom("box", (0.015, 0.045, 0.014), (h, 0, 0.014)), h
    if kind == "banana":
        r, bend_m = u(0.014, 0.019), u(0.07, 0.11)
        return "".join(
            geom("capsule", (r, 0.25 * bend_m), (bend_m * np.sin(a), bend_m * (np.cos(a) - 1), r), (0, np.pi / 2, -a))
            for a in (-0.75, -0.25, 0.25, 0.75)
        ), bend_m
    a, b, t, h = u(0.04, 0.07), u(0.03, 0.06), u(0.01, 0.02), u(0.012, 0.03)
    return geom("box", (a, t, h), (0, -b + t, h)) + geom("box", (t, b, h), (-a + t, 0, h)), np.hypot(a, b)


def table_top(kind, rng):
    """The target at the origin, with up to three neighbours from 1 to 8 cm off its bounding circle."""
    bodies, circles = [], []
    for number in range(1 + rng.integers(4)):
        geoms, radius_m = shape(rng.choice(KINDS[:5]) if number else kind, rng)
        angle, yaw = rng.uniform(0, 2 * np.pi, 2)
        away_m = circles[0][1] + radius_m + rng.uniform(0.01, 0.08) if number else 0
        place = away_m * np.array([np.cos(angle), np.sin(angle)])
        if all(np.linalg.norm(place - other) > radius_m + other_m for other, other_m in circles):
            circles.append((place, radius_m))
            bodies.append(f'<body pos="{place[0]} {place[1]} 0.0005" euler="0 0 {yaw}"><freejoint/>{geoms}</body>')
    return f"""<compiler angle="radian" eulerseq="XYZ"/>
        <option timestep="0.002" cone="elliptic" impratio="10" integrator="implicitfast"/>
        <default><geom density="{rng.uniform(300, 1000)}" friction="{rng.uniform(0.5, 0.9)} 0.004 0.0001"
            condim="4" solref="0.006 1"/></default>
        <worldbody><geom type="plane" size="3 3 0.1"/>{"".join(bodies)}</worldbody>"""


def settled(xml):
    model = mujoco.MjModel.from_xml_string(f"<mujoco>{xml}</mujoco>")
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 100)
    return model, data


def observe(model, data, rng):
    """One view as the robot believes it to be, and the target's mask."""
    azimuth, elevation = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(30, 70))
    eye = rng.uniform(0.5, 0.85) * np.append(
        np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation)
    )
    pose = looking_at(eye, [*rng.uniform(-0.06, 0.06, 2), 0.05])
    rays = rays_of(CAMERA, pose).reshape(-1, 3)
    # Only rays that pass near the things need casting; the rest meet the table, or nothing within range.
    depth_m = np.where(rays[:, 2] < -1e-3, -eye[2] / np.minimum(rays[:, 2], -1e-3), 0)
    units = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    near = np.zeros(len(rays), bool)
    for center, radius_m in zip(data.geom_xpos[1:], model.geom_rbound[1:], strict=True):
        near |= (units @ (center - eye)) ** 2 > np.sum((center - eye) ** 2) - radius_m**2
    ids, lengths = np.zeros(near.sum(), np.int32), np.zeros(near.sum())
    mujoco.mj_multiRay(model, data, eye, units[near].ravel(), None, 1, -1, ids, lengths, None, len(ids), 10.0)
    depth_m[near] = np.maximum(lengths, 0) / np.linalg.norm(rays[near], axis=1)
    mask = np.zeros(len(rays), bool)
    mask[near] = (ids >= 0) & (model.geom_bodyid[ids] == 1)
    size = CAMERA.height, CAMERA.width
    error = rng.normal(size=3)
    pose[:3, 3] += HAND_EYE_ERROR_M * error / np.linalg.norm(error)
    depth_m = noisy(np.where(depth_m < 4, depth_m, 0).reshape(size), rng)
    frame = Frame(np.zeros((*size, 3), np.uint8), depth_m, CAMERA, pose, 0.0)
    return frame, ndimage.binary_erosion(mask.reshape(size), iterations=int(rng.integers(1, 4)))


def lifts(xml, center, approach, closing, opening_m):
    """Drive the open hand in along its approach, close it, lift, and hold. The arm gives a little, as real ones do."""
    g = GRIPPER
    rotation = np.column_stack([np.cross(closing, approach), closing, approach])
    start, quaternion = center - g.approach_m * approach, np.roll(Rotation.from_matrix(rotation).as_quat(), 1)
    pose = f'pos="{" ".join(map(str, start))}" quat="{" ".join(map(str, quaternion))}"'
    finger = g.finger_width_m / 2, g.finger_thickness_m / 2, g.finger_length_m / 2
    fingers = "".join(
        f'<body pos="0 {side * (opening_m / 2 + finger[1])} {TIP_M - finger[2]}" gravcomp="1">'
        f'<joint name="{name}" type="slide" axis="0 {-side} 0" range="0 {opening_m / 2}" damping="150" armature="1"/>'
        f"{geom('box', finger, (0, 0, 0))}</body>"
        for name, side in (("left", 1), ("right", -1))
    )
    palm = g.palm_thickness_m / 2, g.palm_width_m / 2, PALM_DEPTH_M / 2
    slides = "".join(
        f'<joint name="{n}" type="slide" axis="{a}" armature="2"/>'
        for n, a in zip("xyz", ("1 0 0", "0 1 0", "0 0 1"), strict=True)
    )
    servos = "".join(f'<position joint="{n}" kp="8000" kv="250" forcerange="-60 60"/>' for n in "xyz")
    model, data = settled(
        f"""{xml}<worldbody><body {pose} gravcomp="1">{slides}
            {geom("box", palm, (0, 0, TIP_M - g.finger_length_m - palm[2]))}{fingers}</body></worldbody>
        <equality><joint joint1="left" joint2="right" solref="0.004 1"/></equality>
        <actuator>{servos}<motor joint="left"/><motor joint="right"/></actuator>"""
    )
    height_m = data.xipos[1, 2]
    there = np.array([0, 0, g.approach_m])
    raised = there + LIFT_M * rotation[2]
    for begin, end, force_n, steps in (
        (0 * there, there, -5, 25),
        (there, there, -5, 5),
        (there, there, GRIP_N, 25),
        (there, raised, GRIP_N, 35),
        (raised, raised, GRIP_N, 50),
    ):
        for share in (1 - np.cos(np.linspace(0, np.pi, 2 * steps))) / 2:
            data.ctrl[:] = *(begin + share * (end - begin)), force_n, force_n
            mujoco.mj_step(model, data, 5)
    touches = model.geom_bodyid[data.contact.geom]
    return bool(data.xipos[1, 2] - height_m > LIFT_M / 2 and not (np.sort(touches) == [0, 1]).all(axis=1).any())


def top_down(thing, table_m):
    """Wide open over the box's centre, across its narrow side, as deep as the palm and the table allow."""
    center, top_m = thing.box.center.copy(), thing.box.center[2] + thing.box.size[2] / 2
    center[2] = max(center[2], top_m - GRIPPER.finger_length_m + TIP_M + 0.01, table_m + TIP_M + 0.005)
    return center, np.array([0, 0, -1.0]), thing.box.rotation[:, 1], GRIPPER.gripper_opening_m


def trial(seed):
    """The kind of thing, our outcome, whether the top-down grasp lifted it, and the CPU time of planning."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    points = ()
    while len(points) < 100:  # hidden behind a neighbour, so no question would find it
        xml = table_top(kind, rng)
        frame, mask = observe(*settled(xml), rng)
        points, colors = lift(frame, mask) if mask.any() else ((), ())
    thing = GroundedObject(1, kind, 1.0, upright_box(points), points, colors, 0.0)
    started_s = time.process_time()
    closeup = find_again(frame, thing, hand_reach_m(GRIPPER))
    try:
        grasp = plan_grasps(closeup, 1, GRIPPER)[0] if closeup else "not found again"
    except NoTargetError as error:
        grasp = str(error)
    spent_s = time.process_time() - started_s
    outcome = grasp
    if not isinstance(grasp, str):
        outcome = "lifted" if lifts(xml, grasp.center, grasp.approach, grasp.pose[:3, 1], grasp.opening) else "dropped"
    table_m = closeup.support_m if closeup and closeup.support_m is not None else 0.0
    return kind, outcome, lifts(xml, *top_down(thing, table_m)), spent_s


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=20_000)
    args = parser.parse_args()
    by_kind, outcomes, times_s = defaultdict(list), Counter(), []
    for seed in range(args.first_seed, args.first_seed + args.trials):
        kind, outcome, peer, spent_s = trial(seed)
        if outcome != "lifted":
            print(f"seed {seed}, {kind}: {outcome}", flush=True)
        outcomes[outcome] += 1
        times_s.append(spent_s)
        for row in kind, "all":
            by_kind[row].append((outcome == "lifted", peer))
    print(f"\n{'thing':14}{'trials':>7}{'ours':>7}{'top-down':>10}")
    for kind in (*KINDS, "all"):
        if rows := by_kind[kind]:
            ours, peer = np.mean(rows, axis=0)
            print(f"{kind:14}{len(rows):7}{ours:7.1%}{peer:10.1%}")
    print(f"{dict(outcomes)}\nplanning: median {np.median(times_s):.2f} s, most {max(times_s):.2f} s of CPU")


if __name__ == "__main__":
    main()
