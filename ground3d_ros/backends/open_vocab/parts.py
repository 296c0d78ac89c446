"""Parts of a thing, from a close look at it.

The networks were taught on whole objects and know parts only dimly, so where a part lies on its whole counts too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.special import log_expit, logsumexp

from ground3d_ros.backends.open_vocab.images import cropped, look, widened
from ground3d_ros.backends.open_vocab.networks import Networks
from ground3d_ros.backends.open_vocab.region import Region
from ground3d_ros.backends.open_vocab.scoring import COSINE_SCALE, TYPICAL_QUALITY, best_boxes
from ground3d_ros.backends.open_vocab.sightings import Sighting, distinct_sightings
from ground3d_ros.backends.open_vocab.view import View
from ground3d_ros.backends.open_vocab.vocabulary import PARTS, Part, nearest_part
from ground3d_ros.backends.protocol import Candidate
from ground3d_ros.geometry.voxels import share_near, thinned
from ground3d_ros.sensors.frame import Frame
from ground3d_ros.types import Array

PROMPTS = 20
PADDING = 0.12
LEAST_PIXELS = 32


def best_view(whole: Candidate, nouns: Sequence[str], views: Sequence[View], networks: Networks) -> View | None:
    """The view that shows the whole large and complete, and hints most at the part: drawers are on one side."""
    sample, phrases = thinned(whole.points, 500), networks.phrases(nouns)
    best, best_score = None, -np.inf
    for view in views:
        rows, columns, shown, _ = look(view.frame, sample)
        if shown.mean() > 0.1:
            places = np.stack([columns, rows], axis=1)[shown] / view.frame.depth_m.shape[::-1]
            low, high = places.min(axis=0), places.max(axis=0)
            centers = (view.detections.boxes[:, :2] + view.detections.boxes[:, 2:]) / 2
            within = ((centers >= low) & (centers <= high)).all(axis=1)
            hint = view.detections.logits(phrases.for_detector)[within].max(initial=-7.0)
            score = hint + np.log(shown.mean()) + 0.5 * np.log(np.prod(high - low) + 1e-6)
            if score > best_score:
                best, best_score = view, score
    return best


def lies_on(part: Candidate, whole: Candidate) -> bool:
    return bool(len(part.points)) and share_near(part.points, cKDTree(thinned(whole.points, 5000)), 0.05) > 0.5


def window(whole: Candidate, frame: Frame) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the pixels round the whole."""
    rows, columns, shown, _ = look(frame, thinned(whole.points, 5000))
    places = np.stack([columns, rows], axis=1)[shown]
    low, high = np.percentile(places, [0.2, 99.8], axis=0)
    half = np.maximum(high - low, max(0.6 * (high - low).max(), LEAST_PIXELS)) * (0.5 + PADDING)
    left, top = np.maximum((low + high) / 2 - half, 0).astype(int).tolist()
    right, bottom = ((low + high) / 2 + half).astype(int).tolist()
    return left, top, right, bottom


@dataclass(frozen=True, eq=False)
class Layout:
    """Per pixel of a close view."""

    on_whole: Array
    rise: Array  # 0 at the whole's foot, 1 at its top; NaN without depth
    levelness: Array  # 1 where the surface faces up or down, 0 where it is upright


