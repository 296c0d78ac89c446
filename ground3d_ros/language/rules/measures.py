"""Questions that ask for a length, or whether one passes a limit."""

from dataclasses import replace

from ground3d_ros.language.details import IT, Span, text
from ground3d_ros.language.plan import METRES_PER_UNIT, Intent, Plan, Rank, Reference, Target
from ground3d_ros.language.rules.words import alias, define, rule
from ground3d_ros.language.things import PARTS
from ground3d_ros.types import Quantity

Sides = tuple[Quantity, ...]
Targets = tuple[Target, ...]
ALL_SIDES: Sides = ()

for _sides, _adjectives, _nouns in (
    ((Quantity.HEIGHT,), "tall | high | short", "height | heights | tallness"),
    ((Quantity.WIDTH,), "wide | broad | narrow | across", "width | widths | breadth | diameter"),
    ((Quantity.LENGTH,), "long", "length | lengths"),
    ((Quantity.DEPTH,), "deep | shallow", "depth | depths"),
    ((Quantity.THICKNESS,), "thick | thin", "thickness"),
    ((Quantity.VOLUME,), "voluminous", "volume | volumes"),
    (
        ALL_SIDES,
        "big | large | small | huge",
        "size | sizes | dimension | dimensions | measurements | extent | extents",
    ),
):
    define("Dimension", _adjectives, _sides)
    define("Extent", _nouns, _sides)
define("Extent", "bounding box", ALL_SIDES)
define("Dimension", "(big | wide | large) across", (Quantity.WIDTH,), cost=-0.1)


def joined(first: Sides, rest: Sides | None = None) -> Sides:
    """Both requests in one, where no side named means all three."""
    if rest is None:
        return first
    if not first or not rest:
        box = (Quantity.LENGTH, Quantity.WIDTH, Quantity.HEIGHT)
        return tuple(dict.fromkeys((first or box) + (rest or box))) if first or rest else ALL_SIDES
    return tuple(dict.fromkeys(first + rest))


rule("Dimensions", "Dimension:first [[and] [how] Dimensions:rest]")(joined)
rule("Extents", "Extent:first [[and | by | x] [the | its] Extents:rest]")(joined)
define("Exact", "exact | approximate | rough | overall | total | full | actual | real | estimated | physical | 3d")
define("The", "(the | a | an) [Exact] | Exact")
alias("InUnit", "[measured | expressed | given] in Unit:it", "(using | use) Unit:it")
define(
    "LongestSide",
    """[(length | size) of (the | its)] (longest | largest | biggest | greatest | maximum) (side | dimension | edge)
    [Extent Extent or Extent]""",
)
define("Gap", "[shortest | minimum | closest] (distance | gap | clearance | separation | spacing | range)")
define("Gap", "[free | empty] (space | room) | opening", cost=0.3)
define("OffFloor", "[up] (above | off [of] | from | over) Floor")
define("Far", "far [away | off] | close | near | distant")


def measure(targets: Targets, sides: Sides, unit: str = "") -> Plan:
    return Plan(Intent.MEASURE, targets, sides, unit=unit)


def _size(sides: Sides, things: Targets = (IT,), unit: str = "") -> Plan:
    return measure(things, sides, unit)


def _gap(a: Target, b: Target | None = None, unit: str = "") -> Plan | None:
    """Between two things, one thing and the viewer or the floor, or the two that a plural names."""
    if b is None:
        return measure((replace(a, unchecked=_beyond_two(a)),), (Quantity.GAP,), unit) if a.plural else None
    for one, other in ((a, b), (b, a)):
        if other.reference is Reference.VIEWER:
            return None if one == other else measure((one,), (Quantity.DISTANCE,), unit)
        if other in (Target("floor"), Target("ground")):
            return measure((one,), (Quantity.ELEVATION,), unit)
    return measure((a, b), (Quantity.GAP,), unit)


def _beyond_two(target: Target) -> tuple[str, ...]:
    return tuple(words for words in target.unchecked if words not in ("two", "2"))


def _distance(things: Targets = (IT,), unit: str = "") -> Plan:
    return measure(things, (Quantity.DISTANCE,), unit)


def _elevation(things: Targets = (IT,), unit: str = "") -> Plan:
    return measure(things, (Quantity.ELEVATION,), unit)


alias("Point", "Thing:it", "Viewer:it")
rule("Owner", "Thing:it ['s]")(lambda it: (it,))
define("Owner", "its", (IT,))
define("Owner", "their", (replace(IT, plural=True),))

