"""From clauses to one plan: what "it" means, which statements describe the target, and what must be refused."""

from collections.abc import Sequence
from dataclasses import replace

from ground3d_ros.language import lexicon, things
from ground3d_ros.language.clauses import Clause
from ground3d_ros.language.details import CONVERSE, IT, Detail, described, detail_of, related, text, unchecked
from ground3d_ros.language.plan import Intent, NotUnderstoodError, Plan, Reference, Target
from ground3d_ros.language.rules.measures import joined
from ground3d_ros.language.rules.statements import Aside, Setting, Statement
from ground3d_ros.language.tokens import is_unknown
from ground3d_ros.types import Quantity

_HINT = "Ask where something is, how big or how far it is, how many there are, or what is next to it."
_OBJECTS = things.name_set("the a an it them me my this that these those some all your")
_VIEWING_VERBS = things.name_set("face stand look enter walk turn ignore imagine come start sit")
_LINKS = lexicon.PREPOSITIONS | things.name_set("that which where when if not closest nearest farthest furthest")


def refusal(words: str, why: str = _HINT) -> NotUnderstoodError:
    return NotUnderstoodError(f'I did not understand "{words}". {why}')


def combine(clauses: Sequence[Clause], whole: str) -> Plan:
    asked = [clause for clause in clauses if isinstance(clause.meaning, Plan)]
    others = [clause for clause in clauses if not isinstance(clause.meaning, Plan | Aside)]
    units = [clause.meaning.unit for clause in clauses if isinstance(clause.meaning, Aside) and clause.meaning.unit]
    plan: Plan | None = None
    for clause in asked:
        assert isinstance(clause.meaning, Plan)
        plan = clause.meaning if plan is None else _then(plan, clause.meaning, clause)
    for place, clause in enumerate(clauses):
        _check(clause, clauses[place - 1] if place else None, plan)
    if others:
        plan = _with_descriptions(plan, others)
    if plan is None:
        if not units:
            raise refusal(whole)
        plan = Plan(Intent.FIND, (IT,), follows_up=True)
    if units:
        if len({*units, plan.unit or units[0]}) > 1 and plan.intent is not Intent.EXCEEDS:
            raise refusal(whole, "Ask for one unit at a time.")
        if plan.intent in (Intent.COUNT, Intent.COLOR, Intent.IDENTIFY, Intent.LIST, Intent.EXISTS):
            raise refusal(whole, "Its answer is no length, so it has no unit.")
        plan = replace(plan, unit=units[-1])
    for target in plan.walk():
        if things.is_room(target.noun):
            raise refusal(target.noun, "I know objects and their parts, not where rooms begin and end.")
        if target.noun in ("center", "centre", "middle"):
            raise refusal(target.noun, "I find surfaces and measure between them.")
        if target.unchecked and replace(target, unchecked=(), plural=False, any_one=False) == Target():
            raise refusal(target.unchecked[0])
    return plan


def _check(clause: Clause, previous: Clause | None, plan: Plan | None) -> None:
    """Only a description may hold words that nothing tests. In any other question they could change what is asked."""
    meaning, words = clause.meaning, text(clause.span)
    is_search = plan is None or (plan.intent is Intent.FIND and not plan.follows_up)
    follows_question = previous is not None and isinstance(previous.meaning, Plan) and clause.runs_on
    if isinstance(meaning, Setting) and meaning.moves_viewer and not is_search:
        raise refusal(words, "I answer from where the robot stands.")
    if isinstance(meaning, Statement):
        if meaning.has_verb and clause.is_asked and plan is None:
            raise refusal(words)
        if previous and clause.runs_on and text(previous.span) == "no" and clause.span[0].text not in lexicon.CLOSED:
            raise refusal(f"no {words}")
        if (follows_question and not is_search) or (not meaning.has_verb and _is_request(clause)):
            raise refusal(words)
    if meaning is None:
        first = clause.span[0].text
        is_modifier = first in _LINKS or lexicon.is_participle(first) or first.endswith("ly")
        if not is_search or _is_request(clause) or (follows_question and not is_modifier):
            raise refusal(words)
        if previous and clause.runs_on and len(previous.span) == 1 and previous.span[0].text in lexicon.AUXILIARIES:
            raise refusal(f"{text(previous.span)} {words}")  # "can" was taken for a tin
        if clause.runs_on and things.is_abstract(first) and not _has_verb(previous):  # "the chair price"
            raise refusal(words)
        if follows_question and words in _LINKS:  # "what is the shelf made from" asks for what would come next
            raise refusal(f"{text(previous.span) if previous else ''} {words}")
        if clause.is_asked and not (plan and is_modifier):
            raise refusal(words)


