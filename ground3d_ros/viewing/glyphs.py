"""The parts of an answer as lines in space, the same in pictures, RViz and the browser. Lines are (N, 2, 3)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ground3d_ros.answers.wording import QUANTITIES, amount
from ground3d_ros.types import Answer, Array, Goal, Grasp, Measurement
from ground3d_ros.viewing.palette import WHITE, Color, object_color

GRASP_COLOR: Color = (120, 255, 120)
GOAL_COLOR: Color = (255, 225, 70)
RUNNER_UP_COLOR: Color = (120, 130, 140)
BOX_EDGES = np.array([(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit])
GOAL_RADIUS_M = 0.2
LABEL_RISE_M = 0.05


@dataclass(frozen=True, eq=False)
class Mark:
    group: str
    color: Color
    places: Array  # lines, or the one place of a text
    text: str = ""


def sketch(answer: Answer) -> Iterator[Mark]:
    """All that a 3D view draws of an answer but its points. Grasps and goals after the best are dimmed."""
    for position, thing in enumerate(answer.objects):
        above = thing.box.center + np.array(
            [0, 0, thing.box.size[2] / 2 + LABEL_RISE_M * (1 + 2 * bool(answer.grasps))]
        )
        yield Mark("boxes", object_color(position), thing.box.corners[BOX_EDGES])
        yield Mark("labels", object_color(position), above, f"{thing.label} #{thing.id}")
    for measurement in spoken_of(answer):
        if measurement.line is not None:
            yield Mark("dimensions", WHITE, measurement.line[None])
            yield Mark("values", WHITE, measurement.line.mean(axis=0), amount(measurement))
    for rank, grasp in enumerate(answer.grasps):
        yield Mark("grasps", RUNNER_UP_COLOR if rank else GRASP_COLOR, grasp_lines(grasp))
    for rank, goal in enumerate(answer.goals):
        yield Mark("goals", RUNNER_UP_COLOR if rank else GOAL_COLOR, goal_lines(goal))


def grasp_lines(grasp: Grasp) -> Array:
    """A fork: two fingers as wide as the opening, the bar between them, and the approach."""
    across = (grasp.contacts[1] - grasp.contacts[0]) / max(grasp.width, 1e-6) * grasp.opening / 2
    tip, palm, wrist = (grasp.center + ahead_m * grasp.approach for ahead_m in (0.01, -0.04, -0.1))
    return np.array(
        [(tip - across, palm - across), (tip + across, palm + across), (palm - across, palm + across), (palm, wrist)]
    )


def goal_lines(goal: Goal) -> Array:
    """A ring on the floor, with an arrow that points the way the robot faces."""
    angles = np.linspace(0, 2 * np.pi, 25)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    arrow = [((0, 0), (1.6, 0)), ((1.6, 0), (1.2, 0.3)), ((1.6, 0), (1.2, -0.3))]
    flat = GOAL_RADIUS_M * np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1), arrow])
    return np.asarray(flat @ goal.pose[:3, :2].T + goal.pose[:3, 3] + 0.02 * goal.pose[:3, 2])


def spoken_of(answer: Answer) -> list[Measurement]:
    """The asked quantity and the lengths that the text names. The rest of the box would bury them."""
    return [
        each
        for each in answer.measurements
        if each.quantity is answer.measurements[0].quantity
        or (each.line is not None and QUANTITIES[each.quantity] in answer.text)
    ]
