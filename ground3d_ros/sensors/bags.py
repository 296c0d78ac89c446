"""ROS 1 and ROS 2 bags, read without ROS."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from ground3d_ros.sensors.assembler import FrameAssembler
from ground3d_ros.sensors.bag_topics import CLOUD_TYPE, IMAGE_TYPES, INFO_TYPE, choose_topics
from ground3d_ros.sensors.fixed_camera import levelled
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.sensors.transforms import TransformBuffer, pose_matrix, transform_values
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
LEVEL_FRAMES = ("world", "odom")  # stand in for a map frame that the bag lacks
SDK_UNIT_TOPIC = "/option/Depth Units/value"


def read_bag(path: Path, settings: Settings) -> Iterator[Frame]:
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
            yield from _frames(reader, settings)
    except Exception as error:  # a damaged bag surfaces as any error of the database, decompressor or parser
        cause = str(error) or type(error).__name__
        if "Profile is not ros2" in cause:
            cause = "It is an MCAP file whose messages are not in ROS 2 encoding. Use a ROS 2 bag or a ROS 1 .bag."
        raise Ground3dError(f"Cannot read the bag {path}. {cause}") from error


def _frames(reader: AnyReader, settings: Settings) -> Iterator[Frame]:
    camera_topics = [
        name for name, info in reader.topics.items() if info.msgtype in (*IMAGE_TYPES, INFO_TYPE, CLOUD_TYPE)
    ]
    samples = {topic: message for topic in camera_topics if (message := _first(reader, topic))}
    topics = choose_topics(samples, settings)
    transforms = TransformBuffer(horizon_s=math.inf)
    for topic, message in _messages(reader, [name for name, info in reader.topics.items() if info.msgtype in TF_TYPES]):
        transforms.add_message(message, static=topic.endswith("tf_static"))
    sdk_frames = _link_realsense_streams(reader, topics, transforms)
    if sdk_frames and (unit := _first(reader, topics["depth"].rsplit("/", 3)[0] + SDK_UNIT_TOPIC)):
        settings = replace(settings, depth_unit_m=round(unit.data, 9))
    known = transforms.frames()
    stand_ins = LEVEL_FRAMES if settings.map_frame == Settings().map_frame else ()
    map_frame = next((frame for frame in (settings.map_frame, *stand_ins) if frame in known), settings.map_frame)
    images = [topic for stream, topic in topics.items() if not stream.endswith("_info")]
    # A single picture cannot have moved.
    is_still = map_frame not in known and min(reader.topics[topic].msgcount for topic in images) == 1
    settings = replace(settings, map_frame=map_frame, fixed_camera=settings.fixed_camera or is_still)
    assembler = FrameAssembler(settings, topics, transforms)
    receivers = {topic: getattr(assembler, f"add_{stream}") for stream, topic in topics.items()}
    for topic in set(receivers) - set(images):
        receivers[topic](samples[topic])
    for topic, message in _messages(reader, list(receivers)):
        message.header.frame_id = sdk_frames.get(topic, message.header.frame_id)
        receivers[topic](message)
        while not is_still and (frame := assembler.take()):
            yield frame
    if is_still and (frame := assembler.take(ended=True)):
        yield levelled(frame)
    while not is_still and (frame := assembler.take(ended=True)):
        yield frame
    if not assembler.counts["assembled"]:
        raise Ground3dError(assembler.problem)
    for warning in assembler.warnings:
        logger.warning("%s", warning)


def _messages(reader: AnyReader, topics: list[str]) -> Iterator[tuple[str, Any]]:
    if connections := [connection for connection in reader.connections if connection.topic in topics]:
        for connection, _, raw in reader.messages(connections):
            yield connection.topic, reader.deserialize(raw, connection.msgtype)


def _first(reader: AnyReader, topic: str) -> Any:
    return next((message for _, message in _messages(reader, [topic])), None)


def _link_realsense_streams(reader: AnyReader, topics: dict[str, str], transforms: TransformBuffer) -> dict[str, str]:
    """The RealSense SDK records each stream's pose on a topic of its own, and no frames. Returns frames by topic."""
    frames = {}
    for topic in topics.values():
        stream = topic.removesuffix("/image/data")
        if stream != topic and (stream_from_device := _first(reader, f"{stream}/tf/0")):
            pose = transform_values(stream_from_device)
            transforms.add("realsense", stream, 0.0, np.linalg.inv(pose_matrix(pose[:3], pose[3:])), static=True)
            frames[topic] = stream
    return frames
