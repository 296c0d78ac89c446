"""2D foundation models on keyframes, lifted into the map and merged across views."""

from ground3d_ros.backends.open_vocab.backend import OpenVocabBackend, fetch

__all__ = ["OpenVocabBackend", "fetch"]
