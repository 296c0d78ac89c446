"""The everyday nouns that a phrase competes with, and what is known of them."""

from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class Entry:
    names: tuple[str, ...]  # the first is the usual one
    kind_of: str
    stands_on_floor: bool


def _entry(line: str) -> Entry:
    names, _, kind_of = line.rstrip(" *").partition(" < ")
    return Entry(tuple(names.split(", ")), kind_of, line.endswith("*"))


_LINES = files(__package__).joinpath("vocabulary.txt").read_text(encoding="utf-8").splitlines()
ENTRIES = tuple(_entry(line) for line in _LINES if line and not line.startswith("#"))
BY_NAME = {name: entry for entry in ENTRIES for name in entry.names}
STRUCTURE = ("wall", "floor", "ceiling")


def nearest_entry(noun: str) -> Entry | None:
    """The noun's own entry, or that of its last words: a "rocking chair" is a chair."""
    words = noun.split()
    return next((BY_NAME[ending] for i in range(len(words)) if (ending := " ".join(words[i:])) in BY_NAME), None)


def is_rival(entry: Entry, noun: str) -> bool:
    """Whether being an `entry` speaks against being a `noun`. A synonym, a kind of it and its own kind do not."""
    own = nearest_entry(noun)
    if not own:
        return entry.kind_of != noun
    return not (entry is own or own.kind_of in entry.names or (noun in own.names and entry.kind_of in own.names))
