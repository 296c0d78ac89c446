"""The three networks, loaded once per process, and phrases as they read them."""

import hashlib
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from tqdm import tqdm

from ground3d_ros.backends.open_vocab.vocabulary import BY_NAME, ENTRIES, PARTS, is_rival, largest_m
from ground3d_ros.models.device import choose_device
from ground3d_ros.models.hub import model_folder
from ground3d_ros.models.vision.detector import Detector
from ground3d_ros.models.vision.embedder import Embedder
from ground3d_ros.models.vision.segmenter import Segmenter
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array

logger = logging.getLogger(__name__)

DETECTOR_TEMPLATES = ("{}", "a photo of a {}")
EMBEDDER_TEMPLATE = "a photo of a {}."
SAME_MEANING_COSINE = 0.95
LISTED = tuple(dict.fromkeys([*BY_NAME, *(part.names[0] for part in PARTS)]))


@dataclass(frozen=True, eq=False)
class Phrases:
    names: tuple[str, ...]
    for_detector: Array  # (N, D) unit rows
    for_embedder: Array  # (N, E) unit rows
    rivals: Array  # (N, V) which vocabulary entries speak against each
    largest_m: Array  # (N,) how long a large one is; inf if unknown
    entries: list[int] | None  # their places in the vocabulary, if all are in it


class Networks:
    def __init__(self, detector: str, segmenter: str, embedder: str, device_name: str) -> None:
        device = choose_device(device_name)
        logger.info("Loading the open_vocab models on %s", device)
        self.detector = Detector(detector, device)
        self.segmenter = Segmenter(segmenter, device)
        self.embedder = Embedder(embedder, device)
        self.weights_digest = _digest(detector, segmenter, embedder)
        self._listed = dict(zip(LISTED, zip(*self._embed_vocabulary(detector, embedder), strict=True), strict=True))
        self._unlisted = lru_cache(maxsize=1024)(lambda name: tuple(rows[0] for rows in self._embed([name])))
        self._entries = _unit(np.array([self._mean(entry.names)[1] for entry in ENTRIES]))
        self.vocabulary = self.phrases([entry.names[0] for entry in ENTRIES])

    def phrases(self, names: Sequence[str]) -> Phrases:
        """A listed noun is read together with its synonyms, so that they all find the same things."""
        means = [self._mean(BY_NAME[name].names if name in BY_NAME else (name,)) for name in names]
        for_detector, for_embedder = (_unit(np.array(rows)) for rows in zip(*means, strict=True))
        rivals = np.array([_rivals(name) for name in names])
        unlisted = np.array([name not in BY_NAME for name in names])[:, None]
        rivals &= ~(unlisted & (for_embedder @ self._entries.T > SAME_MEANING_COSINE))
        entries = None if unlisted.any() else [ENTRIES.index(BY_NAME[name]) for name in names]
        return Phrases(tuple(names), for_detector, for_embedder, rivals, np.array([*map(largest_m, names)]), entries)

    def _mean(self, names: Sequence[str]) -> list[Array]:
        pairs = [self._listed.get(name) or self._unlisted(name) for name in names]
        return [np.mean(rows, axis=0) for rows in zip(*pairs, strict=True)]

    def _embed(self, names: Sequence[str]) -> tuple[Array, Array]:
        texts = [template.format(name) for name in names for template in DETECTOR_TEMPLATES]
        for_detector = self.detector.embed_text(texts).reshape(len(names), len(DETECTOR_TEMPLATES), -1).mean(axis=1)
        return for_detector, self.embedder.embed_text([EMBEDDER_TEMPLATE.format(name) for name in names])

    def _embed_vocabulary(self, *models: str) -> tuple[Array, Array]:
        """Kept on disk: it takes half a minute on a CPU."""
        names = LISTED
        weights = [
            (path, path.stat().st_mtime) for m in models for path in sorted(model_folder(m).glob("*.safetensors"))
        ]
        digest = hashlib.sha256(repr((weights, names, DETECTOR_TEMPLATES, EMBEDDER_TEMPLATE)).encode()).hexdigest()
        path = user_cache_path("ground3d") / f"vocabulary-{digest[:16]}.npz"
        try:
            with np.load(path) as stored:
                return stored["detector"], stored["embedder"]
        except Exception:  # missing or damaged, in any of the ways that a zip file can be
            logger.info("Reading the vocabulary; this happens once")
        batches = [self._embed(names[i : i + 16]) for i in tqdm(range(0, len(names), 16), "Vocabulary", leave=False)]
        for_detector, for_embedder = map(np.concatenate, zip(*batches, strict=True))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                np.savez(file, detector=for_detector, embedder=for_embedder)
            Path(file.name).replace(path)
        except OSError as error:
            logger.warning("The vocabulary will be read again at each start: %s", error)
        return for_detector, for_embedder


_load = cache(Networks)


def load_networks(settings: Settings) -> Networks:
    return _load(settings.detector_model, settings.segmenter_model, settings.embedder_model, settings.device)


def _digest(*models: str) -> str:
    """The same for the same weights on any machine. It samples them, since reading all would take seconds."""
    digest = hashlib.sha256()
    for path in (path for model in models for path in sorted(model_folder(model).glob("*.safetensors"))):
        with path.open("rb") as file:
            for offset in np.linspace(0, path.stat().st_size, 256, endpoint=False):
                file.seek(int(offset))
                digest.update(file.read(1024))
    return digest.hexdigest()[:16]


@lru_cache(maxsize=1024)
def _rivals(name: str) -> Array:
    return np.array([is_rival(entry, name) for entry in ENTRIES])


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