# An Amount is a noun phrase for a measurement: "the height of the mug".
rule(
    "Amount",
    "[The] Extents:sides [InUnit:unit] (of | for | on~1) Things:things",
    "Owner:things [Exact] Extents:sides",
    "[The] Extents:sides~0.5",
)(_size)
rule("Amount", "[The] Name:part Extents:sides of Thing:whole")(
    lambda part, sides, whole: measure((replace(part, part_of=whole),), sides) if part.noun in PARTS else None
)
rule("Amount", "[The] LongestSide of Things:things", "Owner:things LongestSide", cost=-0.5)(
    lambda things: Plan(Intent.MEASURE, things, longest_side=True)
)
rule(
    "Amount",
    "[The] [(size | width) of the] Gap [InUnit:unit] [there is] [in] between Point:a [and Point:b]",
    "[The] Gap [InUnit:unit] (from | of) Point:a (to | from | and) Point:b",
    "[The] Gap [that] (separating | separates) Point:a (and | from) Point:b",
    "Point:a 's Gap (to | from) Point:b",
    "Point:a to Point:b Gap",
    "[The] Gap to Point:b from Point:a",
)(_gap)
rule("Amount", "its Gap (to | from) Point:b")(lambda b: _gap(IT, b))
rule("Amount", "(your | my) Gap (to | from) Things:things", "[The] Gap (to | of) Things:things~0.4")(_distance)
rule("Amount", "[The] depth of Things:things from Viewer", "Owner:things distance", "[The] distance~0.5")(_distance)
rule(
    "Amount",
    "[The] (height | elevation) of Things:things OffFloor",
    "[The] height OffFloor of Things:things",
    "[The] (elevation | altitude | (ground | floor) clearance) of Things:things",
    "Owner:things (height OffFloor | elevation [OffFloor])",
    "[The] (clearance | Gap) (under | below | beneath | underneath) Things:things",
    cost=-0.6,
)(_elevation)

define("WhatIs", "(what | which~1) (Be | about) | how about | how (much | big | large | wide) Be")
define("Report", "(give | tell | show | get | read) [me | us] | (i | we) (need | want | would like) [to know]")
define("Report", "measure | estimate | calculate | compute | determine | report | find [out] | check | work out")
define("Report", "provide | state | return | [do] you know | know | have | take")
alias("Question", "[WhatIs | Report] Amount:it", "what Amount:it Be", "Amount:it Be what", cost=-0.3)

rule("How", "how Dimensions:sides [InUnit:unit]", "what Extents:sides")(lambda sides, unit="": (sides, unit))
rule("How", "how many Unit:unit Dimensions:sides", "how many Unit:unit in Extents:sides")(
    lambda sides, unit: (sides, unit)
)
rule(
    "Question",
    "How:how [IsThings:things]",
    "Things:things Be How:how",
    "How:how (does | do) Things:things (have | stand | measure)",
    "How:how Things:things~1",
)(lambda how, things=(IT,): measure(things, *how))
rule("Question", "how many Unit:unit IsThings:things (Dimensions:sides | in Extents:sides)")(_size)
rule("Question", "how Dimensions:sides Be Things:things and [how] Dimensions:more")(
    lambda sides, things, more: measure(things, joined(sides, more))
)
rule(
    "Question",
    "(measure | size up | take [the] measurements of) Things:things",
    "(what | how much) (does | do) Things:things measure",
    "how much (space | room) (does | do) Things:things (take up | occupy)",
)(lambda things: measure(things, ALL_SIDES))

define("HowFar", "how Far | (what | how much) distance", "")
define("HowFar", "how (far | close) (ahead | in front | back)", "")
alias("HowFar", "how many Unit:it [away]", "how Far InUnit:it")
rule(
    "Question",
    "HowFar:unit (Be | am) Point:a [away | located] (from | to) Point:b",
    "HowFar:unit [Opinion] Point:a (Be | am) [away] (from | to) Point:b",
    "HowFar:unit (from | to) Point:b IsThing:a",
    "HowFar:unit [is it | it is] (from Point:a to Point:b | between Point:a [and Point:b])",
    "HowFar:unit (Be [there] | separate | separates | lie) [between] Point:a and Point:b [apart | (from | to) each other]",
    "HowFar:unit (apart | together) (Be Point:a [and Point:b] | Point:a [and Point:b] Be) [from each other]",
    "HowFar:unit Be Point:a (apart | (from | to) (each other | one another))",
    "how much Gap [Be [there] | there is | do (i | we | you) have] [left] between Point:a [and Point:b]",
    "what Gap Be [there] between Point:a [and Point:b]",
    "Point:a Be HowFar:unit from Point:b",
    "HowFar:unit (above | below | under | behind | in front of | [to the] Hand of) Point:b IsThing:a",
    cost=-0.3,
)(_gap)
rule("Question", "how far apart")(lambda: _gap(replace(IT, plural=True)))
rule("Question", "HowFar:unit from Point:b")(lambda b, unit: _gap(IT, b, unit))


