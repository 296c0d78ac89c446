"""The occupancy grid of what the camera has seen, for whoever listens."""

from collections import deque

from ground3d_ros.answers.surroundings import Surroundings
from ground3d_ros.answers.targets import drivable_floor_m
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import Ground3dNode
from ground3d_ros.nodes.map_messages import grid_message
from ground3d_ros.nodes.messages import header_message
from ground3d_ros.planning.occupancy import own_grid


class FloorOutput:
    def __init__(self, node: Ground3dNode) -> None:
        self._robot_height_m = node.settings.robot_height_m
        self._grids = names.OCCUPANCY.advertise(node)
        self._newest: Snapshot | None = None
        self._undrawn: deque[tuple[Snapshot, str]] = deque(maxlen=1)
        node.repeat(self._publish, node.settings.map_period_s)

    def update(self, snapshot: Snapshot | None, frame_id: str) -> None:
        if snapshot and snapshot is not self._newest:
            self._newest = snapshot
            self._undrawn.append((snapshot, frame_id))

    def _publish(self) -> None:
        if self._undrawn and self._grids.get_subscription_count():
            snapshot, frame_id = self._undrawn.pop()
            if (floor_m := drivable_floor_m(Surroundings(snapshot))) is not None:
                grid = own_grid(snapshot, floor_m, self._robot_height_m)
                self._grids.publish(grid_message(grid, header_message(frame_id, snapshot.stamp_s)))
