"""The words before a noun, other than colours: "wooden" chair, "soup" can."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image
from scipy.special import expit

from ground3d_ros.backends.open_vocab.merging import Found
from ground3d_ros.backends.open_vocab.networks import Networks
from ground3d_ros.backends.open_vocab.region import Region
from ground3d_ros.backends.open_vocab.scoring import COSINE_SCALE
from ground3d_ros.backends.open_vocab.vocabulary import head_name
from ground3d_ros.backends.protocol import Candidate
from ground3d_ros.types import Array

# A crop costs as much as several questions: how many are made, of candidates how likely.
LOOKS = ((1, 0.0), (3, 0.1), (12, 0.4))
UNLOOKED_FIT = 0.49  # leaves the surest in doubt
_crops: WeakKeyDictionary[Region, Array] = WeakKeyDictionary()

# Words of one line exclude each other. Any other word can only be weighed against the bare noun.
ALTERNATIVES = (
    ("wooden", "metal", "plastic", "glass", "leather", "fabric", "ceramic", "cardboard", "stone", "wicker"),
    ("round", "rectangular"),
    ("striped", "checkered", "floral", "plain"),
    ("dark", "pale"),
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
    "light": "pale",
}


def unverifiable(attributes: Sequence[str]) -> list[str]:
    """Those that can order the candidates, but never settle it: the network likes "full" and "empty" alike."""
    return [word for word in attributes if not _alternatives(word)]


def with_attributes(found: Sequence[Found], attributes: Sequence[str], networks: Networks) -> list[Candidate]:
    """Best first, each made less likely by how little a crop of it looks as described."""
    described = []
    for place, (candidate, region) in enumerate(found):
        noun = candidate.label
        contests = [(f"{SAME.get(word, word)} {noun}", _rivals(word, noun)) for word in attributes]
        if head := head_name(noun):  # any mug is a fair "paper mug" to the detector
            contests.append((noun, [head]))
        if contests:
            is_worth_it = any(place < most and candidate.confidence > least for most, least in LOOKS)
            crop = _crop_embedding(region, networks) if is_worth_it else None
            fit = UNLOOKED_FIT if crop is None else np.prod([_fit(crop, *contest, networks) for contest in contests])
            candidate = replace(candidate, confidence=candidate.confidence * float(fit))
        described.append(candidate)
    return sorted(described, key=lambda candidate: -candidate.confidence)


def _crop_embedding(region: Region, networks: Networks) -> Array:
    """Of the region and a margin, with all else faded."""
    if region not in _crops:
        image = Image.fromarray(region.color)
        mask = Image.fromarray(region.mask).convert("L").resize(image.size, Image.Resampling.BILINEAR)
        low, high = np.reshape(mask.getbbox() or (0, 0, *image.size), (2, 2))
        half = 0.575 * np.maximum(high - low, 0.6 * (high - low).max()) + 8
        window = np.clip([(low + high) / 2 - half, (low + high) / 2 + half], 0, image.size).ravel().tolist()
        faded = Image.composite(image, Image.blend(image, Image.new("RGB", image.size, "grey"), 0.6), mask)
        _crops[region] = networks.embedder.embed_image(np.asarray(faded.crop(window)))
    return _crops[region]


def _alternatives(word: str) -> list[str]:
    word = SAME.get(word, word)
    return [other for line in ALTERNATIVES if word in line for other in line if other != word]


def _rivals(word: str, noun: str) -> list[str]:
    return [f"{other} {noun}" for other in _alternatives(word)] or [noun]


def _fit(crop: Array, phrase: str, rivals: Sequence[str], networks: Networks) -> float:
    own, *others = COSINE_SCALE * networks.phrases([phrase, *rivals]).for_embedder @ crop
    return float(min(expit(own - max(others) + 1.0) / 0.8, 1.0))
