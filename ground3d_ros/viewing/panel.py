"""One view with the answer drawn over it: masks, boxes, dimension lines and tags."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from ground3d_ros.answers.wording import amount
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Answer, Array, Box
from ground3d_ros.viewing.glyphs import BOX_EDGES, GOAL_COLOR, GRASP_COLOR, goal_lines, grasp_lines, spoken_of
from ground3d_ros.viewing.lettering import INK, Rectangle, draw_tag, tag_size, wrap
from ground3d_ros.viewing.palette import WHITE, Color, object_color
from ground3d_ros.viewing.projection import NEAR_M, covered_pixels, in_image

MAX_ZOOM = 2.0
MAX_BOXES = 4  # more hide the scene
MAX_DIMENSION_LINES = 3
SUPERSAMPLING = 2  # Pillow does not smooth lines
TAG_TEXT_PX = 18
MAX_TAG_PX = 380
BRIGHTNESS = 0.88  # so that outlines show on white
TINT_OPACITY = 0.3


def _bounds(mask: Array) -> Array:
    """(2, 2): the top left and bottom right corner, as x and y."""
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return np.array([[columns[0], rows[0]], [columns[-1] + 1, rows[-1] + 1]])


def _overlap(area: Rectangle, taken: list[Rectangle]) -> float:
    others = np.reshape(taken, (-1, 4))
    sides = np.minimum(area[2:], others[:, 2:]) - np.maximum(area[:2], others[:, :2])
    return float(np.maximum(sides, 0).prod(axis=1).sum())


class Panel:
    """A frame, enlarged about `focus` (corners in its pixels) where that is small. Positions are panel pixels."""

    def __init__(self, frame: Frame, focus: Array, width_px: int) -> None:
        self.frame = frame
        whole = np.array([frame.camera.width, frame.camera.height])
        window = whole * np.clip(1.7 * (np.ptp(focus, axis=0) / whole).max(), 1 / MAX_ZOOM, 1)
        self.origin = np.clip(focus.mean(axis=0) - window / 2, 0, whole - window)
        self.scale = width_px / window.max()
        self.size = np.maximum(np.rint(window * self.scale), 1).astype(int)
        crop = (*self.origin, *np.minimum(self.origin + window, whole))
        dimmed = Image.fromarray(frame.color).point(lambda level: BRIGHTNESS * level)
        self.image = dimmed.resize(tuple(self.size), Image.Resampling.BICUBIC, crop)
        self.overlay = Image.new("RGBA", tuple(self.size * SUPERSAMPLING))
        self.draw = ImageDraw.Draw(self.overlay)
        self.tags: list[tuple[Rectangle, str, Color]] = []
        self.taken: list[Rectangle] = []  # by tags and dimension lines
        self.tinted: list[Rectangle] = []

    def place(self, frame_px: Array) -> Array:
        return np.asarray((frame_px - self.origin) * self.scale)

    def tint(self, mask: Array, color: Color) -> None:
        """Fill and outline, both cut from the enlarged distance to the mask's edge, which keeps them smooth."""
        margin = 4
        (left, top), (right, bottom) = bounds = _bounds(mask)
        patch = np.pad(mask[top:bottom, left:right], margin)
        inside = ndimage.distance_transform_edt(patch) - ndimage.distance_transform_edt(~patch)
        smooth = Image.fromarray(ndimage.gaussian_filter(inside.astype(np.float32), 0.7))
        start, end = np.rint(self.place(bounds + np.array([[-margin], [margin]]))).astype(int)
        self.tinted.append(tuple(self.place(bounds).ravel()))
        size = tuple(np.maximum(end - start, 1))
        inside_px = np.asarray(smooth.resize(size, Image.Resampling.BILINEAR)) * np.float32(self.scale)
        opacity = np.maximum(TINT_OPACITY * (inside_px > 0), np.clip((2.4 - np.abs(inside_px)) / 1.5, 0, 1))
        self.image.paste(color, tuple(start), Image.fromarray((255 * opacity).astype(np.uint8)))

    def segment(self, ends_in_map: Array, margin_px: float) -> Array | None:
        """(2, 2) ends of the stretch that lies before the camera and within the margin round the panel."""
        u, v, depth_m = self.frame.project(np.linspace(ends_in_map[0], ends_in_map[1], 200))
        along = self.place(np.column_stack([u, v]) + 0.5)
        along = along[(depth_m > NEAR_M) & ((along >= -margin_px) & (along <= self.size + margin_px)).all(axis=1)]
        return along[[0, -1]] if len(along) else None

    def line(self, ends: Array, color: Color, width_px: float, opacity: int = 255) -> None:
        self.draw.line((ends * SUPERSAMPLING).ravel().tolist(), (*color, opacity), round(width_px * SUPERSAMPLING))

    def box(self, box: Box, color: Color) -> None:
        """Edges on the far side are fainter."""
        corners = box.corners
        camera_in_box = (self.frame.map_from_camera[:3, 3] - box.center) @ box.rotation
        for edge in BOX_EDGES:
            if (ends := self.segment(corners[list(edge)], self.size.max())) is not None:
                middle = (corners[list(edge)].mean(axis=0) - box.center) @ box.rotation
                in_front = ((middle * (camera_in_box - middle) > 0) & (np.abs(middle) > box.size / 4)).any()
                self.line(ends, color, *((2, 235) if in_front else (1, 130)))

    def glyph(self, lines_in_map: Array, color: Color) -> Array:
        """Draws (N, 2, 3) lines, and gives the ends of those in view."""
        lines = [ends for line in lines_in_map if (ends := self.segment(line, 30)) is not None]
        for stroke, width_px in (INK, 6.0), (color, 3.5):
            for ends in lines:
                self.line(ends, stroke, width_px)
        return np.reshape(lines, (-1, 2))

    def dimension_line(self, ends: Array) -> None:
        along = ends[1] - ends[0]
        tick = np.array([[-along[1], along[0]], [along[1], -along[0]]]) * 8 / max(float(np.linalg.norm(along)), 1)
        for color, width_px in (INK, 5.0), (WHITE, 2.5):
            for stroke in ends, ends[0] + tick, ends[1] + tick:
                self.line(stroke, color, width_px)
        self.taken += [(x - 8, y - 8, x + 8, y + 8) for x, y in np.linspace(ends[0], ends[1], 8)]

    def tag(self, text: str, color: Color, beside: Array, sides: list[tuple[int, int]]) -> None:
        """Put a tag on the first of these sides of a rectangle where it covers least."""
        text = "".join(wrap(text, TAG_TEXT_PX, MAX_TAG_PX, max_lines=1))
        size = np.array(tag_size(text, TAG_TEXT_PX))
        reach = (np.ptp(beside, axis=0) + size) / 2 + 10
        corners = beside.mean(axis=0) + np.array(sides) * reach - size / 2
        areas = [(x, y, x + size[0], y + size[1]) for x, y in np.clip(corners, 4, self.size - size - 4)]
        area = min(areas, key=lambda area: (round(_overlap(area, self.taken)), round(_overlap(area, self.tinted))))
        self.taken.append(area)
        self.tags.append((area, text, color))

    def finished(self) -> Image.Image:
        for (left, top, right, bottom), text, color in reversed(self.tags):
            area = left * SUPERSAMPLING, top * SUPERSAMPLING, right * SUPERSAMPLING, bottom * SUPERSAMPLING
            draw_tag(self.draw, area, text, TAG_TEXT_PX * SUPERSAMPLING, color)
        overlay = self.overlay.reduce(SUPERSAMPLING)
        self.image.paste(overlay, mask=overlay)
        return self.image


