"""Camera subscriptions that follow their publishers' type and QoS."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import Ground3dNode
from ground3d_ros.nodes.transport import are_reliable, dds_profile
from ground3d_ros.sensors.assembler import FrameAssembler

logger = logging.getLogger(__name__)

IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
MATCH_PERIOD_S = 0.5
TOPICS_TO_SUGGEST = 8


@dataclass(frozen=True)
class Offer:
    type: Any
    reliable: bool
    latched: bool = False


class CameraInput:
    """Feeds `assembler` from the camera's topics and TF, and calls `on_message` after each."""

    def __init__(self, node: Ground3dNode, on_message: Callable[[], None]) -> None:
        self._node, self._on_message = node, on_message
        self._resolved = {stream: node.resolve_topic_name(topic.name) for stream, topic in names.CAMERA_STREAMS.items()}
        # The replay node has done this to its frames already, and sends neither the robot's links nor real stamps.
        replayed = replace(node.settings, self_filter="", max_turn_rate_deg_s=1e6)
        self.assembler = FrameAssembler(replayed if node.settings.source else node.settings, self._resolved)
        self.received: Counter[str] = Counter()
        self.frame_id = ""
        self._offers: dict[str, Offer] = {}
        self._subscriptions: dict[str, Any] = {}
        self._match_publishers()
        node.create_timer(MATCH_PERIOD_S, self._match_publishers, clock=Clock(clock_type=ClockType.STEADY_TIME))
        node.listen_to_tf(self._add_transforms)

    def advice_on_silence(self) -> str:
        """What the ROS graph adds to the assembler's reason: whether anything publishes, and what else does."""
        published = {stream for stream, name in self._resolved.items() if self._node.count_publishers(name)}
        for stream in sorted(published):
            if self._offers[stream].reliable and not are_reliable(self._publishers(stream)):
                return f"{self._resolved[stream]} is published best effort, so leave camera_qos at auto."
        if "cloud" in published or {"color", "depth", "color_info"} <= published:
            return self.advice_on_loss()
        if {"color", "depth"} <= published:
            if infos := self._topics_of("sensor_msgs/msg/CameraInfo"):
                return f"CameraInfo is published on {infos}: launch with color_info:=TOPIC."
            return "No node publishes CameraInfo: calibrate the camera, or bridge that topic too."
        if images := self._topics_of(*IMAGE_TYPES):
            return f"Images are published on {images}: launch with camera:=PRESET, or with color:=TOPIC depth:=TOPIC."
        if clouds := self._topics_of("sensor_msgs/msg/PointCloud2"):
            return f"Clouds are published on {clouds}: launch with cloud:=TOPIC, or start the camera's driver."
        return "No node publishes images: start the camera's driver, or launch with source:=RECORDING."

    def advice_on_loss(self) -> str:
        """Calibrations are small and always arrive, so their count shows how many images were sent."""
        sent, arrived = self.received["color_info"], min(self.received["color"], self.received["depth"])
        if self._offers["color"].reliable and self._offers["depth"].reliable:
            return ""
        if sent < 30 or arrived >= sent / 2:
            return ""
        return (
            f"Only {arrived} of {sent} best-effort images have arrived. Make the driver publish reliably, "
            f"or start it with FASTRTPS_DEFAULT_PROFILES_FILE={dds_profile()}."
        )

    def _topics_of(self, *kinds: str) -> str:
        topics = sorted(
            name
            for name, types in self._node.get_topic_names_and_types()
            if set(kinds) & set(types) and "/ground3d/" not in name and self._node.count_publishers(name)
        )
        return ", ".join(topics[:TOPICS_TO_SUGGEST])

    def _publishers(self, stream: str) -> list[Any]:
        return list(self._node.get_publishers_info_by_topic(self._resolved[stream]))

    def _match_publishers(self) -> None:
        for stream, topic in names.CAMERA_STREAMS.items():
            offer = self._offer(stream)
            if offer == self._offers.get(stream):
                continue
            if stream in self._subscriptions:
                self._node.destroy_subscription(self._subscriptions.pop(stream))
                how = "reliable" if offer.reliable else "best effort"
                logger.info("Following %s as %s, %s.", self._resolved[stream], offer.type.__name__, how)
            qos = QoSProfile(
                depth=topic.depth,
                reliability=ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if offer.latched else DurabilityPolicy.VOLATILE,
            )
            self._subscriptions[stream] = self._node.create_subscription(
                offer.type, topic.name, self._receiver(stream), qos
            )
            self._offers[stream] = offer

    def _offer(self, stream: str) -> Offer:
        """The most that every publisher of the stream offers."""
        wanted, topic = self._node.settings.camera_qos, names.CAMERA_STREAMS[stream]
        publishers = self._publishers(stream)
        if not publishers:
            return self._offers.get(stream, Offer(topic.type, wanted != "best_effort"))
        return Offer(
            type=IMAGE_TYPES.get(publishers[0].topic_type, Image) if topic.type is Image else topic.type,
            reliable=are_reliable(publishers) if wanted == "auto" else wanted == "reliable",
            # A calibration may be published just once. An old image is of no use.
            latched=stream.endswith("_info")
            and all(each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in publishers),
        )

    def _receiver(self, stream: str) -> Callable[[Any], None]:
        add = getattr(self.assembler, f"add_{stream}")

        def receive(message: Any) -> None:
            add(message)
            self.received[stream] += 1
            if stream in ("color", "cloud"):
                self.frame_id = message.header.frame_id
            self._on_message()

        return receive

    def _add_transforms(self, message: Any, static: bool) -> None:
        self.assembler.add_transforms(message, static)
        self._on_message()
