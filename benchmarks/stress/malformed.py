"""Frames and questions with fields gone wrong, as from a faulty driver or caller."""

import array
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from geometry_msgs.msg import PointStamped
from sensor_msgs.msg import CameraInfo, PointField

from benchmarks.stress.rig import tally
from benchmarks.stress.sender import CAMERA_FRAME
from ground3d_ros import Status, srv
from ground3d_ros.nodes import names
from ground3d_ros.nodes.messages import cloud_message, header_message, image_message, point_message, tf_message
from ground3d_ros.sensors.cameras import camera_info_fields
from ground3d_ros.sensors.frame import Pinhole

CAMERA = Pinhole(60.0, 60.0, 31.5, 23.5, 64, 48)
FLOATS = math.nan, math.inf, -math.inf, 0.0, -1.0, 1e-300, 1e300, 1e12, 3.5
COUNTS = 0, 1, 2, 3, 63, 65, 255, 100_000, 2**31, 2**32 - 1
NAMES = "", "map", "/", " ", "nowhere", "x" * 5000, "ü\n%s{0}", CAMERA_FRAME
ENCODINGS = "", "rgb8", "mono8", "mono16", "16UC1", "32FC1", "32FC3", "64FC1", "bgra8", "yuv422", "bayer_rggb8", "8UC9"
WORDS = "how tall is the it of and left near not than one between go to pick up all ? , 3 1e999 -0 m # ( ' %s {0} <SEG>"
SENDING_HZ = 100


def malformed(rig):
    rig.run_all()
    rig.client.wait_until_ready(all_keyframes=True)
    _questions(rig)
    rig.client.save_map("before")
    rig.kill("camera", "tf")
    _frames(rig)
    rig.client.load_map("before")  # some of them were frames after all, of nothing real
    rig.start("camera")
    rig.start("tf")
    back_s = rig.wait_for_answer()
    rig.claim(back_s < 120, f"answers from fresh frames {back_s:.1f} s after the camera came back")


def _questions(rig):
    chance = random.Random(0)
    requests = [_request(chance, rig) for _ in range(rig.options.messages)]
    with ThreadPoolExecutor(4) as callers:
        answers = list(callers.map(lambda request: rig.client.call(request, 120), requests))
    statuses = [Status(answer.status) for answer in answers]
    unanswered = sum("did not reply" in answer.text for answer in answers)
    rig.claim(not unanswered and Status.FAILED not in statuses, f"{len(answers)} questions: {tally(statuses)}")


def _request(chance, rig):
    request = srv.AskScene.Request(question=rig.question)
    if chance.random() < 0.6:
        request.question = chance.choice(
            [
                " ".join(chance.choices(WORDS.split(), k=chance.choice([1, 3, 6, 20, 100]))),
                "".join(chr(chance.randrange(1, chance.choice([128, 0xD7FF]))) for _ in range(30)),
                chance.choice(WORDS.split()) * chance.choice([0, 400, 100_000]),
                "What is " + "the one near " * chance.randrange(5, 38),
            ]
        )
        request.conversation_id = chance.choice(NAMES)
        return request
    point = PointStamped(header=header_message(chance.choice(NAMES), chance.choice([0, 1, 2e9])))
    point.point = point_message(chance.choices(FLOATS, k=3))
    name, value = chance.choice(
        [
            ("point", point),
            ("object_id", chance.choice(COUNTS[4:])),
            ("output_frame", chance.choice(NAMES[2:-1])),
            ("timeout", chance.choice([*FLOATS[:3], *FLOATS[4:-1]])),
            ("max_age", chance.choice([math.nan, -math.inf, -1.0])),
        ]
    )
    setattr(request, name, value)
    return request


def _frames(rig):
    """Images first and then clouds, which perception takes only while it has had no images."""
    chance, node = random.Random(0), rig.client.node
    topics = {"tf": names.TF} | names.CAMERA_STREAMS
    publishers = {stream: topic.advertise(node) for stream, topic in topics.items()}
    for streams, share in ((("color_info", "depth_info", "color", "depth"), 0.8), (("cloud",), 0.2)):
        if "cloud" in streams:
            rig.check_nodes()
            rig.start("perception")
            time.sleep(5)
        rig.wait_for(lambda: "Preparing" not in rig.fresh_figures("perception")["text"], "perception")
        before, count = rig.fresh_figures("perception"), round(share * rig.options.messages)
        for _ in range(count):
            messages = _sound_frame(time.time())
            for stream in chance.sample(["tf", *streams], chance.choice([1, 1, 2])):
                _spoil(messages[stream], chance)
            for stream in ("tf", *streams):
                publishers[stream].publish(messages[stream])
            time.sleep(1 / SENDING_HZ)
        after = rig.fresh_figures("perception")
        kinds = streams[-1], "malformed", "dropped", "fused"
        arrived, *fates = (int(after[f"{kind}_frames"] - before[f"{kind}_frames"]) for kind in kinds)
        text = "{} malformed, {} dropped, {} fused".format(*fates)
        rig.claim(arrived > 0.9 * count, f"{count} spoilt frames sent as {streams[-1]}, {arrived} arrived: {text}")
    for publisher in publishers.values():
        node.destroy_publisher(publisher)


def _sound_frame(stamp_s):
    v, u = np.indices((CAMERA.height, CAMERA.width))
    depth_m, color = (1 + u / 100).astype(np.float32), np.dstack([u, v, u]).astype(np.uint8)
    points = CAMERA.back_project(u, v, depth_m).reshape(-1, 3).astype(np.float32)

    def header():
        return header_message(CAMERA_FRAME, stamp_s)

    return {
        "tf": tf_message(header_message("map", stamp_s), CAMERA_FRAME, np.eye(4)),
        "color_info": CameraInfo(header=header(), **camera_info_fields(CAMERA)),
        "depth_info": CameraInfo(header=header(), **camera_info_fields(CAMERA)),
        "color": image_message(header(), color),
        "depth": image_message(header(), depth_m),
        "cloud": cloud_message(header(), points, color.reshape(-1, 3)),
    }


def _spoil(message, chance):
    """Give one field, at any depth, a wrong value of its own type."""
    kinds = message.get_fields_and_field_types()
    name = chance.choice(list(kinds))
    value, kind = getattr(message, name), kinds[name]
    if hasattr(value, "get_fields_and_field_types"):
        return _spoil(value, chance)
    if isinstance(value, list) and value and chance.random() < 0.8:
        return _spoil(chance.choice(value), chance)
    if isinstance(value, list):
        value = value[:1] * 3 if value and isinstance(value[0], PointField) else []
    elif isinstance(value, np.ndarray):
        value[chance.randrange(len(value))] = chance.choice(FLOATS)
    elif isinstance(value, array.array) and value.typecode == "B":
        value = array.array("B", chance.randbytes(chance.choice([0, 1, len(value) - 1, len(value), 2 * len(value)])))
    elif isinstance(value, array.array):
        value = chance.choices(FLOATS, k=chance.choice([1, 4, 5, 8, 50]))
    elif isinstance(value, str):
        value = chance.choice(ENCODINGS if name == "encoding" else [*NAMES, "plumb_bob", "equidistant"])
    elif isinstance(value, (bool, float)):
        value = not value if isinstance(value, bool) else chance.choice(FLOATS)
    else:
        value = chance.choice(COUNTS) % {"uint8": 2**8, "int32": 2**31}.get(kind, 2**32)
    return setattr(message, name, value)
