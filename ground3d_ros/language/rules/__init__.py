"""The grammar. Each module adds its rules to the one in `words`."""

from ground3d_ros.language.rules import (
    commands,
    comparisons,
    limits,
    measures,
    nouns,
    places,
    purposes,
    questions,
    statements,
)
from ground3d_ros.language.rules.words import grammar

__all__ = [
    "commands",
    "comparisons",
    "grammar",
    "limits",
    "measures",
    "nouns",
    "places",
    "purposes",
    "questions",
    "statements",
]
