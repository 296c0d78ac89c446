"""open_vocab's regions as outlines, and names as SigLIP reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit

from ground3d_ros.backends.open_vocab.images import upright
from ground3d_ros.backends.open_vocab.networks import Networks, load_networks
from ground3d_ros.backends.open_vocab.view import View
from ground3d_ros.backends.open_vocab.vocabulary import nearest_entry
from ground3d_ros.backends.point_language.clouds import Outline
from ground3d_ros.geometry.voxels import cell_keys
from ground3d_ros.models.point_language.design import Design
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array, Ground3dError

MOST_NAMES = 12
FAINTEST_CHANCE = 0.002
BEST_OF_ALL = 2.0  # off the log-odds, which hold for a noun that was asked for and flatter the whole vocabulary
SAME_SURFACE_M = 0.05
RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Named:
    """A region of a keyframe, without the networks' large tensors."""

    frame: Frame
    mask: Array
    cells: Array  # of its cleaned points, which leave out the background that its edges catch
    names: dict[str, float]


def named_regions(frame: Frame, networks: Networks) -> list[Named]:
    view, vocabulary = View(upright(frame), networks), networks.vocabulary
    found = []
    for region, chances in zip(view.everyday_regions, expit(view.everyday_evidence - BEST_OF_ALL), strict=True):
        best = np.argsort(-chances)[:MOST_NAMES]
        if names := {vocabulary.names[i]: float(chances[i]) for i in best if chances[i] > FAINTEST_CHANCE}:
            found.append(
                Named(region.frame, region.mask, np.unique(cell_keys(region.lifted[0], SAME_SURFACE_M)), names)
            )
    return found


def outlines_of(regions: Sequence[Named], points: Array) -> list[Outline]:
    """`regions` are of one keyframe."""
    if not regions:
        return []
    rows, columns, _, inside = regions[0].frame.pixels_of(points)
    cells, outlines = cell_keys(points, SAME_SURFACE_M), []
    for region in regions:
        covers = inside & region.mask[rows, columns]
        covers[covers] = np.isin(cells[covers], region.cells)
        outlines.append(Outline(covers, region.names))
    return outlines


class Embedding:
    """SigLIP's text embeddings, whitened over the vocabulary: raw ones of any two nouns have a cosine near 0.8."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        _, spreads, axes = np.linalg.svd(networks.vocabulary.for_embedder, full_matrices=False)
        self._whitening = axes.T / np.sqrt(spreads**2 + RIDGE) @ axes
        self._of_noun = lru_cache(maxsize=4096)(self._embed)

    def __call__(self, phrase: str) -> Array:
        """A phrase that ends in a listed noun is read as that noun: the rest is for the language model."""
        words = phrase.lower().strip()
        entry = (
            nearest_entry(words) or nearest_entry(words.removesuffix("s")) or nearest_entry(words.removesuffix("es"))
        )
        return self._of_noun(entry.names[0] if entry else words)

    def _embed(self, noun: str) -> Array:
        whitened = self._networks.phrases([noun]).for_embedder[0] @ self._whitening
        return np.asarray(whitened / np.linalg.norm(whitened), np.float32)


_embedding = cache(Embedding)


def embedding_for(design: Design, settings: Settings) -> Embedding:
    networks = load_networks(settings)
    if (width := networks.vocabulary.for_embedder.shape[1]) != design.hint_width:
        raise Ground3dError(
            f"This model reads embeddings of width {design.hint_width}, and {settings.embedder_model} gives {width}."
        )
    return _embedding(networks)


class Namer:
    """Keeps each keyframe's regions for as long as the map keeps the keyframe."""

    def __init__(self, design: Design, settings: Settings) -> None:
        self.embed, self._networks = embedding_for(design, settings), load_networks(settings)
        self._regions: WeakKeyDictionary[Frame, list[Named]] = WeakKeyDictionary()

    def regions(self, frame: Frame) -> list[Named]:
        if frame not in self._regions:
            self._regions[frame] = named_regions(frame, self._networks)
        return self._regions[frame]

    def outlines(self, frame: Frame, points: Array) -> list[Outline]:
        return outlines_of(self.regions(frame), points)
