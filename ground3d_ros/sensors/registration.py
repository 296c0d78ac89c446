"""A pair of images, or a cloud, as one undistorted frame whose depth lies on its colour's pixels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ground3d_ros.sensors.cameras import Lens, blank_unseen, lens_of, registers_undistorted, resample
from ground3d_ros.sensors.cloud_views import camera_view
from ground3d_ros.sensors.clouds import decode_cloud
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.sensors.images import decode_color, decode_depth
from ground3d_ros.sensors.splatting import register
from ground3d_ros.sensors.transforms import TransformBuffer, TransformError, stamp_seconds
from ground3d_ros.types import Array, Ground3dError

STREAMS = {
    "color": "colour images",
    "depth": "depth images",
    "color_info": "CameraInfo for colour",
    "depth_info": "CameraInfo for depth",
    "cloud": "point clouds",
}
ALIGN_HINT = (
    "Or have the driver register it: align_depth.enable:=true on a RealSense, depth_registration:=true on an Orbbec."
)


class Registration:
    """Its frames are posed in their message's own TF frame."""

    def __init__(self, topics: Mapping[str, str], transforms: TransformBuffer, depth_unit_m: float) -> None:
        self.infos: dict[str, Any] = {}  # the newest CameraInfo of "color" and of "depth"
        self._topics, self._transforms, self._depth_unit_m = topics, transforms, depth_unit_m

    def describe(self, stream: str) -> str:
        return f"{self._topics[stream]} ({STREAMS[stream]})" if stream in self._topics else STREAMS[stream]

    def of_images(self, color_message: Any, depth_message: Any) -> Frame:
        color, depth_m = decode_color(color_message), decode_depth(depth_message, self._depth_unit_m)
        lens = self._lens("color", color)
        camera = lens.pinhole
        depth_lens = self._lens("depth", depth_m) if "depth" in self.infos else None
        same_optics = depth_lens is None or depth_lens.sees_like(lens)
        color_from_depth = self._baseline(
            color_message.header.frame_id, depth_message.header, trusted=bool(depth_lens and same_optics)
        )
        if np.allclose(color_from_depth, np.eye(4), atol=1e-3):
            # Most registered depth lies on the colour image's grid, whatever distortion it declares.
            if depth_lens is None or (same_optics and not self._depth_is_undistorted()):
                depth_lens = lens.resized(depth_m.shape[1], depth_m.shape[0])
            depth_m = resample(depth_m, depth_lens, camera)
        elif depth_lens:
            straight = resample(depth_m, depth_lens, depth_lens.pinhole)
            depth_m = register(straight, depth_lens.pinhole, color_from_depth, camera)
        else:
            raise TransformError(
                f"Depth is not registered to colour, and nothing has arrived on {self.describe('depth_info')}. "
                f"Publish it. {ALIGN_HINT}"
            )
        blank_unseen(depth_m, lens)
        open_space = np.isinf(depth_m)
        depth_m[open_space] = 0
        frame = Frame(
            resample(color, lens, camera), depth_m, camera, np.eye(4), stamp_seconds(depth_message.header.stamp)
        )
        return replace(frame, open_space=open_space) if open_space.any() else frame

    def of_cloud(self, message: Any) -> Frame:
        cloud = decode_cloud(message)
        if cloud.colors is None:
            raise Ground3dError(f"There is no colour in {self.describe('cloud')}. Use a depth camera, not a lidar.")
        if frame := camera_view(cloud, stamp_seconds(message.header.stamp)):
            return frame
        raise Ground3dError(
            f"A cloud on {self.describe('cloud')} is nearly empty, or is not one camera's view in the camera's frame."
        )

    def _lens(self, stream: str, image: Array) -> Lens:
        return lens_of(self.infos[stream], image.shape[1], image.shape[0], self._is_rectified(stream))

    def _is_rectified(self, stream: str) -> bool:
        """Only the topic's name tells. Older RealSense drivers misname the raw colour of a D405."""
        topic = self._topics.get(stream, "")
        is_misnamed = stream == "color" and "/color/image_rect_raw" in topic
        return any("rect" in part.split("_") for part in topic.split("/")) and not is_misnamed

    def _depth_is_undistorted(self) -> bool:
        return self._is_rectified("depth") or registers_undistorted(self.infos["depth"])

    def _baseline(self, color_frame: str, depth_header: Any, trusted: bool) -> Array:
        """color_from_depth. `trusted` takes the two for one camera where TF does not know."""
        depth_frame, stamp_s = depth_header.frame_id, stamp_seconds(depth_header.stamp)
        try:
            return self._transforms.lookup(color_frame or depth_frame, depth_frame or color_frame, stamp_s)
        except TransformError as error:
            if trusted:
                return np.eye(4)
            raise TransformError(
                f"Depth is not registered to colour. {error} Publish that link. {ALIGN_HINT}"
            ) from None
