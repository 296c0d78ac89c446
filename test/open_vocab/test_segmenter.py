"""Our arrangement of SAM 2's decoder against transformers' own."""

import numpy as np
import torch
from skimage.data import stereo_motorcycle

from benchmarks.keyframes import stock_masks
from ground3d_ros.models.vision import loading
from ground3d_ros.models.vision.segmenter import Segmenter
from ground3d_ros.settings import Settings


def test_boxes_and_points_get_the_masks_that_the_stock_decoder_gives(monkeypatch):
    monkeypatch.setattr(loading, "fast_dtype", lambda _: torch.float32)
    segmenter = Segmenter(Settings.segmenter_model, torch.device("cpu"))
    encoded, rng = segmenter.encode(stereo_motorcycle()[0]), np.random.default_rng(0)
    for prompts in np.sort(rng.random((10, 2, 2)), axis=1).reshape(-1, 4), rng.random((3, 2)):
        found, expected = segmenter.segment(encoded, prompts), stock_masks(segmenter, encoded, prompts)
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-3)
