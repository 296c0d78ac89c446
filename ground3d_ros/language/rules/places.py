"""What can follow a noun or a "to be": where the thing is, what it has and how it ranks."""

from dataclasses import replace

from ground3d_ros.language import things
from ground3d_ros.language.chart import Reading
from ground3d_ros.language.details import (
    CONVERSE,
    IT,
    NOTHING,
    VIEWER,
    Detail,
    Span,
    added,
    ranked,
    related,
    text,
    unchecked,
)
from ground3d_ros.language.lexicon import NUMBER_WORDS
from ground3d_ros.language.plan import Axis, Rank, Reference, Relation, Target
from ground3d_ros.language.rules.nouns import measured_from
from ground3d_ros.language.rules.words import alias, define, rule
from ground3d_ros.types import Quantity

define("Hand", "[far | very | immediate] (left [hand] | lefthand) [side] | leftward", Relation.LEFT_OF)
define("Hand", "[far | very | immediate] (right [hand] | righthand) [side] | rightward", Relation.RIGHT_OF)
define("Toward", "to | on | at | towards | toward | off to | over to | over on | in")
alias("Preposition", "[Toward] [the] Hand:it (of | from | to~0.3 | Against)")
for _relation, _words in {
    Relation.IN_FRONT_OF: "in front [of] | (in | at | on | to) the front of | ahead of | before | front of~1",
    Relation.BEHIND: "behind | in back of | (at | to | in) the (back | rear) of | beyond",
    Relation.ON: """on | upon | atop [of] | onto | on [the] top of | on top | up on | (hanging | hung) (from | off)
        | (attached | fixed | stuck) to""",
    Relation.ABOVE: "[up] above | over [top of | the top of]",
    Relation.UNDER: "under | underneath [of] | beneath | [down] below",
    Relation.IN: "in | inside [of] | within | into",
    Relation.NEAR: """near [to | by] | nearby | next (to | too) | beside | by | close (to | by) | adjacent [to] | at
        | in [close] proximity (to | of)
        | [up] against | around | along | alongside | touching | (to | on | at | by) the side of | surrounding""",
    Relation.FAR_FROM: "far [away] from | away from",
}.items():
    define("Bare", _words, _relation)
alias("Preposition", "[right | very | straight] Bare:it")


@rule("Anchor", "Thing:it")
def _anchor(it: Target, span: Span) -> Reading | None:
    """A clause goes with the nearest noun, unless it ranks, follows a pause or would single out a floor."""
    cost = 0.2 * len(it.constraints) + 1.0 * any(token.after_pause for token in span[1:])
    is_backdrop = things.head(it.noun) in things.STRUCTURE or things.is_room(it.noun)
    if is_backdrop or it.noun in things.REGIONS:
        cost += 1.0 * bool(it.constraints or it.rank or it.unchecked)
    if it.rank and it.rank.by is Quantity.GAP:
        cost += 0.6
    # "Next to another chair" looks back at no earlier answer.
    return Reading(cost, replace(it, reference=None) if it.any_one else it)


alias("Anchor", "Viewer:it")


@rule("Place", "Preposition:relation Anchor:anchor")
def _place(relation: Relation, anchor: Target, span: Span) -> Detail | Reading | None:
    if span[0].text == "around" and anchor == VIEWER:
        return NOTHING
    if anchor.noun in things.SCENE and not (anchor.constraints or anchor.rank or anchor.attributes or anchor.unchecked):
        if relation in (Relation.LEFT_OF, Relation.RIGHT_OF):
            return _side(relation, span)
        if (relation is Relation.IN or span[0].text == "around") and anchor.reference in (None, Reference.IT):
            return NOTHING
    if things.is_room(anchor.noun):
        return unchecked(span)
    if things.is_region(anchor.noun):
        whole = anchor.part_of
        return Reading(
            0.5,
            unchecked(span) + (related(Relation.NEAR, whole) if whole and not things.is_room(whole.noun) else NOTHING),
        )
    if relation in (Relation.IN, Relation.ON) and (anchor == VIEWER or (len(span) == 2 and _is_idiom(anchor))):
        return None
    return related(relation, anchor)


