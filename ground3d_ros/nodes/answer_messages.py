"""An answer as messages, in any frame, and back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from ground3d_ros import msg
from ground3d_ros.nodes.messages import (
    cloud_message,
    point_message,
    pose_message,
    read_box,
    read_pose,
    read_xyz,
    time_message,
    vector_message,
)
from ground3d_ros.nodes.target_messages import (
    goal_message,
    grasp_message,
    read_goal,
    read_grasp,
    read_shape,
    shape_message,
)
from ground3d_ros.sensors.clouds import decode_cloud
from ground3d_ros.sensors.transforms import stamp_seconds
from ground3d_ros.types import Answer, Array, Box, Grasp, GroundedObject, Measurement, Quantity, Status
from ground3d_ros.viewing.palette import object_color

VERDICTS = {None: msg.Answer.VERDICT_NONE, True: msg.Answer.VERDICT_YES, False: msg.Answer.VERDICT_NO}
AS_IS = ("text", "model_text", "no_grasp_reason", "no_goal_reason", "pending_keyframes", "up_is_estimated")


def moved(answer: Answer, output_from_map: Array, as_viewed: Array | None = None) -> Answer:
    """The same answer with every position in another frame.

    Grasps and collision shapes go by `as_viewed`, the transform at their view's stamp. It undoes the very pose that
    put the view into the map, whatever localisation has made of that since.
    """
    as_viewed = output_from_map if as_viewed is None else as_viewed
    return replace(
        answer,
        objects=tuple(
            replace(
                thing,
                box=_moved_box(thing.box, output_from_map),
                points=_moved(thing.points, output_from_map).astype(np.float32),
            )
            for thing in answer.objects
        ),
        measurements=tuple(
            each if each.line is None else replace(each, line=_moved(each.line, output_from_map))
            for each in answer.measurements
        ),
        grasps=tuple(_moved_grasp(grasp, as_viewed) for grasp in answer.grasps),
        goals=tuple(replace(goal, pose=output_from_map @ goal.pose) for goal in answer.goals),
        collision_shapes=tuple(replace(each, box=_moved_box(each.box, as_viewed)) for each in answer.collision_shapes),
        viewpoint=output_from_map @ answer.viewpoint,
    )


def _moved(points: Array, motion: Array) -> Array:
    return np.asarray(points @ motion[:3, :3].T + motion[:3, 3])


def _moved_box(box: Box, motion: Array) -> Box:
    return Box(_moved(box.center, motion), motion[:3, :3] @ box.rotation, box.size)


def _moved_grasp(grasp: Grasp, motion: Array) -> Grasp:
    center, contacts = _moved(grasp.center, motion), _moved(grasp.contacts, motion)
    return replace(
        grasp, pose=motion @ grasp.pose, center=center, approach=motion[:3, :3] @ grasp.approach, contacts=contacts
    )


def answer_message(answer: Answer, question: str, header: Header, include_masks: bool = False) -> msg.Answer:
    return msg.Answer(
        header=header,
        question=question,
        status=int(answer.status),
        verdict=VERDICTS[answer.verdict],
        objects=[_object_message(thing, header, include_masks) for thing in answer.objects],
        measurements=[_measurement_message(each) for each in answer.measurements],
        grasps=[grasp_message(grasp, header.frame_id) for grasp in answer.grasps],
        goals=[goal_message(goal, header) for goal in answer.goals],
        collision_shapes=[shape_message(shape, header.frame_id) for shape in answer.collision_shapes],
        viewpoint=pose_message(answer.viewpoint),
        map_stamp=time_message(answer.map_stamp_s),
        **{name: getattr(answer, name) for name in AS_IS},
    )


def read_answer(message: msg.Answer) -> Answer:
    """With NumPy arrays in place of messages, in the frame of the header. Objects have points if masks were sent."""
    return Answer(
        status=Status(message.status),
        verdict=next(verdict for verdict, code in VERDICTS.items() if code == message.verdict),
        objects=tuple(map(_read_object, message.objects)),
        measurements=tuple(map(_read_measurement, message.measurements)),
        grasps=tuple(map(read_grasp, message.grasps)),
        goals=tuple(map(read_goal, message.goals)),
        collision_shapes=tuple(map(read_shape, message.collision_shapes)),
        viewpoint=read_pose(message.viewpoint),
        map_stamp_s=stamp_seconds(message.map_stamp),
        **{name: getattr(message, name) for name in AS_IS},
    )


def masks_message(objects: Sequence[GroundedObject], header: Header) -> PointCloud2:
    """Each object in the colour of its marker. With no object, an empty cloud that clears the last one."""
    sizes = np.array([len(thing.points) for thing in objects], int)
    points = np.concatenate([np.empty((0, 3), np.float32), *(thing.points for thing in objects)])
    colors = np.array([object_color(position) for position in range(len(objects))], np.uint8).reshape(-1, 3)
    ids = np.array([thing.id for thing in objects], np.uint32)
    return cloud_message(header, points, colors.repeat(sizes, axis=0), object_id=ids.repeat(sizes))


def _object_message(thing: GroundedObject, header: Header, include_mask: bool) -> msg.GroundedObject:
    return msg.GroundedObject(
        id=int(thing.id),
        label=thing.label,
        confidence=float(thing.confidence),
        pose=pose_message(thing.box.pose),
        size=vector_message(thing.box.size),
        last_seen=time_message(thing.last_seen_s),
        point_count=len(thing.points),
        mask=[cloud_message(header, thing.points, thing.colors)] if include_mask else [],
    )


def _measurement_message(measurement: Measurement) -> msg.Measurement:
    return msg.Measurement(
        quantity=measurement.quantity.value,
        value=float(measurement.value),
        sigma=float(measurement.sigma),
        object_ids=[int(number) for number in measurement.object_ids],
        fully_seen=bool(measurement.fully_seen),
        line=[] if measurement.line is None else [point_message(end) for end in measurement.line],
    )


def _read_object(message: msg.GroundedObject) -> GroundedObject:
    points, colors = np.empty((0, 3), np.float32), np.empty((0, 3), np.uint8)
    if message.mask and (cloud := decode_cloud(message.mask[0])).colors is not None:
        points, colors = cloud.points.reshape(-1, 3), cloud.colors.reshape(-1, 3)
    box, last_seen_s = read_box(message.pose, message.size), stamp_seconds(message.last_seen)
    return GroundedObject(message.id, message.label, message.confidence, box, points, colors, last_seen_s)


def _read_measurement(message: msg.Measurement) -> Measurement:
    line = np.array([*map(read_xyz, message.line)]) if message.line else None
    return Measurement(
        Quantity(message.quantity), message.value, message.sigma, tuple(message.object_ids), message.fully_seen, line
    )
