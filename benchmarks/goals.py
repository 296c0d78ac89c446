"""Checks navigation goals in generated rooms against the rooms' true shapes.

    python -m benchmarks.goals [--rooms 200] [--first-seed 50000]

A robot with a noisy camera drives through each room, the map is fused from its frames, and goals are asked for each
piece of furniture and each small thing, given the points that the keyframes show of it. Every goal is checked, not
only the best. Seeds below 50000 were used for tuning.
"""

import argparse
import time
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from skimage.graph import route_through_array

from benchmarks.simulation import Block, photograph
from ground3d_ros.answers.surroundings import Surroundings
from ground3d_ros.answers.targets import Targets
from ground3d_ros.backends.open_vocab.lifting import lift
from ground3d_ros.geometry.boxes import upright_box
from ground3d_ros.mapping.mapper import Mapper
from ground3d_ros.sensors.frame import Pinhole, looking_at
from ground3d_ros.settings import Settings
from ground3d_ros.types import Answer, GroundedObject, Request, Status

CAMERA = Pinhole(150.0, 150.0, 127.5, 95.5, 256, 192)
WALL_M, TRUTH_CELL_M = 2.4, 0.025
STOPS, TURNS, STRIDE_M = 4, 6, 1.5
FAULTS = ("collides", "cut off", "out of reach", "behind a wall", "faces away")


@dataclass
class Room:
    size: np.ndarray
    blocks: list  # the floor first. A thing's blocks have its number, from 1, as their red
    walls: list
    things: list  # each a list of blocks


def furniture(rng, x, y, yaw):
    """One piece, and the height of a top that things can stand on, if it has one."""
    u, kind = rng.uniform, rng.choice(["table", "table", "chair", "sofa", "cabinet", "bin", "wall shelf"])

    def part(ahead, left, length, width, bottom, top):
        place = x + ahead * np.cos(yaw) - left * np.sin(yaw), y + ahead * np.sin(yaw) + left * np.cos(yaw)
        return Block(*place, length, width, bottom, top, yaw)

    def on_legs(length, width, top):
        legs = [
            part(a * (length / 2 - 0.06), b * (width / 2 - 0.06), 0.04, 0.04, 0, top) for a in (-1, 1) for b in (-1, 1)
        ]
        return [part(0, 0, length, width, top - 0.04, top), *legs]

    if kind == "table":
        return on_legs(u(0.8, 1.8), u(0.6, 1.0), top := u(0.4, 0.8)), top
    if kind == "chair":
        return [*on_legs(0.45, 0.45, 0.45), part(0, 0.2, 0.45, 0.04, 0.45, 0.9)], None
    if kind == "sofa":
        return [part(0, 0, length := u(1.4, 2.2), 0.9, 0, 0.42), part(0, 0.35, length, 0.2, 0, 0.85)], None
    if kind == "cabinet":
        return [part(0, 0, u(0.5, 1.2), u(0.35, 0.6), 0, top := u(0.5, 1.9))], top if top < 0.9 else None
    if kind == "bin":
        return [Block(x, y, across := u(0.2, 0.4), across, 0, u(0.12, 0.6), round=True)], None
    return [part(0, 0, u(0.6, 1.2), 0.35, (top := u(0.6, 0.9)) - 0.04, top)], top  # nothing under it


