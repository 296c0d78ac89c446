"""The running nodes, asked as a `Scene` is."""

from collections.abc import Callable

from sensor_msgs.msg import PointCloud2

from ground3d_ros.nodes import names
from ground3d_ros.nodes.answer_messages import read_answer
from ground3d_ros.nodes.client import SceneClient
from ground3d_ros.sensors.clouds import decode_cloud
from ground3d_ros.types import Answer, Array


class LiveScene:
    def __init__(self, client: SceneClient) -> None:
        self._client = client

    def ask(self, question: str, *, grasps: bool = False, goals: bool = False) -> Answer:
        # A message holds only valid UTF-8 with no NUL, which a terminal does not promise.
        question = question.encode(errors="replace").decode().replace("\0", " ")
        return read_answer(self._client.ask(question, grasps=grasps, goals=goals))

    def follow_map(self, show: Callable[[Array, Array], None]) -> None:
        """`show` gets the points and colours of the map, now and whenever it has changed."""

        def take(message: PointCloud2) -> None:
            cloud = decode_cloud(message)
            if cloud.colors is not None:
                show(cloud.points.reshape(-1, 3), cloud.colors.reshape(-1, 3))

        names.MAP.subscribe(self._client.node, take)
