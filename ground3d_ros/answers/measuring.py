"""Numbers from points, each with its uncertainty."""

from dataclasses import replace

import numpy as np

from ground3d_ros.answers.things import Body, Thing
from ground3d_ros.geometry.boxes import span, thinnest_direction
from ground3d_ros.geometry.gaps import nearest_pair
from ground3d_ros.types import Array, Measurement, Quantity

UP = np.array([0.0, 0.0, 1.0])
FRINGE_SHARE = 0.5  # of what the value would change by if the doubtful points were the thing's too
OUTLINE_SHARE = 0.055  # of an extent: where one thing stops and the next begins is never exact
UNSEEN_SHARE = 0.25  # of the thing's size, for an end that no view has seen
FACE_SHARE = 0.25  # of its length; with less depth than this in view, only one face has been seen
FEW_POINTS, FEW_POINTS_M = 30, 0.02  # fewer than these outline nothing to better than that
SIDES = (Quantity.WIDTH, Quantity.DEPTH, Quantity.HEIGHT, Quantity.THICKNESS)


def measure(thing: Thing, quantity: Quantity) -> Measurement | None:
    """Any quantity of one thing. None for a height above a floor that has not been seen."""
    if quantity is Quantity.LENGTH:
        level_sides = _side(thing, Quantity.WIDTH), _side(thing, Quantity.DEPTH)
        return replace(longest(thing.body, level_sides), quantity=quantity)
    if quantity in SIDES:
        return _side(thing, quantity)
    if quantity is Quantity.VOLUME:
        sides = whole_box(thing)
        volume = float(np.prod([side.value for side in sides]))
        share = float(np.linalg.norm([side.sigma / max(side.value, 1e-3) for side in sides]))
        return Measurement(quantity, volume, volume * share, (thing.id,), all(side.fully_seen for side in sides))
    if quantity is Quantity.DISTANCE:
        line = nearest_pair(thing.body.surroundings.viewer[None], thing.body.points)
        value = float(np.linalg.norm(line[1] - line[0]))
        sigma = float(np.hypot(_noise_m(thing.body), _outline_share(thing.body) * thing.body.box.size.max()))
        return Measurement(quantity, value, sigma, (thing.id,), line=line)
    return _elevation(thing)


def whole_box(thing: Thing) -> tuple[Measurement, ...]:
    return tuple(_side(thing, side) for side in (Quantity.WIDTH, Quantity.DEPTH, Quantity.HEIGHT))


def longest(body: Body, sides: tuple[Measurement, ...]) -> Measurement:
    """A thing that shows one face alone may reach farther back than that is long, unless it hangs like a picture."""
    side = max(sides, key=lambda side: side.value)
    is_face = any(not other.fully_seen and other.value < FACE_SHARE * side.value for other in sides)
    if not (side.fully_seen and is_face) or (body.support_m is None and body.end_was_seen(-UP)):
        return side
    return replace(side, sigma=float(np.hypot(side.sigma, UNSEEN_SHARE * side.value)), fully_seen=False)


def gap(first: Thing, second: Thing) -> Measurement:
    line = nearest_pair(first.body.points, second.body.points)
    value = float(np.linalg.norm(line[1] - line[0]))
    bodies = first.body, second.body
    outlines_m = [_outline_share(body) * min(body.box.size.max(), 1.0) for body in bodies]
    start, end = nearest_pair(first.body.generous, second.body.generous)
    fringe_m = FRINGE_SHARE * max(value - float(np.linalg.norm(end - start)), 0.0)
    sigma = float(np.linalg.norm([*map(_noise_m, bodies), *outlines_m, 0.05 * value, fringe_m]))
    return Measurement(Quantity.GAP, value, sigma, (first.id, second.id), line=line)


