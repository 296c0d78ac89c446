"""The everyday nouns that a phrase competes with, and what is known of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import TypeVar

Listed = TypeVar("Listed")


@dataclass(frozen=True)
class Entry:
    names: tuple[str, ...]  # the first is the usual one
    kind_of: str
    stands_on_floor: bool
    largest_m: float


@dataclass(frozen=True)
class Part:
    names: tuple[str, ...]
    rise: tuple[float, ...]  # where its middle lies, least and most, from 0 at the whole's foot to 1 at its top
    faces: str  # up, side or any
    share: tuple[float, ...]  # of the whole's picture, least and most


def _lines(name: str) -> list[str]:
    lines = files(__package__).joinpath(name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def _entry(line: str) -> Entry:
    names, kind_of, stands, largest_m = (column.strip() for column in line.split("|"))
    return Entry(tuple(names.split(", ")), kind_of, stands == "floor", float(largest_m or "inf"))


def _part(line: str) -> Part:
    names, rise, faces, share = (column.strip() for column in line.split("|"))
    return Part(tuple(names.split(", ")), tuple(map(float, rise.split())), faces, tuple(map(float, share.split())))


ENTRIES = tuple(map(_entry, _lines("vocabulary.txt")))
PARTS = tuple(map(_part, _lines("parts.txt")))
BY_NAME = {name: entry for entry in ENTRIES for name in entry.names}
PARTS_BY_NAME = {name: part for part in PARTS for name in part.names}
STRUCTURE = ("wall", "floor", "ceiling")


def nearest_entry(noun: str) -> Entry | None:
    """The noun's own entry, or that of its last words: a "rocking chair" is a chair."""
    return _by_ending(BY_NAME, noun)


def head_name(noun: str) -> str:
    """The listed name that an unlisted compound ends in, if any: "can" for "soup can"."""
    return "" if noun in BY_NAME else _by_ending({name: name for name in BY_NAME}, noun) or ""


def largest_m(noun: str) -> float:
    """A "watering can" may be far larger than a can, but not without bound."""
    entry = nearest_entry(noun)
    return entry.largest_m * (1 if noun in entry.names else 2.5) if entry else float("inf")


def nearest_part(noun: str) -> Part | None:
    return _by_ending(PARTS_BY_NAME, noun)


def split_compound(noun: str) -> tuple[str, str]:
    """The whole and the part in "door handle". Both empty for a thing of its own, such as "tv stand"."""
    whole, _, part = noun.rpartition(" ")
    is_whole = nearest_entry(whole) or nearest_part(whole)
    is_part = part in PARTS_BY_NAME and part not in ("stand", "frame")  # a "lamp stand" is under a lamp, not of it
    return (whole, part) if is_whole and is_part and noun not in BY_NAME else ("", "")


def _by_ending(listed: Mapping[str, Listed], noun: str) -> Listed | None:
    words = noun.split()
    return next((listed[ending] for i in range(len(words)) if (ending := " ".join(words[i:])) in listed), None)


def is_rival(entry: Entry, noun: str) -> bool:
    """Whether being an `entry` speaks against being a `noun`. A synonym, a kind of it and its own kind do not."""
    own = nearest_entry(noun)
    if not own:
        return entry.kind_of != noun
    return not (entry is own or own.kind_of in entry.names or (noun in own.names and entry.kind_of in own.names))
