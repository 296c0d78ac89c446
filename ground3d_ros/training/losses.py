"""Cross-entropy on the replies, and Ground3D-LMM's mask loss."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ground3d_ros.models.point_language.chat import CLOSE, OPEN
from ground3d_ros.models.point_language.hints import ranking_of
from ground3d_ros.models.point_language.network import Phrase, PointLanguageModel
from ground3d_ros.training.lessons import Lesson
from ground3d_ros.training.recipe import Lessons, Stage
from ground3d_ros.training.samples import PHRASE

DICE_EPSILON = 1e-6
# From the masks alone, every word comes to mean "the biggest": most things have no rival to tell otherwise.
RANKING_WEIGHT = 1.0


def losses_of(network: PointLanguageModel, lesson: Lesson, stage: Stage, lessons: Lessons) -> Tensor:
    """The text loss, the mask loss and the masks' mean IoU."""
    nothing = ranking = torch.zeros((), device=network.device)
    if stage.trains == "masks":
        said = [PHRASE.findall(turn.reply or "") for turns in lesson.dialogues for turn in turns]
        replies = [[_from_words(network, words) for words in reply] for reply in said]
        text, logits = nothing, network.mask_logits(network.encode_for_masks(lesson.cloud), replies)
        if network.design.hint_width and any(replies):
            queries = torch.stack([phrase.query for reply in replies for phrase in reply])
            meant = torch.tensor([ranking_of(words) for reply in said for words in reply], device=network.device)
            ranking = RANKING_WEIGHT * functional.cross_entropy(network.hint_head.ranking(queries), meant)
    else:
        forced = network(network.encode(lesson.cloud, lesson.images), *lesson.dialogues)
        text, logits = functional.cross_entropy(forced.logits, forced.targets), forced.mask_logits
    known = {row: truth for row, truth in enumerate(lesson.truths) if truth is not None}
    if not known:
        return torch.stack([text, nothing, nothing])
    logits, truths = logits[:, list(known)], torch.as_tensor(np.stack(list(known.values()))).to(logits)
    sizes = torch.as_tensor(lesson.cloud.sizes).to(logits)
    mask = mask_loss(logits, truths, sizes if lessons.by_size else torch.ones_like(sizes), lessons.dice_weight)
    chosen, present = (logits[-1] > 0).float(), truths.any(dim=1)
    ious = ((chosen * truths) @ sizes / (chosen.maximum(truths) @ sizes).clamp(min=1))[present]
    return torch.stack([text, mask + ranking, ious.sum() / max(len(ious), 1)])


@lru_cache(maxsize=8192)
@torch.no_grad()
def _from_words(network: PointLanguageModel, words: str) -> Phrase:
    ids = network.chat.encode_reply(f"The {OPEN}{words}{CLOSE}")
    return network.phrases(ids, torch.zeros(len(ids), network.text_config.hidden_size, device=network.device))[0]


def mask_loss(logits: Tensor, truths: Tensor, weights: Tensor, dice_weight: float) -> Tensor:
    """`logits` is (layers + 1, phrases, M). Layers count 1, 1/2, 1/3..., the last but one not, and the last 1."""
    entropy = functional.binary_cross_entropy_with_logits(logits, truths.expand_as(logits), reduction="none")
    chances = logits.sigmoid()
    dice = 1 - (2 * (chances * truths) @ weights + DICE_EPSILON) / ((chances + truths) @ weights + DICE_EPSILON)
    # Dice has no gradient for a thing that is not there.
    overlap = torch.where(truths.any(dim=1), dice, chances.amax(dim=-1) ** 2)
    by_layer = (entropy @ weights.sqrt() / weights.sqrt().sum() + dice_weight * overlap).mean(dim=1)
    earlier = by_layer[:-2]
    return by_layer[-1] + (earlier / torch.arange(1, len(earlier) + 1, device=logits.device)).sum()
