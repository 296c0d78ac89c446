"""What the networks make of one image: its boxes, features and regions."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from PIL import Image

from ground3d_ros.backends.open_vocab.images import at_mask_size, checksum
from ground3d_ros.backends.open_vocab.networks import Networks, Phrases
from ground3d_ros.backends.open_vocab.region import Region
from ground3d_ros.backends.open_vocab.scoring import TYPICAL_QUALITY, box_iou, evidence_of
from ground3d_ros.models.vision.detector import Detections
from ground3d_ros.models.vision.features import Features
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

SAME_BOX_IOU = 0.7
EVERYDAY_REGIONS = 48  # segmented ahead of any question
ASKED_REGIONS = 4  # more are segmented, at most this many a phrase, when the detector points elsewhere
ASKED_LOGIT = -3.5
SEGMENTER_LEVELS = 3
LAYOUT = 1  # of `View.arrays`. Raise it when their meaning changes; saved maps are then understood anew


class View:
    def __init__(self, frame: Frame, networks: Networks, kept: Mapping[str, Array] | None = None) -> None:
        """With `kept`, which `arrays` gave for the same picture, no network runs."""
        self.keyframe = frame
        self.frame = at_mask_size(frame)
        self._networks = networks
        seen = kept or _look_at(frame.color, networks)
        self._seen = {name: array for name, array in seen.items() if not name.startswith("region_")}
        self._seen_bytes = sum(array.nbytes for array in self._seen.values())
        self.detections = Detections(seen["boxes"], seen["box_weights"], seen["box_bias"])
        self._for_segmenter = [_features(seen, f"segmenter_{level}") for level in range(SEGMENTER_LEVELS)]
        self._for_embedder = _features(seen, "embedder")
        self._leader, self._everyday = seen["leader"], seen["everyday"].tolist()
        self._regions = self._kept_regions(seen) if kept else {}

    def arrays(self) -> dict[str, Array]:
        """All that the networks and lifting have worked out so far. None of it depends on the pose."""
        by_box = self._regions
        regions = list(by_box.values())
        lifted = [index for index, region in enumerate(regions) if region.own_bits is not None]
        return self._seen | {
            "picture": checksum(self.keyframe.color),
            "region_boxes": np.array(list(by_box), np.int64),
            "region_masks": np.array([region.bits for region in regions]),
            "region_embeddings": np.array([region.embedding for region in regions]),
            "region_qualities": np.array([region.quality for region in regions]),
            "region_sizes_m": np.array([region.size_m for region in regions]),
            "region_bounds": np.array([region.bounds for region in regions]),
            "region_lifted": np.array(lifted, np.int64),
            "region_lifted_masks": np.array([regions[index].own_bits for index in lifted], np.uint8),
        }

    @property
    def nbytes(self) -> int:
        regions = self._regions.values()
        each_bytes = 2 * (self.frame.depth_m.size // 8) + 4 * self._for_embedder.steps.shape[-1]  # masks, embedding
        return self._seen_bytes + len(regions) * each_bytes + sum([region.points_bytes for region in regions])

    def shed_points(self) -> None:
        for region in self._regions.values():
            region.shed_points()

    def shed_asked_regions(self) -> None:
        self._regions = {box: self._regions[box] for box in self._everyday}

    @property
    def everyday_regions(self) -> list[Region]:
        return self._of_boxes(self._everyday)

    @cached_property
    def everyday_evidence(self) -> Array:
        """(everyday regions, vocabulary), so that a question about a listed noun only looks its answer up."""
        return self._evidence(self.everyday_regions, self._networks.vocabulary)

    @cached_property
    def _unsegmented_logits(self) -> Array:
        """For each noun of the vocabulary, the best of the boxes that have no everyday region."""
        others = np.flatnonzero(~np.isin(self._leader, self._everyday))
        logits = self.detections.logits(self._networks.vocabulary.for_detector, others)
        return np.asarray(logits.max(axis=0, initial=-np.inf))

    def prospects(self, phrases: Phrases) -> dict[int, float]:
        """The boxes, other than everyday ones, that the phrases may name, with log-odds from the box as its mask."""
        if phrases.entries is not None and self._unsegmented_logits[phrases.entries].max() <= ASKED_LOGIT:
            return {}
        if not (boxes := [box for box in self._liked_boxes(phrases) if box not in self._everyday]):
            return {}
        windows = _windows(self.detections.boxes[boxes], self.frame.depth_m.shape)
        regions = self.regions_of(windows, np.full(len(boxes), TYPICAL_QUALITY))
        for region in regions:
            region.size_m = 0.0  # a box takes in background
        return dict(zip(boxes, self._evidence(regions, phrases).max(axis=1).tolist(), strict=True))

    def scored(self, phrases: Phrases, boxes: Sequence[int] = ()) -> tuple[list[Region], Array]:
        """The everyday regions and those of these boxes, and (regions, phrases) log-odds that the phrases name them."""
        known, more = self.everyday_regions, self._of_boxes(boxes)
        if phrases.entries is None:
            return known + more, self._evidence(known + more, phrases)
        return known + more, np.vstack([self.everyday_evidence[:, phrases.entries], self._evidence(more, phrases)])

    def asked_regions(self, phrases: Phrases, most: int, least_logit: float) -> list[Region]:
        return self._of_boxes(self._liked_boxes(phrases, most, least_logit))

    def _liked_boxes(self, phrases: Phrases, most: int = ASKED_REGIONS, least_logit: float = ASKED_LOGIT) -> list[int]:
        """Those that the detector likes best for these phrases."""
        logits = self.detections.logits(phrases.for_detector).max(axis=1)
        liked = np.flatnonzero(logits > least_logit)
        liked = liked[np.argsort(-logits[liked], kind="stable")]
        return list(dict.fromkeys(self._leader[liked].tolist()))[:most]

    def _evidence(self, regions: Sequence[Region], phrases: Phrases) -> Array:
        return evidence_of(self.detections, regions, phrases, self._networks.vocabulary)

    def segment(self, prompts: Array) -> list[Region]:
        logits, estimates = self._networks.segmenter.segment(self._for_segmenter, prompts)
        sharpness = (logits > 1).sum(axis=(1, 2)) / np.maximum((logits > -1).sum(axis=(1, 2)), 1)
        size = self.frame.camera.width, self.frame.camera.height
        masks = np.array(
            [np.asarray(Image.fromarray(one).resize(size, Image.Resampling.BILINEAR)) > 0 for one in logits]
        )
        quality = estimates + sharpness
        if prompts.shape[1] == 4:  # now and then it masks all that surrounds the thing instead
            padding = 0.1 * (prompts[:, 2:] - prompts[:, :2]) + 0.01
            spilt = masks & ~_windows(prompts + np.hstack([-padding, padding]), masks.shape[1:])
            quality -= 2 * spilt.sum(axis=(1, 2)) / np.maximum(masks.sum(axis=(1, 2)), 1)
            masks &= ~spilt
        return self.regions_of(masks, quality)

    def regions_of(self, masks: Array, qualities: Array) -> list[Region]:
        embeddings = self._networks.embedder.pool(self._for_embedder, masks)
        return self._described(
            np.packbits(masks.reshape(len(masks), -1), axis=1), embeddings, qualities, _bounds(masks)
        )

    def _described(self, masks: Array, embeddings: Array, qualities: Array, bounds: Array) -> list[Region]:
        rows = zip(masks, embeddings, qualities.tolist(), bounds, strict=True)
        return [Region(self.frame, self.keyframe.color, *row) for row in rows]

    def _kept_regions(self, kept: Mapping[str, Array]) -> dict[int, Region]:
        if kept["picture"] != checksum(self.keyframe.color):
            raise ValueError("They are of another picture, or of this one turned another way.")
        regions = self._described(*(kept[f"region_{name}"] for name in ("masks", "embeddings", "qualities", "bounds")))
        for region, size_m in zip(regions, kept["region_sizes_m"].tolist(), strict=True):
            region.size_m = size_m
        for index, bits in zip(kept["region_lifted"], kept["region_lifted_masks"], strict=True):
            regions[index].own_bits = bits
        return dict(zip(kept["region_boxes"].tolist(), regions, strict=True))

    def _of_boxes(self, boxes: Sequence[int]) -> list[Region]:
        regions = self._regions  # replaced, never written to: other threads read it
        if new := [box for box in boxes if box not in regions]:
            self._regions = regions = regions | dict(zip(new, self.segment(self.detections.boxes[new]), strict=True))
        return [regions[box] for box in boxes if regions[box].area >= 8]


def _look_at(color: Array, networks: Networks) -> dict[str, Array]:
    detections = networks.detector.detect(color)
    likeliest = np.argsort(-detections.logits(networks.vocabulary.for_detector).max(axis=1), kind="stable")
    # Boxes that are nearly the same share the mask of the likeliest among them.
    overlap = box_iou(detections.boxes, detections.boxes)
    leader = np.full(len(overlap), -1)
    for box in likeliest:
        if leader[box] < 0:
            leader[(leader < 0) & (overlap[box] > SAME_BOX_IOU)] = leader[box] = box
    seen = {"boxes": detections.boxes, "box_weights": detections.weights, "box_bias": detections.bias}
    seen |= {"leader": leader, "everyday": likeliest[leader[likeliest] == likeliest][:EVERYDAY_REGIONS]}
    encoded = {f"segmenter_{level}": each for level, each in enumerate(networks.segmenter.encode(color))}
    for name, features in (encoded | {"embedder": networks.embedder.encode(color)}).items():
        seen[name], seen[f"{name}_scale"] = features
    return seen


def _features(seen: Mapping[str, Array], name: str) -> Features:
    return Features(seen[name], seen[f"{name}_scale"])


def _windows(boxes: Array, shape: tuple[int, ...]) -> Array:
    low, high = boxes[:, :2, None], boxes[:, 2:, None]
    y, x = ((np.arange(side) + 0.5) / side for side in shape)
    return np.asarray(((y > low[:, 1]) & (y < high[:, 1]))[:, :, None] & ((x > low[:, 0]) & (x < high[:, 0]))[:, None])


def _bounds(masks: Array) -> Array:
    columns, rows = (np.asarray(masks.any(axis=axis)) for axis in (1, 2))
    starts = [used.argmax(axis=1) / used.shape[1] for used in (columns, rows)]
    ends = [1 - used[:, ::-1].argmax(axis=1) / used.shape[1] for used in (columns, rows)]
    return np.stack([*starts, *ends], axis=1)
