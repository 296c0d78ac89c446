"""Grasps, collision shapes and goals for an answer that is safe to act on, and whether the robot gets through a gap."""

from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from ground3d_ros.answers import wording
from ground3d_ros.answers.replies.common import TOO_CLOSE
from ground3d_ros.answers.surroundings import Surroundings
from ground3d_ros.language.plan import Intent, Plan
from ground3d_ros.planning.closeup import Closeup, find_again, pixels_on
from ground3d_ros.planning.goals import BASE_BELOW_M, plan_goals
from ground3d_ros.planning.grasps import hand_reach_m, plan_grasps
from ground3d_ros.planning.occupancy import FREE, UNKNOWN, Grid, adopted_grid, in_the_way, own_grid
from ground3d_ros.planning.passages import narrowest_place
from ground3d_ros.planning.refusal import NoTargetError, NotInViewError
from ground3d_ros.planning.shapes import padded_box
from ground3d_ros.sensors.frame import Frame, reaching
from ground3d_ros.settings.planning import PlanningSettings
from ground3d_ros.types import Answer, CollisionShape, GroundedObject, Request, Status

MOST_VIEWS = 3
DETOUR_M = 15.0  # a way may lead this far beyond the robot and the thing


class LiveRobot(Protocol):
    """What a running robot knows and a recording does not."""

    def newest_view(self) -> Frame:
        """Raises `NotInViewError` if there is none recent enough to grasp from."""

    def navigation_grid(self) -> Grid | None:
        """The map that the robot navigates by, if it has one."""


def drivable_floor_m(surroundings: Surroundings) -> float | None:
    """None unless the lowest surface in view is surely the floor. One above the robot's base is not."""
    floor_m = surroundings.floor_m if surroundings.floor_is_sure else None
    return floor_m if floor_m is not None and floor_m < surroundings.viewer[2] + BASE_BELOW_M else None


