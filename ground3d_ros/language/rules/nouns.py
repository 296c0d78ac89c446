"""Noun phrases: from "it" to "the handle of the second drawer from the left"."""

from dataclasses import replace

from ground3d_ros.language import things
from ground3d_ros.language.chart import Reading
from ground3d_ros.language.details import (
    IT,
    NOTHING,
    ONE,
    Detail,
    Span,
    added,
    described,
    detail_of,
    ranked,
    text,
    unchecked,
)
from ground3d_ros.language.lexicon import DETERMINERS, is_comparative, lemmas, verb_lemma
from ground3d_ros.language.plan import Axis, Rank, Reference, Relation, Target
from ground3d_ros.language.rules.words import alias, define, rule
from ground3d_ros.types import Quantity

rule("Look", "Color:color [colored | coloured | color | colour]")(lambda color: Detail(colors=(color,)))
rule("Look", "(off | olive | lime | sky | royal | baby | forest | mint | hot | jet) Color:color", cost=0.2)(
    lambda color: Detail(colors=(color,))
)
rule("Look", "(light | pale) Color:color")(lambda color: Detail(colors=(color,), attributes=("pale",)))
rule("Look", "[very] Adjective:word [size | sized]", cost=0.3)(lambda word: Detail(attributes=(word,)))
rule("Look", "Modifier (shaped | colored | coloured | looking)", "Adverb Adjective", cost=0.2)(
    lambda span: Detail(attributes=(text(span),))
)
define("Look", "correct | only | same | whole | entire | visible | different | individual", NOTHING)

for _rank, _words in (
    (Rank(Axis.RIGHTWARD), "[far] left [hand | side] | lefthand"),
    (Rank(Axis.RIGHTWARD, descending=True), "[far] right [hand | side] | righthand"),
    (Rank(Axis.CENTRAL), "middle | center | centre | central"),
    (Rank(Quantity.ELEVATION, descending=True), "top [most] | upper"),
    (Rank(Quantity.ELEVATION), "bottom [most]"),
    (Rank(Quantity.DISTANCE), "front | near"),
    (Rank(Quantity.DISTANCE, descending=True), "back | rear | far"),
    (Rank(Axis.LISTED, descending=True), "last"),
):
    define("Position", _words, _rank)
rule("Position", "Ordinal:place")(lambda place: Rank(Axis.LISTED, place=place))
rule("Look", "Position:rank", "[much | very] Degree:rank")(lambda rank, span: ranked(rank, span))
rule("Looks", "Look:first [[and] Looks:rest]")(added)

alias("Head", "Name:it", "Generic:it")
alias("Head", "Name:it part", cost=-0.2)
define("Head", "one", ONE, cost=0.2)
define("Head", "ones", replace(ONE, plural=True))
rule("Head", "(pair | piece | pieces) of Nominal:it", cost=-0.2)(lambda it: replace(it, plural=False))
alias("Head", "(pairs | set | sets | lot | lots | couple | bunch | group | row | cluster) of Nominal:it", cost=-0.2)


@rule("Head", "Name:whole of [a | an] [Adjective | Color] Name", cost=0.2)
def _contents(whole: Target, span: Span) -> Target | None:
    """A "bottle of water" is one name; the "leg of a chair" is a part."""
    noun = things.head(whole.noun)
    if noun in things.PARTS or noun in things.REGIONS or noun in ("sign", "trace"):
        return None
    return Target(f"{whole.noun} of {text(span).partition(' of ')[2]}", plural=whole.plural)


rule("Counting", "Numeral Modifier", "Color or Color", cost=2.0)(lambda span: Detail(attributes=(text(span),)))
# Before an adjective a noun is one too: "a cloth brown couch". Before a noun it is part of a compound.
rule("Odd", "Modifier:word", cost=3.0)(lambda word: Detail(attributes=(word,)))
rule("Adjuncts", "(Look:first | Counting:first) [[and] Adjuncts:rest | and~1]", "Odd:first [and] Adjuncts:rest")(added)
rule("Nominal", "[Adjuncts:looks] Head:head")(lambda head, looks=NOTHING: described(head, looks))


