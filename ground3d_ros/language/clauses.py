"""Cutting a text into the clauses that the grammar reads, and the stretches that it cannot."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ground3d_ros.language.chart import Chart
from ground3d_ros.language.details import ONE, Span
from ground3d_ros.language.lexicon import AUXILIARIES, DETERMINERS, LOOKS, PRONOUNS, verb_lemma
from ground3d_ros.language.plan import Plan
from ground3d_ros.language.rules.statements import Aside, Setting, Statement
from ground3d_ros.language.things import EVERYDAY, is_abstract

UNREAD_COST = 4.0
UNREAD_WORD_COST = 1.6
RUN_ON_COST = 1.5  # of a clause that begins with no mark or conjunction before it
_JOINTS = ("and", "but", "then")


@dataclass(frozen=True)
class Clause:
    meaning: Plan | Statement | Setting | Aside | None  # None for words that no rule reads
    span: Span
    runs_on: bool  # no full stop or comma parts it from the clause before
    is_asked: bool  # its sentence ends in a question mark


class _Path(NamedTuple):
    cost: float
    clauses: tuple[Clause, ...]


def split(chart: Chart) -> tuple[Clause, ...]:
    """The cheapest clauses that cover every token."""
    tokens = chart.tokens
    paths = {0: _Path(0.0, ())}
    for start in range(len(tokens)):
        if start in paths:
            for end, cost, clause in _steps(chart, start, paths[start].clauses):
                total = paths[start].cost + cost
                if end not in paths or total < paths[end].cost:
                    paths[end] = _Path(total, paths[start].clauses + ((clause,) if clause else ()))
    return paths[len(tokens)].clauses


def _steps(chart: Chart, start: int, before: tuple[Clause, ...]) -> Iterator[tuple[int, float, Clause | None]]:
    tokens = chart.tokens
    if "." in tokens[start].readings:
        yield start + 1, 0.0, None
        return
    if tokens[start].text in _JOINTS:
        yield start + 1, 0.5, None
    stop = next((place for place in range(start, len(tokens)) if "." in tokens[place].readings), len(tokens))
    is_asked = stop < len(tokens) and tokens[stop].text == "?"
    starts_sentence = not before or "." in tokens[start - 1].readings
    runs_on = not (starts_sentence or tokens[start].after_pause)
    previous = before[-1].meaning if before else None
    is_set_off = not runs_on or isinstance(previous, Aside | Setting)
    is_describing = not (is_asked or starts_sentence or isinstance(previous, Plan | Aside | Setting))
    goes_on_describing = is_describing and not _opens_a_request(tokens[start : start + 3])
    for end, (cost, meaning) in chart.readings("Clause", start).items():
        if isinstance(meaning, Plan) and goes_on_describing:
            continue
        if not is_set_off and not isinstance(meaning, Aside):
            if isinstance(meaning, Statement) and not meaning.has_verb and meaning.subject != ONE:
                continue  # a noun in the middle of a sentence is no new subject
            cost += RUN_ON_COST * (tokens[start - 1].text not in _JOINTS)
        if isinstance(meaning, Plan) and meaning.follows_up and not all(isinstance(c.meaning, Aside) for c in before):
            continue
        yield end, cost, Clause(meaning, tokens[start:end], runs_on, is_asked)
    cuts_a_name = runs_on and (tokens[start].text in EVERYDAY or tokens[start].text in LOOKS)
    for end in range(start + 1, stop + 1):
        # Words that are given up run to a mark, a conjunction or a new subject, so no phrase is read from its middle.
        if end == stop or tokens[end].after_pause or tokens[end].text in (*_JOINTS, "it", "its", "there"):
            cost = UNREAD_COST * (1 + cuts_a_name) + UNREAD_WORD_COST * (end - start)
            yield end, cost, Clause(None, tokens[start:end], runs_on, is_asked)


def _opens_a_request(span: Span) -> bool:
    """In "it is blue and is the one by the window", the second "is" opens no question."""
    first = span[0].text
    if first in ("what", "how") or (first == "where" and span[0].after_pause):
        return True
    is_command = first not in AUXILIARIES and verb_lemma(first) == first and not is_abstract(first)
    takes_an_object = any(token.text in DETERMINERS for token in span[1:])
    return any(token.text in PRONOUNS for token in span) or (is_command and takes_an_object)
