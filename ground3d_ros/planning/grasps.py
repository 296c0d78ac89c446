"""Ranked parallel-jaw grasps from one view.

The hand's own frame has its origin between the pads, x across them, y along the line of closing and z ahead.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ground3d_ros.geometry.voxels import one_per_cell
from ground3d_ros.planning.closeup import Closeup
from ground3d_ros.planning.free_space import depth_noise_m, seen_free
from ground3d_ros.planning.refusal import NoTargetError
from ground3d_ros.planning.solids import ContactPairs, Solid
from ground3d_ros.settings.planning import PlanningSettings
from ground3d_ros.types import Array, Grasp

MOST_GRASPS = 5
MOST_TRIES, ENOUGH_FITS = 900, 60
TURNS_RAD = np.radians([0, 20, -20, 40, -40, 65, -65, 90, -90])  # about the line of closing, from straight down
TIP_M = 0.01  # the fingertips reach this far past the middle of the pads
PALM_DEPTH_M = 0.03  # of the gripper's body; the arm behind it is the motion planner's business
MARGIN_M = 0.004  # round the hand, for an error in its calibration
FINGER_GAPS_M = (0.02, 0.012, 0.006)  # between a pad and the thing on the way in; the widest that fits is taken
LEAST_BITE_M = 0.008
MOST_HIDDEN_M = 0.025  # of a finger, in the thing's own shadow
MOST_STRAYS = 2
LEAST_FREE_SHARE = 0.97  # of the palm's way; a depth image always has a few bad pixels

TOO_WIDE = "It is too wide for the gripper's {opening_cm:.1f} cm, and I found no narrower place to get at."
SLIPPERY = "I see no two opposite sides of it that the fingers would hold."
BLOCKED = "The gripper would hit something on every approach."
UNSEEN = "I have not seen the space that the gripper would pass through. Look at it from farther back or higher up."


@dataclass(frozen=True, eq=False)
class _Fit:
    rotation: Array  # map_from_hand
    center: Array
    width_m: float
    opening_m: float
    contacts_seen: bool
    score: float


def hand_reach_m(gripper: PlanningSettings) -> float:
    """How far from a thing the hand can be while it approaches."""
    behind_m = gripper.finger_length_m + PALM_DEPTH_M + gripper.approach_m
    return float(np.hypot(behind_m, max(gripper.palm_width_m, gripper.gripper_opening_m)))


def plan_grasps(closeup: Closeup, object_id: int, gripper: PlanningSettings) -> tuple[Grasp, ...]:
    """Best first. Raises `NoTargetError` if there is none."""
    if 3 * depth_noise_m(closeup.range_m) > gripper.gripper_opening_m / 4:
        raise NoTargetError(f"At {closeup.range_m:.1f} m its depth is too rough to place fingers. Move closer.")
    solid = Solid(closeup)
    hand = _Hand(gripper, closeup, solid)
    fits: list[_Fit] = []
    refusals: set[str] = set()
    for rotation, center, width_m, promise in _tries(solid.contact_pairs(hand.widest_m), solid.centroid):
        fit = hand.fit(rotation, center, width_m, promise)
        if isinstance(fit, str):
            refusals.add(fit)
        else:
            fits.append(fit)
        if len(fits) == ENOUGH_FITS:
            break
    if not fits:
        if closeup.box.size[1] > hand.widest_m:
            raise NoTargetError(TOO_WIDE.format(opening_cm=100 * gripper.gripper_opening_m))
        raise NoTargetError(next((reason for reason in (UNSEEN, BLOCKED) if reason in refusals), SLIPPERY))
    return tuple(_grasp(fit, object_id, closeup, gripper) for fit in _distinct(fits))


def _tries(pairs: ContactPairs, centroid: Array) -> list[tuple[Array, Array, float, float]]:
    """Hand poses on the pairs, the most promising first, with near twins left out."""
    down = pairs.axes * pairs.axes[:, 2:] - [0, 0, 1]
    down[np.linalg.norm(down, axis=1) < 1e-3] = [1, 0, 0]
    down /= np.linalg.norm(down, axis=1, keepdims=True)
    cosines, sines = np.cos(TURNS_RAD)[:, None, None], np.sin(TURNS_RAD)[:, None, None]
    approaches = (cosines * down + sines * np.cross(pairs.axes, down)).reshape(-1, 3)
    pair = np.tile(np.arange(len(down)), len(TURNS_RAD))
    offsets_m = centroid - pairs.centers
    # Weight beside the grip turns the thing between the pads; weight above it topples it.
    lever_m = np.hypot(np.linalg.norm(offsets_m[:, :2], axis=1), 0.5 * np.maximum(offsets_m[:, 2], 0))
    holding = (0.5 + 0.5 * pairs.alignment) * (1 - 0.6 * np.abs(pairs.axes[:, 2])) / (1 + (lever_m / 0.04) ** 2)
    promise = holding[pair] * (0.75 - 0.25 * approaches[:, 2])
    order = np.argsort(-promise)
    order = order[approaches[order, 2] < 0.2]
    likeness = np.hstack([pairs.centers[pair] / 0.008, np.abs(pairs.axes[pair]) * 5, approaches * 3])
    order = order[np.sort(np.unique(np.floor(likeness[order]), axis=0, return_index=True)[1])]
    # The best come first; a thin spread of the rest follows, in case the best all fail alike.
    rest = order[MOST_TRIES // 2 :]
    order = np.concatenate([order[: MOST_TRIES // 2], rest[:: 1 + 2 * len(rest) // MOST_TRIES]])
    axes, approaches, pair = pairs.axes[pair[order]], approaches[order], pair[order]
    rotations = np.stack([np.cross(axes, approaches), axes, approaches], axis=2)
    return list(zip(rotations, pairs.centers[pair], pairs.widths_m[pair], promise[order], strict=True))


class _Hand:
    def __init__(self, gripper: PlanningSettings, closeup: Closeup, solid: Solid) -> None:
        self._gripper, self._solid, self._views, self._support_m = gripper, solid, [closeup.frame], closeup.support_m
        self.widest_m = gripper.gripper_opening_m - 2 * MARGIN_M
        others = closeup.others
        if closeup.support_m is not None:  # it is checked as a plane, which has no noise and no shadows
            others = others[np.abs(others[:, 2] - closeup.support_m) > 0.002 + 2 * depth_noise_m(closeup.range_m)]
        self._points = np.concatenate([solid.skin, others[one_per_cell(others, 0.004)]]).astype(np.float32)
        self._palm_m = TIP_M - gripper.finger_length_m
        start_m = self._palm_m - gripper.approach_m
        half_palm_m = np.array([gripper.palm_thickness_m, gripper.palm_width_m]) / 2
        self._palm_way = _lattice([*-half_palm_m, start_m - PALM_DEPTH_M], [*half_palm_m, self._palm_m], (3, 7, 7))
        half_finger_m = gripper.finger_width_m / 2
        self._finger = _lattice(
            [-half_finger_m, 0, self._palm_m], [half_finger_m, gripper.finger_thickness_m, TIP_M], (3, 2, 14)
        )

    def fit(self, rotation: Array, center: Array, width_m: float, promise: float) -> _Fit | str:
        """The hand centred on what lies between its fingers, or the reason that it cannot be there."""
        gripper, cell_m = self._gripper, self._solid.cell_m
        if self._support_m is not None and rotation[2, 2] < -0.5:  # on a low thing the pads grip with their tips
            half_sides_m = gripper.finger_width_m / 2, width_m / 2 + FINGER_GAPS_M[0] + gripper.finger_thickness_m
            lowest_m = center[2] + TIP_M * rotation[2, 2] - np.abs(rotation[2, :2]) @ half_sides_m
            center = center + rotation[:, 2] * max(self._support_m + 1.1 * MARGIN_M - lowest_m, 0) / rotation[2, 2]
        x, y, z = rotation.T.astype(np.float32) @ (self._points - center.astype(np.float32)).T
        is_own = np.arange(len(x)) < len(self._solid.skin)
        in_slice = (np.abs(x) < gripper.finger_width_m / 2) & (z < TIP_M) & (z > self._palm_m - gripper.approach_m)
        between = in_slice & is_own & (np.abs(y) < width_m / 2 + FINGER_GAPS_M[1])
        if between.sum() < 8:
            return SLIPPERY
        held_y, held_z = y[between], z[between]
        low_m, high_m = np.percentile(held_y, [1, 99])
        width_m, middle_m, bite_m = high_m - low_m, (low_m + high_m) / 2, TIP_M - held_z.min()
        if width_m > self.widest_m:
            return TOO_WIDE
        y, center = np.abs(y - middle_m), center + middle_m * rotation[:, 1]
        in_palm = (np.abs(x) < gripper.palm_thickness_m / 2 + MARGIN_M) & (y < gripper.palm_width_m / 2 + MARGIN_M)
        in_palm &= (z < self._palm_m + MARGIN_M) & (z > self._palm_way[:, 2].min())
        if bite_m < LEAST_BITE_M or in_palm.sum() > MOST_STRAYS or self._sinks(self._palm_way @ rotation.T + center):
            return BLOCKED

        beside = (np.abs(x) < gripper.finger_width_m / 2 + MARGIN_M) & (z < TIP_M + MARGIN_M) & (z > self._palm_m)
        # Another thing must not be between the fingers either; the thing's own rim or far wall may.
        own_y, other_y = y[beside & is_own], y[beside & ~is_own]
        reason = BLOCKED
        for gap_m in FINGER_GAPS_M:
            inner_m = min(width_m / 2 + gap_m, gripper.gripper_opening_m / 2)
            outer_m = inner_m + gripper.finger_thickness_m + MARGIN_M
            hits = ((own_y > width_m / 2 + cell_m) & (own_y < outer_m)).sum()
            hits += ((other_y > width_m / 2) & (other_y < outer_m)).sum()
            finger = self._finger + np.array([0, inner_m, 0])
            fingers = np.stack([finger, finger * [1, -1, 1]]) @ rotation.T + center
            if hits > MOST_STRAYS or self._sinks(fingers):
                continue
            # One side says nothing of a thing's depth, so a finger must be seen to get alongside it at least.
            unseen_z = finger[:, 2][~seen_free(self._views, fingers).all(axis=0)]
            hidden_m = TIP_M - np.sort(unseen_z)[1] if len(unseen_z) > 1 else -np.inf
            if hidden_m > min(bite_m - LEAST_BITE_M, MOST_HIDDEN_M):
                reason = UNSEEN
                continue
            if seen_free(self._views, self._palm_way @ rotation.T + center).mean() < LEAST_FREE_SHARE:
                return UNSEEN
            seen = self._solid.was_seen(center + np.outer([-0.5, 0.5], rotation[:, 1]) * width_m).all()
            room = min(0.4 + 0.6 * (inner_m - width_m / 2) / 0.012, 1.0)
            grip = min(bite_m / 0.03, 1.0) * self._flatness(x[between], held_y, held_z)
            score = promise * room * grip * (1.0 if seen else 0.9) * (1 - 0.3 * max(hidden_m, 0) / MOST_HIDDEN_M)
            return _Fit(rotation, center, float(width_m), float(2 * inner_m), bool(seen), float(score))
        return reason

    def _sinks(self, places: Array) -> bool:
        return self._support_m is not None and bool(places[..., 2].min() < self._support_m + MARGIN_M)

    def _flatness(self, x: Array, y: Array, z: Array) -> float:
        """1 where both pads lie flat, less where they meet a corner or a slope that the thing slides off."""
        strip = np.minimum((3 * (x / self._gripper.finger_width_m + 0.5)).astype(int), 2)
        parts = [y[chosen] for chosen in (strip == 0, strip == 1, strip == 2, z > 0) if chosen.any()]
        short_m = np.ptp(y) - np.mean([np.ptp(part) for part in parts])
        return float(1 / (1 + (short_m / 0.008) ** 2)) * (len(parts) / 4)


def _lattice(low: list[float], high: list[float], counts: tuple[int, int, int]) -> Array:
    return np.array(list(product(*map(np.linspace, low, high, counts))))


def _distinct(fits: list[_Fit]) -> list[_Fit]:
    """The best, each a real alternative to those before it for an arm that cannot reach them."""
    kept: list[_Fit] = []
    for fit in sorted(fits, key=lambda fit: -fit.score):
        if all(
            np.linalg.norm(fit.center - other.center) > 0.02
            or np.abs(np.diag(fit.rotation.T @ other.rotation)).min() < 0.85
            for other in kept
        ):
            kept.append(fit)
    return kept[:MOST_GRASPS]


def _grasp(fit: _Fit, object_id: int, closeup: Closeup, gripper: PlanningSettings) -> Grasp:
    _, closing, approach = fit.rotation.T
    ahead, sideways = map("xyz".index, gripper.tool_axes)
    third = 3 - ahead - sideways
    pose = np.eye(4)
    pose[:3, ahead], pose[:3, sideways] = approach, closing
    pose[:3, third] = np.cross(pose[:3, (third + 1) % 3], pose[:3, (third + 2) % 3])
    pose[:3, 3] = fit.center - gripper.tool_offset_m * approach
    contacts = fit.center + np.outer([-0.5, 0.5], closing) * fit.width_m
    return Grasp(
        object_id,
        pose,
        fit.center,
        approach,
        contacts,
        fit.contacts_seen,
        fit.width_m,
        fit.opening_m,
        fit.score,
        closeup.frame.stamp_s,
    )
