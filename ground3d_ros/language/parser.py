"""Question in, plan out."""

from ground3d_ros.language.chart import Chart
from ground3d_ros.language.clauses import split
from ground3d_ros.language.details import text
from ground3d_ros.language.discourse import combine
from ground3d_ros.language.plan import NotUnderstoodError, Plan
from ground3d_ros.language.rules import grammar
from ground3d_ros.language.tokens import tokenize

MAX_CHARS = 1000
MAX_TOKENS = 120
MAX_TARGETS = 16


def load() -> None:
    """Read the word lists, which the first question would otherwise wait for. They come with their packages."""
    parse("where is the chair?")


def parse(question: str) -> Plan:
    """The plan for one English question, command or description. Raises NotUnderstoodError naming the words."""
    if len(question) > MAX_CHARS or len(tokens := tokenize(question)) > MAX_TOKENS:
        raise NotUnderstoodError(f"The question is too long: keep to {MAX_TOKENS} words and {MAX_CHARS} characters.")
    if not tokens:
        raise NotUnderstoodError("The question has no words in it.")
    plan = combine(split(Chart(grammar, tokens)), text(tokens))
    if sum(1 for _ in plan.walk()) > MAX_TARGETS:
        raise NotUnderstoodError(f"The question speaks of more than {MAX_TARGETS} things. Ask about fewer.")
    return plan
