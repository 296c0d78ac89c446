"""The colours of an answer's objects, the same in pictures, masks and markers."""

from ground3d_ros.types import Status

Color = tuple[int, int, int]

WHITE: Color = (255, 255, 255)
GREEN: Color = (96, 214, 130)
AMBER: Color = (255, 200, 80)
RED: Color = (255, 130, 120)
STATUS_COLORS = {Status.OK: GREEN, Status.AMBIGUOUS: AMBER, Status.UNSURE: AMBER, Status.STALE: AMBER}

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
