import pytest

from ground3d_ros.language.chart import Chart, Grammar, Reading, Token
from ground3d_ros.language.rules import grammar


def best(rules, symbol, text):
    tokens = [Token(word, {word: 0.0}) for word in text.split()]
    return Chart(rules, tokens).readings(symbol, 0).get(len(tokens))


def test_the_cheapest_reading_wins_and_costs_add_up():
    rules = Grammar()
    rules.define("Word", "a | b~2", "word", cost=1.0)
    rules.rule("Pair", "Word:first [and] Word")(lambda first: Reading(0.5, first))
    rules.define("Pair", "a b", "idiom", cost=3.0)
    assert best(rules, "Pair", "a and b") == Reading(4.5, "word")
    assert best(rules, "Pair", "a b") == Reading(3.0, "idiom")
    assert best(rules, "Pair", "a and") is None


def test_a_rejected_reading_gives_way_to_a_dearer_one():
    rules = Grammar()
    rules.rule("Word", "a")(lambda: None)
    rules.define("Word", "a", "dear", cost=9.0)
    assert best(rules, "Word", "a") == Reading(9.0, "dear")


@pytest.mark.parametrize("pattern", ["[a]", "a ) b"])
def test_a_faulty_pattern_is_refused_when_declared(pattern):
    with pytest.raises(ValueError, match="pattern"):
        Grammar().define("Word", pattern)


def test_every_symbol_is_both_defined_and_used():
    seen, waiting, used = set(), list(grammar.starts.values()), {"Clause"}
    while waiting:
        state = waiting.pop()
        if state not in seen:
            seen.add(state)
            used |= set(state.by_symbol)
            waiting += [after for states in (*state.by_word.values(), *state.by_symbol.values()) for after in states]
    assert used == set(grammar.starts) | set(grammar.scanners)
