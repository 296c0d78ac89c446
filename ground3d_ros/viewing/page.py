"""A web page with the map, a question box, and the answer drawn in 3D."""

import html
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from anyascii import anyascii
from scipy.spatial import cKDTree

from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.types import Answer, Array, Status
from ground3d_ros.viewing.glyphs import sketch
from ground3d_ros.viewing.palette import RED, STATUS_COLORS, object_color
from ground3d_ros.viewing.same_site import same_site_server

MOST_MAP_POINTS, MOST_MASK_POINTS = 400_000, 20_000
BRIGHTNESS = 0.85  # so that the answer shows on white
LOOK_DOWN = 0.6


class Page:
    """All who open it see the same map and share one dialogue."""

    def __init__(self, ask: Callable[[str], Answer], host: str, port: int) -> None:
        """If the port is taken, the next free one is used."""
        self._ask = ask
        self._server = server = same_site_server(host, port, "ground3d")
        self.port = server.get_port()
        self._asking = threading.Lock()
        self._drawn: list[Any] = []
        self._point_m = 0.01
        self._is_aimed = False
        # The share button would send the map through a server on the internet.
        server.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False, control_width="large")
        with server.gui.add_form(None) as form:
            self._question = server.gui.add_text("Question", "")
            server.gui.add_button("Ask").on_click(lambda _: form.submit())
        form.on_submit(lambda _: self._answer(self._question.value))
        self._reply = server.gui.add_html(_paragraphs("Ask where something is or how big, or say: pick up the mug."))

    def show_map(self, points: Array, colors: Array, viewer: Array | None = None) -> None:
        """The first map aims the page's camera, from the side of the viewer's place if that is known."""
        kept = thinned(np.arange(len(points)), MOST_MAP_POINTS)
        points, colors = points[kept], (BRIGHTNESS * colors[kept]).astype(np.uint8)
        if len(points) > 10:
            self._point_m = float(np.median(cKDTree(points, balanced_tree=False).query(thinned(points, 200), k=[6])[0]))
            if not self._is_aimed:
                self._aim(points, np.zeros(3) if viewer is None else viewer)
        self._cloud("/map", points, colors, self._point_m)

    def close(self) -> None:
        self._server.stop()

    def _aim(self, points: Array, viewer: Array) -> None:
        low, high = np.percentile(thinned(points, 5000), [3, 97], axis=0)
        center = (low + high) / 2
        heading = np.arctan2(*(viewer - center)[1::-1])
        eye = center + 0.45 * np.linalg.norm(high - low) * np.array([np.cos(heading), np.sin(heading), LOOK_DOWN])
        cameras: list[Any] = [client.camera for client in self._server.get_clients().values()]
        for camera in self._server.initial_camera, *cameras:
            camera.position, camera.look_at = eye, center
        self._is_aimed = True

    def _answer(self, question: str) -> None:
        with self._asking:
            self._reply.content = _paragraphs(question, "Looking…")
            answer = self._ask(question)
            with self._server.atomic():
                self._draw(answer)
                self._reply.content = _paragraphs(question, answer.text, status=answer.status)

    def _draw(self, answer: Answer) -> None:
        scene = self._server.scene
        while self._drawn:
            self._drawn.pop().remove()
        for position, thing in enumerate(answer.objects):
            points = thinned(thing.points, MOST_MASK_POINTS)
            self._drawn.append(self._cloud(f"/masks/{position}", points, object_color(position), 1.2 * self._point_m))
        for number, mark in enumerate(sketch(answer)):
            name = f"/{mark.group}/{number}"
            if mark.text:  # the font for other letters would be fetched from the internet
                label = scene.add_label(name, anyascii(mark.text), position=mark.places, anchor="bottom-center")
                self._drawn.append(label)
            else:
                lines = scene.add_line_segments(name, mark.places, mark.color, thickness=3, thickness_units="screen")
                self._drawn.append(lines)

    def _cloud(self, name: str, points: Array, colors: Any, point_m: float) -> Any:
        # The default half precision is off by centimetres a few rooms from the origin.
        return self._server.scene.add_point_cloud(
            name, points, colors, point_size=point_m, precision="float32", point_shading="flat"
        )


def _paragraphs(*texts: str, status: Status | None = None) -> str:
    lines = [html.escape(text[:2000]) for text in texts]
    if status is not None:
        lines[-1] = f'<b style="color: rgb{STATUS_COLORS.get(status, RED)}">{status.name}</b> {lines[-1]}'
    body = "".join(f'<p style="margin: 0.5em 0">{line}</p>' for line in lines)
    return f'<div role="status" style="padding: 0 0.8em; font-size: 0.9em; overflow-wrap: anywhere">{body}</div>'
