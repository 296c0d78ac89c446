"""Questions about two things or more: which comes first, how they stand to each other, whether one fits."""

from dataclasses import replace

from ground3d_ros.language.details import CONVERSE, ONE, VIEWER, Detail, Span, described, ranked, related, resting, text
from ground3d_ros.language.plan import Axis, Constraint, Intent, Plan, Rank, Relation, Target
from ground3d_ros.language.rules.measures import gap_plan
from ground3d_ros.language.rules.nouns import measured_from, one_of
from ground3d_ros.language.rules.words import alias, define, rule
from ground3d_ros.language.things import REGIONS, SCENE
from ground3d_ros.types import Quantity

Targets = tuple[Target, ...]

define(
    "Which", "(which | what) [one | Generic] | who | which of (these | those | them | the) [two | following] [Generic]"
)
define("Which", "which [one] of (these | the following) [Numeral] Generic", cost=-0.2)
alias("First", "[Opinion] (Be | stands | sits) [the] Order:it [one]")
define("Greater", "greater | greatest | larger | largest | bigger | biggest | more | most", True)
define("Greater", "smaller | smallest | less | least | lesser", False)
rule("First", "has [the | a] Greater:descending Extent:sides")(lambda descending, sides: _by_size(sides, descending))
define("First", "takes up (more | the most) (space | room)", Rank(Quantity.VOLUME, descending=True))
rule("First", "Be Toward the Hand:side")(lambda side: Rank(Axis.RIGHTWARD, descending=side is Relation.RIGHT_OF))


@rule(
    "Question",
    "Which First:rank [of (the | these) (two | three)] [. | between | of | out of | among] Options:options",
    "(of | between | among | out of | comparing | compare) Options:options [. | and] [Tell] Which First:rank",
    "Options:options [.] Which First:rank",
    "Opinion OrList:options Be [the] Order:rank",
    "Which [of | among] Options:options First:rank",
    "(Be | if | whether) OrList:options [Be] [the] Order:rank [one]",
    cost=-0.5,
)
def _choose(options: Targets, rank: Rank) -> Plan:
    return Plan(Intent.CHOOSE, options, rank=rank)


rule("Question", "Be Thing:a Order:rank or [Be] Thing:b")(lambda a, b, rank: _choose((a, b), rank))


def _by_size(sides: tuple[Quantity, ...], descending: bool = True) -> Rank:
    return Rank(sides[0] if sides else Quantity.VOLUME, descending)


rule(
    "Question",
    "compare [the Extent:sides of] Thing:a (and | with | to) Thing:b",
    "compare Thing:a (and | with | to) Thing:b (in | by) Extent:sides",
)(lambda a, b, sides=(): _choose((a, b), _by_size(sides)))


@rule("Question", "Whether:a Degree:rank or Degree:opposite than Thing:b")
def _more_or_less(a: Target, b: Target, rank: Rank, opposite: Rank) -> Plan | None:
    return _choose((a, b), rank) if opposite == replace(rank, descending=not rank.descending) else None


@rule("Question", "(am i | are (you | we)) Degree:rank (to | from) Thing:a or [to | from] Thing:b")
@rule("Question", "Whether:anchor Degree:rank (to | from) Thing:a or [to | from] Thing:b", cost=-0.5)
def _nearer_to_which(rank: Rank, a: Target, b: Target, anchor: Target = VIEWER) -> Plan | None:
    return _choose((a, b), measured_from(rank, anchor)) if rank.by is Quantity.DISTANCE else None


@rule(
    "Question",
    "Which First:rank",
    "which [one] of Thing:group First:rank",
    "(of | out of | among) Thing:group Which First:rank",
    cost=0.2,
)
def _choose_among(rank: Rank, span: Span, group: Target | None = None) -> Plan | None:
    if group and not group.plural:
        return None
    if not group and (
        "what" in span[0].readings or span[1].text in ("object", "thing", "item")
    ):  # "what is closest to the door?" asks for a name
        return None if span[-1].text in ("left", "right", "side") else Plan(Intent.IDENTIFY, (Target(rank=rank),))
    return Plan(Intent.FIND, (described(one_of(group) if group else ONE, ranked(rank, span)),))