def make_room(rng):
    """Four walls, often a partition whose door may be too narrow, furniture, and small things on it and the floor."""
    length, width = size = rng.uniform((4.5, 3.5), (7, 5.5))
    walls = [Block(length / 2, y, length, 0.1, 0, WALL_M) for y in (0, width)]
    walls += [Block(x, width / 2, 0.1, width, 0, WALL_M) for x in (0, length)]
    if rng.random() < 0.7:
        x, door_y, door_m = length * rng.uniform(0.35, 0.65), rng.uniform(0.8, width - 0.8), rng.uniform(0.45, 1.3)
        thick_m = rng.uniform(0.04, 0.15)
        for low, high in (0, door_y - door_m / 2), (door_y + door_m / 2, width):
            walls.append(Block(x, (low + high) / 2, thick_m, high - low, 0, WALL_M))
    places = np.stack(np.mgrid[0:length:0.04, 0:width:0.04], axis=-1).reshape(-1, 2)
    taken, things = np.any([wall.distance_m(places) < 0.03 for wall in walls], axis=0), []

    def add(blocks):
        covered = np.any([block.distance_m(places) < 0.03 for block in blocks], axis=0)
        if fits := not (covered & taken).any():
            taken[covered] = True
            things.append(blocks)
        return fits

    for _ in range(rng.integers(8, 16)):
        yaw = rng.uniform(0, np.pi) if rng.random() < 0.4 else rng.integers(4) * np.pi / 2
        blocks, top_m = furniture(rng, *rng.uniform(0.2, size - 0.2), yaw)
        if add(blocks) and top_m:
            spot = rng.choice(places[blocks[0].distance_m(places) == 0])
            spot += 0.2 * (np.array([blocks[0].x, blocks[0].y]) - spot)
            things.append([Block(*spot, 0.09, 0.09, top_m, top_m + rng.uniform(0.1, 0.25), round=True)])
    # Against the partition, where the floor on its other side is within reach.
    x = walls[-1].x + 0.25 * (rng.choice([-1, 1]) if len(walls) > 4 else -1)
    add([Block(x, rng.uniform(0.4, width - 0.4), 0.2, 0.2, 0, rng.uniform(0.1, 0.5))])
    things = [[replace(block, color=(number, 0, 0)) for block in blocks] for number, blocks in enumerate(things, 1)]
    floor = Block(length / 2, width / 2, length, width, -0.1, 0)
    return Room(size, [floor, *walls, *(block for blocks in things for block in blocks)], walls, things)


