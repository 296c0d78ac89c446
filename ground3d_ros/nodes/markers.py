"""An answer as RViz markers."""

from typing import Any

from anyascii import anyascii
from geometry_msgs.msg import Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ground3d_ros.nodes.messages import point_message
from ground3d_ros.types import Answer, Array
from ground3d_ros.viewing.glyphs import sketch

LINE_WIDTH_M = 0.005
TEXT_HEIGHT_M = 0.05


def markers_message(answer: Answer, header: Header) -> MarkerArray:
    """Boxes, labels, dimension lines, grasps and goals, after a marker that clears the last answer's."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for number, mark in enumerate(sketch(answer)):
        r, g, b = (value / 255 for value in mark.color)
        shape = _text(mark.text, mark.places) if mark.text else _lines(mark.places.reshape(-1, 3))
        markers.append(Marker(header=header, ns=mark.group, id=number, color=ColorRGBA(r=r, g=g, b=b, a=1.0), **shape))
    return MarkerArray(markers=markers)


def _lines(ends: Array) -> dict[str, Any]:
    return {"type": Marker.LINE_LIST, "scale": Vector3(x=LINE_WIDTH_M), "points": [*map(point_message, ends)]}


def _text(text: str, position: Array) -> dict[str, Any]:
    # RViz takes the width of a space from scale.x, and its font has few letters beyond ASCII.
    scale = Vector3(x=TEXT_HEIGHT_M / 3, z=TEXT_HEIGHT_M)
    return {
        "type": Marker.TEXT_VIEW_FACING,
        "scale": scale,
        "text": anyascii(text),
        "pose": Pose(position=point_message(position)),
    }
