"""The topics and services of the nodes. Names are relative, so a namespace moves them."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.callback_groups import CallbackGroup, MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from ground3d_ros import srv
from ground3d_ros.msg import Answer, MapChange, Readiness
from ground3d_ros.settings import Settings

logger = logging.getLogger(__name__)

# In a change's `problem`, this alone is no fault: a question waits for it.
PREPARING = "Preparing fusion. A first start compiles it, which takes up to a minute."


def map_frame(settings: Settings) -> str:
    """A fixed camera's map has a name of its own: joining the camera to `map` could move someone else's map."""
    return "ground3d_map" if settings.fixed_camera else settings.map_frame


@dataclass(frozen=True)
class Topic:
    """Reliable, always: default DDS settings lose most large messages that are sent best effort."""

    name: str
    type: Any
    purpose: str
    depth: int = 1
    latched: bool = False

    @property
    def qos(self) -> QoSProfile:
        durability = DurabilityPolicy.TRANSIENT_LOCAL if self.latched else DurabilityPolicy.VOLATILE
        return QoSProfile(depth=self.depth, durability=durability)

    def advertise(self, node: Node) -> Any:
        return node.create_publisher(self.type, self.name, self.qos)

    def subscribe(self, node: Node, callback: Any) -> Any:
        return node.create_subscription(self.type, self.name, callback, self.qos)


@dataclass(frozen=True)
class Service:
    name: str
    type: Any
    purpose: str
    depth: int = 10

    def serve(
        self,
        node: Node,
        callback: Any,
        group: CallbackGroup | None = None,
        failure: Callable[[Any, str], dict[str, Any]] = lambda request, text: {},
    ) -> Any:
        """In a group of its own, so that while it awaits, it holds up no other callback.

        If the callback raises, the reply has the fields that `failure` gives; rclpy would send none.
        """

        async def respond(request: Any, response: Any) -> Any:
            try:
                reply = callback(request, response)
                return await reply if inspect.isawaitable(reply) else reply
            except Exception as error:
                logger.exception("%s failed.", self.name)
                text = f"{self.name} failed ({error!r}). The {node.get_name()} node's log has the details."
                return self.type.Response(**failure(request, text))

        qos, group = QoSProfile(depth=self.depth), group or MutuallyExclusiveCallbackGroup()
        return node.create_service(self.type, self.name, respond, qos_profile=qos, callback_group=group)

    def client(self, node: Node) -> Any:
        return node.create_client(self.type, self.name, qos_profile=QoSProfile(depth=self.depth))


# The default depth silently loses the rest of a burst of questions.
ASK_SCENE = Service("ask_scene", srv.AskScene, "Answers a question.", 256)
SAVE_MAP = Service("ground3d/save_map", srv.MapFile, "Saves the map, or exports its surface.")
LOAD_MAP = Service("ground3d/load_map", srv.MapFile, "Puts a saved map in place of the live one.")
RESET_MAP = Service("ground3d/reset_map", Trigger, "Starts the map anew. No save is lost.")
PAUSE_FUSION = Service("ground3d/pause_fusion", SetBool, "With true, frames leave the map as it is; false resumes.")
GET_MAP = Service("ground3d/get_map", srv.GetMap, "For query: the whole map.", 1)
GET_VIEW = Service("ground3d/get_view", srv.GetView, "For query: the newest frame.", 2)
GET_UNDERSTANDING = Service("ground3d/get_understanding", srv.GetUnderstanding, "For query: its earlier work.", 2)
KEEP_UNDERSTANDING = Service("ground3d/keep_understanding", srv.KeepUnderstanding, "For query: keeps its work.", 2)

COLOR = Topic("color/image", Image, "Colour; a CompressedImage will do.", 5)
COLOR_INFO = Topic("color/camera_info", CameraInfo, "The colour camera's calibration.", 5)
DEPTH = Topic("depth/image", Image, "Depth; a CompressedImage will do.", 5)
DEPTH_INFO = Topic("depth/camera_info", CameraInfo, "Needed only when depth is not registered to colour.", 5)
CLOUD = Topic("depth/points", PointCloud2, "A camera's coloured cloud, in place of the four above.", 2)
CAMERA_STREAMS = {"color": COLOR, "color_info": COLOR_INFO, "depth": DEPTH, "depth_info": DEPTH_INFO, "cloud": CLOUD}
TF = Topic("/tf", TFMessage, "The camera's pose in `map_frame`, and output frames.", 100)
TF_STATIC = Topic("/tf_static", TFMessage, "The same, for links that never move.", 100, latched=True)
NAVIGATION_MAP = Topic("map", OccupancyGrid, "Nav2's map; goals lie on it when there is one.", latched=True)
CLICKED_POINT = Topic("clicked_point", PointStamped, "RViz's Publish Point: asks what is there.")

ANSWER = Topic("ground3d/answer", Answer, "Every answer, without its masks.", latched=True)
MASKS = Topic("ground3d/masks", PointCloud2, "The answer's points, with `rgb` and `object_id`.", latched=True)
MARKERS = Topic("ground3d/markers", MarkerArray, "Its boxes, labels, dimensions, grasps and goals.", latched=True)
ANSWER_IMAGE = Topic("ground3d/answer_image", Image, "The answer drawn on its best views.", latched=True)
MAP = Topic("ground3d/map", PointCloud2, "The fused surface, with `rgb`.", latched=True)
OCCUPANCY = Topic("ground3d/occupancy", OccupancyGrid, "The floor that the camera saw free.", latched=True)
READINESS = Topic("ground3d/readiness", Readiness, "Whether questions can be answered now.", latched=True)
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, "Rates, and why nothing arrives.", 10)

CHANGES = Topic("ground3d/changes", MapChange, "From perception to query.", 20)
TAKEN = Topic("ground3d/taken", Header, "The stamp of the last frame taken; paces the replay node.", latched=True)
