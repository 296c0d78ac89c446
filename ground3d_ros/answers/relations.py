"""How well a spatial relation holds, from 0 to 1. Sides and nearness are as the viewer sees them."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from ground3d_ros.answers.surroundings import Surroundings
from ground3d_ros.answers.things import Body
from ground3d_ros.geometry.boxes import in_footprint
from ground3d_ros.language.plan import Relation
from ground3d_ros.types import Array

NEAR_VIEWER_M = 1.5


def bearing(surroundings: Surroundings, points: Array, ahead: Array | None = None) -> Array:
    """Radians to the left of the direction `ahead`, by default the one that the viewer faces."""
    x, y = (surroundings.snapshot.map_from_viewer[:2, 0] if ahead is None else ahead)[:2]
    offsets = points[..., :2] - surroundings.viewer[:2]
    return np.asarray(np.arctan2(offsets @ [-y, x], offsets @ [x, y]))


def holds(relation: Relation, body: Body, anchor: Body) -> float:
    return _RELATIONS[relation](body, anchor)


def holds_for_viewer(relation: Relation, body: Body) -> float:
    surroundings = body.surroundings
    if relation in (Relation.ABOVE, Relation.UNDER):  # only these need its box, which takes long
        height_m = surroundings.viewer[2]
        clear_m = body.bottom_m - height_m if relation is Relation.ABOVE else height_m - body.top_m
        return float(expit(clear_m / 0.05) * in_footprint(body.box, surroundings.viewer[None], 0.3)[0])
    left_deg = float(np.degrees(np.median(np.abs(angles := bearing(surroundings, body.sample)))))
    left_deg *= np.sign(np.median(angles))
    offsets = body.sample - surroundings.viewer
    near_m = NEAR_VIEWER_M - float(np.percentile(np.linalg.norm(offsets[:, :2], axis=1), 1))
    margins = {
        Relation.LEFT_OF: (86 - abs(left_deg - 90)) / 1.5,
        Relation.RIGHT_OF: (86 - abs(left_deg + 90)) / 1.5,
        Relation.IN_FRONT_OF: (50 - abs(left_deg)) / 4,
        Relation.BEHIND: (abs(left_deg) - 110) / 6,
        Relation.NEAR: near_m / 0.15,
        Relation.FAR_FROM: -near_m / 0.15,
    }
    return float(expit(margins.get(relation, -np.inf)))


def is_between(body: Body, first: Body, second: Body) -> float:
    start, line = first.box.center, second.box.center - first.box.center
    axes = slice(3) if abs(line[2]) > np.linalg.norm(line[:2]) else slice(2)
    line, offset = line[axes], (body.box.center - start)[axes]
    length_m = max(float(np.linalg.norm(line)), 1e-3)
    along = float(offset @ line) / length_m**2
    aside_m = float(np.linalg.norm(offset - along * line))
    room_m = 0.3 * length_m + body.box.size[1] / 2
    return float(min(expit((0.45 - abs(along - 0.5)) / 0.03), expit(8 * (1 - aside_m / room_m))))


def _left_of(body: Body, anchor: Body) -> float:
    sight = anchor.box.center - anchor.surroundings.viewer
    own, other = (np.percentile(bearing(b.surroundings, b.sample, sight), [10, 50, 90]) for b in (body, anchor))
    half_widths = (own[2] - own[0] + other[2] - other[0]) / 2
    return float(expit(10 * ((own[1] - other[1]) / max(half_widths, 1e-3) - 0.25)))


def _beyond(body: Body, anchor: Body, sign: int) -> float:
    sight = (anchor.box.center - anchor.surroundings.viewer)[:2]
    sight = sight / max(float(np.linalg.norm(sight)), 1e-6)
    axes = np.array([sign * sight, [-sight[1], sight[0]]]).T
    (low, middle, high), (other_low, other_middle, other_high) = (
        np.percentile(b.sample[:, :2] @ axes, [5, 50, 95], axis=0) for b in (body, anchor)
    )
    lead_m = middle[0] - other_middle[0]
    aside_m = max(low[1] - other_high[1], other_low[1] - high[1], 0)
    scale_m = max((high - low + other_high - other_low)[0] / 2, 0.05)
    return float(expit(10 * ((lead_m - 1.5 * aside_m) / scale_m - 0.3)))


def _on(body: Body, anchor: Body) -> float:
    if anchor.box.size[1] < 0.25 * anchor.box.size[2] and body.box.size.max() < anchor.box.size.max():
        hangs = float(expit((0.1 - np.percentile(anchor.tree.query(body.sample[:300])[0], 20)) / 0.02))
        if hangs > 0.5:  # a picture on a wall
            return hangs
    # What is right under it is hidden, so the surface is looked for round it.
    beneath = anchor.points[in_footprint(body.box, anchor.points, 0.05 + 0.2 * body.box.size[1])]
    if not len(beneath) or not in_footprint(anchor.box, body.box.center[None], 0.03)[0]:
        return 0.0
    step_m = float(np.percentile(np.abs(beneath[:, 2] - body.bottom_m), 10))
    rises = body.bottom_m > anchor.bottom_m + 0.25 * anchor.box.size[2] or anchor.box.size[2] < 0.12
    return float(expit((0.05 + 0.1 * body.box.size[2] - step_m) / 0.012)) * bool(rises)


def _above(body: Body, anchor: Body) -> float:
    beneath = anchor.points[in_footprint(body.box, anchor.points, min(0.4 * anchor.box.size[0], 0.5))]
    if not len(beneath):
        return 0.0
    rise_m = body.box.center[2] - np.percentile(beneath[:, 2], 90)
    return float(expit(rise_m / (0.005 + 0.05 * body.box.size[2])))


def _under(body: Body, anchor: Body) -> float:
    overhead = anchor.points[in_footprint(body.box, anchor.points, 0.03)]
    if len(overhead) and in_footprint(anchor.box, body.box.center[None], 0.03)[0]:
        return float(expit((np.percentile(overhead[:, 2], 70) - body.top_m + 0.02) / 0.015))
    return _above(anchor, body) * bool(anchor.bottom_m > body.box.center[2])


def _in(body: Body, anchor: Body) -> float:
    if body.box.size[0] >= anchor.box.size[0]:
        return 0.0
    heights_m = body.sample[:, 2]
    inside = in_footprint(anchor.box, body.sample, 0.03) & (heights_m > anchor.bottom_m - 0.01)
    sunk_m = anchor.top_m - body.bottom_m - 0.015 - 0.03 * anchor.box.size[2]  # fruit stands out of its bowl
    return float(min(expit((inside.mean() - 0.65) / 0.05), expit(sunk_m / 0.005)))


def _near(body: Body, anchor: Body) -> float:
    reach_m = float(np.clip(0.4 * (body.box.size.max() + anchor.box.size.max()), 0.25, 0.9))
    apart = np.maximum(body.tree.mins - anchor.tree.maxes, anchor.tree.mins - body.tree.maxes)
    if np.linalg.norm(np.maximum(apart, 0)) > 1.6 * reach_m:
        return 0.0
    gap_m = np.percentile(anchor.tree.query(body.sample[:300])[0], 0.5)
    return float(expit(8 * (1 - gap_m / reach_m)))


_RELATIONS: dict[Relation, Callable[[Body, Body], float]] = {
    Relation.LEFT_OF: _left_of,
    Relation.RIGHT_OF: lambda body, anchor: _left_of(anchor, body),
    Relation.IN_FRONT_OF: lambda body, anchor: _beyond(body, anchor, -1),
    Relation.BEHIND: lambda body, anchor: _beyond(body, anchor, 1),
    Relation.ON: _on,
    Relation.ABOVE: _above,
    Relation.UNDER: _under,
    Relation.IN: _in,
    Relation.HOLDING: lambda body, anchor: max(_on(anchor, body), _in(anchor, body)),
    Relation.NEAR: _near,
    Relation.FAR_FROM: lambda body, anchor: 1 - _near(body, anchor),
}
