"""Questions that ask for a length."""

from dataclasses import replace

from ground3d_ros.language.details import IT, Span, text
from ground3d_ros.language.plan import Intent, Plan, Reference, Target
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
define("Extent", "vertical (size | extent | dimension | length)", (Quantity.HEIGHT,), cost=-0.5)
define("Along", "vertically | [from] (top to bottom | bottom to top)", (Quantity.HEIGHT,))
define("Along", "across | [from] (side to side | left to right)", (Quantity.WIDTH,))
define("Along", "[from] (front to back | back to front)", (Quantity.DEPTH,))
define("Along", "lengthwise | [from] end to end", (Quantity.LENGTH,))
alias("Along", "in Extents:it")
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
define(
    "Gap",
    """[shortest | minimum | closest | smallest | straight line | direct]
    (distance | gap | clearance | separation | spacing | range)""",
)
define("Gap", "[amount of] [free | empty] (space | room) | opening", cost=0.3)
define("OffFloor", "[up] (above | off [of] | from | over) Floor")
define("Far", "far [away | off] | close | near | distant")


def measure(targets: Targets, sides: Sides, unit: str = "") -> Plan:
    return Plan(Intent.MEASURE, targets, sides, unit=unit)


def _size(sides: Sides, span: Span, things: Targets = (IT,), unit: str = "") -> Plan | None:
    is_sum = "total" in text(span).split() and (len(things) > 1 or things[0].plural)
    return None if is_sum else measure(things, sides, unit)


def gap_plan(a: Target, b: Target | None = None, unit: str = "") -> Plan | None:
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


def distance_plan(things: Targets = (IT,), unit: str = "") -> Plan:
    return measure(things, (Quantity.DISTANCE,), unit)


def elevation_plan(things: Targets = (IT,), unit: str = "") -> Plan:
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
    "Extents:sides Things:things~1",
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
    "Point:a (to | and) Point:b Gap",
    "Gap Point:a (to | and) Point:b",
    "[The] Gap to Point:b from Point:a",
)(gap_plan)
rule("Amount", "its Gap (to | from) Point:b")(lambda b: gap_plan(IT, b))
rule("Amount", "(your | my) Gap (to | from) Things:things", "[The] Gap (to | of) Things:things~0.4")(distance_plan)
rule("Amount", "[The] depth of Things:things from Viewer", "Owner:things distance", "[The] distance~0.5")(distance_plan)
rule(
    "Amount",
    "[The] (height | elevation) of Things:things OffFloor",
    "[The] height OffFloor of Things:things",
    "[The] (elevation | altitude | (ground | floor) clearance) of Things:things",
    "Owner:things (height OffFloor | elevation [OffFloor])",
    cost=-0.6,
)(elevation_plan)

define("WhatIs", "(what | which~1) (Be | about) | how about | how (much | big | large | wide | long | far | great) Be")
define("Report", "(give | tell | show | get | read) [me | us] | [i | we] (need | want | would like) [to know]")
define("Report", "measure | estimate | calculate | compute | determine | report | find [out] | check | work out")
define("Report", "[WhatIs | give me] (your | an) [best] (estimate | guess) (of | for)")
define(
    "Report",
    "i am (curious about | interested in)",
)
define("Report", "output | provide | state | return | [do] you know | know | have | take")
alias(
    "Question",
    "[WhatIs | Report] Amount:it",
    "what Amount:it Be",
    "what (would | will) Amount:it be",
    "Amount:it Be what",
    cost=-0.3,
)

rule("How", "how Dimensions:sides [InUnit:unit]", "what Extents:sides")(lambda sides, unit="": (sides, unit))
rule("How", "how many Unit:unit Dimensions:sides", "how many Unit:unit in Extents:sides")(
    lambda sides, unit: (sides, unit)
)
rule(
    "Question",
    "How:how [IsThings:things]",
    "Things:things Be How:how",
    "How:how (does | do) Things:things (have | stand | measure | go | reach | look | seem | appear)",
    "How:how Things:things~1",
)(lambda how, things=(IT,): measure(things, *how))
rule(
    "Question",
    "how many Unit:unit (IsThings:things | (does | do) Things:things measure) (Dimensions:sides | in Extents:sides)",
)(_size)
rule("Question", "how Dimensions:sides Be Things:things and [how] Dimensions:more")(
    lambda sides, things, more: measure(things, joined(sides, more))
)
rule(
    "Question",
    "(measure | size up | take [the] measurements of) Things:things",
    "(what | how much) (does | do) Things:things measure",
    "how much (space | room) (does | do) Things:things (take up | occupy)",
)(lambda things: measure(things, ALL_SIDES))