def _is_idiom(anchor: Target) -> bool:
    """A lone word after "in" or "on" that is no known thing is not a place: "in use", "on sale"."""
    return bool(anchor.noun) and anchor.noun not in things.EVERYDAY


@rule("Place", "Preposition:relation Anchor:first and Anchor:second", cost=0.4)
def _two_places(relation: Relation, first: Target, second: Target) -> Reading | None:
    if any(things.is_room(anchor.noun) or things.is_region(anchor.noun) for anchor in (first, second)):
        return None
    return Reading(0.6 * (relation in (Relation.ON, Relation.IN)), related(relation, first) + related(relation, second))


define("Between", "[in | right] between | in the (middle | center | centre) of~0.2")
rule("Place", "Between Anchor:a and Anchor:b")(lambda a, b: related(Relation.BETWEEN, a, b))


@rule("Place", "Between Anchor:group", cost=0.2)
def _between_two(group: Target) -> Detail | None:
    stated = tuple(words for words in group.unchecked if words not in ("two", "2"))
    return related(Relation.BETWEEN, replace(group, unchecked=stated)) if group.plural else None


@rule("Place", "Toward [the] Hand:side", "from the Hand:side", cost=0.1)
def _side(side: Relation, span: Span) -> Detail:
    return ranked(Rank(Axis.RIGHTWARD, descending=side is Relation.RIGHT_OF), span, side)


rule("Place", "Toward (your | my | our | the (robot | camera) 's) Hand:side")(lambda side: related(side, VIEWER))
rule("Place", "Toward (its | their) Hand:side")(lambda side: related(side, IT))
rule("Place", "Toward Simple:anchor 's Hand:side", cost=0.3)(lambda anchor, side: related(side, anchor))
define("Place", "[straight | right | up] ahead", related(Relation.IN_FRONT_OF, VIEWER))
rule("Place", "in front")(lambda span: ranked(Rank(Quantity.DISTANCE), span, Relation.IN_FRONT_OF))


@rule("Place", "Toward [the] Position:first Hand:side", cost=0.3)
def _corner(first: Rank, side: Relation, span: Span) -> Detail:
    """One order picks the thing, so the other of "on the top right" stays unchecked."""
    return _side(side, span) + ranked(first, span)


define("Place", "Everywhere", NOTHING, cost=0.1)
define("Place", "over there", NOTHING, cost=0.5)
define("Place", "in there", related(Relation.IN, IT))
define("Place", "on there", related(Relation.ON, IT))
define("Place", "under there", related(Relation.UNDER, IT))

for _rank, _words in (
    (Rank(Axis.CENTRAL), "(in | at) the (middle | center | centre)"),
    (Rank(Quantity.ELEVATION, descending=True), "(on | at | from) [the] [very] top | up (high | top)"),
    (Rank(Quantity.ELEVATION), "(on | at | from) [the] [very] bottom | down low"),
    (Rank(Quantity.DISTANCE), "(in | at | from) the front"),
    (Rank(Quantity.DISTANCE, descending=True), "(in | at | from) [the] (back | rear)"),
):
    define("End", _words, _rank, cost=0.1)
alias("Order", "[much | a bit | a lot | any] Degree:it")
alias("Stands", "[Situated] Order:it")
rule("Order", "Degree:rank in Extent:sides")(
    lambda rank, sides: replace(rank, by=sides[0]) if sides and rank.by is Quantity.VOLUME else rank
)


@rule("Order", "[much | a bit | a lot] Degree:rank [one] (to | from) Anchor:anchor", "Degree:rank Anchor:anchor~0.8")
def _order_from(rank: Rank, anchor: Target, span: Span) -> Rank | None:
    if rank.by is not Quantity.DISTANCE or things.is_room(anchor.noun):
        return None
    if rank.descending and not any(token.text in ("to", "from") for token in span):  # "nearest the door" only
        return None
    return measured_from(rank, anchor)