def is_tight(measurement: Measurement) -> bool:
    """Whether the number is good enough to act on."""
    share = 0.45 if measurement.quantity is Quantity.VOLUME else 0.2
    between_things = measurement.quantity in (Quantity.GAP, Quantity.ELEVATION, Quantity.DISTANCE)
    floor = 0.0 if measurement.quantity is Quantity.VOLUME else 0.06 if between_things else 0.01
    return measurement.fully_seen and measurement.sigma <= max(share * measurement.value, floor)


def _side(thing: Thing, quantity: Quantity) -> Measurement:
    body, box = thing.body, thing.body.box
    sight = box.center - body.surroundings.viewer
    facing = int(np.argmin(np.abs(sight[:2] @ box.rotation[:2, :2])))
    axes = {Quantity.WIDTH: facing, Quantity.DEPTH: 1 - facing, Quantity.HEIGHT: 2}
    axis = axes.get(quantity, int(np.argmin(box.size)))
    direction, value = box.rotation[:, axis], float(box.size[axis])
    # Drawn along the box's edge that is nearest to the viewer, and on top if it is level.
    corner = -np.sign(sight @ box.rotation)
    corner[2], corner[axis] = axis != 2, 0
    middle = box.center + box.rotation @ (corner * box.size / 2)
    if quantity is Quantity.THICKNESS:
        leaning = thinnest_direction(body.points)
        low, high = span(body.points @ leaning)
        if high - low < 0.7 * value and abs(leaning @ direction) < 0.98:
            direction, value, middle, axis = leaning, high - low, box.center, -1
    ends = [direction] if axis == 2 and body.support_m is not None else [direction, -direction]
    seen = all(body.end_was_seen(outward) for outward in ends)
    # One face says nothing of how deep a thing is, so an unseen end scales with the other sides too.
    unseen_m = 0.0 if seen else UNSEEN_SHARE * max(value, float(np.median(box.size)))
    fringe_m = FRINGE_SHARE * np.linalg.norm([_overhang_m(body, outward) for outward in ends])
    few_m = FEW_POINTS_M * (len(body.points) < FEW_POINTS)
    sigma = float(np.linalg.norm([_noise_m(body), _outline_share(body) * value, unseen_m, fringe_m, few_m]))
    line: Array = middle + np.outer([-0.5, 0.5], direction) * value
    return Measurement(quantity, value, sigma, (thing.id,), seen, line)


def _elevation(thing: Thing) -> Measurement | None:
    body, floor_m = thing.body, thing.body.surroundings.floor_m
    if floor_m is None:
        return None
    seen = body.support_m is not None or body.end_was_seen(-UP)
    underside_m = (
        0.0 if body.support_m is not None else (_outline_share(body) if seen else UNSEEN_SHARE) * body.box.size[2]
    )
    value = max(body.bottom_m - floor_m, 0.0)
    sigma = float(np.linalg.norm([_noise_m(body), 0.02 * value, underside_m]))
    line = np.array([[*body.box.center[:2], floor_m], [*body.box.center[:2], floor_m + value]])
    return Measurement(Quantity.ELEVATION, value, sigma, (thing.id,), seen, line)


def _outline_share(body: Body) -> float:
    """Views that agree on an outline halve its doubt; more do not help, as they share the network's habits."""
    return float(OUTLINE_SHARE / np.clip(len(body.candidate.outlined_in), 1, 4) ** 0.5)


def _overhang_m(body: Body, outward: Array) -> float:
    """How far doubtful points reach past the end. Distant ones are background, whatever the mask says."""
    reach_m = 0.4 * np.linalg.norm(body.box.size)
    near = np.isfinite(body.tree.query(body.generous, distance_upper_bound=reach_m + 1e-6)[0])
    generous_m, own_m = (np.percentile(points @ outward, 99.5) for points in (body.generous[near], body.sample))
    return float(max(generous_m - own_m, 0.0))


def _noise_m(body: Body) -> float:
    """A triangulating depth camera's error grows with the square of the range; an outline is off by pixels."""
    range_m, pixel_m = body.surroundings.resolution_m(body.points)
    return float(np.linalg.norm([0.002, 0.0015 * range_m**2, 2.5 * pixel_m]))
