"""The topics on which every answer appears."""

import threading
from collections import deque

from std_msgs.msg import Header

from ground3d_ros import msg
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.nodes import names
from ground3d_ros.nodes.answer_messages import answer_message, masks_message
from ground3d_ros.nodes.base import Ground3dNode
from ground3d_ros.nodes.markers import markers_message
from ground3d_ros.nodes.messages import image_message
from ground3d_ros.types import Answer
from ground3d_ros.viewing.pictures import draw_answer


class AnswerOutput:
    def __init__(self, node: Ground3dNode) -> None:
        self._answers = names.ANSWER.advertise(node)
        self._masks = names.MASKS.advertise(node)
        self._markers = names.MARKERS.advertise(node)
        self._images = names.ANSWER_IMAGE.advertise(node)
        self._one_answer_at_a_time = threading.Lock()
        self._undrawn: deque[tuple[Snapshot, Answer, str, Header]] = deque(maxlen=1)
        node.repeat(self._publish_image, 0.1)

    def publish(
        self, answer: Answer, question: str, header: Header, is_unconfirmed: bool, include_masks: bool
    ) -> msg.Answer:
        """For programs, in the frame that was asked for. Returns the reply."""
        message, reply = (answer_message(answer, question, header, masks) for masks in (False, include_masks))
        message.map_is_unconfirmed = reply.map_is_unconfirmed = is_unconfirmed
        with self._one_answer_at_a_time:
            self._answers.publish(message)
            self._masks.publish(masks_message(answer.objects, header))
        return reply

    def show(self, answer: Answer, question: str, header: Header, snapshot: Snapshot | None) -> None:
        """For people, in the map's frame."""
        self._markers.publish(markers_message(answer, header))
        if snapshot:
            self._undrawn.append((snapshot, answer, question, header))

    def _publish_image(self) -> None:
        """Only the newest answer, and only once someone looks: drawing takes longer than answering."""
        if self._undrawn and self._images.get_subscription_count():
            snapshot, answer, question, header = self._undrawn.pop()
            self._images.publish(image_message(header, draw_answer(snapshot, answer, question)))
