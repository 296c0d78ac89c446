"""Symbols of a word or two that the other rules share."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ground3d_ros.language import lexicon
from ground3d_ros.language.chart import Grammar, Reading, Token
from ground3d_ros.language.details import VIEWER
from ground3d_ros.language.plan import Axis, Rank, Target
from ground3d_ros.types import Quantity

grammar = Grammar()
rule, define = grammar.rule, grammar.define


def word_class(symbol: str, meaning: Callable[[str], Any]) -> None:
    """Declare a symbol for every single word that has a `meaning`."""

    @grammar.scanner(symbol)
    def scan(tokens: Sequence[Token], start: int) -> Iterator[tuple[int, Reading]]:
        for word, cost in tokens[start].readings.items():
            if found := meaning(word):
                yield start + 1, Reading(cost, found)
                return


def alias(symbol: str, *patterns: str, cost: float = 0.0) -> None:
    """Declare patterns that mean what their part captured as `it` means."""
    rule(symbol, *patterns, cost=cost)(lambda it: it)


def _number(word: str) -> float | None:
    if re.fullmatch(r"[0-9]{1,3},[0-9]{3}", word):
        return float(word.replace(",", ""))
    if re.fullmatch(r"[0-9]{0,6}[.,]?[0-9]{1,6}", word):
        return float(word.replace(",", "."))
    return lexicon.NUMBER_WORDS.get(word)


def _is_posture(word: str) -> bool:
    return word in ("lying", "set", "put", "found") or lexicon.verb_lemma(word) in lexicon.POSTURES


grammar.scanner("Name")(lexicon.scan_names)
word_class("Color", lexicon.COLOR_WORDS.get)
word_class("Adjective", lambda word: lexicon.is_adjective(word) and word)
word_class("Material", lambda word: word in lexicon.MATERIALS and word)
word_class("Numeral", _number)
word_class("Ordinal", lexicon.ordinal)
word_class(
    "Posed",
    lambda word: _is_posture(word) and word != "left" and (lexicon.is_participle(word) or word in ("set", "put")),
)
word_class("Situated", lambda word: _is_posture(word) and word.endswith(("ed", "ing", "ept", "ung", "und")))
word_class("Poses", lambda word: _is_posture(word) and word != "left" and not word.endswith("ing"))
word_class("Modifier", lambda word: lexicon.can_modify(word) and word)
word_class("Adverb", lambda word: word.endswith("ly") and set(lexicon.lemmas(word)) == {"ADV"})
grammar.words |= {"located", "sitting", "standing", "hanging", "placed", "mounted", "positioned"}

define("Be", "is | are | was | were | (would | will | should | might) be | (seems | appears) to be")
define("Can", "can | could | would | will | should | might | may | do | does | shall")
define("Person", "i | you | we | one | someone | people | a person")
define("Colour", "color | colour | colors | colours | shade | hue")
define("Generic", "thing | object | item", Target())
define("Generic", "things | objects | items | stuff", Target(plural=True))
define("Viewer", "you | me | us | yourself | here | where (you are | i am | we are) [standing]", VIEWER)
define("Viewer", "(the | your | this) (camera | robot | viewer | sensor) | camera | robot", VIEWER, cost=-0.2)
define("Viewer", "(your | my | our | the (robot | camera) 's) [current] (position | location | viewpoint)", VIEWER)
define("Floor", "[the] (floor | ground) [level]")
define("Picture", "(the | this | your) [current] (picture | image | photo | frame | map | field of view | point cloud)")
define("Everywhere", "here | in here | around [here] | anywhere | nearby | in (view | sight | total | all) | at all")
define("Everywhere", "all together | overall | close by | so far | from here")
define("Everywhere", "altogether | right now | now | at the moment | visible | present | somewhere")
define("Everywhere", "in Picture")
define("Everywhere", "[that] (you | i) [can] see | around (you | us | me)")

for _unit, _spellings in {
    "m": "m | meter | meters | metre | metres",
    "cm": "cm | cms | centimeter | centimeters | centimetre | centimetres",
    "mm": "mm | millimeter | millimeters | millimetre | millimetres",
    "in": "inch | inches",
    "ft": "ft | foot | feet",
}.items():
    define("Unit", _spellings, _unit)

# Comparatives and superlatives order things alike, and people use either for both.
for _by, _rising, _falling in (
    (Quantity.HEIGHT, "shorter | shortest | (less | least) tall", "taller | tallest"),
    (Quantity.WIDTH, "narrower | narrowest | slimmer | skinnier | (less | least) wide", "wider | widest | broader"),
    (Quantity.LENGTH, "(less | least) long", "longer | longest"),
    (Quantity.DEPTH, "shallower | shallowest", "deeper | deepest"),
    (Quantity.THICKNESS, "thinner | thinnest", "thicker | thickest"),
    (Quantity.VOLUME, "smaller | smallest | tinier | tiniest | littlest", "bigger | biggest | larger | largest"),
    (Quantity.ELEVATION, "(lower | lowest) [down] | bottommost", "(higher | highest) [up] | topmost | uppermost"),
    (Quantity.DISTANCE, "closer | closest | nearer | nearest | frontmost", "(more | most) distant | rearmost"),
    (Axis.RIGHTWARD, "leftmost | left most", "rightmost | right most"),
):
    define("Degree", _rising, Rank(_by))
    define("Degree", _falling, Rank(_by, descending=True))
define("Farther", "farther | farthest | further | furthest")
define(
    "Degree",
    "less (far [away] | distant) | more (in the foreground | to the front | in front)",
    Rank(Quantity.DISTANCE),
)
define("Degree", "more (in the background | to the back)", Rank(Quantity.DISTANCE, descending=True))
define("Degree", "Farther [away | back | off]", Rank(Quantity.DISTANCE, descending=True))
define("Degree", "(Farther | more | most) [(to | on) the] left", Rank(Axis.RIGHTWARD))
define("Degree", "(Farther | more | most) [(to | on) the] right", Rank(Axis.RIGHTWARD, descending=True))
define("Degree", "(closer | closest | nearer | nearest) to Floor", Rank(Quantity.ELEVATION), cost=-0.5)
define("Degree", "(higher | highest | Farther) [up] (off | above | from) Floor", Rank(Quantity.ELEVATION, True), -0.5)