@rule("Place", "End:rank", "[the] [Ordinal:place] Order:rank [of all | of them | one]", "[the] Ordinal:place End:rank")
def _ranking(rank: Rank, span: Span, place: int = 1) -> Reading:
    return Reading(0.2, ranked(replace(rank, place=place), span))


@rule("Place", "[the] Ordinal:place (from | on | to) the Hand:side", cost=0.2)
def _counted_from_side(place: int, side: Relation, span: Span) -> Detail:
    return ranked(Rank(Axis.RIGHTWARD, side is Relation.RIGHT_OF, place), span)


rule(
    "Place",
    "(facing [toward | towards | away from] | across [the room] from | opposite [to | of | from] | toward) Anchor",
    "Order than (Anchor | Length) | Bound Length (of | from) Anchor",
    "(by | off by) (itself | themselves) | on its own | upstairs | downstairs",
    cost=0.5,
)(lambda span: unchecked(span))

define("Itself", "it | them")
alias("ToItself", "Preposition:it Itself", "Toward [the | its] Hand:it")
define("ToItself", "on top", Relation.ON)
define("ToItself", "inside", Relation.IN)
define("ToItself", "underneath | below | beneath", Relation.UNDER)
define("ToItself", "above", Relation.ABOVE)
define("ToItself", "in front", Relation.IN_FRONT_OF)


rule("Had", "Having:first [(and | but) Had:rest]")(added)


@rule("Having", "Base:it [[Posed] ToItself:where]")
def _had(it: Target, span: Span, where: Relation | None = None) -> Reading | None:
    """What follows "with" or "has": a part, a load, or a neighbour as in "with a lamp behind it"."""
    if things.is_room(it.noun) or it.reference or it.part_of == IT:
        return None
    relation = CONVERSE[where] if where else Relation.HOLDING
    return Reading(-0.3 if where and text(span).endswith((" it", " them")) else 0.3, related(relation, it))


def _negated(detail: Detail, span: Span) -> Detail | None:
    constraint = detail.only_constraint()
    if constraint is None or detail.orderings:
        return None if detail is NOTHING else unchecked(span)
    return Detail(constraints=(replace(constraint, negated=not constraint.negated),))


alias("Place", "(with | having | holding | containing | supporting) Had:it")
rule("Having", "no Having:detail")(_negated)
rule("Place", "without Having:detail")(_negated)
rule("Place", "with nothing (on | in) Itself")(lambda span: _negated(related(Relation.HOLDING, Target()), span))
alias("Located", "[[Adverb~0.5] Posed [up | down]] Place:it")
rule("Located", "not [Posed] Place:detail")(_negated)
rule("Located", "made (of | from | out of) Material:word")(lambda word: Detail(attributes=(word,)))

alias("Mod", "Located:it", "(that | which) Does:it")
rule("Mods", "Mod:first [[and | but] Mods:rest~0.3]")(added)

alias("Quality", "Located:it")
rule("Quality", "Looks:it [in (Colour | shape | size)]", cost=0.2)(lambda it: None if it.orderings else it)
rule("Qualities", "Quality:first [[and | but] Qualities:rest~0.3]")(added)
alias("Verb", "(Be | can be) Qualities:it", "(has | have | has got | holds | contains) Had:it", "looks Looks:it")
rule("Verb", "Poses [up] Place:first [[and] Mods:rest~0.3]", cost=0.3)(added)
rule("Verb", "(surround | surrounds | touch | touches | adjoins) Anchor:it")(lambda it: related(Relation.NEAR, it))
rule("Verb", "(does | do) not have Having:detail")(_negated)
rule("Does", "Verb:first [(and | but) Does:rest]")(added)


def has_count(target: Target) -> bool:
    """Whether it was given as "three chairs"."""
    return any(words in NUMBER_WORDS or words.isdigit() for words in target.unchecked)