@rule(
    "Question",
    "HowFar:unit [IsThings:things [away]]",
    "HowFar:unit [is it | (do | would) Person (have | need) to Travel] to [reach | get to] Things:things",
    "at what distance IsThings:things",
    "Things:things Be HowFar:unit",
    cost=0.5,
)
def _how_far_away(span: Span, things: Targets = (IT,), unit: str = "") -> Plan | None:
    words = text(span).split()
    is_vague = words[:2] == ["how", "many"] and not {"away", "to"} & set(words)  # "how many metres is the table"
    return None if is_vague else _distance(things, unit)


define("HowHigh", "how (high | far | low)", "")
alias("HowHigh", "how many Unit:it")
rule(
    "Question",
    "HowHigh:unit (OffFloor | up [OffFloor]) [IsThings:things [Posed]]",
    "HowHigh:unit [up] IsThings:things [Posed] OffFloor",
    "how (high | low) [up] (Be Things:things Posed | (does | do) Things:things (hang | sit) [OffFloor])",
    "what height IsThings:things Posed at",
    "at what (height | elevation) (IsThings:things [Posed] | (does | do) Things:things Poses)",
    cost=-0.6,
)(_elevation)

alias("Number", "Numeral:it")
rule("Number", "Numeral:tens Numeral:ones")(
    lambda tens, ones: tens * ones if ones == 100 else tens + ones if tens % 10 == 0 and ones < 10 else None
)
rule("Number", "Numeral:it and a half")(lambda it: it + 0.5)
define("Number", "a | an", 1.0)
define("Number", "half [a | an] | a half", 0.5)
rule("Length", "Number:number Unit:unit")(lambda number, unit: (number * METRES_PER_UNIT[unit], unit))
rule("Length", "Numeral:number in", cost=0.5)(lambda number: (number * METRES_PER_UNIT["in"], "in"))
rule("Length", "Numeral:feet (ft | foot | feet) Numeral:inches [in | inch | inches]")(
    lambda feet, inches: (feet * METRES_PER_UNIT["ft"] + inches * METRES_PER_UNIT["in"], "ft")
)
define("Bound", "(more | greater) than | over | above | at least | beyond | no less than", True)
define("Bound", "less than | under | below | at most | within | no more than | up to", False)

Length = tuple[float, str]


def _exceeds(asked: Plan | None, length: Length, over: bool) -> Plan | None:
    if not asked or (len(asked.quantities) != 1 and not asked.longest_side) or Quantity.VOLUME in asked.quantities:
        return None
    return replace(asked, intent=Intent.EXCEEDS, limit_m=length[0], unit=length[1], over=over)


@rule("Question", "Whether:a Bound:over Length:length (Dimension:sides | in Extent:sides)")
def _side_exceeds(a: Target, over: bool, length: Length, sides: Sides) -> Plan | None:
    return _exceeds(measure((a,), sides), length, over)


rule(
    "Question",
    "(does | do) Thing:a (exceed | measure (over | more than)) Length:length (in Extent:sides | Dimension:sides)",
)(lambda a, length, sides: _side_exceeds(a, True, length, sides))


@rule("Question", "Whether:a Degree:rank than Length:length [(from | to) Point:b]")
def _more_than(a: Target, rank: Rank, length: Length, span: Span, b: Target | None = None) -> Plan | None:
    if not isinstance(rank.by, Quantity) or (b and rank.by not in (Quantity.DISTANCE, Quantity.ELEVATION)):
        return None
    side = Quantity.HEIGHT if rank.by is Quantity.ELEVATION and "up" not in text(span).split() else rank.by
    return _exceeds(_gap(a, b) if b else measure((a,), (side,)), length, rank.descending)


@rule("Question", "Whether:a Bound:over Length:length ([away] (from | of) Point:b | away)")
def _far_exceeds(a: Target, over: bool, length: Length, b: Target | None = None) -> Plan | None:
    return _exceeds(_gap(a, b) if b else _distance((a,)), length, over)


rule("Question", "Whether:a Bound:over Length:length OffFloor", cost=-0.5)(
    lambda a, over, length: _exceeds(_elevation((a,)), length, over)
)
rule(
    "Question",
    "Be Point:a [and Point:b] Bound:over Length:length (apart | of each other)",
    "Be there Bound:over Length:length [of Gap] between Point:a and Point:b",
)(lambda a, over, length, b=None: _exceeds(_gap(a, b), length, over))
rule("Question", "(Be Amount:asked | (if | whether) Amount:asked Be) Bound:over Length:length", cost=-0.5)(_exceeds)
rule("Question", "(does | do) Amount:asked exceed Length:length")(lambda asked, length: _exceeds(asked, length, True))
rule("Question", "Be Amount:asked Degree:rank than Length:length", cost=-0.5)(
    lambda asked, rank, length: _exceeds(asked, length, rank.descending)
)
