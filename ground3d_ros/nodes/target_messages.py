"""Grasps, goals and collision shapes as messages and back."""

import numpy as np
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header

from ground3d_ros import msg
from ground3d_ros.nodes.messages import (
    header_message,
    point_message,
    pose_message,
    read_box,
    read_pose,
    read_xyz,
    vector_message,
)
from ground3d_ros.sensors.transforms import stamp_seconds
from ground3d_ros.types import CollisionShape, Goal, Grasp

GRASP_AS_IS = ("object_id", "contacts_seen", "width", "opening", "score")
GOAL_AS_IS = ("object_id", "distance", "clearance", "path_length", "headroom_seen", "score")


def grasp_message(grasp: Grasp, frame_id: str) -> msg.Grasp:
    return msg.Grasp(
        pose=PoseStamped(header=header_message(frame_id, grasp.stamp_s), pose=pose_message(grasp.pose)),
        center=point_message(grasp.center),
        approach=vector_message(grasp.approach),
        contacts=[*map(point_message, grasp.contacts)],
        **{name: getattr(grasp, name) for name in GRASP_AS_IS},
    )


def read_grasp(message: msg.Grasp) -> Grasp:
    return Grasp(
        pose=read_pose(message.pose.pose),
        center=read_xyz(message.center),
        approach=read_xyz(message.approach),
        contacts=np.array([*map(read_xyz, message.contacts)]),
        stamp_s=stamp_seconds(message.pose.header.stamp),
        **{name: getattr(message, name) for name in GRASP_AS_IS},
    )


def goal_message(goal: Goal, header: Header) -> msg.Goal:
    pose = PoseStamped(header=header, pose=pose_message(goal.pose))
    return msg.Goal(pose=pose, **{name: getattr(goal, name) for name in GOAL_AS_IS})


def read_goal(message: msg.Goal) -> Goal:
    return Goal(pose=read_pose(message.pose.pose), **{name: getattr(message, name) for name in GOAL_AS_IS})


def shape_message(shape: CollisionShape, frame_id: str) -> msg.CollisionShape:
    pose = PoseStamped(header=header_message(frame_id, shape.stamp_s), pose=pose_message(shape.box.pose))
    return msg.CollisionShape(id=shape.id, object_id=shape.object_id, pose=pose, size=vector_message(shape.box.size))


def read_shape(message: msg.CollisionShape) -> CollisionShape:
    box = read_box(message.pose.pose, message.size)
    return CollisionShape(message.id, message.object_id, box, stamp_seconds(message.pose.header.stamp))
