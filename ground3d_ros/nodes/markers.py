"""An answer as RViz markers."""

from typing import Any

import numpy as np
from anyascii import anyascii
from geometry_msgs.msg import Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ground3d_ros.answers.wording import amount
from ground3d_ros.nodes.messages import point_message
from ground3d_ros.types import Answer, Array
from ground3d_ros.viewing.palette import Color, object_color

WHITE = (255, 255, 255)
LINE_WIDTH_M = 0.005
TEXT_HEIGHT_M = 0.05
EDGE_ENDS = [end for corner in range(8) for bit in (1, 2, 4) if not corner & bit for end in (corner, corner | bit)]


def markers_message(answer: Answer, header: Header) -> MarkerArray:
    """Boxes, labels and dimension lines, after a marker that clears the last answer's."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]

    def add(group: str, number: int, color: Color, **shape: Any) -> None:
        r, g, b = (value / 255 for value in color)
        markers.append(Marker(header=header, ns=group, id=number, color=ColorRGBA(r=r, g=g, b=b, a=1.0), **shape))

    for number, thing in enumerate(answer.objects):
        above = thing.box.center + np.array([0, 0, thing.box.size[2] / 2 + TEXT_HEIGHT_M])
        add("boxes", number, object_color(number), **_lines(thing.box.corners[EDGE_ENDS]))
        add("labels", number, object_color(number), **_text(f"{thing.label} #{thing.id}", above))
    for number, measurement in enumerate(answer.measurements):
        if measurement.line is not None:
            add("dimensions", number, WHITE, **_lines(measurement.line))
            add("values", number, WHITE, **_text(amount(measurement), measurement.line.mean(axis=0)))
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
