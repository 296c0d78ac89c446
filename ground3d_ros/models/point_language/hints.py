"""An extra input: regions that 2D models have outlined and named, and the head that weighs them against a phrase."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ground3d_ros.types import Array

TRAITS = 4  # bearing, distance, height and volume
# Each trait down, each trait up, and nearness to the reply's next phrase. The last ranking is by the match itself.
RANKING_WORDS = (
    "leftmost",
    "farthest",
    "tallest",
    "biggest",
    "rightmost",
    "nearest",
    "shortest",
    "smallest",
    "adjacent",
)
RANKINGS = len(RANKING_WORDS) + 1
FAINTEST_MATCH = 0.003
NO_HINT_LOGIT = -10.0


@dataclass(frozen=True, eq=False)
class Hints:
    """K regions, which may overlap. Nothing here changes when the cloud is turned or moved."""

    covers: Array  # (K, M) bool, over superpoints
    embeddings: Array  # (K, E) float32: its names' text embeddings, each weighted by its chance
    traits: Array  # (K, TRAITS) float32, each in units of a difference that a person would notice
    gaps: Array  # (K, K) float32 between regions, likewise
    overlaps: Array  # (K, K) float32: the share of the smaller region that lies in the other
    embed: Callable[[str], Array]  # a phrase as a unit vector among the embeddings

    def matches(self, phrases: Sequence[str]) -> Array:
        """(phrases, K): about the chance that each region is what each phrase names."""
        return np.asarray(np.stack([self.embed(phrase) for phrase in phrases]) @ self.embeddings.T).clip(0, 1)


def ranking_of(phrase: str) -> int:
    word = phrase.partition(" ")[0]
    return RANKING_WORDS.index(word) if word in RANKING_WORDS else len(RANKING_WORDS)


class HintHead(nn.Module):
    """A region counts if it matches the phrase and no other that matches comes before it.

    The phrase's state says what "before" means: further left, taller, nearer to another thing, or a better match.
    """

    def __init__(self, state_width: int, width: int) -> None:
        super().__init__()
        self.ranking = nn.Linear(state_width, RANKINGS)
        self.is_rival = nn.Linear(2, 1)
        self.score = nn.Sequential(nn.Linear(6, width), nn.GELU(), nn.Linear(width, 1))
        with torch.no_grad():
            self.ranking.weight.zero_()
            self.ranking.bias.zero_()
            self.is_rival.weight.fill_(1.5)
            self.is_rival.bias.fill_(4.0)

    def forward(self, hints: Hints, states: Tensor, replies: Sequence[Sequence[str]]) -> Tensor:
        """(phrases, M) logits. `states` has a row for each phrase of each reply."""
        if not len(hints.covers):
            return states.new_full((len(states), hints.covers.shape[1]), NO_HINT_LOGIT)
        matches = hints.matches([phrase for reply in replies for phrase in reply])
        starts = np.cumsum([0, *map(len, replies)])
        partners = [starts[row] + (i + 1) % len(reply) for row, reply in enumerate(replies) for i in range(len(reply))]
        to_partner = hints.gaps[matches[partners].argmax(axis=1)]
        arrays = matches, hints.traits.T, to_partner, hints.overlaps, hints.covers
        match, traits, gaps, overlaps, covers = (torch.as_tensor(array).to(states) for array in arrays)
        level = (match + FAINTEST_MATCH).log()
        lead = level - level.amax(dim=1, keepdim=True)
        orders = torch.cat([traits, -traits]).expand(len(states), -1, -1)
        orders = torch.cat([orders, -gaps[:, None], 2 * level[:, None]], dim=1)
        precedes = (orders[..., None, :] - orders[..., None]).sigmoid()  # (phrases, rankings, region, rival)
        rivals = self.is_rival(torch.stack([level, lead], dim=-1)).sigmoid()[:, None, :, 0] * (1 - overlaps)
        chosen = self.ranking(states).softmax(dim=-1)
        beaten = ((precedes * rivals[:, None]).amax(dim=-1) * chosen[..., None]).sum(dim=1)
        outshone = (overlaps * (level[:, None] - level[..., None])).amax(dim=-1)
        signs = (match, level, lead, beaten, outshone, chosen[:, -1:])
        scores = self.score(torch.stack(torch.broadcast_tensors(*signs), dim=-1))[..., 0]
        scores = scores + level + 2 * lead - 6 * beaten + 3
        return torch.where(covers > 0, scores[..., None], NO_HINT_LOGIT).amax(dim=1)
