"""Finds the camera among a bag's topics."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from ground3d_ros.sensors.images import DEPTH_TYPES
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPE, CLOUD_TYPE = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/PointCloud2"
RECTIFIED_NAMES = ("/image_rect", "/image_rect_color")  # as image_proc calls them


def choose_topics(samples: Mapping[str, Any], settings: Settings) -> dict[str, str]:
    """The topic of each of the assembler's streams, given the first message of each image, info and cloud topic."""
    by_kind: dict[str, list[str]] = {"color": [], "depth": [], "info": [], "cloud": []}
    for topic, message in samples.items():
        by_kind[_kind(message)].append(topic)
    has_images = by_kind["color"] and by_kind["depth"] and by_kind["info"]
    if settings.cloud_topic or (by_kind["cloud"] and not has_images):
        colored = [
            topic for topic in by_kind["cloud"] if any(field.name in ("rgb", "rgba") for field in samples[topic].fields)
        ]
        return {"cloud": _one(by_kind["cloud"], colored, settings.cloud_topic, "cloud_topic")}
    if not has_images:
        found = ", ".join(samples) or "no images or clouds"
        raise Ground3dError(f"It needs colour, depth and CameraInfo, or a coloured PointCloud2, and has {found}.")
    in_color = [topic for topic in by_kind["color"] if _description(samples[topic]).split(";")[0] != "mono8"]
    depth_frames = {samples[topic].header.frame_id for topic in by_kind["depth"]}
    beside_depth = [topic for topic in in_color if samples[topic].header.frame_id in depth_frames]
    color = _one(by_kind["color"], _plainest(beside_depth or in_color), settings.color_topic, "color_topic")
    frame = samples[color].header.frame_id
    registered = [topic for topic in by_kind["depth"] if samples[topic].header.frame_id == frame]
    nearest = _plainest(registered or by_kind["depth"])
    nearest = [topic for topic in nearest if _shared(topic, color) == max(_shared(each, color) for each in nearest)]
    depth = _one(by_kind["depth"], nearest, settings.depth_topic, "depth_topic")
    topics = {"color": color, "depth": depth}
    for stream in ("color", "depth"):
        topics[f"{stream}_info"] = max(by_kind["info"], key=lambda info: _kinship(info, topics[stream], samples))
    if topics["depth_info"] == topics["color_info"]:
        del topics["depth_info"]
    return topics


def _description(image: Any) -> str:
    return str(image.format if hasattr(image, "format") else image.encoding)


def _kind(message: Any) -> str:
    if message.__msgtype__ not in IMAGE_TYPES:
        return "info" if message.__msgtype__ == INFO_TYPE else "cloud"
    description = _description(message)
    return "depth" if "compressedDepth" in description or description.split(";")[0] in DEPTH_TYPES else "color"


def _plainest(topics: list[str]) -> list[str]:
    """Without the compressed and the rectified twins of raw topics."""
    twins = {topic.replace("/image_raw", name) for topic in topics for name in RECTIFIED_NAMES if "/image_raw" in topic}
    return [topic for topic in topics if topic.rpartition("/")[0] not in topics and topic not in twins]


def _one(topics: list[str], likely: list[str], chosen: str, setting: str) -> str:
    if chosen:
        matches = [topic for topic in topics if topic.lstrip("/") == chosen.lstrip("/")]
        if not matches:
            raise Ground3dError(f"{setting} is {chosen!r}, but its topics of that kind are: {', '.join(topics)}.")
        return matches[0]
    if len(likely := likely or topics) > 1:
        raise Ground3dError(f"Set {setting} to one of {', '.join(likely)}.")
    return likely[0]


def _kinship(info: str, image: str, samples: Mapping[str, Any]) -> tuple[int, bool, int]:
    """Ranks the CameraInfo beside the image first, then one in its frame."""
    return _shared(info, image), samples[info].header.frame_id == samples[image].header.frame_id, -info.count("/")


def _shared(one: str, other: str) -> int:
    """How many namespaces two topics have in common."""
    return sum(takewhile(bool, map(str.__eq__, one.split("/"), other.split("/"))))