def _has_verb(clause: Clause | None) -> bool:
    return clause is not None and isinstance(clause.meaning, Statement) and clause.meaning.has_verb


def _is_request(clause: Clause) -> bool:
    """Whether the words look like a question or a command of their own."""
    words = [token.text for token in clause.span]
    if {"what", "how", "why", "who"} & set(words):
        return True
    for place, word in enumerate(words[:-1]):
        if place and words[place - 1] not in ("and", "then") and not clause.span[place].after_pause:
            continue
        following = words[place + 1]
        if word in lexicon.AUXILIARIES:
            if following in lexicon.PRONOUNS or (not place and not clause.runs_on and following in _OBJECTS):
                return True
        elif word in ("where", "which", "when"):
            if not place and not clause.runs_on and not clause.span[0].after_pause and following not in ("you", "i"):
                return word != "when" or following in lexicon.AUXILIARIES
        elif lexicon.verb_lemma(word) == word and word not in lexicon.CLOSED | _VIEWING_VERBS and following in _OBJECTS:
            return True
    return False


def _is_pronoun(target: Target) -> bool:
    return not target.noun and not target.kinds and target.reference in (Reference.IT, Reference.ONE)


def _corefers(mention: Target, focus: Target) -> bool:
    if _is_pronoun(mention) or not (mention.noun or mention.kinds or mention.reference):
        return True
    if mention.any_one or mention.reference is Reference.OTHER:
        return False
    return _same_kind(mention, focus)


def _same_kind(one: Target, other: Target) -> bool:
    first, second = things.head(one.noun), things.head(other.noun)
    return bool(first and second) and (first.endswith(second) or second.endswith(first))


def _resolved(target: Target, focus: Target) -> Target:
    """The target with the focus in place of "it"."""
    if _is_pronoun(target) or (target.reference is Reference.IT and _same_kind(target, focus)):
        return described(focus, detail_of(target, "the order asked for"))
    return replace(
        target,
        part_of=target.part_of and _resolved(target.part_of, focus),
        constraints=tuple(
            replace(constraint, anchors=tuple(_resolved(anchor, focus) for anchor in constraint.anchors))
            for constraint in target.constraints
        ),
    )


def _about(plan: Plan, focus: Target) -> Plan | None:
    """The plan with the focus in place of "it"; None if it does not speak of the focus."""
    targets = tuple(_resolved(target, focus) for target in plan.targets)
    constraint = plan.constraint
    if constraint:
        constraint = replace(constraint, anchors=tuple(_resolved(anchor, focus) for anchor in constraint.anchors))
    about = replace(plan, targets=targets, constraint=constraint)
    return about if about != plan or focus in plan.walk() else None


def _then(first: Plan, second: Plan, clause: Clause) -> Plan:
    """Two requests that one answer serves: "find the drawer and measure it"."""
    if first == second:
        return first
    if len(first.targets) == 1 and (about := _about(second, first.targets[0])):
        if first.intent in (Intent.FIND, Intent.EXISTS):
            return about
        if about.targets == first.targets:
            if about.intent is Intent.FIND:
                return first
            second = about
    if first.intent is second.intent is Intent.FIND:
        if len(first.targets) > 1 and second.targets == (replace(IT, plural=True),):
            return first
        return replace(first, targets=first.targets + second.targets)
    if first.intent is Intent.FIND and second.targets == (replace(IT, plural=True),):
        return replace(second, targets=first.targets)
    if first.intent is second.intent is Intent.MEASURE and not (first.longest_side or second.longest_side):
        unit = first.unit or second.unit
        if second.unit in ("", unit) and Quantity.GAP not in first.quantities + second.quantities:
            if first.targets == second.targets:
                return replace(first, quantities=joined(first.quantities, second.quantities), unit=unit)
            if first.quantities == second.quantities:
                return replace(first, targets=first.targets + second.targets, unit=unit)
    raise refusal(text(clause.span), "It is a second question: ask one at a time.")


def _with_descriptions(plan: Plan | None, clauses: Sequence[Clause]) -> Plan:
    """The plan with every clause folded into the thing that it is about; a search for that thing if there is none."""
    own = plan.targets[0] if plan and plan.targets else None
    names_its_own = own is not None and not any(_is_pronoun(target) for target in own.walk())
    focus = own if own and names_its_own else _first_named(clauses, plan)
    for clause in clauses:
        focus = _told(focus, clause)
    if plan is None:
        return Plan(Intent.FIND, (focus,))
    if names_its_own:
        return replace(plan, targets=(focus, *plan.targets[1:]))
    if (focus.noun or focus.kinds or plan.intent is Intent.FIND) and (about := _about(plan, focus)):
        return about
    raise refusal(text(clauses[0].span))


