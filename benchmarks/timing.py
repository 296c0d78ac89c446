"""What the speed benchmarks share."""

import time
from collections.abc import Callable

from ground3d_ros.backends.open_vocab.vocabulary import ENTRIES

FORMS = ("Where is the {}?", "How tall is the {}?", "Is there a {} on your left?", "How far away is the {}?")
# Not in the vocabulary, so that the text encoders have to run.
UNLISTED = (
    "cereal packet", "game controller", "magazine rack", "coffee machine", "leaflet", "lunch box", "notice board",
    "stapler", "fire blanket", "teapot", "power cable", "water jug", "calendar", "worktop", "paper cup", "tea towel",
    "screwdriver", "dumbbell", "thermos", "extension lead",
)  # fmt: skip


def questions(count: int) -> list[str]:
    """Each about a noun not asked before: four listed ones, spread over the vocabulary, to one unlisted."""
    listed = [entry.names[0] for entry in ENTRIES]
    listed = listed[:: len(listed) * 5 // (4 * count)]
    nouns = [listed.pop() if index % 5 else UNLISTED[index // 5] for index in range(count)]
    return [FORMS[index % len(FORMS)].format(noun) for index, noun in enumerate(nouns)]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def row(step: str, time_s: float, remark: str = "") -> None:
    print(f"{step:48}{time_s:8.3f} s   {remark}", flush=True)
