"""What the networks make of one image: regions, and how well any phrase names each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.special import log_expit

from ground3d_ros.backends.open_vocab.images import cropped
from ground3d_ros.backends.open_vocab.lifting import lift
from ground3d_ros.backends.open_vocab.networks import Networks, Phrases
from ground3d_ros.geometry.voxels import thinned
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

MASK_PIXELS = 320 * 240
SAME_BOX_IOU = 0.7
EVERYDAY_REGIONS = 48  # segmented ahead of any question
ASKED_REGIONS = 4  # more are segmented, at most this many a phrase, when the detector points elsewhere
ASKED_LOGIT = -3.5
COSINE_SCALE = 100.0
TYPICAL_QUALITY = 1.75


@dataclass(frozen=True, eq=False)
class Region:
    frame: Frame  # of the mask's size
    color: Array  # the image at its full size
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

    @cached_property
    def raw_points(self) -> Array:
        """A sample of all that lies well inside the mask, before any cleaning."""
        rows, columns = np.nonzero(ndimage.minimum_filter(self.mask, 3) & (self.frame.depth_m > 0))
        return thinned(self.frame.points_in_map(columns, rows), 2000)

    @cached_property
    def size_m(self) -> float:
        """A low estimate of its longest side, which bleeding edges do not inflate."""
        points = self.raw_points
        return float(np.ptp(np.percentile(points, [15, 85], axis=0), axis=0).max()) if len(points) else 0.0

    def shared_pixels(self, other: "Region") -> int:
        return int(np.count_nonzero(np.unpackbits(np.bitwise_and(self.bits, other.bits))))


class View:
    def __init__(self, frame: Frame, networks: Networks) -> None:
        self.keyframe = frame
        step = max(round((frame.depth_m.size / MASK_PIXELS) ** 0.5), 1)
        self.frame = cropped(frame, step // 2, step // 2, frame.camera.width, frame.camera.height, step)
        self._networks = networks
        self.detections = networks.detector.detect(frame.color)
        self._for_segmenter = networks.segmenter.encode(frame.color)
        self._for_embedder = networks.embedder.encode(frame.color)
        self._vocabulary_logits = self.detections.logits(networks.vocabulary.for_detector)
        likeliest = np.argsort(-self._vocabulary_logits.max(axis=1), kind="stable")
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
        quality = estimates + sharpness
        if prompts.shape[1] == 4:  # now and then it masks all that surrounds the thing instead
            spilt = masks & ~_padded_windows(prompts, masks.shape[1:])
            quality -= 2 * spilt.sum(axis=(1, 2)) / np.maximum(masks.sum(axis=(1, 2)), 1)
            masks &= ~spilt
        return self.regions_of(masks, quality)

    def regions_of(self, masks: Array, qualities: Array) -> list[Region]:
        embeddings = self._networks.embedder.pool(self._for_embedder, masks)
        overlaps = box_iou(_bounds(masks), self.detections.boxes)
        return [
            Region(self.frame, self.keyframe.color, np.packbits(mask), embedding, float(quality), overlap)
            for mask, embedding, quality, overlap in zip(masks, embeddings, qualities, overlaps, strict=True)
        ]

    def detected(self, regions: Sequence[Region], phrases: Phrases) -> tuple[Array, Array, Array]:
        """Each (regions, phrases): the logit of the box that speaks for the region, its log IoU with it, its index."""
        logits = self.detections.logits(phrases.for_detector)
        overlaps = np.array([region.box_overlap for region in regions])
        boxes = np.argpartition(-overlaps, 16, axis=1)[:, :16]
        misfits = np.log(np.take_along_axis(overlaps, boxes, axis=1) + 1e-6)
        best = np.argmax(logits[boxes] + 6 * misfits[..., None], axis=1)
        box, misfit = (np.take_along_axis(values, best, axis=1) for values in (boxes, misfits))
        return logits[box, np.arange(box.shape[1])], misfit, box

    def evidence(self, regions: Sequence[Region], phrases: Phrases) -> Array:
        """(regions, phrases) log-odds that each is the thing named, from all three networks."""
        vocabulary = self._networks.vocabulary
        detected, misfit, box = self.detected(regions, phrases)
        embeddings = COSINE_SCALE * np.array([region.embedding for region in regions], np.float64)
        likeness, rival_likeness = embeddings @ phrases.for_embedder.T, embeddings @ vocabulary.for_embedder.T
        share = log_expit(likeness - np.log(np.exp(rival_likeness) @ phrases.rivals.T))
        # A monitor looks much like a television, but both networks together like "monitor" better still.
        rival = self._vocabulary_logits[box] + 0.4 * rival_likeness[:, None].astype(np.float32)
        lead = log_expit(detected + 0.4 * likeness - np.where(phrases.rivals, rival, -np.inf).max(axis=2))

        quality = np.array([region.quality for region in regions])[:, None] - TYPICAL_QUALITY
        sizes_m = np.array([region.size_m for region in regions])[:, None]
        oversize = np.log(np.maximum(sizes_m / phrases.largest_m, 1))
        return np.asarray(
            -4 * oversize + 0.95 * detected + 1.3 * misfit + 0.38 * share + 0.3 * lead + 1.4 * quality + 3.4
        )

    def _of_boxes(self, boxes: Sequence[int]) -> list[Region]:
        if new := [box for box in boxes if box not in self._regions]:
            self._regions.update(zip(new, self.segment(self.detections.boxes[new]), strict=True))
        return [self._regions[box] for box in boxes if self._regions[box].area >= 8]


def box_iou(first: Array, second: Array) -> Array:
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = np.maximum(sides, 0).prod(axis=2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    return np.asarray(shared / (areas[0][:, None] + areas[1] - shared + 1e-9), np.float32)


def _padded_windows(boxes: Array, shape: tuple[int, ...]) -> Array:
    padding = 0.1 * (boxes[:, 2:] - boxes[:, :2]) + 0.01
    low, high = (boxes[:, :2] - padding)[..., None], (boxes[:, 2:] + padding)[..., None]
    y, x = ((np.arange(side) + 0.5) / side for side in shape)
    return np.asarray(((y > low[:, 1]) & (y < high[:, 1]))[:, :, None] & ((x > low[:, 0]) & (x < high[:, 0]))[:, None])


def _bounds(masks: Array) -> Array:
    columns, rows = (np.asarray(masks.any(axis=axis)) for axis in (1, 2))
    starts = [used.argmax(axis=1) / used.shape[1] for used in (columns, rows)]
    ends = [1 - used[:, ::-1].argmax(axis=1) / used.shape[1] for used in (columns, rows)]
    return np.stack([*starts, *ends], axis=1)
