"""Looks other than colour, such as "wooden" or "round"."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, softmax

from ground3d_ros.backends.open_vocab.networks import Networks
from ground3d_ros.backends.open_vocab.sightings import Sighting
from ground3d_ros.backends.open_vocab.view import COSINE_SCALE

# Words of one line exclude each other. Any other word is weighed against the bare noun.
ALTERNATIVES = (
    ("wooden", "metal", "plastic", "glass", "leather", "fabric", "ceramic", "cardboard", "stone", "wicker"),
    ("round", "rectangular"),
    ("open", "closed"),
    ("empty", "full"),
    ("striped", "checkered", "floral", "plain"),
    ("dark", "light"),
)
SAME = {
    "wood": "wooden",
    "metallic": "metal",
    "steel": "metal",
    "cloth": "fabric",
    "upholstered": "fabric",
    "circular": "round",
    "oval": "round",
    "square": "rectangular",
    "shut": "closed",
}


def with_attributes(sightings: list[Sighting], attributes: Sequence[str], networks: Networks) -> list[Sighting]:
    """The sightings, each made less likely by how little it looks as described."""
    if not attributes:
        return sightings
    fits = [np.prod([_fit(one, SAME.get(word, word), networks) for word in attributes]) for one in sightings]
    return [
        replace(one, evidence=float(logit(expit(one.evidence) * fit))) for one, fit in zip(sightings, fits, strict=True)
    ]


def _fit(sighting: Sighting, attribute: str, networks: Networks) -> float:
    words = next((line for line in ALTERNATIVES if attribute in line), (attribute, ""))
    phrases = networks.phrases([f"{word} {sighting.label}".strip() for word in words])
    shares = softmax(COSINE_SCALE * phrases.for_embedder @ sighting.region.embedding)
    return float(shares[words.index(attribute)] / shares.max())
