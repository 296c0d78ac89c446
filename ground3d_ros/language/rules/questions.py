"""Finding, counting, listing, naming and describing."""

from dataclasses import replace

from ground3d_ros.language import things
from ground3d_ros.language.details import CONVERSE, IT, NOTHING, ONE, Detail, Span, described, ranked, related, resting
from ground3d_ros.language.plan import Intent, Plan, Reference, Relation, Target
from ground3d_ros.language.rules.nouns import measured_from, one_of
from ground3d_ros.language.rules.places import has_count
from ground3d_ros.language.rules.words import alias, define, rule
from ground3d_ros.types import Quantity

Targets = tuple[Target, ...]
EVERYTHING = Target(plural=True)

define(
    "Seek",
    """(find | show | get~2 | give~1) [me | us] | locate | segment [out] | highlight | mark | outline | select | choose
    | detect | identify | indicate | label | mask [out] | isolate | display | spot | circle | pinpoint | ground
    | point (to | at | out) | point me to | (look | search | scan | hunt) for | look at | pick out | pick~0.3
    | single out | track down | focus on | (draw | put) a box around | localize | localise | let me see""",
)
define(
    "Seek", "(i | we | you) (am | are) (looking | searching) for | looking for | i (can not find | lost | have lost)"
)
define("Seek", "(i | we | you) (need | want | would like) [to (find | see | locate | select | choose)]")
define(
    "Seek",
    "(i | we) (am | are) (after | trying to (find | locate)) | point me (toward | towards | in the direction of)",
)
define("Whereabouts", "[The] (position | location | coordinates | pose | whereabouts | mask | points | segmentation)")
define("Whereabouts", "[The] (segmentation mask | outline | contour | silhouette)")
define("Belonging", "of | containing | belonging to | that belong to | occupied by | with")


@rule(
    "Question",
    "[Seek and] Seek [for (me | us)] Things:targets [to (me | us)]",
    "Seek [the] (points | pixels | region | area) Belonging Things:targets",
    "which (points | pixels) (belong to | make up | Be) Things:targets",
    "(draw | generate | produce | make | create) Whereabouts (of | for | around) Things:targets",
    "where (has | have) Things:targets got to",
    "where Things:targets went | where Person (left | put) Things:targets",
    "point Things:targets out",
    "(where | whereabouts) [Everywhere] IsThings:targets [Situated~0.2 | at] [Everywhere]",
    "[Seek] where Things:targets Be [Posed]",
    "where Things:targets~1.5",
    "where [Backdrop] (Can Person | to) (find | see | get~1) Things:targets",
    "where (did | have) Person (leave | put | left | see) Things:targets",
    "where (did | has | have) Things:targets (go | gone)",
    "where (might | could | would | can) Things:targets be [found | seen]",
    "where (does | do) Things:targets (sit | stand | lie | hang | rest | set | live)",
    "(in | on | at) (what | which) (part | area | spot) of the (room | scene) IsThings:targets [Posed]",
    "Things:targets [Be] where",
    "[WhatIs | Report] Whereabouts (of | for) Things:targets",
    "[WhatIs | Report] Owner:targets (position | location)",
    "(which | what) (one | Generic | of (these | them | those) [Generic]) Be Things:targets",
    "which [part] Be Things:targets",
    "where (Be | has) Things:targets gone",
)
def find(targets: Targets) -> Plan:
    return Plan(Intent.FIND, targets)


rule("Question", "where [in | on] Anchor:room IsThings:targets", cost=0.5)(
    lambda room, targets: find(targets) if room.noun in things.SCENE else None
)
rule("Question", "AndList:targets", cost=2.5)(
    lambda targets, span: (
        find(targets) if span[0].text == "the" and all(one.noun and not one.rank for one in targets) else None
    )
)
rule("Question", "where Be Thing:it Posed Mods:mods", cost=0.5)(lambda it, mods: find((described(it, mods),)))
rule("Question", "(what | how) about Things:targets", "and [for | of] Things:targets", "same for Things:targets")(
    lambda targets: Plan(Intent.FIND, targets, follows_up=True)
)

# "What is the laptop on?" asks for the thing that stands the other way round to the laptop.
alias("Asked", "[Opinion] Does:it", "(Can Person (see | find | spot) | Be there | have (we | you) got) Mods:it")
alias("Asked", "Mods:it Be [there]", "there Be Mods:it", "Person [can] see Mods:it")


