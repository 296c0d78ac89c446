"""Reasons not to trust a small model that reads hints. It answers every question, also those it was never taught."""

from collections.abc import Sequence
from dataclasses import replace

from ground3d_ros.backends.protocol import Query
from ground3d_ros.language.plan import Axis, Intent, Reference, Relation, Target
from ground3d_ros.models.point_language.chat import CLOSE, OPEN
from ground3d_ros.models.point_language.hints import RANKING_WORDS, Hints
from ground3d_ros.types import Quantity

FAINT_MATCH, LIKELY_MATCH = 0.15, 0.5
APART = 0.3  # regions that overlap less are different things
# By what, and whether descending or negated.
PICK_WORDS: dict[tuple[object, bool], str] = {
    (Axis.RIGHTWARD, False): "leftmost",
    (Axis.RIGHTWARD, True): "rightmost",
    (Quantity.DISTANCE, False): "nearest",
    (Quantity.DISTANCE, True): "farthest",
    (Quantity.HEIGHT, False): "shortest",
    (Quantity.HEIGHT, True): "tallest",
    (Quantity.VOLUME, False): "smallest",
    (Quantity.VOLUME, True): "biggest",
    (Quantity.GAP, False): "adjacent",
    (Relation.NEAR, False): "adjacent",
}


def doubt_about(query: Query, phrases: Sequence[str], hints: Hints) -> str:
    """A sentence, or nothing."""
    if not (query.plan and phrases):
        return ""
    for target in query.plan.walk():
        if target.reference is Reference.VIEWER:
            continue
        if target.reference or not (target.noun or target.kinds):
            if not _repeats_last(query, phrases, target):
                return "The model may not have followed what was meant."
            continue
        phrase = next((one for one in phrases if _names(one, target)), None)
        if phrase is None:
            return f"The model's reply does not name the {target.noun or 'thing'} that was asked about."
        if target.colors or target.attributes:
            return f"This model cannot tell what is {' or '.join(target.colors + target.attributes)}."
        if hints.matches([phrase]).max(initial=0) < FAINT_MATCH:
            return f"Nothing in view looks much like the {phrase}."
        is_singled_out = bool(target.rank or target.constraints)
        word = phrase.lower().partition(" ")[0]
        if word != _pick_word(target) and (is_singled_out or word in RANKING_WORDS):
            return f"The model may not have picked the {target.noun} that was described."
        needs_one = not (is_singled_out or target.any_one or query.plan.intent is Intent.EXISTS)
        if needs_one and _has_several(hints, phrase):
            return f"There may be more than one {target.noun}."
    return ""


def _repeats_last(query: Query, phrases: Sequence[str], target: Target) -> bool:
    """It knows a bare "it" only by saying its last phrase again."""
    last = query.history[-1][1] if query.history else ""
    is_bare = replace(target, noun="") == Target(reference=Reference.IT)
    return is_bare and any(f"{OPEN} {phrase}{CLOSE}" in last.replace(f" {OPEN}", f"{OPEN} ") for phrase in phrases)


def _pick_word(target: Target) -> str | None:
    """The word by which the model must have picked, if it was taught one."""
    ways = [(one.relation, one.negated) for one in target.constraints]
    if rank := target.rank:
        return PICK_WORDS.get((rank.by, rank.descending)) if rank.place == 1 and not ways else None
    return PICK_WORDS.get(ways[0]) if len(ways) == 1 else None


def _names(phrase: str, target: Target) -> bool:
    nouns = [noun for noun in (target.noun, *target.kinds) if noun]
    return f" {phrase.lower()}".endswith(tuple(f" {noun}{ending}" for noun in nouns for ending in ("", "s", "es")))


def _has_several(hints: Hints, phrase: str) -> bool:
    likely = hints.matches([phrase])[0] > LIKELY_MATCH
    return bool((hints.overlaps[likely][:, likely] < APART).any())
