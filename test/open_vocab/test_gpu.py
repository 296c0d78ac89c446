"""The three 2D models in float16 on CUDA, against float32 on the CPU."""

import numpy as np
import pytest
import torch
from skimage.data import stereo_motorcycle

from ground3d_ros.models.vision import loading
from ground3d_ros.models.vision.detector import Detector
from ground3d_ros.models.vision.embedder import Embedder
from ground3d_ros.models.vision.segmenter import Segmenter
from ground3d_ros.settings import Settings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
PHRASES = ["a photo of a motorcycle", "bench", "a photo of a cardboard box."]
# The motorcycle, its wheels, its seat and the bench.
BOXES = np.array(
    [
        [0.15, 0.14, 0.93, 0.91],
        [0.68, 0.5, 0.93, 0.91],
        [0.15, 0.45, 0.4, 0.82],
        [0.22, 0.29, 0.5, 0.43],
        [0.05, 0.2, 0.4, 0.6],
    ]
)


@pytest.fixture(scope="module")
def picture():
    return stereo_motorcycle()[0]


@pytest.fixture
def on_both(monkeypatch):
    def load(kind, name):
        on_gpu = kind(name, torch.device("cuda"))
        monkeypatch.setattr(loading, "fast_dtype", lambda _: torch.float32)
        return on_gpu, kind(name, torch.device("cpu"))

    return load


def errors(rows, expected):
    """Of each row, as a share of its length."""
    assert np.isfinite(rows).all()
    rows, expected = (np.reshape(each, (len(each), -1)) for each in (rows, expected))
    return np.linalg.norm(rows - expected, axis=1) / np.linalg.norm(expected, axis=1)


def test_the_detector_finds_the_same_boxes(on_both, picture):
    detectors = on_both(Detector, Settings().detector_model)
    texts, expected_texts = (detector.embed_text(PHRASES) for detector in detectors)
    found, expected = (detector.detect(picture) for detector in detectors)
    assert errors(texts, expected_texts).max() < 0.01
    assert np.percentile(np.abs(found.boxes - expected.boxes), 99) < 0.005
    assert np.percentile(errors(found.logits(texts), expected.logits(expected_texts)), 95) < 0.02


@pytest.mark.parametrize("prompts", [BOXES, (BOXES[:, :2] + BOXES[:, 2:]) / 2], ids=["boxes", "points"])
def test_the_segmenter_draws_the_same_masks(on_both, picture, prompts):
    segmenters = on_both(Segmenter, Settings().segmenter_model)
    (logits, quality), (expected, expected_quality) = (one.segment(one.encode(picture), prompts) for one in segmenters)
    # Rounding can tip its choice among three masks, so one may differ.
    assert np.sort(errors(logits, expected))[-2] < 0.05
    assert np.sort(np.abs(quality - expected_quality))[-2] < 0.02


def test_the_embedder_gives_the_same_embeddings(on_both, picture):
    y, x = np.mgrid[:250, :370] / np.reshape([250, 370], (2, 1, 1))
    masks = np.array([(x > left) & (y > top) & (x < right) & (y < bottom) for left, top, right, bottom in BOXES])
    embeddings, expected = (
        np.vstack([one.embed_text(PHRASES), one.embed_image(picture), one.pool(one.encode(picture), masks)])
        for one in on_both(Embedder, Settings().embedder_model)
    )
    assert errors(embeddings, expected).max() < 0.02
