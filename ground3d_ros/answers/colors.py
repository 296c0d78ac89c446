"""Naming the colours of a thing's points."""

import numpy as np

from ground3d_ros.answers.things import Body
from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.language.plan import COLORS
from ground3d_ros.types import Array

HUE_ENDS = {"red": 14, "orange": 40, "yellow": 70, "green": 182, "blue": 255, "purple": 310, "pink": 340}
# People draw these borders in different places, and so does the light.
NEIGHBOURS = [
    {"red", "orange"}, {"red", "pink"}, {"red", "brown"}, {"red", "purple"}, {"orange", "brown"}, {"orange", "yellow"},
    {"yellow", "beige"}, {"beige", "brown"}, {"beige", "white"}, {"white", "grey"}, {"grey", "black"},
    {"purple", "pink"}, {"purple", "blue"}, {"brown", "black"},
]  # fmt: skip


def name_colors(rgb: Array, white: Array) -> Array:
    """A name from COLORS for each pixel, seen under light of the colour `white`."""
    # The brightest surface may itself be tinted or grey, so the correction goes only part of the way.
    gain = (white.max() / white) ** 0.7 * np.clip(225 / white.max(), 1, 1.4)
    red, green, blue = balanced = (rgb * gain / 255).T
    value = balanced.max(axis=0)
    chroma = value - balanced.min(axis=0)
    saturation = chroma / np.maximum(value, 1e-6)
    hue = np.degrees(np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue)) % 360
    names = np.array([*HUE_ENDS, "red"])[np.searchsorted(list(HUE_ENDS.values()), hue)]
    # Grey under either light is grey, and so is the faint blue of daylight in a shadow.
    as_seen = np.ptp(rgb, axis=1) / np.maximum(rgb.max(axis=1), 1)
    neutral = (np.minimum(saturation, as_seen) < np.where(names == "blue", 0.27, 0.18)) | (chroma < 0.07)
    warm = (hue > 8) & (hue < np.where(saturation > 0.5, 42, 55))
    rules = {
        "black": (neutral & (value < 0.25)) | (value < 0.12),
        "white": neutral & (value > 0.68),
        "grey": neutral,
        "brown": warm & (value < 0.62),
        "beige": warm & (saturation < 0.42),
        "pink": (names == "red") & (saturation < 0.48) & (value > 0.6),
        "red": (names == "pink") & (saturation > 0.6) & (value < 0.6),
    }
    return np.select(list(rules.values()), list(rules), names)


def color_shares(body: Body) -> dict[str, float]:
    """Each colour's share of the thing, largest first."""
    names = name_colors(thinned(body.candidate.colors, 2000), body.surroundings.white)
    shares = {color: float(np.mean(names == color)) for color in COLORS}
    return dict(sorted(shares.items(), key=lambda entry: -entry[1]))


def color_fit(body: Body, colors: tuple[str, ...]) -> float:
    """0 to 1: how well it would be called by all of these colours."""
    shares = color_shares(body)
    fits = []
    for color in colors:
        close = sum(share for other, share in shares.items() if {color, other} in NEIGHBOURS)
        fits.append((shares[color] + 0.15 * close) * len(colors) / 0.38)
    return float(min(*fits, 1.0))
