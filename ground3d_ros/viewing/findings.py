"""What a check of the installation found, as lines for a person."""

import textwrap
from dataclasses import dataclass
from enum import Enum


class Level(Enum):
    FINE = "ok"
    WARNING = "warning"
    FAULT = "FAULT"


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str
    text: str

    def __str__(self) -> str:
        lead = f"{self.level.value:9}{self.subject:12}"
        # Topic names stay whole, so that they can be copied.
        lines = textwrap.wrap(self.text, 120 - len(lead), break_long_words=False, break_on_hyphens=False)
        return lead + f"\n{' ' * len(lead)}".join(lines)