def draw_panel(frame: Frame, answer: Answer, width_px: int) -> Image.Image:
    """The frame, its longer side `width_px`, with those of the answer's objects that it shows."""
    masks = {position: covered_pixels(frame, thing.points) for position, thing in enumerate(answer.objects)}
    bounds = {position: _bounds(mask) for position, mask in masks.items() if mask.any()}
    corners = np.concatenate(list(bounds.values()) or [np.array([(0, 0), frame.depth_m.shape[::-1]])])
    glyphs = [("grasp", GRASP_COLOR, grasp_lines(grasp)) for grasp in answer.grasps[:1]]
    glyphs += [("goal", GOAL_COLOR, goal_lines(goal)) for goal in answer.goals[:1]]
    for _, _, lines in glyphs:
        corners = np.vstack([corners, np.column_stack(in_image(frame, lines.reshape(-1, 3))[1:3])])
    panel = Panel(frame, np.array([corners.min(axis=0), corners.max(axis=0)]), width_px)

    for position in sorted(bounds, key=lambda position: -masks[position].sum()):  # a part lies over its whole
        panel.tint(masks[position], object_color(position))
    if len(bounds) <= MAX_BOXES:
        for position in bounds:
            panel.box(answer.objects[position].box, object_color(position))

    shown_ids = {answer.objects[position].id for position in bounds}
    lengths = [
        (measurement, ends)
        for measurement in spoken_of(answer)
        if measurement.line is not None
        and shown_ids & set(measurement.object_ids)
        and (ends := panel.segment(measurement.line, 30)) is not None
    ][:MAX_DIMENSION_LINES]
    for _, ends in lengths:
        panel.dimension_line(ends)
    for measurement, ends in lengths:
        run, rise = np.abs(ends[1] - ends[0])
        sides = [(1, 0), (-1, 0)] if rise > run else [(0, 1), (0, -1)]
        # A tag must clear as much of a slanted line as runs along it.
        alongside = min(1, (30 if rise > run else 170) / max(run, rise, 1))
        middle = ends.mean(axis=0)
        panel.tag(amount(measurement), WHITE, middle + (ends - middle) * alongside, sides)
    sides = [(0, -1), (0, 1), (1, 0), (-1, 0)]
    for name, color, lines in glyphs:
        if len(drawn := panel.glyph(lines, color)):
            panel.tag(name, color, np.array([drawn.min(axis=0), drawn.max(axis=0)]), sides)
    for position, corners in bounds.items():
        panel.tag(answer.objects[position].label, object_color(position), panel.place(corners), sides)
    return panel.finished()
