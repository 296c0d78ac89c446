"""Text in pictures: any string as lines that the built-in font can draw and that fit."""

import re
import textwrap
from functools import cache

from anyascii import anyascii
from PIL import ImageDraw, ImageFont

from ground3d_ros.viewing.palette import Color

INK: Color = (17, 20, 26)
NOT_IN_FONT = re.compile(r"[^ -~±°·…]")
MAX_CHARS = 2000  # more than any caption shows

Rectangle = tuple[float, float, float, float]  # left, top, right, bottom


@cache
def font(size_px: int) -> ImageFont.FreeTypeFont:
    built_in = ImageFont.load_default(size_px)
    assert isinstance(built_in, ImageFont.FreeTypeFont)
    return built_in


def wrap(text: str, size_px: int, width_px: int, max_lines: int) -> list[str]:
    """The text as lines no wider than `width_px`, ending in an ellipsis where it was cut."""
    spelt = NOT_IN_FONT.sub(lambda letter: anyascii(letter[0]), " ".join(text[:MAX_CHARS].split()))
    printable = "".join(filter(str.isprintable, spelt))
    columns = max(3, int(2.4 * width_px / size_px))
    while True:
        lines = textwrap.wrap(printable, columns, max_lines=max_lines, placeholder=" …")
        widest_px = max(map(font(size_px).getlength, lines), default=0)
        if widest_px <= width_px or columns <= 3:
            return lines
        columns = max(3, int(min(columns, max(map(len, lines))) * width_px / widest_px))


def tag_size(text: str, size_px: int) -> tuple[float, float]:
    return font(size_px).getlength(text) + size_px, 1.6 * size_px


def draw_tag(draw: ImageDraw.ImageDraw, area: Rectangle, text: str, size_px: int, color: Color) -> None:
    """Dark text on a rounded patch of colour."""
    left, top, right, bottom = area
    draw.rounded_rectangle(area, 0.4 * size_px, fill=color)
    draw.text(((left + right) / 2, (top + bottom) / 2), text, INK, font(size_px), anchor="mm")
