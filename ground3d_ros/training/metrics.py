"""The papers' metrics, from answers that have been marked one by one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

DELTA, GROUNDED_IOU, RIGHT_IOU = 1.25, 0.3, 0.25
LENGTH = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)\s?(mm|millimet|cm|centimet|m\b|met[er]|(?=[x\u00d7]))", re.IGNORECASE)


class Figure(NamedTuple):
    value: float  # in percent
    questions: int


@dataclass(frozen=True)
class Marked:
    sample: str
    task: str
    level: str
    question: str
    references: Sequence[str]  # the right answers, without tags
    status: str
    text: str
    model_text: str
    iou: float | None  # against the truth snapped to superpoints, as in the paper; None with no target
    exact_iou: float | None  # against the truth itself
    is_absent: bool  # it asks about a thing that is not there
    verdict: bool | None
    true_m: Sequence[float]  # empty unless the task is numeric
    measured_m: Sequence[float]


def lengths_m(text: str) -> list[float]:
    """Those in "0.3 m x 20 cm" and in "0.3 x 0.2 m", where a number without a unit has the next one's."""
    found, unit_m = [], 1.0
    for number, unit in reversed(LENGTH.findall(text)):
        if unit := unit.lower():
            unit_m = 0.001 if unit in ("mm", "millimet") else 0.01 if unit[0] == "c" else 1.0
        found.append(float(number) * unit_m)
    return found[::-1]


def number_scores(true_m: Sequence[float], said_m: Sequence[float]) -> tuple[float, float] | None:
    """The mean APE, as a share, and the share within DELTA. A missing number counts as 0; a true 0 is skipped."""
    pairs = [(true, said) for true, said in zip(true_m, [*said_m, *[0.0] * len(true_m)], strict=False) if true]
    if not pairs:
        return None
    errors = [abs(said - true) / true for true, said in pairs]
    return float(np.mean(errors)), float(np.mean([true / DELTA <= said <= true * DELTA for true, said in pairs]))


def figures_of(answers: Sequence[Marked]) -> dict[str, Figure]:
    rows: dict[str, list[float]] = defaultdict(list)
    for one in answers:
        for name, value in _scores(one).items():
            rows[name].append(value)
    figures = {name: Figure(100 * float(np.mean(values)), len(values)) for name, values in rows.items()}
    figures = dict(sorted(figures.items(), key=lambda pair: ("/" in pair[0], pair[0])))
    return figures | _text_figures(answers)


def _scores(one: Marked) -> dict[str, float]:
    scores: dict[str, float] = {"failed": one.status in ("FAILED", "INVALID_REQUEST")}
    if one.is_absent:
        scores["invented"] = one.status == "OK" and one.verdict is not False
    if one.iou is not None and one.exact_iou is not None:
        scores |= dict.fromkeys(("miou", f"miou_{one.level}s", f"miou/{one.task}"), one.iou)
        scores |= {"miou_unsnapped": one.exact_iou, "acc@0.25": one.iou > 0.25, "acc@0.5": one.iou > 0.5}
        scores |= {"ok": one.status == "OK"} | ({"ok_is_right": one.iou > RIGHT_IOU} if one.status == "OK" else {})
    for source, said_m in (("measured", one.measured_m), ("generated", lengths_m(one.model_text))):
        if (source == "measured" or one.model_text) and (numbers := number_scores(one.true_m, said_m)):
            grounded = (one.iou or 0) > GROUNDED_IOU and numbers[1] == 1
            scores |= {f"{source}_ape": numbers[0], f"{source}_delta": numbers[1], f"{source}_gm_delta": grounded}
    return scores


def _text_figures(answers: Sequence[Marked]) -> dict[str, Figure]:
    """Of the model's own words, where a backend has any."""
    if not answers:
        return {}
    references = {row: [*map(_words, one.references)] for row, one in enumerate(answers)}
    said = {row: [_words(one.model_text or one.text)] for row, one in enumerate(answers)}
    scores = {
        "exact_match": np.mean([said[row][0] in references[row] for row in said]),
        "bleu4": Bleu(4).compute_score(references, said, verbose=0)[0][3],
        "rouge_l": Rouge().compute_score(references, said)[0],
        "cider": Cider().compute_score(references, said)[0],
    }
    return {name: Figure(100 * float(score), len(answers)) for name, score in scores.items()}


def _words(text: str) -> str:
    """In place of the Stanford tokenizer, which needs Java."""
    return " ".join(re.findall(r"\d+\.\d+|\w+", text.lower())) or "-"
