"""What 2D models would make of a generated view: the true names, missed, split, merged and mistaken as theirs are."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from ground3d_ros.backends.open_vocab.vocabulary import BY_NAME, ENTRIES, STRUCTURE, is_rival, nearest_entry
from ground3d_ros.backends.point_language.clouds import Outline
from ground3d_ros.types import Array

NOUNS = tuple(name for name, entry in BY_NAME.items() if entry.names[0] not in STRUCTURE)
MODIFIERS = ("soup", "water", "paint", "garden", "storage", "sugar", "travel", "baby", "metal", "juice", "cereal")
RENAMED, SHARES_A_NAME, MODIFIED = 0.85, 0.15, 0.08
MISSED, SPILT = 0.05, 0.2
PIECES, LOOKALIKES = 0.7, 1.2  # for each thing, on average
# Means and spreads of the log-odds of a name on a region. A piece's are against its whole's.
RIGHT, PIECE, WRONG = (-0.3, 1.5), (-1.7, 0.9), (-3.2, 1.3)


def renamed(names: Sequence[str], rng: Generator) -> list[str]:
    """Most kinds get another everyday name, so that a model learns to trust the hint and not a generated shape."""
    new: dict[str, str] = {}
    for name in dict.fromkeys(names):
        others = [other for other in NOUNS if not any(_related(other, taken) for taken in new.values())]
        if new and rng.random() < SHARES_A_NAME:
            new[name] = str(rng.choice(list(new.values())))
        elif rng.random() < RENAMED or name not in others:
            new[name] = (f"{rng.choice(MODIFIERS)} " if rng.random() < MODIFIED else "") + str(rng.choice(others))
        else:
            new[name] = name
    return [new[name] for name in names]


def unrelated(candidates: Sequence[str], names: Sequence[str], count: int, rng: Generator) -> list[str]:
    """Some candidates that none of `names` could be taken for."""
    shuffled = [str(name) for name in rng.permutation(candidates)[: 8 * count]]
    return [one for one in shuffled if not any(_related(one, name) for name in names)][:count]


def confused_outlines(
    points: Array, objects: Array, names: Mapping[int, str], absent: Sequence[str], rng: Generator
) -> list[Outline]:
    regions: list[tuple[Array, dict[str, float]]] = []
    for label, name in names.items():
        own, level = objects == label, rng.normal(*RIGHT)
        piece = (level + PIECE[0], PIECE[1])
        if rng.random() > MISSED:
            whole = own & _side(points, own, rng.uniform(0, 0.3), rng) if rng.random() < SPILT else own
            regions.append((whole, {name: _chance((level, 0), rng)}))
        for _ in range(rng.poisson(PIECES)):
            regions.append((own & _side(points, own, rng.uniform(0.3, 0.8), rng), {name: _chance(piece, rng)}))
        if rng.random() < SPILT:
            regions.append((own | _blob(points, own, rng), {name: _chance(piece, rng)}))
    if (bare := objects < 0).any():
        regions += [(bare & _blob(points, bare, rng), {}) for _ in range(rng.integers(2, 7))]
    for name in dict.fromkeys([*names.values(), *absent]) if regions else ():
        for _ in range(rng.poisson(LOOKALIKES)):
            regions[rng.integers(len(regions))][1].setdefault(name, _chance(WRONG, rng))
    for _, chances in regions:
        for index in rng.integers(len(ENTRIES), size=3):
            chances.setdefault(ENTRIES[index].names[0], _chance(WRONG, rng))
    return [Outline(covers, chances) for covers, chances in regions]


def _related(first: str, second: str) -> bool:
    entry = nearest_entry(first)
    return first.split()[-1] == second.split()[-1] or bool(entry and not is_rival(entry, second))


def _chance(log_odds: tuple[float, float], rng: Generator) -> float:
    return round(float(expit(rng.normal(*log_odds))), 4)


def _side(points: Array, among: Array, lost_share: float, rng: Generator) -> Array:
    along = points @ rng.normal(size=3).astype(np.float32)
    return np.asarray(along >= np.quantile(along[among], lost_share))


def _blob(points: Array, among: Array, rng: Generator) -> Array:
    offsets = points - points[rng.choice(np.flatnonzero(among))]
    return np.asarray(np.einsum("ij,ij->i", offsets, offsets) < rng.uniform(0.1, 0.6) ** 2)
