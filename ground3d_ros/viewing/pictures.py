"""An answer as one picture: its views, and a caption under them."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.types import Answer, Array
from ground3d_ros.viewing.lettering import INK, draw_tag, font, tag_size, wrap
from ground3d_ros.viewing.palette import RED, STATUS_COLORS, WHITE, Color
from ground3d_ros.viewing.panel import draw_panel
from ground3d_ros.viewing.views import choose_views

WIDTH_PX = 960
MARGIN_PX = 22
GUTTER_PX = 4
QUESTION_PX, ANSWER_PX, STATUS_PX = 26, 21, 16
LINE_SPACING = 1.35
MAX_OBJECTS = 20
PALE: Color = (205, 213, 224)


def draw_answer(snapshot: Snapshot, answer: Answer, question: str = "") -> Array:
    """(H, 960, 3) uint8 RGB. The answer must be in the map frame; its first 20 objects are drawn."""
    answer = replace(answer, objects=answer.objects[:MAX_OBJECTS])
    views = choose_views(snapshot, answer.objects)
    # Views stand in pairs; of an odd number, the best has a row to itself.
    alone = len(views) % 2
    rows = [[draw_panel(view, answer, WIDTH_PX)] for view in views[:alone]]
    halves = [draw_panel(view, answer, (WIDTH_PX - GUTTER_PX) // 2) for view in views[alone:]]
    rows += [halves[first : first + 2] for first in range(0, len(halves), 2)]
    return np.concatenate([*map(_side_by_side, rows), _caption(answer, question)])


def _side_by_side(panels: list[Image.Image]) -> Image.Image:
    row = Image.new("RGB", (WIDTH_PX, max(panel.height for panel in panels) + GUTTER_PX), INK)
    left = (WIDTH_PX + GUTTER_PX - sum(panel.width + GUTTER_PX for panel in panels)) // 2
    for panel in panels:
        row.paste(panel, (left, 0))
        left += panel.width + GUTTER_PX
    return row


def _caption(answer: Answer, question: str) -> Image.Image:
    status_width, status_height = tag_size(answer.status.name, STATUS_PX)
    indent = round(MARGIN_PX + status_width + 12)
    asked = wrap(question, QUESTION_PX, WIDTH_PX - 2 * MARGIN_PX, max_lines=2)
    answered = wrap(answer.text, ANSWER_PX, WIDTH_PX - indent - MARGIN_PX, max_lines=5)
    top = MARGIN_PX - 2 * GUTTER_PX
    answer_top = top + len(asked) * QUESTION_PX * LINE_SPACING + (8 if asked else 0)
    height = answer_top + max(len(answered), 1) * ANSWER_PX * LINE_SPACING + MARGIN_PX - GUTTER_PX

    caption = Image.new("RGB", (WIDTH_PX, round(height)), INK)
    draw = ImageDraw.Draw(caption)
    for lines, x, y, size, color in (
        (asked, MARGIN_PX, top, QUESTION_PX, WHITE),
        (answered, indent, answer_top, ANSWER_PX, PALE),
    ):
        for number, line in enumerate(lines):
            draw.text((x, y + number * size * LINE_SPACING), line, color, font(size))
    area = MARGIN_PX, answer_top, MARGIN_PX + status_width, answer_top + status_height
    draw_tag(draw, area, answer.status.name, STATUS_PX, STATUS_COLORS.get(answer.status, RED))
    return caption
