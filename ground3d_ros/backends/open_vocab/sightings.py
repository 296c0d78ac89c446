"""The separate things in one view that a phrase names."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ground3d_ros.backends.open_vocab.region import Region
from ground3d_ros.types import Array

FAINTEST = -3.8  # log-odds under which a region is not worth lifting
FAINT = -1.0
MOST_FAINT_IN_MAP = 12  # every view has a faint guess at any noun; lifting them all would grow with the map
MOST_FAINT = 2  # a view gives only its best few guesses


@dataclass(frozen=True, eq=False)
class Sighting:
    region: Region
    label: str
    evidence: float  # log-odds
    outlines: list[Region] = field(default_factory=list)  # other masks of the same thing, nearly as likely

    @property
    def points(self) -> Array:
        return self.region.lifted[0]


def distinct_sightings(regions: Sequence[Region], evidence: Array, labels: Sequence[str]) -> list[Sighting]:
    """Best first, each region under its best label, leaving out those that repeat a better one."""
    best, label_index = evidence.max(axis=1), evidence.argmax(axis=1)
    kept: list[Sighting] = []
    for index in np.argsort(-best, kind="stable"):
        sighting = Sighting(regions[index], labels[label_index[index]], float(best[index]))
        if sighting.evidence < FAINTEST or sum(other.evidence < FAINT for other in kept) == MOST_FAINT:
            break
        repeated = next((other for other in kept if _repeats(sighting, other)), None)
        if not repeated:
            kept.append(sighting)
        elif sighting.evidence > repeated.evidence - 1.8:
            repeated.outlines.append(sighting.region)
    return kept


def sightings_in_map(scored: Sequence[tuple[Sequence[Region], Array]], labels: Sequence[str]) -> list[Sighting]:
    """From each view's regions and their evidence, skipping the views whose guesses are too faint to be kept."""
    best = np.array([evidence.max(initial=-np.inf) for _, evidence in scored])
    chosen = np.argsort(-best, kind="stable")[: np.count_nonzero(best >= FAINT) + MOST_FAINT_IN_MAP]
    views = (scored[view] for view in sorted(chosen.tolist()))
    return [one for regions, evidence in views for one in distinct_sightings(regions, evidence, labels)]


def _repeats(first: Sighting, second: Sighting) -> bool:
    shared, areas = first.region.shared_pixels(second.region), (first.region.area, second.region.area)
    return shared > 0.5 * (sum(areas) - shared) or (first.label == second.label and shared > 0.6 * min(areas))