class CloseLook:
    def __init__(self, whole: Candidate, frame: Frame, networks: Networks) -> None:
        self._networks = networks
        self.view = View(cropped(frame, *window(whole, frame)), networks)
        self._layout = _layout(whole, self.view.frame)
        rows, columns = np.nonzero(self._layout.on_whole)
        places = (np.stack([columns, rows], axis=1) + 0.5) / self._layout.on_whole.shape[::-1]
        self._pieces = [*self.view.segment(_spread(thinned(places, 2000), PROMPTS)), *self._faces()]

    def sightings(self, nouns: Sequence[str], whole_label: str) -> list[Sighting]:
        asked = [self._networks.phrases([noun, _compound(whole_label, noun)]) for noun in nouns]
        boxed = [region for phrases in asked for region in self.view.asked_regions(phrases, 12, -5.5)]
        regions = [region for region in dict.fromkeys([*boxed, *self._pieces]) if region.area >= 8]
        if not regions:
            return []
        evidence = np.stack([self._evidence(regions, noun, whole_label) for noun in nouns], axis=1)
        return distinct_sightings(regions, evidence, nouns)

    def _evidence(self, regions: Sequence[Region], noun: str, whole_label: str) -> Array:
        networks, part = self._networks, nearest_part(noun)
        phrases = networks.phrases([noun, _compound(whole_label, noun)])
        detected, misfit, _ = best_boxes(self.view.detections, regions, phrases)
        embeddings = COSINE_SCALE * np.array([region.embedding for region in regions])
        alone, compound = phrases.for_embedder @ embeddings.T
        others = networks.phrases([other.names[0] for other in PARTS if other is not part])
        among_parts = log_expit(alone - logsumexp(embeddings @ others.for_embedder.T, axis=1))
        over_whole = compound - embeddings @ networks.phrases([whole_label]).for_embedder[0]
        quality = np.array([region.quality for region in regions]) - TYPICAL_QUALITY
        placement = np.array([self._placement(region, part) for region in regions])
        named = 0.45 * detected.sum(axis=1) + 0.4 * misfit.mean(axis=1) + 0.3 * among_parts + 0.3 * over_whole
        return np.asarray(named + quality + placement + 3.0)

    def _placement(self, region: Region, part: Part | None) -> float:
        """0 or less: the log-odds lost by lying off the whole, being all of it, or being where this part is not."""
        mask, layout = region.mask, self._layout
        share = region.area / layout.on_whole.sum()
        misplaced = _outside(np.log(share), *np.log(part.share if part else (0.002, 0.6)))
        known = mask & ~np.isnan(layout.rise)
        if part and known.any():
            misplaced += 5 * _outside(float(np.median(layout.rise[known])), *part.rise)
            limits = {"up": (0.8, 1.0), "side": (0.0, 0.5), "any": (0.0, 1.0)}[part.faces]
            misplaced += 3 * _outside(float(layout.levelness[known].mean()), *limits)
        return float(-2 * (misplaced + 1 - layout.on_whole[mask].mean()) - 5 * max(share - 0.8, 0))

    def _faces(self) -> list[Region]:
        """The whole's largest level face, and what is over and under it. A seat often has its back's colour."""
        layout = self._layout
        level = layout.on_whole & (layout.levelness > 0.85) & ~np.isnan(layout.rise)
        if level.sum() < 0.05 * layout.on_whole.sum():
            return []
        with np.errstate(invalid="ignore"):
            step = layout.rise - np.median(layout.rise[level])
            faces = (np.abs(step) < 0.08) & (layout.levelness > 0.6), step > 0.12, step < -0.12
        masks = np.array([ndimage.binary_opening(face & layout.on_whole) for face in faces])
        return self.view.regions_of(masks, np.full(len(masks), TYPICAL_QUALITY))


def _layout(whole: Candidate, frame: Frame) -> Layout:
    rows, columns, shown, _ = look(frame, whole.points)
    marked = np.zeros(frame.depth_m.shape, bool)
    marked[rows[shown], columns[shown]] = True
    reach = int(max(2, 0.03 * max(marked.shape)))
    closed = ~widened(~widened(marked, reach), reach - 1)
    points = frame.points_in_map(*np.indices(marked.shape)[::-1])
    smooth = ndimage.uniform_filter(points, (7, 7, 1))
    normals = np.cross(np.gradient(smooth, axis=0), np.gradient(smooth, axis=1))
    foot_m, top_m = np.percentile(whole.points[:, 2], [0.5, 99.5])
    rise = np.where(frame.depth_m > 0, (points[..., 2] - foot_m) / max(top_m - foot_m, 1e-3), np.nan)
    levelness = np.abs(normals[..., 2]) / (np.linalg.norm(normals, axis=2) + 1e-12)
    return Layout(ndimage.binary_fill_holes(closed), rise, levelness)


def _spread(places: Array, count: int) -> Array:
    """Places that cover the rest evenly: farthest first, then each moved to the middle of those nearest it."""
    chosen = places[:1]
    for _ in range(count - 1):
        chosen = np.vstack([chosen, places[np.linalg.norm(places[:, None] - chosen, axis=2).min(axis=1).argmax()]])
    nearest = np.linalg.norm(places[:, None] - chosen, axis=2).argmin(axis=1)
    middles = np.array([places[nearest == index].mean(axis=0) for index in np.unique(nearest)])
    return np.asarray(places[np.linalg.norm(places[:, None] - middles, axis=2).argmin(axis=0)])


def _compound(whole_label: str, noun: str) -> str:
    return noun if whole_label in noun else f"{whole_label} {noun}"


def _outside(value: float, low: float, high: float) -> float:
    return max(low - value, value - high, 0.0)
