"""What a language model has made of one state of the map, and its replies as picks."""

import numpy as np

from ground3d_ros.backends.point_language.naming import Namer
from ground3d_ros.backends.point_language.regions import Region, Survey
from ground3d_ros.backends.protocol import Candidate
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.generation import Prefixes, Reply, Speaker
from ground3d_ros.models.point_language.mask_decoder import MASK_THRESHOLD
from ground3d_ros.models.point_language.network import EncodedScene
from ground3d_ros.settings import Settings
from ground3d_ros.types import Array

SAME_MASK_IOU = 0.9
GUESS_SHARE = 0.6  # of a faint mask's best chance
CUT_CONFIDENCE = 0.4  # the most for a thing that a region's edge may have cut, whose size would then be wrong
WHOLE_MAP = 0.9  # a view misses a few points at its own depth edges


class Reading:
    def __init__(self, snapshot: Snapshot, speaker: Speaker, settings: Settings, namer: Namer | None = None) -> None:
        self.survey = Survey(snapshot, speaker.network.design, settings.max_superpoints, namer)
        self._speaker, self._max_tokens = speaker, settings.max_reply_tokens
        self._prefixes = Prefixes(settings.prefix_cache_mb * 10**6)
        self._scenes: dict[Region, EncodedScene] = {}

    def ask(self, region: Region, turns: list[Turn]) -> Reply:
        if region not in self._scenes:
            self._scenes[region] = self._speaker.network.encode(region.cloud, region.images)
        return self._speaker.reply(self._scenes[region], turns, self._prefixes, self._max_tokens)

    def picks(self, region: Region, reply: Reply) -> list[Candidate]:
        """One for each distinct mask. Its confidence is its IoU as the mask decoder's own probabilities expect it."""
        chances, sizes = reply.mask_logits.sigmoid().numpy(), region.cloud.sizes
        faintest = self._speaker.network.design.faintest_mask
        masks = chances > (GUESS_SHARE * chances.max(axis=1, keepdims=True)).clip(faintest, MASK_THRESHOLD)
        # With one phrase's points missing, the others may not be what the question is about.
        ceiling = float(masks.any(axis=1).all())
        picks = []
        taken: list[Array] = []
        for phrase, chance, mask in zip(reply.phrases, chances, masks, strict=True):
            if mask.any() and all(sizes @ (mask & other) < SAME_MASK_IOU * (sizes @ (mask | other)) for other in taken):
                expected_iou = sizes @ (chance * mask) / (sizes @ np.where(mask, 1, chance))
                confidence = min(expected_iou, ceiling, CUT_CONFIDENCE if region.at_cut[mask].any() else 1)
                picks.append(self.candidate(region, mask, phrase, float(confidence)))
                taken.append(mask)
        return picks

    def candidate(self, region: Region, mask: Array, label: str, confidence: float) -> Candidate:
        snapshot, rows = self.survey.snapshot, region.map_rows[mask[region.superpoints]]
        last_seen_s = float(np.median(snapshot.seen_s[rows]))
        return Candidate(label, confidence, snapshot.points[rows], snapshot.colors[rows], last_seen_s)

    def caveat(self, regions: list[Region]) -> str:
        read = np.zeros(len(self.survey.snapshot.points), bool)
        for region in regions:
            read[region.map_rows] = True
        if len(regions) > 1:
            return f"The model read {read.mean():.0%} of the map, in {len(regions)} parts; this is about one of them."
        return f"The model read {read.mean():.0%} of the map." if read.mean() < WHOLE_MAP else ""
