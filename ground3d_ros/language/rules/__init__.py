"""The grammar. Each module adds its rules to the one in `words`."""

from ground3d_ros.language.rules import comparisons, measures, nouns, places, purposes, questions, statements
from ground3d_ros.language.rules.words import grammar

__all__ = ["comparisons", "grammar", "measures", "nouns", "places", "purposes", "questions", "statements"]
