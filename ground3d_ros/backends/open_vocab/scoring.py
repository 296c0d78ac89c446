"""How well a phrase names a region, from all three networks."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_expit

from ground3d_ros.backends.open_vocab.networks import Phrases
from ground3d_ros.backends.open_vocab.region import Region
from ground3d_ros.models.vision.detector import Detections
from ground3d_ros.types import Array

COSINE_SCALE = 100.0
TYPICAL_QUALITY = 1.75
SPEAKING_BOXES = 16  # of those that fit a region best, one speaks for it


def best_boxes(detections: Detections, regions: Sequence[Region], phrases: Phrases) -> tuple[Array, Array, Array]:
    """Each (regions, phrases): the logit of the box that speaks for the region, its log IoU with it, its index."""
    logits = detections.logits(phrases.for_detector)
    overlaps = box_iou(np.array([region.bounds for region in regions]), detections.boxes)
    boxes = np.argpartition(-overlaps, SPEAKING_BOXES, axis=1)[:, :SPEAKING_BOXES]
    misfits = np.log(np.take_along_axis(overlaps, boxes, axis=1) + 1e-6)
    best = np.argmax(logits[boxes] + 6 * misfits[..., None], axis=1)
    box, misfit = (np.take_along_axis(values, best, axis=1) for values in (boxes, misfits))
    return logits[box, np.arange(box.shape[1])], misfit, box


def evidence_of(detections: Detections, regions: Sequence[Region], phrases: Phrases, vocabulary: Phrases) -> Array:
    """(regions, phrases) log-odds that each is the thing named."""
    if not regions:
        return np.empty((0, len(phrases.names)))
    detected, misfit, box = best_boxes(detections, regions, phrases)
    embeddings = np.float32(COSINE_SCALE) * np.array([region.embedding for region in regions])
    likeness, rival_likeness = embeddings @ phrases.for_embedder.T, embeddings @ vocabulary.for_embedder.T
    share = log_expit(likeness - np.log(np.exp(rival_likeness, dtype=float) @ phrases.rivals.T))
    # A monitor looks much like a television, but both networks together like "monitor" better still.
    boxes, row = np.unique(box, return_inverse=True)
    rival = detections.logits(vocabulary.for_detector, boxes)[row.reshape(box.shape)]
    rival += 0.4 * rival_likeness[:, None]
    rival += np.where(phrases.rivals, np.float32(0), np.float32(-np.inf))
    lead = log_expit(detected + 0.4 * likeness - rival.max(axis=2))

    quality = np.array([region.quality for region in regions])[:, None] - TYPICAL_QUALITY
    sizes_m = np.array([region.size_m for region in regions])[:, None]
    oversize = np.log(np.maximum(sizes_m / phrases.largest_m, 1))
    return np.asarray(-4 * oversize + 0.95 * detected + 1.3 * misfit + 0.38 * share + 0.3 * lead + 1.4 * quality + 3.4)


def box_iou(first: Array, second: Array) -> Array:
    # A side at a time: NumPy is slow along an axis of two.
    ours, theirs = first.T.astype(np.float32)[:, :, None], second.T.astype(np.float32, order="C")
    width, height = (np.minimum(ours[i + 2], theirs[i + 2]) - np.maximum(ours[i], theirs[i]) for i in (0, 1))
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    areas = [(right - left) * (bottom - top) for left, top, right, bottom in (ours, theirs)]
    return np.asarray(shared / (areas[0] + areas[1] - shared + 1e-9))
