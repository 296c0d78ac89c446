"""Things named by what they are for: "something to sit on", "what do I pull to open it?"."""

from dataclasses import replace

from ground3d_ros.language import things
from ground3d_ros.language.details import IT, NOTHING, Detail, described
from ground3d_ros.language.functions import VERBS, Purpose, is_body_rest, parts_for, things_for
from ground3d_ros.language.lexicon import lemmas
from ground3d_ros.language.plan import Intent, Plan, Target
from ground3d_ros.language.rules.words import alias, define, rule, word_class

_PARTICLES = things.name_set("""on in at with from off out up down away into onto inside outside of to against cold
    cool warm fresh frozen myself""")
_OPERATES = things.name_set("open close shut pull lift carry hold turn flush lock unlock start switch")
_PHRASAL = things.name_set("turn switch dispose plug listen look")
_HANDS = things.name_set("pull turn twist rotate press push grab grip grasp hold")

word_class("Action", lambda word: next((verb for verb in lemmas(word).get("VERB", ()) if verb in VERBS), None))
word_class("Particle", lambda word: word in _PARTICLES and word)
rule("Particles", "Particle:first [Particle:second]", cost=0.3)(lambda first, second="": (first, second))


@rule("Purpose", "Action:verb [Particles:before] [Patient:patient [Particles:after]]")
def _purpose(
    verb: str, before: tuple[str, ...] = (), patient: Target | None = None, after: tuple[str, ...] = ()
) -> Purpose | None:
    if patient and {"on", "in", "at", "with", "from", "of"} & set(before) and verb not in _PHRASAL:
        return None  # "sit in the kitchen" says where, not what
    return Purpose(verb, before + after, patient)


alias("Patient", "Base:it", "Thing:it~0.5")
define("Patient", "the time", Target("time"))
define("Patient", "(my | your) appearance", Target("appearance"))
define("Patient", "[some] music", Target("music"))
define("Patient", "a nap", Target("nap"))
define("Patient", "[my] email", Target("email"))


def _serving(purpose: Purpose, mods: Detail = NOTHING) -> Target | None:
    """A whole thing if one is known for the purpose, else the part of the patient that does it."""
    patient = purpose.patient
    if is_body_rest(purpose):
        return described(Target(kinds=parts_for(purpose), any_one=True), mods)
    if kinds := things_for(purpose):
        return described(Target(kinds=kinds, any_one=True), mods)
    if purpose.verb in _OPERATES | _HANDS and patient and not things.is_room(patient.noun):
        return _part_for(purpose, patient)
    return None


def _part_for(purpose: Purpose, whole: Target = IT) -> Target | None:
    kinds = parts_for(purpose)
    return Target(kinds=kinds, part_of=whole, any_one=True) if kinds else None


def _find(target: Target | None) -> Plan | None:
    return Plan(Intent.FIND, (target,)) if target else None


define(
    "Something", "something | anything | [a | an | the | any | some] (Generic | device | tool | appliance | surface)"
)
define("Somewhere", "somewhere | anywhere | someplace | [a | the | any] [good] (place | spot)")
define("Usable", "Be [used | meant | good | made | designed | useful | suitable] (for | to) | Can be used (for | to)")
define("Usable", "(lets | helps | allows) Person [to] | (lets | helps | allows) (me | us) [to] | Can help [me]")
alias(
    "ForPurpose",
    "[used | meant | made | designed] (to | for) Purpose:it",
    "[that | which | where] Person [Can] [use (to | for)] Purpose:it",
    "(that | which) [Usable | can] Purpose:it",
)


def _at_a_place(purpose: Purpose, mods: Detail = NOTHING) -> Target | None:
    """One eats "somewhere" at a table, though "something" to eat is food."""
    if purpose.verb in ("eat", "dine"):
        purpose = Purpose(purpose.verb, ("at",))
    elif purpose.verb in ("write", "draw", "cut", "chop"):
        purpose = replace(purpose, particles=("on",))
    elif purpose.verb == "read":
        purpose = Purpose("sit")
    elif purpose.verb == "hold":
        return _part_for(purpose, purpose.patient or IT)
    return _serving(purpose, mods)


