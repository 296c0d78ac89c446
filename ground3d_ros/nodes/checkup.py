"""Listens to the ROS graph for a few seconds, and says what stands between the camera and an answer."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import PATIENCE_S
from ground3d_ros.nodes.transport import are_reliable, using_dds_profile
from ground3d_ros.sensors.transforms import TransformBuffer, TransformError, stamp_seconds
from ground3d_ros.settings import Settings
from ground3d_ros.viewing.findings import Finding, Level

DISCOVERY_S = 4.0  # a participant that missed the first announcements waits 3 s for the next
SETTLING_S = 1.0
LISTENING_S = 3.0
MOST_TOPICS = 12  # subscribing makes a driver compute a stream, and some offer dozens
CAMERA_TYPES = {f"sensor_msgs/msg/{kind.__name__}": kind for kind in (Image, CameraInfo, CompressedImage, PointCloud2)}
LEVELS = {DiagnosticStatus.OK: Level.FINE, DiagnosticStatus.WARN: Level.WARNING}


@dataclass
class Stream:
    topic: str
    type: Any
    reliable: bool
    frame_id: str = ""
    stamps_s: list[float] = field(default_factory=list)
    ages_s: list[float] = field(default_factory=list)

    def note(self, message: Any) -> None:
        self.frame_id = message.header.frame_id
        self.stamps_s.append(stamp_seconds(message.header.stamp))
        self.ages_s.append(time.time() - self.stamps_s[-1])

    def finding(self, simulated: bool) -> Finding:
        text = f"{self.topic}: {self.type.__name__}, {'reliable' if self.reliable else 'best effort'}"
        if not self.stamps_s:
            if self.type is CameraInfo:
                return Finding(Level.FINE, "topic", f"{text}, silent now: it may have been sent once.")
            return Finding(Level.WARNING, "topic", f"{text}, but nothing came in {DISCOVERY_S + LISTENING_S:g} s.")
        heard_for_s = float(np.ptp(np.add(self.stamps_s, self.ages_s)))
        rate_hz = (len(self.stamps_s) - 1) / heard_for_s if heard_for_s else 1 / LISTENING_S
        text += f", {rate_hz:.1f} Hz, in the frame {self.frame_id!r}."
        age_s, steps_s = float(np.median(self.ages_s)), np.diff(np.unique(self.stamps_s))
        sent = 1 + round(steps_s.sum() / np.percentile(steps_s, 10)) if len(steps_s) > 4 else 0
        if not any(self.stamps_s):
            return Finding(Level.WARNING, "stamps", f"{text} Its stamps are zero, so no pose can be looked up.")
        if abs(age_s) > PATIENCE_S and not simulated:
            advice = "Synchronise the machines' clocks, or for a bag or simulator publish /clock and use_sim_time."
            return Finding(Level.WARNING, "stamps", f"{text} It is stamped {-age_s:+.0f} s from this clock. {advice}")
        if len(self.stamps_s) < 0.6 * sent and not self.reliable:
            advice = "Make the driver publish reliably, or give it this package's config/fastdds.xml."
            return Finding(Level.WARNING, "lost", f"{text} By its stamps, about {sent} were sent. {advice}")
        return Finding(Level.FINE, "topic", text)


class Checkup:
    def __init__(self, node: Node, settings: Settings) -> None:
        self._node, self._settings = node, settings
        self._streams: list[Stream] = []
        self._transforms = TransformBuffer()
        self.statuses: dict[str, DiagnosticStatus] = {}  # of our nodes, by short name
        names.DIAGNOSTICS.subscribe(node, self._note_diagnostics)
        names.TF.subscribe(node, lambda message: self._transforms.add_message(message, False))
        names.TF_STATIC.subscribe(node, lambda message: self._transforms.add_message(message, True))

    def camera_publishers(self) -> dict[str, list[Any]]:
        return {
            topic: publishers
            for topic, types in self._node.get_topic_names_and_types()
            if types[0] in CAMERA_TYPES and "/ground3d/" not in topic
            if (publishers := self._node.get_publishers_info_by_topic(topic))
        }

    def follow_cameras(self) -> None:
        """The topics that perception reads if any of them is published, else all that a camera might have."""
        node, published = self._node, self.camera_publishers()
        read = [topic for topic in published if self._perception_reads(topic)]
        order = list(CAMERA_TYPES)
        topics = sorted(read or published, key=lambda topic: (order.index(published[topic][0].topic_type), topic))
        for topic in topics[:MOST_TOPICS]:
            reliable = are_reliable(published[topic])
            stream = Stream(topic, CAMERA_TYPES[published[topic][0].topic_type], reliable)
            reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
            node.create_subscription(stream.type, topic, stream.note, QoSProfile(depth=10, reliability=reliability))
            self._streams.append(stream)

    def hears_every_image(self) -> bool:
        return all(stream.stamps_s for stream in self._streams if stream.type is not CameraInfo)

    def findings(self) -> Iterator[Finding]:
        domain = os.environ.get("ROS_DOMAIN_ID", "0")
        others = len(self._node.get_node_names()) - 1
        text = f"{others} other nodes in domain {domain}, over {rclpy.get_rmw_implementation_identifier()}."
        advice = " Is ROS_DOMAIN_ID the same as in the shell that started them?"
        yield Finding(Level.FINE if others else Level.FAULT, "ROS", text + advice * (not others))
        simulated = bool(self._node.count_publishers("/clock"))
        yield from (stream.finding(simulated) for stream in self._streams)
        if not self._streams:
            yield Finding(Level.FAULT, "topic", "No node publishes images or clouds. Start the camera's driver.")
        # A running perception node knows its own frames and settings, and its verdict on TF follows.
        if "perception" not in self.statuses and not self._settings.fixed_camera:
            cameras = {stream.frame_id: stream for stream in self._streams if stream.stamps_s}
            yield from map(self._pose_finding, cameras.values())
        yield from map(self._node_finding, ("perception", "query"))

    def _perception_reads(self, topic: str) -> bool:
        readers = self._node.get_subscriptions_info_by_topic(topic)
        return ("perception", self._node.get_namespace()) in {(one.node_name, one.node_namespace) for one in readers}

    def _note_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            namespace, _, name = status.name.rpartition("/")
            if status.hardware_id == "ground3d_ros" and (namespace or "/") == self._node.get_namespace():
                self.statuses[name] = status

    def _pose_finding(self, stream: Stream) -> Finding:
        map_frame = self._settings.map_frame
        try:  # at an image that TF has had the time to catch up with
            self._transforms.lookup(map_frame, stream.frame_id, stream.stamps_s[len(stream.stamps_s) // 2])
        except TransformError as error:
            advice = "Name the right map_frame or, for a camera that never moves, launch with fixed_camera:=true."
            return Finding(Level.FAULT, "TF", f"{error} {advice}")
        return Finding(Level.FINE, "TF", f"{stream.frame_id!r} has a pose in {map_frame!r} at its images' stamps.")

    def _node_finding(self, name: str) -> Finding:
        status = self.statuses.get(name)
        if not status:
            text = f"Not heard in the namespace {self._node.get_namespace()}."
            return Finding(Level.FAULT, name, f"{text} Start it: ros2 launch ground3d_ros bringup.launch.py")
        values = ", ".join(f"{each.key} {each.value}" for each in status.values if each.value not in ("0", "0.0", ""))
        return Finding(LEVELS.get(status.level, Level.FAULT), name, status.message + f" ({values})" * bool(values))


def check_graph(settings: Settings, namespace: str) -> tuple[list[Finding], bool]:
    """The findings, and whether a query node runs."""
    context = Context()
    with using_dds_profile():
        rclpy.init(args=[], context=context)
        node = Node(f"doctor_{uuid.uuid4().hex[:8]}", namespace=namespace, context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    try:
        checkup = Checkup(node, settings)
        _spin_until(executor, lambda: bool(checkup.camera_publishers()) and len(checkup.statuses) == 2)
        _spin_for(executor, SETTLING_S)
        checkup.follow_cameras()
        _spin_until(executor, checkup.hears_every_image)
        _spin_for(executor, LISTENING_S)
        return list(checkup.findings()), "query" in checkup.statuses
    finally:
        executor.shutdown()
        node.destroy_node()
        context.shutdown()


def _spin_until(executor: SingleThreadedExecutor, is_discovered: Callable[[], bool]) -> None:
    deadline_s = time.monotonic() + DISCOVERY_S
    while time.monotonic() < deadline_s and not is_discovered():
        _spin_for(executor, 0.2)


def _spin_for(executor: SingleThreadedExecutor, duration_s: float) -> None:
    deadline_s = time.monotonic() + duration_s
    while (left_s := deadline_s - time.monotonic()) > 0:
        executor.spin_once(timeout_sec=left_s)
