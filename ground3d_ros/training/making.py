"""Writing a data set, from generated rooms or from recordings."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ground3d_ros.mapping.build import build_map
from ground3d_ros.settings import Settings
from ground3d_ros.training.layout import Files, write_lists
from ground3d_ros.training.samples import require_existing
from ground3d_ros.training.views import Labelled, sample_of
from ground3d_ros.types import Ground3dError


@dataclass(frozen=True)
class Order:
    folder: Path
    settings: Settings
    points: int  # that a view is thinned to
    val_share: float
    hints: bool
    seed: int
    progress: bool = False

    def split(self, index: int, count: int, earlier: int = 0) -> str:
        """The last ones are kept aside: neighbouring views of a recording show much the same.

        The share is rounded over the `earlier` recordings' views too, or single frames would all be kept aside.
        """
        before, after = np.ceil(np.round(self.val_share * np.array([earlier, earlier + count]), 6))
        return "val" if index >= count - (after - before) else "train"


def from_rooms(order: Order, count: int) -> Counter[str]:
    from ground3d_ros.training.rooms.labelling import generated_views

    views = (
        (f"room{order.seed}_{room:05}", order.split(room, count), view)
        for room in tqdm(range(count), "Rooms", disable=not order.progress, leave=False)
        for view in generated_views(order.settings, order.hints, np.random.default_rng([order.seed, room]))
    )
    return _write(order, views, "generated, exact")


def from_recordings(order: Order, sources: Sequence[Path], most_views: int, wholes: int) -> Counter[str]:
    """`wholes` is the number of objects in each view whose parts are looked for."""
    from ground3d_ros.training.recordings import Labeller

    def views() -> Iterator[tuple[str, str, Labelled]]:
        labeller = Labeller(order.settings, order.hints, wholes, np.random.default_rng(order.seed))
        earlier = 0
        for number, source in enumerate(sources):
            frames = list(build_map(source, order.settings, order.progress).keyframes.values())
            chosen = np.linspace(0, len(frames) - 1, min(most_views, len(frames))).round().astype(int)
            name = re.sub(r"[^\w-]", "_", source.resolve().stem)
            for index, row in enumerate(tqdm(chosen, "Labelling", disable=not order.progress, leave=False)):
                if view := labeller.label(frames[row]):
                    split = order.split(index, len(chosen), earlier)
                    yield f"{number}_{name}_{split}", split, view
            earlier += len(chosen)

    require_existing(sources)  # a mistyped last one should not wait for the others
    return _write(order, views(), "model-labelled")


def _write(order: Order, views: Iterable[tuple[str, str, Labelled]], labelled: str) -> Counter[str]:
    """The number of views in each split, and of questions."""
    if order.folder.is_file():
        raise Ground3dError(f"{order.folder} is a file. Name a new folder first, and then the recordings.")
    if order.folder.exists() and any(order.folder.iterdir()):
        raise Ground3dError(f"{order.folder} is not empty. Name a new folder; `ground3d train` takes several.")
    scenes: dict[str, Counter[str]] = {"train": Counter(), "val": Counter()}
    counts: Counter[str] = Counter()
    rng = np.random.default_rng(order.seed)
    for scene, split, view in views:
        sample = sample_of(view, order.points, order.settings.max_superpoints, rng)
        if sample.dialogues:
            Files(order.folder, scene, str(scenes[split][scene])).write(sample, view.frame, labelled, split == "val")
            scenes[split][scene] += 1
            counts.update({split: 1, "questions": sum(map(len, sample.dialogues))})
    if not counts:
        raise Ground3dError("No view shows a thing that could be labelled, so no data set was written.")
    write_lists(order.folder, {split: list(names) for split, names in scenes.items()}, labelled)
    return counts
