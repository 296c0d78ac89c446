"""The colours of an answer's objects, the same in pictures, masks and markers."""

Color = tuple[int, int, int]

# Light enough to carry dark text, and ordered so that neighbours differ most.
PALETTE: tuple[Color, ...] = (
    (0, 214, 255),
    (255, 176, 32),
    (255, 105, 200),
    (110, 230, 90),
    (175, 145, 255),
    (255, 115, 95),
    (240, 235, 80),
    (60, 230, 190),
    (110, 165, 255),
    (225, 180, 140),
)


def object_color(position: int) -> Color:
    """RGB, 0 to 255, of the object at this position in `Answer.objects`."""
    return PALETTE[position % len(PALETTE)]