alias("Simple", "(the | my | your | our | his | her) Nominal:it")
rule("Simple", "(a | an | (any | some) [(kind | sort | type) of] | at least one) Nominal:it")(
    lambda it: replace(it, any_one=True)
)
rule("Simple", "(another | (any | some) (other | more)) Nominal:it")(
    lambda it: replace(it, reference=Reference.OTHER, any_one=True)
)
alias("Simple", "only the Nominal:it")
alias("Simple", "(any (sign | trace) of | such a thing as) Simple:it", cost=-1.0)
rule("Simple", "[any] one of Simple:it")(lambda it: replace(it, any_one=True, plural=False))
rule(
    "Simple",
    "(all | every | each | both) Nominal:it",
    "((all | each | both) [of] | (each | every) one of) Simple:it",
    cost=0.1,
)(lambda it: replace(it, plural=True))
rule("Simple", "[the] other Nominal:it", "the other Numeral Nominal:it")(
    lambda it: replace(it, reference=Reference.OTHER)
)
rule("Simple", "(this | that | these | those) [Numeral] Nominal:it")(lambda it: _pointed_at(it))
rule("Simple", "(the | all | all the) several Nominal:it", "(several | many | multiple | a few) Nominal:it")(
    lambda it: it if it.plural else None
)


@rule("Simple", "(the | all | all the) Numeral:number Nominal:it")
def _all_of_them(number: float, it: Target) -> Target | None:
    """In "the two mugs" the number only says that all are meant; in "the two nearest mugs" it chooses."""
    if not it.plural:
        return None
    return described(it, Detail(unchecked=(f"the {number:g}",))) if it.rank else it


@rule("Simple", "(Name:it | Generic:it) Numeral:number", cost=1.5)
def _listed(it: Target, number: float) -> Target | None:
    return replace(it, object_id=int(number)) if number % 1 == 0 and number > 0 and not it.plural else None


rule("Simple", "(its | their | it 's) Nominal:it")(lambda it: None if it.noun == "part" else replace(it, part_of=IT))
rule("Simple", "number Numeral:place")(
    lambda place: replace(ONE, rank=Rank(Axis.LISTED, place=int(place))) if place % 1 == 0 else None
)
define("Simple", "it", IT)
define("Simple", "this | that", IT, cost=0.6)
define("Simple", "them | they | these | those | both | (the | these | those) two", replace(IT, plural=True), 0.4)
define("Simple", "the other | another [one]", Target(reference=Reference.OTHER), cost=-0.1)
define("Simple", "the others | the other (two | three)", Target(reference=Reference.OTHER, plural=True))
define("Simple", "everything", Target(plural=True))
define("Simple", "someone | somebody | anyone | anybody", Target("person", any_one=True))
rule("Simple", "(something | anything) [Looks:looks]")(lambda looks=NOTHING: described(Target(any_one=True), looks))


def _pointed_at(target: Target) -> Target:
    """In "that red one" the looks do the choosing; "that one" and "that chair" lean on the dialogue."""
    if target.reference is Reference.ONE and replace(target, plural=False) != ONE:
        return target
    return replace(target, reference=Reference.IT)


@rule("Simple", "Nominal:it", cost=0.6)
def _without_article(it: Target, span: Span) -> Reading | None:
    if span[0].text in ("one", "can") and len(span) == 1:
        return Reading(3.0, it)
    word = span[0].text
    is_other_word = verb_lemma(word) == word or is_comparative(word) or (lemmas(word) and "NOUN" not in lemmas(word))
    return None if len(span) == 1 and is_other_word and it.noun not in things.EVERYDAY else Reading(0.0, it)


@rule("Simple", "Numeral:number Nominal:it", cost=0.3)
def _counted(number: float, it: Target, span: Span) -> Target | None:
    if it.noun in ("meter", "foot"):  # a length, not things
        return None
    return replace(it, any_one=True) if number == 1 else described(it, unchecked(span[:1]))


@rule("Simple", "the Looks:looks", cost=2.0)
def _without_noun(looks: Detail) -> Target | None:
    return described(ONE, looks) if (looks.orderings or looks.colors) and not looks.attributes else None


@rule("Simple", "[the] Looks:looks [one] (of | among | out of) Simple:group", cost=0.8)
def _chosen_from(looks: Detail, group: Target) -> Target | None:
    if not group.plural or not (looks.orderings or looks.colors):
        return None
    return described(one_of(group), looks)


def one_of(group: Target) -> Target:
    reference = None if group.noun else Reference.ONE
    return replace(group, plural=False, reference=reference, unchecked=())


@rule("Base", "Simple:whole ['s Nominal:part ['s Nominal:smaller]]")
def _possessive(whole: Target, part: Target | None = None, smaller: Target | None = None) -> Target | None:
    for piece in (part, smaller):
        if piece:
            if not piece.noun or not (whole.noun or whole.reference is not Reference.IT):
                return None
            is_belonging = (
                piece.noun not in things.PARTS and things.head(whole.noun) not in things.EVERYDAY - things.PEOPLE
            )
            owner = Detail(unchecked=(f"{whole.noun}'s",))  # whose mug it is cannot be seen
            whole = described(piece, owner) if is_belonging else _part(piece, whole, f"{whole.noun}'s")
    return whole


