"""An answer as messages, in any frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from ground3d_ros import msg
from ground3d_ros.nodes.messages import cloud_message, point_message, pose_message, time_message, vector_message
from ground3d_ros.types import Answer, Array, Box, GroundedObject, Measurement
from ground3d_ros.viewing.palette import object_color

VERDICTS = {None: msg.Answer.VERDICT_NONE, True: msg.Answer.VERDICT_YES, False: msg.Answer.VERDICT_NO}


def moved(answer: Answer, output_from_map: Array) -> Answer:
    """The same answer with every position in another frame."""
    rotation = output_from_map[:3, :3]

    def move(points: Array) -> Array:
        return np.asarray(points @ rotation.T + output_from_map[:3, 3])

    return replace(
        answer,
        objects=tuple(
            replace(
                thing,
                box=Box(move(thing.box.center), rotation @ thing.box.rotation, thing.box.size),
                points=move(thing.points).astype(np.float32),
            )
            for thing in answer.objects
        ),
        measurements=tuple(
            each if each.line is None else replace(each, line=move(each.line)) for each in answer.measurements
        ),
        viewpoint=output_from_map @ answer.viewpoint,
    )


def answer_message(answer: Answer, question: str, header: Header, include_masks: bool = False) -> msg.Answer:
    return msg.Answer(
        header=header,
        question=question,
        status=int(answer.status),
        text=answer.text,
        verdict=VERDICTS[answer.verdict],
        objects=[_object_message(thing, header, include_masks) for thing in answer.objects],
        measurements=[_measurement_message(each) for each in answer.measurements],
        model_text=answer.model_text,
        viewpoint=pose_message(answer.viewpoint),
        map_stamp=time_message(answer.map_stamp_s),
        pending_keyframes=answer.pending_keyframes,
        up_is_estimated=answer.up_is_estimated,
    )


def masks_message(objects: Sequence[GroundedObject], header: Header) -> PointCloud2:
    """Each object in the colour of its marker. With no object, an empty cloud that clears the last one."""
    sizes = np.array([len(thing.points) for thing in objects], int)
    points = np.concatenate([np.empty((0, 3), np.float32), *(thing.points for thing in objects)])
    colors = np.array([object_color(position) for position in range(len(objects))], np.uint8).reshape(-1, 3)
    ids = np.array([thing.id for thing in objects], np.uint32)
    return cloud_message(header, points, colors.repeat(sizes, axis=0), object_id=ids.repeat(sizes))


def _object_message(thing: GroundedObject, header: Header, include_mask: bool) -> msg.GroundedObject:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = thing.box.rotation, thing.box.center
    return msg.GroundedObject(
        id=int(thing.id),
        label=thing.label,
        confidence=float(thing.confidence),
        pose=pose_message(pose),
        size=vector_message(thing.box.size),
        last_seen=time_message(thing.last_seen_s),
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