class Truth:
    """Where the robot can really get to from its start."""

    def __init__(self, room, robot, rng):
        self.room, self.robot = room, robot
        self.places = np.stack(np.mgrid[0 : room.size[0] : TRUTH_CELL_M, 0 : room.size[1] : TRUTH_CELL_M], axis=-1)
        self.clearance_m = self.clearance_at(self.places)
        self.regions = ndimage.label(self.clearance_m >= 0, np.ones((3, 3)))[0]
        roomy = np.argwhere(self.clearance_m >= min(0.1, self.clearance_m.max()))
        self.region = self.regions == self.regions[tuple(roomy[rng.integers(len(roomy))])]

    def clearance_at(self, places):
        low = [block for block in self.room.blocks[1:] if block.bottom < self.robot.robot_height_m]
        return np.min([block.distance_m(places) for block in low], axis=0) - self.robot.robot_radius_m

    def is_walled(self, places, blocks):
        """Whether a wall stands between each place and the nearest point of the thing."""
        near = self.places[
            (np.abs(self.places[..., 0] - blocks[0].x) < blocks[0].length)
            & (np.abs(self.places[..., 1] - blocks[0].y) < blocks[0].length)
        ]
        own = near[np.min([block.distance_m(near) for block in blocks], axis=0) == 0]
        nearest = own[np.linalg.norm(own - places[:, None], axis=2).argmin(axis=1)]
        lines = np.linspace(places, nearest, 40)
        return np.any([wall.distance_m(lines) == 0 for wall in self.room.walls], axis=(0, 1))

    def is_reachable(self, blocks):
        places = self.places[self.region]
        places = places[np.min([block.distance_m(places) for block in blocks], axis=0) <= self.robot.arm_reach_m]
        return bool(len(places)) and not self.is_walled(places[:: 1 + len(places) // 100], blocks).all()

    def faults(self, goal, blocks):
        place, ahead = goal.pose[:2, 3], goal.pose[:2, 0]
        sight = place + np.outer(np.arange(0, self.robot.arm_reach_m + 0.2, 0.02), ahead)
        found = (
            self.clearance_at(place) < 0,
            np.linalg.norm(self.places[self.region] - place, axis=1).min() > TRUTH_CELL_M,
            min(block.distance_m(place) for block in blocks) > self.robot.arm_reach_m,
            self.is_walled(place[None], blocks)[0],
            min(block.distance_m(sight).min() for block in blocks) > 0.05,
        )
        return [fault for fault, is_found in zip(FAULTS, found, strict=True) if is_found]

    def tour(self, rng):
        """Places and headings: a look round from stops that lie far apart, and a look ahead now and then between."""
        cells = np.argwhere(self.region & (self.clearance_m >= min(0.1, self.clearance_m[self.region].max())))
        stops = [rng.choice(cells)]
        while len(stops) < STOPS:
            stops.insert(0, cells[np.linalg.norm(cells[:, None] - stops, axis=2).min(axis=1).argmax()])
        costs, stride = (
            np.where(self.region, 1 + 0.1 / (np.abs(self.clearance_m) + 0.02), -1),
            int(STRIDE_M / TRUTH_CELL_M),
        )
        for last, stop in zip([stops[0], *stops], stops, strict=False):
            way = TRUTH_CELL_M * np.array(route_through_array(costs, last, stop)[0])
            for place, ahead in zip(way[stride::stride], way[stride + stride // 2 :: stride], strict=False):
                yield place, np.arctan2(*(ahead - place)[::-1])
            yield from ((way[-1], yaw) for yaw in rng.uniform(0, 7) + np.arange(TURNS) * 2 * np.pi / TURNS)


def survey(room, truth, settings, rng):
    """The map after a tour, with poses off by 1 cm and 0.3 degrees."""
    mapper, height_m = Mapper(settings), rng.uniform(0.9, 1.3)
    for (x, y), yaw in truth.tour(rng):
        eye, base = np.array([x, y, height_m]), np.eye(4)
        base[:2] = [np.cos(yaw), -np.sin(yaw), 0, x], [np.sin(yaw), np.cos(yaw), 0, y]
        sight = np.array([np.cos(yaw), np.sin(yaw), -0.55])
        frame, _ = photograph(room.blocks, CAMERA, looking_at(eye, eye + sight), rng, map_from_base=base)
        eye += rng.normal(0, 0.01 / np.sqrt(3), 3)
        mapper.integrate(replace(frame, map_from_camera=looking_at(eye, eye + sight + rng.normal(0, 0.004, 3))))
    return mapper.snapshot()


def seen_of(number, snapshot):
    """The thing as a faultless segmenter would give it, or None if too little of it was in view."""
    masks = [(frame, frame.color[..., 0] == number) for frame in snapshot.keyframes.values()]
    lifted = [
        lift(frame, mask & (frame.depth_m < 4))[0] for frame, mask in masks if (mask & (frame.depth_m < 4)).sum() > 20
    ]
    points = np.concatenate([np.empty((0, 3), np.float32), *lifted])
    return GroundedObject(number, "thing", 1.0, upright_box(points), points, points, 0.0) if len(points) >= 20 else None


def trial(seed):
    """Counts of things, goals and faults, and notes on what went wrong."""
    rng = np.random.default_rng(seed)
    room = make_room(rng)
    settings = Settings(voxel_size_m=0.02, robot_radius_m=rng.uniform(0.18, 0.35), arm_reach_m=rng.uniform(0.75, 1.0))
    truth = Truth(room, settings, rng)
    snapshot = survey(room, truth, settings, rng)
    targets, counts, notes = Targets(Surroundings(snapshot), settings, None), Counter(), []
    for number, blocks in enumerate(room.things, 1):
        thing, is_reachable = seen_of(number, snapshot), truth.is_reachable(blocks)
        counts["reachable"] += is_reachable
        if not thing:
            counts["reachable, never in view"] += is_reachable
            continue
        started_s = time.process_time()
        answer = targets.added_to(Answer(Status.OK, "", objects=(thing,)), Request("", goals=True), None)
        counts.update({"asked": 1, "seconds": time.process_time() - started_s, "goals": len(answer.goals)})
        counts["reachable, with a goal"] += is_reachable and bool(answer.goals)
        if is_reachable and not answer.goals:
            notes.append(f"seed {seed}, thing {number}: {answer.no_goal_reason}")
        for rank, goal in enumerate(answer.goals, 1):
            faults = truth.faults(goal, blocks)
            counts.update(faults)
            notes += [f"seed {seed}, thing {number}: goal {rank} {fault.upper()}" for fault in faults]
    return counts, notes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rooms", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=50_000)
    args = parser.parse_args()
    total = Counter()
    for seed in range(args.first_seed, args.first_seed + args.rooms):
        counts, notes = trial(seed)
        total.update(counts)
        for note in notes:
            print(note, flush=True)
    served, reachable, unseen = (total[f"reachable{which}"] for which in (", with a goal", "", ", never in view"))
    print(f"\n{args.rooms} rooms, {total['goals']} goals: " + ", ".join(f"{total[fault]} {fault}" for fault in FAULTS))
    print(
        f"{served} of {reachable} reachable things got a goal ({served / reachable:.1%}); {unseen} were never in view"
    )
    print(f"planning: {total['seconds'] / total['asked']:.2f} s of CPU a thing")


if __name__ == "__main__":
    main()
