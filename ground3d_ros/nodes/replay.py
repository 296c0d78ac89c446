"""The replay node: streams a recording as a camera would."""

import logging
import math
import threading
import time
from pathlib import Path

import numpy as np
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import PATIENCE_S, Ground3dNode, run
from ground3d_ros.nodes.messages import depth_message, header_message, image_message, tf_message
from ground3d_ros.sensors.cameras import camera_info_fields
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.sensors.recordings import read_frames
from ground3d_ros.sensors.transforms import stamp_seconds
from ground3d_ros.sensors.turning import CUT_DEG, turn_deg
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

CAMERA_FRAME = "replay_optical_frame"
ODOMETRY_FRAME = "odom"
TURN_MARGIN = 1.2
STAMP_TOLERANCE_S = 1e-5  # a float holds today's time to a quarter of a microsecond


class ReplayNode(Ground3dNode):
    def __init__(self) -> None:
        super().__init__("replay")
        if not self.settings.source:
            raise Ground3dError("The replay node needs a recording: set source.")
        self._color, self._depth, self._info = (
            topic.advertise(self) for topic in (names.COLOR, names.DEPTH, names.COLOR_INFO)
        )
        self._tf = None if self.settings.fixed_camera else names.TF.advertise(self)
        self._taken = threading.Condition()
        self._taken_s = -math.inf
        names.TAKEN.subscribe(self, self._note_taken)
        threading.Thread(target=self._replay_and_stop, daemon=True).start()

    def _note_taken(self, header: Header) -> None:
        with self._taken:
            self._taken_s = stamp_seconds(header.stamp)
            self._taken.notify_all()

    def _wait_until_taken(self, stamp_s: float) -> bool:
        with self._taken:
            return self._taken.wait_for(lambda: self._taken_s >= stamp_s - STAMP_TOLERANCE_S, PATIENCE_S)

    def _replay_and_stop(self) -> None:
        try:
            logger.info("Reached the end of %s, at frame %d.", self.settings.source, self._replay())
        except Exception as error:
            if not self.stopping.is_set():
                logger.error("%s", error, exc_info=not isinstance(error, Ground3dError))
                self.exit_code = 1
        self.stopping.set()

    def _replay(self) -> int:
        sent, sent_s, told_s = 0, 0.0, time.monotonic()
        last: Frame | None = None
        for frame in read_frames(Path(self.settings.source).expanduser(), self.settings):
            if frame.turns_fast:  # by the recording's own stamps, which perception does not get
                continue
            if not sent:
                self._wait_for_listeners()
                told_s = time.monotonic()
            if last:
                time.sleep(max(sent_s + self._pause_s(last, frame) - time.monotonic(), 0))
            last, sent_s = frame, time.monotonic()
            stamp_s = self._send(frame)
            while self.settings.replay_every_frame and not self._wait_until_taken(stamp_s):
                logger.warning("Perception has not taken frame %d; its log says why. Sending it again.", sent + 1)
                sent_s = time.monotonic()
                self._send(frame)
            sent += 1
            if time.monotonic() - told_s > PATIENCE_S:
                told_s = time.monotonic()
                logger.info("Replayed %d frames.", sent)
        if not self.settings.replay_every_frame:
            time.sleep(1.0)  # what is still on its way would end with this process
        return sent

    def _pause_s(self, last: Frame, frame: Frame) -> float:
        """When every frame counts, long enough that perception takes none for a fast turn."""
        turn_s = TURN_MARGIN * min(turn_deg(last, frame), CUT_DEG) / self.settings.max_turn_rate_deg_s
        return max(1 / self.settings.replay_rate_hz, turn_s * self.settings.replay_every_frame)

    def _wait_for_listeners(self) -> None:
        while self.settings.replay_every_frame and not self._wait_until_taken(0.0):
            logger.info("Waiting for the perception node.")
        logger.info("Streaming %s to whoever listens on %s.", self.settings.source, self._color.topic_name)
        while not all(each.get_subscription_count() for each in (self._color, self._depth)):
            time.sleep(0.05)
        time.sleep(0.3)  # the listener's side of the match comes a moment after ours

    def _send(self, frame: Frame) -> float:
        stamp_s = self.now_s()
        header = header_message(self.settings.optical_frame or CAMERA_FRAME, stamp_s)
        if self._tf:
            self._tf.publish(self._poses(frame, header.frame_id, stamp_s))
        self._info.publish(CameraInfo(header=header, **camera_info_fields(frame.camera)))
        self._color.publish(image_message(header, frame.color))
        self._depth.publish(depth_message(header, frame))
        return stamp_s

    def _poses(self, frame: Frame, camera_frame: str, stamp_s: float) -> TFMessage:
        """Through `odom` where the recording has it, so that its loop closures reach perception as such."""
        parent, parent_from_map = header_message(self.settings.map_frame, stamp_s), np.eye(4)
        poses = TFMessage()
        if frame.map_from_odom is not None:
            poses = tf_message(parent, ODOMETRY_FRAME, frame.map_from_odom)
            parent, parent_from_map = header_message(ODOMETRY_FRAME, stamp_s), np.linalg.inv(frame.map_from_odom)
        for child, pose in ((camera_frame, frame.map_from_camera), (self.settings.base_frame, frame.map_from_base)):
            if pose is not None:
                poses.transforms += tf_message(parent, child, parent_from_map @ pose).transforms
        return poses


def main() -> None:
    run(ReplayNode)