@rule("Base", "Simple:whole Name:part", cost=0.8)
def _missed_apostrophe(whole: Target, part: Target, span: Span) -> Target | None:
    if whole.plural and whole.noun and part.noun in things.PARTS and not span[-1].after_pause:
        return replace(part, part_of=replace(whole, plural=False))
    return None


def _part(part: Target, whole: Target, words: str) -> Target:
    if whole.noun in things.SCENE and part.noun not in things.REGIONS:
        return part
    if things.is_room(whole.noun) or things.head(part.noun) in things.PICTURES:
        return described(part, Detail(unchecked=(words,)))
    return described(part, Detail(owners=(whole,)))


@rule("Thing", "Base:base [Mods:mods]")
def _thing(base: Target, mods: Detail = NOTHING) -> Reading:
    is_pronoun = base.reference is Reference.IT and not base.noun
    return Reading(1.5 * (is_pronoun and mods is not NOTHING), described(base, mods))


@rule("Thing", "Base:part of Thing:whole [Mods:mods~0.3]", cost=0.3)
def _part_of(part: Target, whole: Target, span: Span, mods: Detail = NOTHING) -> Target | None:
    if part.noun == "part":  # says that parts are meant, but not which
        return None
    if not part.noun or not (whole.noun or whole.reference or whole.kinds):
        return None
    if part.rank and whole.plural and whole.noun in ("", part.noun):  # "the taller chair of the two"
        return described(part, detail_of(one_of(whole), text(span)) + mods)
    return described(_part(part, whole, f"of the {whole.noun}"), mods)


@rule("Thing", "Base:base (to | from) Anchor:anchor [Mods:mods~0.3]", cost=0.2)
def _nearest_to(base: Target, anchor: Target, span: Span, mods: Detail = NOTHING) -> Target | None:
    """The anchor of "the closest chair to the door" comes after the noun."""
    rank = base.rank
    if not rank or rank.by is not Quantity.DISTANCE:
        return None
    if ("from" if rank.descending else "to") not in (token.text for token in span):
        return None
    return described(replace(base, rank=measured_from(rank, anchor)), mods)


rule("Thing", "the Farther Nominal:it (to | on) the Hand:side [Mods:mods~0.3]", cost=-0.2)(
    lambda it, side, mods=NOTHING: described(replace(it, rank=Rank(Axis.RIGHTWARD, side is Relation.RIGHT_OF)), mods)
)


def measured_from(rank: Rank, anchor: Target) -> Rank:
    return rank if anchor.reference is Reference.VIEWER else replace(rank, by=Quantity.GAP, anchor=anchor)


@rule("Thing", "Base:first or Base:second [Mods:mods]", cost=2.5)
def _either(first: Target, second: Target, mods: Detail = NOTHING) -> Target | None:
    if any(not one.noun or one != Target(one.noun, plural=one.plural, any_one=one.any_one) for one in (first, second)):
        return None
    return described(replace(first, noun="", kinds=(first.noun, second.noun)), mods)


@rule("NextThing", "Thing:it")
def _next_in_list(it: Target, span: Span) -> Target | None:
    return it if span[0].after_pause or span[0].text in DETERMINERS else None


for _list, _joint in (("And", "(and | as well as | plus)"), ("Or", "or")):
    rule(f"{_list}Rest", f"{_joint} Thing:it [{_list}Rest:rest]", f"NextThing:it {_list}Rest:rest")(
        lambda it, rest=(): (it, *rest)
    )
    rule(f"{_list}List", f"Thing:it {_list}Rest:rest", cost=0.6)(lambda it, rest: (it, *rest))
rule("CommaRest", "NextThing:it [CommaRest:rest]")(lambda it, rest=(): (it, *rest))
rule("Options", "Thing:it CommaRest:rest", cost=1.5)(lambda it, rest: (it, *rest))
alias("Options", "OrList:it", "AndList:it")
rule("Things", "Thing:it")(lambda it: (it,))
alias("Things", "[both] AndList:it")

# A question may be direct, "how tall is it", or inside another, "tell me how tall it is".
define("Opinion", "(do | would) you (think | say | reckon | guess | estimate | believe | suppose | agree) [that]")
alias("IsThing", "Be Thing:it", "(would | will | might | could) Thing:it be", "[Opinion] Thing:it Be~0.2")
alias("IsThings", "Be Things:it", "(would | will | might | could) Things:it be", "[Opinion] Things:it Be~0.2")
alias(
    "Whether",
    "(is | are) [not] Thing:it",
    "(would | might | could) Thing:it be",
    "(does | do) Thing:it (appear | seem | look) [to be]",
    "(if | whether | Opinion | true or false [.]) Thing:it Be",
    "can Thing:it be (found | seen)",
    "(is it (true | correct | right | the case) | confirm | verify | check) that Thing:it Be",
)
