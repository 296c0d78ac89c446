"""Whole clauses: a question with its politeness, or a statement that describes the thing meant."""

from dataclasses import dataclass

from ground3d_ros.language.details import IT, NOTHING, ONE, Detail, Span
from ground3d_ros.language.plan import Reference, Target
from ground3d_ros.language.rules.words import alias, define, rule


@dataclass(frozen=True)
class Statement:
    subject: Target
    detail: Detail = NOTHING
    same_as: Target | None = None  # "it is a chair"
    has_verb: bool = True


@dataclass(frozen=True)
class Setting:
    """Words that set the scene for a choice: "of the two chairs", "facing the windows"."""

    group: Target | None
    moves_viewer: bool


@dataclass(frozen=True)
class Aside:
    """Words that ask for nothing, or only for a unit."""

    unit: str = ""


define(
    "Polite",
    """(can | could | would | will) you [be able to | try to | help me [to]] | would you mind | try to
    | (i | we) (want | need | would like) you to | help me [to] | go ahead and | let 's | you (need to | should | must)
    | go and | (can | could | may | might) (i~1 | we~1) | i (was | am) hoping [that] you (could | can | would)
    | [is there] any chance [that] you (could | can) | (is it | would it be) possible [for you] to | are you able to
    | do you (think you (can | could) | mind) | it would (help | be (great | nice)) if you [could] | i (need | want) to
    | see if you can | how about you | your (task | job) is to | do me a (favor | favour) and""",
)
define(
    "Tell",
    """(tell | show) (me | us) | let me know | [do] you (know | happen to know) | any idea | do you have any idea
    | i (wonder | am wondering | was wondering | am curious) | (i | we) (want | need | would like) to know
    | find out | figure out | work out | check | see | verify | confirm | determine | estimate | measure | say | tell
    | guess | report | calculate | know | remind me | do you remember | i (do not know | am not sure)""",
)
alias("Clause", "[Polite] Tell~0.2 Question:it [for (me | us)]")
rule("Clause", "[Polite] Question:it [for (me | us)]")(lambda it, span: None if span[0].text == "if" else it)
define(
    "Clause",
    """(hey | hi | hello | ok | okay | dear) [there | robot] | robot~3 | yo | look around
    | thanks [a lot] | thank you [very much] | cheers
    | excuse me | sorry | well~3 | so | now | yes | yeah | no | nope | alright | great | good (morning | afternoon)
    | if you (can | could | do not mind) | if possible | quick question | by the way | again | instead | then | about
    | i (mean | meant) | Everywhere~1
    | or not | yes or no | give or take | more or less | (would | will | could | can) you~1 | help~2
    | oh | too | as well | wait~3""",
    Aside(),
    cost=0.7,
)
# The viewer's is the only point of view there is.
define("Clause", "[as] [seen | viewed | looking] from (Viewer | (your | my | the (camera | robot) 's) View)", Aside())
define("Clause", "as (you | i) see (it | them)", Aside())
define("View", "perspective | point of view | view | viewpoint | side | angle")
# Gaps are measured so in any case.
define(
    "Clause",
    """[measuring | measured] (from | between | at) (the | their) (closest | nearest)
    (point | points | surfaces | edges) [of each (object | one)]""",
    Aside(),
    cost=-1.0,
)
rule(
    "Clause",
    "[answer | give (it | the answer) | (what | how much) is that | (what | how) about] InUnit:unit",
    "convert [it | that] to Unit:unit",
)(Aside)

rule("Clause", "Thing:subject Does:detail", cost=1.0)(Statement)
rule("Clause", "its Qualities:detail", cost=1.5)(lambda detail: Statement(IT, detail))
rule("Clause", "Thing:subject Be Thing:same_as [[and] Does:detail]", cost=1.2)(Statement)
rule("Clause", "its Thing:same_as", cost=1.2)(lambda same_as: Statement(IT, same_as=same_as))
rule(
    "Clause",
    "(there | here) Be Thing:subject [[and] Does:detail]",
    "(i | you) [can | will] see Thing:subject",
    cost=1.0,
)(Statement)


@rule("Clause", "Mods:detail [there] (Be | sits | stands | hangs) Thing:subject", cost=1.2)
def _inverted(detail: Detail, subject: Target, span: Span) -> Statement | None:
    """As in "by the bed is a lamp". With a comma before its verb it would be a question."""
    asks = any(token.after_pause and token.text in ("is", "are") for token in span)
    return None if asks or detail == NOTHING else Statement(subject, detail)


rule("Clause", "not (that | this | (that | this | the Looks) one) [.] [but] Thing:subject")(
    lambda subject: (
        Statement(subject, has_verb=False) if subject.reference in (Reference.OTHER, Reference.ONE) else None
    )
)
rule("Clause", "Thing:subject", cost=1.5)(lambda subject: Statement(subject, has_verb=False))
rule("Clause", "Mods:detail", "Looks:detail~1", "Does:detail~1", cost=2.0)(
    lambda detail: None if detail == NOTHING else Statement(ONE, detail, has_verb=False)
)

define("Suppose", "(if | when | while | as | once) [(you | i) [are | am | were]]")
define("Stance", "facing | face | (looking | look) (at | toward | towards | into) | entering | enter")
define("Stance", "standing | stand | sitting | sit | facing (toward | towards)")
rule("Stances", "Stance [Preposition] Anchor:group [[and] Stances:later]")(lambda group, later=None: later or group)
rule("Clause", "[Suppose] Stances:group", "from Anchor:group", cost=0.8)(
    lambda group: Setting(group.part_of or group, True)
)
rule("Clause", "(of | out of | among | between) Thing:group")(
    lambda group: Setting(group, False) if group.plural else None
)
