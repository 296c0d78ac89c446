"""What a step trains on. Each draw follows from its number alone, so a resumed or a distributed run draws the same."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.spatial.transform import Rotation

from ground3d_ros.backends.point_language.clouds import cut, with_hints
from ground3d_ros.models.point_language.chat import Turn
from ground3d_ros.models.point_language.encoder import Cloud
from ground3d_ros.settings import Settings
from ground3d_ros.training.layout import PICKING_TASKS
from ground3d_ros.training.recipe import Lessons, Recipe, Stage
from ground3d_ros.training.samples import NOTHING, PHRASE, Dialogue, Entry, Exchange, Sample, blaming
from ground3d_ros.types import Array, Ground3dError

logger = logging.getLogger(__name__)

CACHE_BYTES, BYTES_PER_POINT = 2 << 30, 70
TOO_DENSE = 1.5  # times the design's points: such a cloud is thinned and cut anew
MOST_FAULTS_IN_A_ROW = 20
WARP_WAVES, WARP_WAVELENGTH_M = 4, 1.5


@dataclass(frozen=True, eq=False)
class Lesson:
    cloud: Cloud
    images: Sequence[Array]
    dialogues: Sequence[Sequence[Turn]]
    truths: Sequence[Array | None]  # (M,) bool for each phrase of each reply; None where it is not known


class Curriculum:
    def __init__(self, entries: Sequence[Entry], recipe: Recipe, settings: Settings, takes_places: bool) -> None:
        self.faults: dict[str, str] = {}  # by entry
        self._entries, self._recipe, self._settings, self._takes_places = entries, recipe, settings, takes_places
        self._sample = lru_cache(CACHE_BYTES // (BYTES_PER_POINT * recipe.design.points))(self._prepare)
        self._order = lru_cache(2)(lambda epoch: self._rng(0, epoch).permutation(len(entries)))
        self._embed: Callable[[str], Array] | None = None
        if recipe.design.hint_width:
            from ground3d_ros.backends.point_language.naming import embedding_for

            self._embed = embedding_for(recipe.design, settings)

    def lesson(self, number: int, stage: Stage) -> Lesson:
        rng, (sample, images) = self._rng(1, number), self._next_usable(number)
        dialogues = list(sample.dialogues)
        if stage.trains == "masks":  # the words around the phrases play no part
            distinct = {tuple(PHRASE.findall(one.answer)): (one,) for talk in dialogues for one in talk}
            dialogues = list(distinct.values())
        weights = np.array(
            [self._recipe.lessons.pick_weight if one.task in PICKING_TASKS else 1 for one, *_ in dialogues]
        )
        rows = rng.choice(len(dialogues), min(stage.dialogues, len(dialogues)), False, weights / weights.sum())
        drawn = [dialogues[row] for row in rows]
        drawn = [sum(drawn, ())] if stage.chained else drawn
        move = _Motion(self._recipe.lessons, rng)
        turns = [[Turn(one.question, one.answer, move.place(sample.place_of(one))) for one in talk] for talk in drawn]
        truths = [truth for talk in drawn for one in talk for truth in _truths(sample, one)]
        return Lesson(move.cloud(sample.cloud), images, turns, truths)

    def _rng(self, *keys: int) -> Generator:
        return np.random.default_rng([self._recipe.lessons.seed, *keys])

    def _next_usable(self, number: int) -> tuple[Sample, list[Array]]:
        """With its images. One bad file among thousands should not end a run of days."""
        for later in range(number, number + MOST_FAULTS_IN_A_ROW):
            epoch, place = divmod(later, len(self._entries))
            entry = self._entries[self._order(epoch)[place]]
            if entry.name not in self.faults:
                try:
                    sample = self._sample(entry)
                    return sample, self._images(sample)
                except Ground3dError as error:
                    self.faults[entry.name] = str(error)
                    logger.warning("Leaving a sample out. %s", error)
        raise Ground3dError(f"No usable sample in {MOST_FAULTS_IN_A_ROW} draws. The last: {self.faults[entry.name]}")

    def _prepare(self, entry: Entry) -> Sample:
        sample, design = entry.load(), self._recipe.design
        cloud, outlines = sample.cloud, (sample.outlines if self._embed else None) or ()
        if self._embed and sample.outlines is None:
            raise Ground3dError(f"{entry.name} has no hints, which this recipe reads. Make the data set with --hints.")
        budget = self._settings.max_superpoints
        if len(cloud.points) > TOO_DENSE * design.points or len(cloud.sizes) > budget:
            cloud, kept, _ = cut(cloud.points, cloud.colors, cloud.normals, design.points, budget, outlines)
            outlines = [replace(outline, covers=outline.covers[kept]) for outline in outlines]
            sample = replace(sample, labels={level: ids[kept] for level, ids in sample.labels.items()})
        cloud = with_hints(cloud, outlines, sample.viewer, self._embed) if self._embed else cloud
        sample = replace(sample, cloud=cloud, outlines=None)
        if not (dialogues := [talk for talk in sample.dialogues if self._is_taught(sample, talk)]):
            raise Ground3dError(f"{entry.name} has no question that this recipe teaches.")
        if design.images and not sample.images:
            raise Ground3dError(f"{entry.name} has no camera image, which this recipe reads.")
        return replace(sample, dialogues=dialogues)

    def _is_taught(self, sample: Sample, dialogue: Dialogue) -> bool:
        return all(
            (self._recipe.lessons.parts or one.level == "object")
            and (one.pointed_id is None or (self._takes_places and sample.points_of(("object", one.pointed_id)).any()))
            for one in dialogue
        )

    def _images(self, sample: Sample) -> list[Array]:
        images, count = [], min(self._recipe.design.images, len(sample.images))
        for index in np.linspace(0, len(sample.images) - 1, count).round().astype(int):
            with blaming(sample.images[index]), Image.open(sample.images[index]) as image:
                images.append(np.asarray(image.convert("RGB")))
        return images


def _truths(sample: Sample, exchange: Exchange) -> list[Array | None]:
    """A target that fills no superpoint is left out, as in the paper. One that is known to be absent is not."""
    count, truths = len(PHRASE.findall(exchange.answer)), []
    for target in exchange.targets[:count]:
        truth = sample.superpoints_of(target)
        truths.append(truth if truth.any() or target[1] == NOTHING else None)
    return truths + [None] * (count - len(truths))


class _Motion:
    """One random change of a cloud, and of the places that its questions point at."""

    def __init__(self, lessons: Lessons, rng: Generator) -> None:
        yaw = np.radians(lessons.yaw_degrees) * rng.uniform(-1, 1)
        self._turn = Rotation.from_euler("z", yaw).as_matrix().T.astype(np.float32)
        self._scale = 1 + lessons.scale * rng.uniform(-1, 1)
        waves = WARP_WAVES * (lessons.warp_m > 0 and rng.random() < 0.5)
        self._waves = rng.normal(0, 2 * np.pi / WARP_WAVELENGTH_M / 3**0.5, (3, waves))
        self._phases, self._pulls = rng.uniform(0, 2 * np.pi, waves), rng.normal(0, lessons.warp_m / 2, (waves, 3))
        self._gains = rng.normal(1, lessons.tint, 3).astype(np.float32)

    def cloud(self, cloud: Cloud) -> Cloud:
        colors = (cloud.colors * self._gains).clip(0, 255).astype(np.uint8)
        return replace(cloud, points=self._moved(cloud.points), colors=colors, normals=cloud.normals @ self._turn)

    def place(self, place: tuple[float, float, float] | None) -> tuple[float, float, float] | None:
        return place and tuple(self._moved(np.array([place]))[0].tolist())

    def _moved(self, points: Array) -> Array:
        if len(self._phases):
            points = points + np.sin(points @ self._waves + self._phases) @ self._pulls
        return np.asarray(points @ (self._scale * self._turn), np.float32)
