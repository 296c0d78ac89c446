"""Question in, plan out."""

import re
from collections.abc import Iterator, Sequence

from lemminflect import getAllLemmas

from ground3d_ros.language.chart import Chart, Grammar, Reading, Token
from ground3d_ros.language.plan import Constraint, Intent, NotUnderstoodError, Plan, Rank, Relation, Target
from ground3d_ros.types import Quantity

grammar = Grammar()
for _quantity, _adjective in (("height", "tall"), ("width", "wide"), ("length", "long"), ("depth", "deep")):
    grammar.define("Size", f"how {_adjective} is | what is the {_quantity} of", (Quantity(_quantity),))
grammar.define("Size", "how big is", ())
grammar.rule("Thing", "the Name:name")(lambda name: Target(name))
grammar.rule("Thing", "(a | an) Name:name")(lambda name: Target(name, any_one=True))
grammar.rule("Ask", "(where (is | are) | segment | find | show [me]) Thing:a")(lambda a: Plan(Intent.FIND, (a,)))
grammar.rule("Ask", "Size:size Thing:a")(lambda size, a: Plan(Intent.MEASURE, (a,), size))
grammar.rule("Ask", "(is there | can you see) Thing:a [here]")(lambda a: Plan(Intent.EXISTS, (a,)))
grammar.rule("Ask", "how far is Thing:a from Thing:b", "what is the (gap | distance) between Thing:a and Thing:b")(
    lambda a, b: Plan(Intent.MEASURE, (a, b), (Quantity.GAP,))
)
grammar.rule("Ask", "is Thing:a [to the] left of Thing:b")(
    lambda a, b: Plan(Intent.VERIFY, (a,), constraint=Constraint(Relation.LEFT_OF, (b,)))
)
grammar.rule("Ask", "is Thing:a closer to the camera than Thing:b")(
    lambda a, b: Plan(Intent.COMPARE, (a, b), rank=Rank(Quantity.DISTANCE))
)


@grammar.scanner("Name")
def _names(tokens: Sequence[Token], start: int) -> Iterator[tuple[int, Reading]]:
    for end in range(start + 1, min(start + 4, len(tokens)) + 1):
        if tokens[end - 1].text in ("the", "here", "to", "of", "on", "and"):
            return
        *first, head = (token.text for token in tokens[start:end])
        lemmas = getAllLemmas(head).get("NOUN", (head,))
        yield end, Reading(0.0, " ".join([*first, head if head in lemmas else lemmas[0]]))


def load() -> None:
    """Read the word lists, which the first question would otherwise wait for."""
    getAllLemmas("chair")


def parse(question: str) -> Plan:
    tokens = [Token(word, {word: 0.0}) for word in re.findall(r"\w+", question.lower())]
    reading = Chart(grammar, tokens).readings("Ask", 0).get(len(tokens))
    if reading is None:
        raise NotUnderstoodError(f"I did not understand {question!r}.")
    plan: Plan = reading.meaning
    return plan
