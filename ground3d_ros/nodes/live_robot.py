"""What grasps and goals need of the running robot: the camera's newest view, and Nav2's map."""

from collections.abc import Callable

import numpy as np
from nav_msgs.msg import OccupancyGrid

from ground3d_ros import srv
from ground3d_ros.nodes import names
from ground3d_ros.nodes.base import PATIENCE_S, Ground3dNode, call
from ground3d_ros.nodes.map_messages import read_grid, read_keyframe
from ground3d_ros.planning.occupancy import Grid
from ground3d_ros.planning.refusal import NoTargetError, NotInViewError
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array, Ground3dError


class RosRobot:
    """Its methods block, so they must not run on the executor's thread."""

    def __init__(self, node: Ground3dNode, frame_from_map: Callable[[str], Array]) -> None:
        self._node, self._frame_from_map = node, frame_from_map
        self._views = names.GET_VIEW.client(node)
        self._grid: OccupancyGrid | None = None
        names.NAVIGATION_MAP.subscribe(node, self._note_grid)

    def newest_view(self) -> Frame:
        reply = call(self._views, srv.GetView.Request(), PATIENCE_S)
        if reply is None or not reply.view:
            raise NotInViewError("The perception node sent no view. Is it running?")
        view = read_keyframe(reply.view[0])
        age_s, limit_s = self._node.now_s() - view.stamp_s, self._node.settings.grasp_max_age_s
        if age_s > limit_s:
            raise NotInViewError(f"The newest view is {age_s:.1f} s old, and grasp_max_age_s is {limit_s:g}.")
        if age_s < -PATIENCE_S:
            raise NotInViewError(f"The newest view is stamped {-age_s:.0f} s ahead of this clock. Check use_sim_time.")
        return view

    def navigation_grid(self) -> Grid | None:
        # A fixed camera's map has its floor wherever the camera found a plane, and no robot in it.
        if (message := self._grid) is None or self._node.settings.fixed_camera:
            return None
        try:
            return read_grid(message, np.linalg.inv(self._frame_from_map(message.header.frame_id)))
        except Ground3dError as error:
            topic = self._node.resolve_topic_name(names.NAVIGATION_MAP.name)
            raise NoTargetError(f"The grid on {topic} is of no use. {error}") from error

    def _note_grid(self, message: OccupancyGrid) -> None:
        self._grid = message