def _first_named(clauses: Sequence[Clause], plan: Plan | None) -> Target:
    """The bare noun of the thing described, to which the clauses then add their details."""
    group, pronoun = None, None
    for clause in clauses:
        meaning = clause.meaning
        if isinstance(meaning, Setting) and meaning.group and not pronoun:
            group = meaning.group
        elif isinstance(meaning, Statement):
            for mention in (meaning.subject, meaning.same_as):
                if mention and (
                    mention.kinds or mention.object_id or (mention.noun and not things.is_room(mention.noun))
                ):
                    if pronoun and mention.any_one and not meaning.same_as:
                        continue  # in "it is dark. there is a lamp on it", the lamp is not what "it" is
                    if not meaning.has_verb and not _could_be_a_thing(mention, clause):
                        raise refusal(text(clause.span))
                    is_fragment = not meaning.has_verb and len(clauses) == 1
                    keeps = mention.reference if is_fragment or mention.reference is Reference.OTHER else None
                    any_one = mention.any_one and (is_fragment or not mention.noun)
                    bare = Target(mention.noun, mention.kinds, reference=keeps, plural=mention.plural, any_one=any_one)
                    return replace(bare, object_id=mention.object_id)
            pronoun = pronoun or meaning.subject
    if group and group.noun and (pronoun or plan):
        return Target(group.noun, group.kinds)
    unread = [clause for clause in clauses if clause.meaning is None]
    if pronoun is None or unread:
        raise refusal(text((unread or clauses)[0].span))
    return Target(reference=pronoun.reference, plural=pronoun.plural, any_one=pronoun.any_one)


def _could_be_a_thing(mention: Target, clause: Clause) -> bool:
    """A phrase with no verb and no article is a search only if something in it says so: "hello world" is not."""
    first = clause.span[0].text
    if first in lexicon.DETERMINERS or lexicon.ordinal(first) or mention.kinds or mention.object_id:
        return True
    if sum(is_unknown(token.text) or not token.text.isascii() for token in clause.span) > 1 and len(clause.span) <= 5:
        return False
    is_verb = first in _COMMANDS or (lexicon.verb_lemma(first) == first and "NOUN" not in lexicon.lemmas(first))
    if is_verb and not (mention.noun in things.EVERYDAY and mention.noun.startswith(first)):
        return False
    return things.head(mention.noun) in things.EVERYDAY or bool(mention.colors or mention.constraints or mention.rank)


_COMMANDS = things.name_set("""open close shut clean empty move push pull turn wash drop throw put stop start paint
    break cut fill fold lock unlock play call make remove delete wipe pour follow press looking entering distance
    gap""")


def _told(focus: Target, clause: Clause) -> Target:
    meaning, words = clause.meaning, text(clause.span)
    if isinstance(meaning, Setting) and not meaning.moves_viewer and meaning.group and _same_kind(meaning.group, focus):
        return described(focus, detail_of(replace(meaning.group, unchecked=()), words))
    if not isinstance(meaning, Statement):
        return described(focus, unchecked(clause.span))
    subject, other = meaning.subject, meaning.same_as
    introduces = subject.noun == focus.noun and subject.kinds == focus.kinds and detail_of(focus, "") == Detail()
    if introduces or _corefers(subject, focus):
        detail = detail_of(subject, words) + meaning.detail
        if other:
            is_same = not other.noun or _same_kind(other, focus)
            detail += detail_of(other, words) if is_same else unchecked(clause.span)
        # A second "it", as in "it has papers near its base", is the focus again, which no constraint can name.
        is_circular = focus.noun and any(map(_is_pronoun, described(Target(), detail).walk()))
        return described(focus, unchecked(clause.span) if is_circular and meaning.has_verb else detail)
    # "There is a lamp on it" says of the focus that it holds a lamp.
    neighbour = described(subject, meaning.detail)
    for constraint in neighbour.constraints:
        anchor = constraint.anchors[0]
        is_focus = _corefers(anchor, focus) and not anchor.constraints
        if is_focus and constraint.relation in CONVERSE and not constraint.negated and not other:
            rest = replace(neighbour, constraints=tuple(c for c in neighbour.constraints if c is not constraint))
            if not any(_is_pronoun(target) or things.is_room(target.noun) for target in rest.walk()):
                return described(focus, related(CONVERSE[constraint.relation], rest))
    return described(focus, unchecked(clause.span))
