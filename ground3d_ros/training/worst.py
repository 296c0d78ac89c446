"""A page of the worst answers, each beside its truth."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jinja2 import Template
from PIL import Image

from ground3d_ros.geometry.boxes import upright_box
from ground3d_ros.mapping.snapshot import Snapshot
from ground3d_ros.training.metrics import Figure, Marked
from ground3d_ros.training.samples import PHRASE, Exchange, Sample
from ground3d_ros.types import Answer, GroundedObject, Status
from ground3d_ros.viewing.pictures import draw_answer

CASES = 12
PAGE = Template(
    """<!doctype html>
<meta charset="utf-8"><title>Worst answers</title>
<style>body{font:16px sans-serif;max-width:1400px;margin:2em auto} img{width:100%} td{padding-right:2em}</style>
<h1>Worst answers</h1>
<details><summary>All figures</summary><table>
{% for name, figure in figures.items() %}<tr><td>{{ name }}<td>{{ figure.value | round(1) }}<td>n={{ figure.questions }}
{% endfor %}</table></details>
{% for case in cases %}<h2>{{ case.question }}</h2>
<p>IoU {{ case.iou | round(2) }}, {{ case.status }}, {{ case.task }}, in {{ case.sample }}. {{ case.model_text }}</p>
<img src="worst_{{ loop.index }}.jpg" alt="The answer on the left, the truth on the right">
{% endfor %}""",
    autoescape=True,
)


class WorstCases:
    """A wrong answer that was given as OK is worse than any that was not."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._cases: list[tuple[float, Marked, Snapshot, Answer, Answer]] = []

    def offer(self, marked: Marked, snapshot: Snapshot, answer: Answer, sample: Sample, exchange: Exchange) -> None:
        if marked.iou is None:
            return
        merit = marked.iou - (answer.status is Status.OK and marked.iou < 0.25)
        if len(self._cases) < CASES or merit < self._cases[-1][0]:
            truth = Answer(Status.OK, marked.references[0], objects=_objects(sample, exchange))
            self._cases = sorted([*self._cases, (merit, marked, snapshot, answer, truth)], key=lambda c: c[0])[:CASES]

    def write(self, figures: Mapping[str, Figure]) -> None:
        for number, (_, marked, snapshot, answer, truth) in enumerate(self._cases, 1):
            halves = draw_answer(snapshot, answer, marked.question), draw_answer(snapshot, truth, "The truth")
            height = max(map(len, halves))
            padded = [np.pad(half, ((0, height - len(half)), (0, 0), (0, 0)), constant_values=255) for half in halves]
            Image.fromarray(np.hstack(padded)).save(self._folder / f"worst_{number}.jpg")
        page = PAGE.render(figures=figures, cases=[case[1] for case in self._cases])
        (self._folder / "worst.html").write_text(page, encoding="utf-8")


def _objects(sample: Sample, exchange: Exchange) -> tuple[GroundedObject, ...]:
    cloud, named = sample.cloud, zip(PHRASE.findall(exchange.answer), exchange.targets, strict=False)
    return tuple(
        GroundedObject(number, name, 1.0, upright_box(cloud.points[own]), cloud.points[own], cloud.colors[own], 0.0)
        for number, (name, target) in enumerate(named, 1)
        if (own := sample.points_of(target)).any()
    )