@rule("Question", "Against Thing:b Whether:a Stands:rank")
@rule(
    "Question",
    "Whether:a Stands:rank (than | compared (to | with)) Thing:b [Be]",
    "Thing:a Be Order:rank than Thing:b Tag",
)
@rule("Question", "(does | do) Thing:a Poses Order:rank than Thing:b")
def _compare(a: Target, b: Target, rank: Rank) -> Plan:
    return Plan(Intent.COMPARE, (a, b), rank=rank)


rule(
    "Question",
    "Be the Extent:sides of Thing:a Greater:descending than (that | the Extent) of Thing:b",
    "Be Thing:a 's Extent:sides Greater:descending than Thing:b 's [Extent]",
)(lambda a, b, sides, descending: _compare(a, b, _by_size(sides, descending)))


@rule("Question", "Whether:a Degree:rank than Thing:b [Be] (to | from) Anchor:anchor", cost=-0.1)
def _compare_from(a: Target, b: Target, rank: Rank, anchor: Target) -> Plan | None:
    return _compare(a, b, measured_from(rank, anchor)) if rank.by is Quantity.DISTANCE else None


rule(
    "Question",
    "(am i | are (you | we) | Be Viewer) Degree:rank (to | from) Thing:a than [to | from] Thing:b",
    cost=-0.3,
)(lambda rank, a, b: _compare_from(a, b, rank, VIEWER))
rule("Question", "Be the distance (to | of) Thing:a Greater:descending than (that | the distance) (to | of) Thing:b")(
    lambda a, b, descending: _compare(a, b, Rank(Quantity.DISTANCE, descending))
)
rule("Question", "Whether:anchor Degree:rank (to | from) Thing:a than [it is] (to | from) Thing:b")(
    lambda anchor, rank, a, b: _compare_from(a, b, rank, anchor)
)


@rule("Question", "Whether:a Located:where", "Thing:a Be Located:where Tag", cost=0.1)
@rule("Question", "(does | do) Thing:a Poses Place:where", "(does | do) Thing:a (have | hold | contain) Had:where")
@rule("Question", "(has | have) Thing:a got Had:where", "(if | whether) Thing:a (has | have) Had:where")
def _verify(a: Target, where: Detail) -> Plan | None:
    if a.noun in SCENE and (held := where.only_constraint()) and held.relation is Relation.HOLDING:
        return None if held.negated else Plan(Intent.EXISTS, held.anchors)
    if where == Detail():  # "is the mug here?"
        return Plan(Intent.EXISTS, (a,))
    constraint = where.only_constraint()
    return Plan(Intent.VERIFY, (a,), constraint=constraint) if constraint else None


rule("Question", "Be Thing:a and Thing:b Preposition:relation (each other | one another)")(
    lambda a, b, relation: _verify(a, related(relation, b)) if CONVERSE[relation] is relation else None
)
rule("Question", "Against Point:b Whether:a [Posed] [Toward] [the | its] Hand:side")(
    lambda a, b, side: _verify(a, related(side, b))
)
define("Tag", "?")
rule("Tag", "(right | correct | yes | no | (is | are) [not] (it | they)) [?]")(
    lambda span: span[0].after_pause or span[-1].text == "?" or "not" in text(span) or None
)
define("Against", "(relative | compared | with respect | in relation | in comparison) (to | with) | as seen from")
define("Sideways", "[Toward] [the | my | your] Hand [of] or [Toward] [the | my | your] Hand")
define("Sideways", "(in front [of] or behind | behind or in front | above or (below | under) | below or above)")