@rule(
    "Question",
    "measure Things:things Along:sides",
    "(what | how much) (does | do) Things:things measure Along:sides",
    "How:how IsThings:things Along:sides",
    "Along:sides How:how IsThings:things",
    cost=-0.2,
)
def _along(things: Targets, sides: Sides, how: tuple[Sides, str] = (ALL_SIDES, "")) -> Plan | None:
    asked, unit = how
    return measure(things, sides, unit) if asked in (ALL_SIDES, sides) else None


define("HowFar", "[at] what distance | how Far | (what | how much) distance", "")
define("HowFar", "how (far | close) (ahead | in front | back | out)", "")
alias("HowFar", "how many Unit:it [away]", "how Far InUnit:it")
rule(
    "Question",
    "HowFar:unit (Be | am) Point:a [away | Situated] (from | to) Point:b",
    "HowFar:unit [Opinion] Point:a (Be | am) [away] (from | to) Point:b",
    "HowFar:unit (from | to) Point:b IsThing:a",
    "HowFar:unit [is it | it is | Be there] (from Point:a to Point:b | between Point:a [and Point:b])",
    "HowFar:unit Be Point:a and Point:b [apart | (from | to) each other]",
    "HowFar:unit ((Be [there] | lie) between | separate | separates) Point:a and Point:b",
    "HowFar:unit (from | to) (each other | one another) Be Point:a [and Point:b]",
    "how wide apart Be Point:a [and Point:b]",
    "HowFar:unit (apart | together) (Be Point:a [and Point:b] | Point:a [and Point:b] Be) [from each other]",
    "HowFar:unit Be Point:a (apart | (from | to) (each other | one another))",
    "how much Gap [Be [there] | there is | do (i | we | you) have] [left] between Point:a [and Point:b]",
    "what Gap Be [there] between Point:a [and Point:b]",
    "Point:a Be HowFar:unit from Point:b",
    "how much Gap (separates | lies between) Point:a (and | from) Point:b",
    "measure (from Point:a to Point:b | between Point:a and Point:b)",
    "by how much Be Point:a and Point:b separated",
    "HowFar:unit from Point:b (does | do) Point:a Poses",
    "from Point:a to Point:b [Be] HowFar:unit [is it]",
    "HowFar:unit (does | do) Point:a Poses [away] from Point:b",
    "how (big | large | wide | much of) a Gap [Be [there] | there is] between Point:a [and Point:b]",
    "between Point:a and Point:b (WhatIs the Gap | how much Gap [Be there])",
    "Point:a and Point:b [.] HowFar:unit apart [are they]",
    "HowFar:unit (above | below | under | behind | in front of | [to the] Hand of) Point:b IsThing:a",
    cost=-0.3,
)(gap_plan)
rule("Question", "how far apart")(lambda: gap_plan(replace(IT, plural=True)))
rule("Question", "HowFar:unit from Point:b")(lambda b, unit: gap_plan(IT, b, unit))


@rule(
    "Question",
    "HowFar:unit [IsThings:things [away]]",
    "HowFar:unit [is it | (do | would) Person (have | need) to Travel] to [reach | get to] Things:things",
    "Things:things Be HowFar:unit",
    cost=0.5,
)
def _how_far_away(span: Span, things: Targets = (IT,), unit: str = "") -> Plan | None:
    words = text(span).split()
    is_vague = words[:2] == ["how", "many"] and not {"away", "to"} & set(words)  # "how many metres is the table"
    return None if is_vague else distance_plan(things, unit)


# The gap is between the nearest surfaces, which need not lie one over the other.
rule("Question", "how high [up] (Be Thing:a (above | over) Thing:b | (above | over) Thing:b IsThing:a)", cost=-0.5)(
    lambda a, b: None if b.noun in ("floor", "ground") else gap_plan(replace(a, unchecked=("straight above",)), b)
)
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
)(elevation_plan)
