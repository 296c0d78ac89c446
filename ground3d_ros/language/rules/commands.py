"""The two commands: to pick a thing up and to go to it."""

from dataclasses import replace

from ground3d_ros.language import things
from ground3d_ros.language.details import IT, Span, described, related, resting
from ground3d_ros.language.plan import Intent, Plan, Reference, Target
from ground3d_ros.language.rules.words import define, rule

_NOT_TAKEN = things.PICTURES | things.name_set("seat step shower bath walk turn rest scan video screenshot")
define(
    "Take",
    "pick up | grab [me | us] | grasp | take | lift [up] | (fetch | bring | get) [me | us] | (hand | pass) (me | us)",
)
define(
    "Take",
    """retrieve | collect | grip | take hold of | get hold of | hold | give~0.5 (me | us) | hand over | raise | snatch
    | go (get | fetch | grab)""",
)


@rule(
    "Question",
    "Take Thing:it [(from | off [of] | out of) Anchor:source] [up | here | over | to me]",
    "pick Thing:it up",
)
def _pick(it: Target, span: Span, source: Target | None = None) -> Plan | None:
    if (source and things.is_room(source.noun)) or (span[0].text == "take" and it.any_one and it.noun in _NOT_TAKEN):
        return None
    if any(token.text == "away" for token in span) and not it.rank:  # "take it away from the edge" moves it
        return None
    return Plan(Intent.PICK, (described(it, related(resting(source), source)) if source else it,))


rule("Question", "Take Thing:whole [up] by (its | the) Nominal:part", cost=-1.0)(
    lambda whole, part: Plan(Intent.PICK, (replace(part, part_of=whole),)) if part.noun in things.PARTS else None
)
define("Travel", "go | move | drive | navigate | walk | head | come | travel | proceed | roll | get | return | run")
define("Travel", "make your way")


@rule(
    "Question",
    "Travel [over [there] | up | back | straight | closer | close | next] (to | toward | towards | near) Thing:it",
    "(approach | head for | (take | lead | guide | bring) (me | us) to) Thing:it",
    "[go] (stand | park | wait | stop) (by | near | beside | next to | at) Thing:it",
    "Travel to where Thing:it Be",
    "Travel [over] there | Travel closer",
)
def _go_to(span: Span, it: Target = IT) -> Plan | None:
    is_direction = it.reference is Reference.ONE and all(token.text != "one" for token in span)  # "go to the left"
    return None if is_direction or it == Target("side") else Plan(Intent.GO_TO, (it,))