rule("Thing", "Something ForPurpose:purpose [Mods:mods]", cost=-0.5)(_serving)
rule("Thing", "Somewhere ForPurpose:purpose [Mods:mods]", cost=-0.5)(_at_a_place)
rule("Thing", "Something (Mods:mods | Looks:mods) ForPurpose:purpose")(_serving)
rule("Question", "where (do | does | should) Base:patient (go | belong)", cost=0.5)(
    lambda patient: _find(_serving(Purpose("keep", (), patient)))
)


@rule("Thing", "Base:thing ForPurpose:purpose [Mods:mods]", cost=0.3)
def _named_with_purpose(thing: Target, purpose: Purpose, mods: Detail = NOTHING) -> Target | None:
    """In "a chair to sit on" the purpose adds nothing; in "the handle that opens the drawer" it names the whole."""
    if things.head(thing.noun) in things.PARTS and purpose.verb in _OPERATES and purpose.patient:
        if things.is_room(purpose.patient.noun):
            return None
        return described(thing, Detail(owners=(purpose.patient,)) + mods)
    return described(thing, mods) if thing.noun in things_for(purpose) else None


@rule(
    "Question",
    "which Nominal:part [Usable | Can Person (use | Action) to | Can] Purpose:purpose",
    "what Nominal:part [Usable | Can Person (use | Action) to | Can] Purpose:purpose",
)
def _which_one_does(part: Target, purpose: Purpose) -> Plan | None:
    return _find(_named_with_purpose(part, purpose))


define("WhatThing", "(what | which) [Generic | device | tool | appliance | furniture] [Everywhere]")
rule(
    "Question",
    "WhatThing (Can Person | Person Can) [use (to | for) | need to] Purpose:purpose [Mods:mods]",
    "WhatThing (Usable | can | Be there to) Purpose:purpose [Mods:mods]",
    "how (Can Person | to) Purpose:purpose",
    "(i | we) (want | need | would like | have) to Purpose:purpose~1 [Mods:mods]",
    cost=-0.3,
)(lambda purpose, mods=NOTHING: _find(_serving(purpose, mods)))


@rule("Question", "WhatThing Purpose:purpose [Mods:mods]", cost=0.5)
def _what_does(purpose: Purpose, mods: Detail = NOTHING) -> Plan | None:
    """With nothing to act on, as in "what sits by the desk", the verb is no purpose."""
    return _find(_serving(purpose, mods)) if purpose.patient else None


@rule("Question", "how many (Generic | places | spots) [Be there] (Can Person Purpose:purpose | ForPurpose:purpose)")
def _how_many_serve(purpose: Purpose) -> Plan | None:
    kinds = things_for(purpose)
    return Plan(Intent.COUNT, (Target(kinds=kinds, plural=True),)) if kinds else None


rule("Question", "where (Can Person | Person Can | to) [go to] Purpose:purpose [Mods:mods]")(
    lambda purpose, mods=NOTHING: _find(_at_a_place(purpose, mods))
)


@rule(
    "Question", "(what [part] | which part | where) Can Person [need to | have to] Action:verb [on] [to Purpose:goal]"
)
def _handled_part(verb: str, goal: Purpose | None = None) -> Plan | None:
    if verb not in _HANDS:
        return None
    return _find(_part_for(Purpose(verb), goal.patient if goal and goal.patient else IT))


define("PartThat", "Can Person [use to] | Usable | [that] Person [Can] | that")


@rule(
    "Question",
    "(what | which) part [of Thing:whole] [PartThat] Purpose:purpose",
    "where on Thing:whole Can Person Purpose:purpose",
    cost=-0.5,
)
def _which_part(purpose: Purpose, whole: Target | None = None) -> Plan | None:
    return _find(_the_part(purpose, whole))


@rule("Thing", "the part [of Thing:whole] (PartThat | used (to | for) | to | for) Purpose:purpose", cost=-0.5)
def _the_part(purpose: Purpose, whole: Target | None = None) -> Target | None:
    patient = purpose.patient
    if whole is None and patient and not is_body_rest(purpose):
        whole = patient
    return _part_for(purpose, whole or IT)


rule("Verb", "(belongs | belong) to Thing:whole", "Be part of Thing:whole")(lambda whole: Detail(owners=(whole,)))