@rule("Asked", "Be Thing:thing [Posed] Preposition:relation", "(does | do) Thing:thing Poses Preposition:relation")
def _stranded(thing: Target, relation: Relation) -> Detail:
    return related(CONVERSE[relation], thing)


rule("Asked", "((does | do) Thing:thing have | has Thing:thing got) [Posed] Preposition:relation Itself")(
    lambda thing, relation: related(relation, thing)
)
rule("Asked", "Be Thing:thing [Situated] Degree:rank (to | from)")(
    lambda thing, rank, span: ranked(measured_from(rank, thing), span) if rank.by is Quantity.DISTANCE else None
)
rule("Asked", "(does | do) Thing:thing (contain | hold)")(
    lambda thing: NOTHING if thing.noun in things.SCENE else related(resting(thing), thing)
)


@rule(
    "Question",
    "(which | what) Nominal:kind [Mods:mods] Asked:detail",
    "which [one] of Thing:group Asked:detail",
    cost=0.3,
)
def _which(detail: Detail, kind: Target = ONE, group: Target | None = None, mods: Detail = NOTHING) -> Plan | None:
    if group and not group.plural:
        return None
    if detail == NOTHING and not (kind.plural or kind.kinds):
        return None
    target = described(one_of(group) if group else kind, mods + detail)
    if target.rank and not (target.noun or target.reference):
        return Plan(Intent.IDENTIFY, (target,))
    if (not target.noun and not target.reference) or (target.kinds and not target.rank):
        return _list(target)
    return find((target,))


def _list(target: Target) -> Plan:
    return Plan(Intent.LIST, (replace(target, plural=True, any_one=False),))


@rule("Question", "what [else | all] Asked:detail", "what Mods:detail~1", cost=0.3)
def _what(detail: Detail) -> Plan | None:
    if detail == NOTHING:
        return Plan(Intent.DESCRIBE)
    if detail.orderings and not detail.orderings[0].side:
        return Plan(Intent.IDENTIFY, (described(Target(), detail),))
    return _list(described(EVERYTHING, detail))


rule("Question", "Thing:thing (Be [Posed] | Poses) Preposition:relation what")(
    lambda thing, relation: _what(_stranded(thing, relation))
)
rule("Question", "what (kind | kinds | type | types | sort | sorts) of Nominal:kind Asked:detail")(
    lambda kind, detail: _list(described(kind, detail)) if kind.kinds or not kind.noun else None
)
define("Enumerate", "list | name | enumerate | (give (me | us) | make) a list of")
rule("Question", "Enumerate Thing:target")(_list)
rule("Question", "tell (me | us) Thing:target")(
    lambda target: _list(target) if target.plural and not target.noun else None
)
rule("Question", "Mods:detail what (Be there | Can Person see)")(_what)
rule("Question", "(what | which) Nominal:target (Can Person see | Be there | do we have)")(_list)
rule("Question", "[WhatIs | Report | list] the contents of Thing:it", cost=-1.0)(
    lambda it: _list(described(EVERYTHING, related(resting(it), it)))
)
alias("Question", "(Enumerate | show [me] | describe) Embedded:it")
rule("Embedded", "what Asked:detail")(_what)


@rule("Question", "what IsThing:it [called]", "what (kind | type | sort) of Generic IsThing:it", cost=0.5)
@rule("Question", "(identify | name) Thing:it", "what do you call Thing:it", cost=-0.1)
def _identify(it: Target) -> Plan | None:
    """Only what was left unnamed can be named: "what is the capital of France" has no plan."""
    if it.kinds and not it.noun:
        return find((it,))
    if it.noun and not it.kinds:
        return None
    return _list(it) if it.plural and not it.reference else Plan(Intent.IDENTIFY, (it,))


rule("Question", "what IsThing:it", cost=0.6)(lambda it: find((it,)) if it.rank and it.noun else None)

rule("Backdrop", "Place:where")(lambda where: where == NOTHING or None)
define("See", "see | spot | find~1 | detect | notice | make out")
alias("Sought", "Thing:it")
rule("Sought", "any Mods:mods")(lambda mods: described(replace(ONE, plural=True), mods))


@rule(
    "Question",
    "(Be there | (if | whether | Opinion) there Be) Sought:it [or not]",
    "(can | could | do | did | if | whether) (you | we | i) [can | happen to] See Sought:it",
    "(would | might | could) there [happen to] be Sought:it",
    "(see | seen) Sought:it",
    "(are you able to See | are you seeing | have you (seen | spotted | found | noticed | come across)) Sought:it",
    "(do (we | you | i) (have | own) | check for | have (we | you) got | (if | whether) we have | got) Sought:it",
    "(does | do) Thing:it (exist | appear | show up) [Backdrop]",
    "can Thing:it be (seen | found) [Everywhere]",
    "Be Thing:it there",
    "does Picture (show | contain | have | include) Sought:it",
)
def _exists(it: Target, span: Span) -> Plan | None:
    words = [token.text for token in span[:3]]
    is_search = "find" in words and not it.any_one
    return None if has_count(it) or is_search else Plan(Intent.EXISTS, (it,))