@rule(
    "Question",
    "(where | how) IsThing:a [Posed] (Against | from) Point:b",
    "[on | to | at] (which | what) side [of Point:b] IsThing:a [Posed] [on]",
    "[in] (which | what) (direction | way) IsThing:a [Posed] [in] [(from | Against) Point:b]",
    "[in] (which | what) direction from Point:b IsThing:a",
    "Whether:a [Posed] Sideways [[of | from] Point:b]",
    "[WhatIs | Report] [the] [relative] (position | location | direction) of Thing:a Against Point:b",
    "Against Point:b where IsThing:a",
    cost=-0.5,
)
def _direction(a: Target, b: Target = VIEWER) -> Plan | None:
    return None if b.noun in REGIONS else Plan(Intent.DIRECTION, (a, b))


@rule("Question", "Whether:a (in front of Point:b or behind | behind Point:b or in front [of]) [it]", cost=-0.5)
@rule("Question", "Whether:a [Toward] [the] Hand of Point:b or [Toward] [the | its] Hand [of it]", cost=-0.5)
def _either_side(a: Target, b: Target) -> Plan | None:
    return _direction(a, b)


define("Room", "[enough | sufficient | any] (room | space | clearance)")
define("Fit", "fit | stand~0.5 | go | squeeze | slide | pass")


@rule(
    "Question",
    "Can Thing:a [still | be able to] Fit Place:where",
    "(if | whether | Opinion) Thing:a [Can] (fit | fits) Place:where",
    "Be Thing:a going to fit Place:where",
    "(can | could | would) Person [be able to] (fit | squeeze | put | place) Thing:a Place:where",
    "Whether:a (small | short | narrow | thin | low) enough to Fit Place:where",
    "(Be there | (if | whether) there Be) Room Place:where (for | to (fit | put | place)) Thing:a",
    "(Be there | (if | whether) there Be) Room (for | to (fit | put | place)) Thing:a [to fit] Place:where",
    cost=-0.5,
)
def _fits(a: Target, where: Detail) -> Plan | None:
    constraint = where.only_constraint()
    if not constraint or constraint.negated:
        return None
    if constraint.relation not in (Relation.ON, Relation.IN, Relation.UNDER, Relation.BETWEEN):
        return None
    return Plan(Intent.FITS, (a,), constraint=constraint)


@rule(
    "Question",
    "Whether:b (big | large | wide | deep | long) enough (for | to (hold | fit | contain)) Thing:a",
    "(does | do) Thing:b have Room for Thing:a",
)
def _big_enough(a: Target, b: Target) -> Plan:
    return Plan(Intent.FITS, (a,), constraint=Constraint(resting(b), (b,)))


rule("Question", "Be the Gap between Anchor:b and Anchor:c (big | large | wide) enough (for | to fit) Thing:a")(
    lambda a, b, c: _fits(a, related(Relation.BETWEEN, b, c))
)


define("Mover", "i | you | we | (the | this | my | our) (robot | base)")
define("Pass", "(get | go | fit | pass | squeeze | drive | walk | move | navigate | make it) [through]")
alias("Gateway", "[in | the Gap] between Anchor:it")


@rule(
    "Question",
    "Can Mover [still | be able to] Pass Gateway:a [and Anchor:b]",
    "(if | whether | Opinion) Mover Can Pass Gateway:a [and Anchor:b]",
    "Be there Room (for Viewer [to Pass] | to Pass) Gateway:a [and Anchor:b]",
    "Be there Room Gateway:a [and Anchor:b] (for Viewer [to Pass] | to Pass)",
    "Be Gateway:a [and Anchor:b] (big | large | wide) enough (for Viewer [to Pass] | to Pass)",
    cost=-1.5,
)
def _gets_through(a: Target, b: Target | None = None) -> Plan | None:
    plan = gap_plan(a, b)
    return replace(plan, passage=True) if plan and plan.quantities == (Quantity.GAP,) else None
