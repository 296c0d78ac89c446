"""Questions on whether a length passes a limit: "is the table taller than 70 cm?"."""

from dataclasses import replace

from ground3d_ros.language.details import Span, text
from ground3d_ros.language.plan import METRES_PER_UNIT, Intent, Plan, Rank, Target
from ground3d_ros.language.rules.measures import Sides, distance_plan, elevation_plan, gap_plan, measure
from ground3d_ros.language.rules.words import alias, define, rule
from ground3d_ros.types import Quantity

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


@rule("Question", "Whether:a Degree:rank than Length:length [away] [(from | to | above | off) Point:b]", cost=-0.5)
def _more_than(a: Target, rank: Rank, length: Length, span: Span, b: Target | None = None) -> Plan | None:
    if not isinstance(rank.by, Quantity) or (b and rank.by not in (Quantity.DISTANCE, Quantity.ELEVATION)):
        return None
    side = Quantity.HEIGHT if rank.by is Quantity.ELEVATION and "up" not in text(span).split() else rank.by
    return _exceeds(gap_plan(a, b) if b else measure((a,), (side,)), length, rank.descending)


@rule("Question", "Whether:a Bound:over Length:length ([away] (from | of) Point:b | away)")
def _far_exceeds(a: Target, over: bool, length: Length, b: Target | None = None) -> Plan | None:
    return _exceeds(gap_plan(a, b) if b else distance_plan((a,)), length, over)


rule("Question", "Whether:a Bound:over Length:length OffFloor", cost=-0.5)(
    lambda a, over, length: _exceeds(elevation_plan((a,)), length, over)
)
rule(
    "Question",
    "Be Point:a [and Point:b] Bound:over Length:length (apart | of each other)",
    "Be there Bound:over Length:length [of Gap] between Point:a and Point:b",
)(lambda a, over, length, b=None: _exceeds(gap_plan(a, b), length, over))
rule("Question", "(Be Amount:asked | (if | whether) Amount:asked Be) Bound:over Length:length", cost=-0.5)(_exceeds)
rule("Question", "(does | do) Amount:asked exceed Length:length")(lambda asked, length: _exceeds(asked, length, True))
rule("Question", "Be Amount:asked Degree:rank than Length:length", cost=-0.5)(
    lambda asked, rank, length: _exceeds(asked, length, rank.descending)
)
