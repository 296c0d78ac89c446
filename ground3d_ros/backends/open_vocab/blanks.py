"""Keeps what was worked out about a keyframe when the map blanks a thing in it that has gone."""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from ground3d_ros.backends.open_vocab.images import at_mask_size, checksum
from ground3d_ros.backends.open_vocab.view import View
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

MOST_BLANK = 0.1  # of the picture; after more, what is left deserves a new look
GONE, WHOLE = 0.1, 0.75  # shares of a mask that are left
SILENT_BIAS = -30.0


def inherited(view: View, keyframe: Frame) -> Mapping[str, Array] | None:
    """The view's arrays without all that lay in the blank. None unless the keyframe is its own with a small blank."""
    old = view.keyframe
    if (keyframe.stamp_s, keyframe.camera) != (old.stamp_s, old.camera):
        return None
    changed = _changed(old, keyframe)
    if changed.mean() > MOST_BLANK or keyframe.depth_m[changed].any():
        return None
    blank, arrays = _changed(view.frame, at_mask_size(keyframe)), view.arrays()
    things = compress(view.everyday_regions, view.everyday_evidence.max(axis=1) > 0)
    if any(GONE < 1 - blank[thing.mask].mean() < WHOLE for thing in things):
        return None  # only a new look can tell what the rest of it is
    is_gone = _shares_of_boxes(blank, arrays["boxes"]) > 0.5
    remains = np.packbits(~blank)
    masks, lifted = (arrays[name].reshape(-1, len(remains)) for name in ("region_masks", "region_lifted_masks"))
    is_left = np.unpackbits(masks & remains, axis=1).sum(axis=1) >= WHOLE * np.unpackbits(masks, axis=1).sum(axis=1)
    return arrays | {
        "picture": checksum(keyframe.color),
        "box_bias": np.where(is_gone, np.float32(SILENT_BIAS), arrays["box_bias"]),
        "region_masks": masks & remains * is_left[:, None],  # an empty mask is never offered
        "region_lifted_masks": lifted & remains,
    }


def _changed(old: Frame, new: Frame) -> Array:
    return np.asarray((old.depth_m != new.depth_m) | (old.color != new.color).any(axis=2))


def _shares_of_boxes(marked: Array, boxes: Array) -> Array:
    height, width = marked.shape
    left, top, right, bottom = np.rint(boxes * [width, height, width, height]).astype(int).T
    sums = np.pad(marked.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return np.asarray(inside / np.maximum((right - left) * (bottom - top), 1))