rule("Question", "anything Mods:mods")(lambda mods: Plan(Intent.EXISTS, (described(Target(any_one=True), mods),)))
rule("Question", "there Be Thing:it Tag", "[(can | could) you find] any Nominal:it [Mods:mods]", cost=-0.2)(
    lambda it, mods=NOTHING: Plan(Intent.EXISTS, (described(replace(it, any_one=True), mods),))
)


@rule("Question", "(does | do) Simple:room (have | contain | include | show) Thing:it", cost=-1.0)
def _room_has(room: Target, it: Target, span: Span) -> Plan | None:
    return _exists(it, span) if room.noun in things.SCENE else None


@rule("Question", "Be Thing:it Located:where", cost=-0.1)
def _is_anything(it: Target, where: Detail, span: Span) -> Plan | None:
    return _exists(described(it, where), span) if it.any_one else None


alias("Counted", "Nominal:it", "of Simple:it")
rule("Counted", "(other | more) Nominal:it")(lambda it: replace(it, reference=Reference.OTHER))
define(
    "Exist",
    "Be [there] | [Opinion] there Be | exist | Can Person (See | count | have) | have (we | you) got | can be seen",
)


@rule(
    "Question",
    "how many Counted:it [Mods:before] [Exist [Mods:mods]]",
    "how many Counted:it [Mods:before] Does:mods~0.1",
    "[WhatIs | Report | count | what] [The] (number | count | quantity) of Thing:it [Exist [Mods:mods]]",
    "(count | tally) [up] Thing:it",
    "Nominal:it count",
    "count how many Counted:it [Mods:before] [Exist [Mods:mods]]",
    "how many [Exist [Mods:mods]]",
    cost=-0.3,
)
def _count(it: Target = IT, before: Detail = NOTHING, mods: Detail = NOTHING) -> Plan | None:
    counted = described(replace(it, plural=True, any_one=False), before + mods)
    return None if counted.rank else Plan(Intent.COUNT, (counted,))


@rule("Question", "how many Counted:it ((does | do) Thing:whole have | (has | have) Thing:whole got | Thing:whole has)")
def _count_parts(it: Target, whole: Target) -> Plan | None:
    if whole.noun in things.SCENE:
        return _count(it)
    is_part = things.head(it.noun) in things.PARTS
    return _count(it, mods=Detail(owners=(whole,)) if is_part else related(resting(whole), whole))


@rule(
    "Question",
    "(what | which) Colour [IsThing:it | (does | do) Thing:it have]",
    "[WhatIs | Report | describe | name] [the] [main] Colour [of Thing:it]",
    "Thing:it Be (what | which) Colour",
    cost=-0.5,
)
def _color(it: Target = IT, color: str = "") -> Plan:
    return Plan(Intent.COLOR, (it,), color=color)


rule("Question", "[WhatIs | Report] Owner:owner Colour", cost=-0.5)(lambda owner: _color(owner[0]))
rule("Question", "(what | which) Colour Nominal:it Asked:detail")(lambda it, detail: _color(described(it, detail)))
rule("Question", "Whether:it [a] Color:color [in Colour | colored | coloured | one]", "Thing:it Be Color:color Tag")(
    _color
)
rule("Question", "Whether:it Color or Color")(_color)

define("Summary", "[a | an] [brief | short | quick] (description | overview | summary | rundown)")


@rule(
    "Question",
    "(describe | summarize | summarise | [Report] Summary of) Thing:it [to me]",
    "([what can you] tell (me | us) [more] | what do you know) about Thing:it",
    "(what (does | do) Thing:it look like | how (does | do) Thing:it look | what Thing:it looks like)",
    "describe | [Report] Summary | what Be (going on | happening)",
    "what Can Person see | what Person [can] see | what is there",
    "what (are you looking at | am i looking at) | describe what Person [can] see",
)
def _describe(it: Target | None = None) -> Plan:
    is_scene = it is None or it.noun in things.SCENE or it == EVERYTHING
    return Plan(Intent.DESCRIBE, () if it is None or is_scene else (it,))
