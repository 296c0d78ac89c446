"""What the networks make of one image: regions, and how well any phrase names each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy.special import log_expit

from ground3d_ros.backends.open_vocab.images import cropped
from ground3d_ros.backends.open_vocab.lifting import lift
from ground3d_ros.backends.open_vocab.networks import Networks, Phrases
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

MASK_PIXELS = 320 * 240
SAME_BOX_IOU = 0.7
EVERYDAY_REGIONS = 48  # segmented ahead of any question
ASKED_REGIONS = 4  # more are segmented, at most this many a phrase, when the detector points elsewhere
ASKED_LOGIT = -3.5
COSINE_SCALE = 100.0


@dataclass(frozen=True, eq=False)
class Region:
    frame: Frame  # of the mask's size
    bits: Array  # the mask, packed
    embedding: Array
    quality: float  # 0 to 2: the segmenter's own estimate, plus how sharp the outline is
    box_overlap: Array  # the IoU of its bounds with each of the detector's boxes

    @property
    def mask(self) -> Array:
        return np.unpackbits(self.bits, count=self.frame.depth_m.size).reshape(self.frame.depth_m.shape).view(bool)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def lifted(self) -> tuple[Array, Array]:
        return lift(self.frame, self.mask)

    def shared_pixels(self, other: "Region") -> int:
        return int(np.count_nonzero(np.unpackbits(self.bits & other.bits)))


class View:
    def __init__(self, frame: Frame, networks: Networks) -> None:
        self.keyframe = frame
        step = max(round((frame.depth_m.size / MASK_PIXELS) ** 0.5), 1)
        self.frame = cropped(frame, step // 2, step // 2, frame.camera.width, frame.camera.height, step)
        self._networks = networks
        self.detections = networks.detector.detect(frame.color)
        self._for_segmenter = networks.segmenter.encode(frame.color)
        self._for_embedder = networks.embedder.encode(frame.color)
        likeliest = np.argsort(-self.detections.logits(networks.vocabulary.for_detector).max(axis=1), kind="stable")
        # Boxes that are nearly the same share the mask of the likeliest among them.
        overlap = box_iou(self.detections.boxes, self.detections.boxes)
        self._leader = np.full(len(overlap), -1)
        for box in likeliest:
            if self._leader[box] < 0:
                self._leader[(self._leader < 0) & (overlap[box] > SAME_BOX_IOU)] = self._leader[box] = box
        self._everyday = [int(box) for box in likeliest if self._leader[box] == box][:EVERYDAY_REGIONS]
        self._regions: dict[int, Region] = {}

    def everyday_regions(self) -> list[Region]:
        return self._of_boxes(self._everyday)

    def asked_regions(
        self, phrases: Phrases, most: int = ASKED_REGIONS, least_logit: float = ASKED_LOGIT
    ) -> list[Region]:
        """The regions of the boxes that the detector likes best for these phrases."""
        logits = self.detections.logits(phrases.for_detector).max(axis=1)
        best = np.argsort(-logits, kind="stable")
        return self._of_boxes(list(dict.fromkeys(self._leader[best[logits[best] > least_logit]].tolist()))[:most])

    def segment(self, prompts: Array) -> list[Region]:
        logits, estimates = self._networks.segmenter.segment(self._for_segmenter, prompts)
        sharpness = (logits > 1).sum(axis=(1, 2)) / np.maximum((logits > -1).sum(axis=(1, 2)), 1)
        size = self.frame.camera.width, self.frame.camera.height
        masks = np.array(
            [np.asarray(Image.fromarray(one).resize(size, Image.Resampling.BILINEAR)) > 0 for one in logits]
        )
        return self.regions_of(masks, estimates + sharpness)

    def regions_of(self, masks: Array, qualities: Array) -> list[Region]:
        embeddings = self._networks.embedder.pool(self._for_embedder, masks)
        overlaps = box_iou(_bounds(masks), self.detections.boxes)
        return [
            Region(self.frame, np.packbits(mask), embedding, float(quality), overlap)
            for mask, embedding, quality, overlap in zip(masks, embeddings, qualities, overlaps, strict=True)
        ]

    def detector_logits(self, regions: Sequence[Region], phrases: Phrases) -> Array:
        """(regions, phrases): that of the best box for each, lowered by how badly the box fits the region."""
        logits = self.detections.logits(phrases.for_detector)
        rows = []
        for region in regions:
            boxes = np.argpartition(-region.box_overlap, 24)[:24]
            misfit = np.log(region.box_overlap[boxes] + 1e-6)[:, None]
            best = np.argmax(logits[boxes] + 6 * misfit, axis=0)
            rows.append(np.take_along_axis(logits[boxes] + misfit, best[None], axis=0)[0])
        return np.array(rows)

    def evidence(self, regions: Sequence[Region], phrases: Phrases) -> Array:
        """(regions, phrases) log-odds that each is the thing named, from all three networks."""
        embeddings = COSINE_SCALE * np.array([region.embedding for region in regions], np.float64)
        rivals = np.exp(embeddings @ self._networks.vocabulary.for_embedder.T) @ phrases.rivals.T
        share = log_expit(embeddings @ phrases.for_embedder.T - np.log(rivals))
        quality = np.array([region.quality for region in regions])[:, None]
        return np.asarray(self.detector_logits(regions, phrases) + 0.4 * share + 0.8 * quality + 1.7)

    def _of_boxes(self, boxes: Sequence[int]) -> list[Region]:
        if new := [box for box in boxes if box not in self._regions]:
            self._regions.update(zip(new, self.segment(self.detections.boxes[new]), strict=True))
        return [self._regions[box] for box in boxes if self._regions[box].area >= 8]


def box_iou(first: Array, second: Array) -> Array:
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = np.maximum(sides, 0).prod(axis=2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    return np.asarray(shared / (areas[0][:, None] + areas[1] - shared + 1e-9), np.float32)


def _bounds(masks: Array) -> Array:
    columns, rows = masks.any(axis=1), masks.any(axis=2)
    starts = [used.argmax(axis=1) / used.shape[1] for used in (columns, rows)]
    ends = [1 - used[:, ::-1].argmax(axis=1) / used.shape[1] for used in (columns, rows)]
    return np.stack([*starts, *ends], axis=1)