class Targets:
    """Lives for one question."""

    def __init__(self, surroundings: Surroundings, robot: PlanningSettings, live: LiveRobot | None) -> None:
        self._surroundings, self._robot, self._live = surroundings, robot, live

    def added_to(self, answer: Answer, request: Request, plan: Plan | None) -> Answer:
        if plan and plan.passage and answer.measurements:
            answer = self._with_passage(answer, plan.unit)
        intent = plan.intent if plan else None
        if request.grasps or intent is Intent.PICK:
            answer = self._with_grasps(answer)
        if request.goals or intent is Intent.GO_TO or answer.status is Status.STALE:
            answer = self._with_goals(answer)
        return answer

    def _with_grasps(self, answer: Answer) -> Answer:
        if answer.status is not Status.OK or not answer.objects:
            return replace(answer, no_grasp_reason=_unsafe(answer))
        thing, reasons = answer.objects[0], []
        try:
            closeups = self._closeups(thing)
        except NotInViewError as error:
            return replace(_said(answer, f"No grasp. {error}"), status=Status.STALE, no_grasp_reason=str(error))
        answer = replace(answer, collision_shapes=(self._shape(thing, closeups[0] if closeups else None),))
        for closeup in closeups:
            try:
                grasps = plan_grasps(closeup, thing.id, self._robot)
            except NoTargetError as error:
                reasons.append(str(error))
                continue
            unseen = "" if grasps[0].contacts_seen else ", with a finger on a side that I have not seen"
            return replace(
                _said(answer, f"The best grasp is {100 * grasps[0].width:.1f} cm wide{unseen}."), grasps=grasps
            )
        reason = reasons[0] if reasons else "No view shows enough of it to place fingers. Move the camera closer."
        return replace(_said(answer, f"No grasp. {reason}"), no_grasp_reason=reason)

    def _closeups(self, thing: GroundedObject) -> list[Closeup]:
        around_m = hand_reach_m(self._robot)
        if self._live:
            closeup = find_again(self._live.newest_view(), thing, around_m)
            if not closeup:
                raise NotInViewError("The camera does not show it now. Look at it from nearby, and ask by its id.")
            return [closeup]
        views = reaching(self._surroundings.snapshot.keyframes.values(), thing.box.corners)
        views.sort(key=lambda frame: -pixels_on(frame, thing))
        return [closeup for view in views[:MOST_VIEWS] if (closeup := find_again(view, thing, around_m))]

    def _shape(self, thing: GroundedObject, closeup: Closeup | None) -> CollisionShape:
        padding_m = self._robot.collision_padding_m
        if closeup:
            box = padded_box(closeup.box, padding_m, closeup.support_m is not None, [closeup.frame])
        else:
            box = padded_box(thing.box, padding_m, False, self._surroundings.snapshot.keyframes.values())
        stamp_s = closeup.frame.stamp_s if closeup else thing.last_seen_s
        return CollisionShape(f"ground3d_{thing.id}", thing.id, box, stamp_s)

    def _with_goals(self, answer: Answer) -> Answer:
        if answer.status not in (Status.OK, Status.STALE) or not answer.objects:
            return replace(answer, no_goal_reason=_unsafe(answer))
        thing = answer.objects[0]
        try:
            grid, floor_m = self._floor_plan(thing)
            goals = plan_goals(thing, grid, self._surroundings.snapshot, floor_m, self._robot)
        except NoTargetError as error:
            return replace(_said(answer, f"No goal. {error}"), no_goal_reason=str(error))
        text = f"The best goal is {goals[0].distance:.2f} m from it, after a drive of {goals[0].path_length:.1f} m."
        return replace(_said(answer, text), goals=goals)

    def _floor_plan(self, thing: GroundedObject) -> tuple[Grid, float]:
        snapshot, floor_m = self._surroundings.snapshot, drivable_floor_m(self._surroundings)
        ends = np.vstack([self._surroundings.viewer, thing.box.corners])
        if self._live and (given := self._live.navigation_grid()):
            floor_m = float(given.map_from_grid[2, 3]) if floor_m is None else floor_m
            given = given.cut_round(ends, DETOUR_M)
            if not given.cells.size:
                raise NoTargetError("The navigation map lies far from the robot.")
            return adopted_grid(given, snapshot, floor_m, self._robot.robot_height_m), floor_m
        if floor_m is None:
            raise NoTargetError("I have not seen the floor. Point the camera at it.")
        return own_grid(snapshot, floor_m, self._robot.robot_height_m).cut_round(ends, DETOUR_M), floor_m

    def _with_passage(self, answer: Answer, unit: str) -> Answer:
        """The answer has the gap between two things; the robot has only what is free of it, up to its own height."""
        first, second = answer.objects[:2]
        try:
            grid, floor_m = self._floor_plan(first)
        except NoTargetError as error:
            return _doubted(answer, f"I cannot tell whether the robot gets through. {error}")
        low = partial(in_the_way, floor_m=floor_m, robot_height_m=self._robot.robot_height_m)
        sides = [points if len(points := low(thing.points)) else thing.points for thing in (first, second)]
        ends = narrowest_place(sides[0], sides[1], low(self._surroundings.snapshot.points))
        line = np.column_stack([ends, [floor_m + 0.1] * 2])
        clearance = replace(answer.measurements[0], value=float(np.linalg.norm(ends[1] - ends[0])), line=line)
        needed_m = 2 * self._robot.robot_radius_m
        verdict = clearance.value > needed_m
        width = wording.amount(clearance, unit).removesuffix(wording.QUANTITIES[clearance.quantity])
        text = f"{'Yes' if verdict else 'No'}: the way between them is {width}wide, and the robot {needed_m:.2f} m."
        measurements = clearance, *answer.measurements
        answer = replace(answer, text=f"{text} {answer.text}", verdict=verdict, measurements=measurements)
        if abs(clearance.value - needed_m) < 2 * clearance.sigma:
            return _doubted(answer, TOO_CLOSE)
        index, inside = grid.index_of(np.linspace(ends[0], ends[1], 50))
        cells = np.where(inside, grid.cells[index], UNKNOWN)
        if verdict and (cells == FREE).mean() * clearance.value < 0.8 * needed_m:
            return _doubted(answer, "I have not seen enough of the floor between them.")
        return answer


def _unsafe(answer: Answer) -> str:
    if answer.status is Status.OK:
        return "The answer is about no thing."
    return f"The answer is {answer.status.name}, so it is not safe to act on."


def _said(answer: Answer, sentence: str) -> Answer:
    return replace(answer, text=f"{answer.text} {sentence}")


def _doubted(answer: Answer, sentence: str) -> Answer:
    return replace(_said(answer, sentence), status=Status.UNSURE if answer.status is Status.OK else answer.status)
