"""A chart parser for weighted grammars: the cheapest reading of every span, built with its meaning.

A rule's pattern is made of `words`, `Symbols`, `(one | another)` and `[optional]` parts. `Symbol:name` hands the
symbol's meaning to the rule's action as `name`, and `~2` after a word or symbol adds to the cost. Rules compile to one
transition network per symbol, searched from the top with memory, so the work is at most cubic in the length.
Every symbol takes at least one word, and none may begin with itself.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from ground3d_ros.language.plan import NotUnderstoodError

MAX_STEPS = 150_000
MAX_DEPTH = 160  # symbols within symbols, about six to a nested phrase; well inside Python's own limit


@dataclass(frozen=True)
class Token:
    text: str
    readings: Mapping[str, float]  # the words it may stand for, and the cost of each
    after_pause: bool = False  # a comma, dash or bracket precedes it


class Reading(NamedTuple):
    cost: float
    meaning: Any


Action = TypeVar("Action", bound=Callable[..., Any])
Scanner = Callable[[Sequence[Token], int], Iterable[tuple[int, Reading]]]


@dataclass(frozen=True)
class _Rule:
    action: Callable[..., Any]
    cost: float
    wants_span: bool


@dataclass(eq=False)
class _State:
    """The place just after one word or symbol of a pattern."""

    label: str = ""
    capture: str = ""
    cost: float = 0.0
    by_word: dict[str, list["_State"]] = field(default_factory=dict)
    by_symbol: dict[str, list["_State"]] = field(default_factory=dict)
    completes: _Rule | None = None

    def lead_to(self, states: list["_State"]) -> None:
        for state in states:
            (self.by_symbol if state.label[0].isupper() else self.by_word).setdefault(state.label, []).append(state)


class _Fragment(NamedTuple):
    first: list[_State]
    last: list[_State]
    optional: bool


class Grammar:
    def __init__(self) -> None:
        self.starts: dict[str, _State] = defaultdict(_State)
        self.scanners: dict[str, Scanner] = {}
        self.words: set[str] = set()

    def rule(self, symbol: str, *patterns: str, cost: float = 0.0) -> Callable[[Action], Action]:
        """Declare an action. It returns a meaning, a `Reading` to add to the cost, or None to reject the words.

        An action with a parameter `span` is also given its tokens.
        """

        def declare(action: Action) -> Action:
            rule = _Rule(action, cost, "span" in inspect.signature(action).parameters)
            for pattern in patterns:
                pieces = re.findall(r"[()\[\]|]|[^\s()\[\]|]+", pattern)[::-1]
                whole = self._choice(pieces)
                if pieces or whole.optional:
                    raise ValueError(f"The pattern {pattern!r} is unbalanced or can be empty.")
                self.starts[symbol].lead_to(whole.first)
                for state in whole.last:
                    state.completes = rule
            return action

        return declare

    def define(self, symbol: str, pattern: str, meaning: Any = True, cost: float = 0.0) -> None:
        """Declare wordings that all mean the same."""
        self.rule(symbol, pattern, cost=cost)(lambda: meaning)

    def scanner(self, symbol: str) -> Callable[[Scanner], Scanner]:
        """Declare a symbol that code reads: given a start, it yields each possible end with its reading."""
        return lambda scan: self.scanners.setdefault(symbol, scan)

    def _choice(self, pieces: list[str]) -> _Fragment:
        options = [self._sequence(pieces)]
        while pieces and pieces[-1] == "|":
            pieces.pop()
            options.append(self._sequence(pieces))
        return _Fragment(
            [state for option in options for state in option.first],
            [state for option in options for state in option.last],
            any(option.optional for option in options),
        )

    def _sequence(self, pieces: list[str]) -> _Fragment:
        whole = _Fragment([], [], True)
        while pieces and pieces[-1] not in ")]|":
            part = self._part(pieces)
            for state in whole.last:
                state.lead_to(part.first)
            whole = _Fragment(
                whole.first + part.first if whole.optional else whole.first,
                part.last + whole.last if part.optional else part.last,
                whole.optional and part.optional,
            )
        return whole

    def _part(self, pieces: list[str]) -> _Fragment:
        piece = pieces.pop()
        if piece in "([":
            group = self._choice(pieces)
            pieces.pop()
            return group._replace(optional=group.optional or piece == "[")
        piece, _, cost = piece.partition("~")
        label, _, capture = piece.partition(":")
        if not label[0].isupper():
            self.words.add(label)
        state = _State(label, capture, float(cost or 0))
        return _Fragment([state], [state], False)


class Chart:
    def __init__(self, grammar: Grammar, tokens: Sequence[Token]) -> None:
        self.tokens = tokens
        self._grammar = grammar
        self._found: dict[tuple[str, int], dict[int, Reading]] = {}
        self._steps = 0
        self._depth = 0

    def readings(self, symbol: str, start: int) -> dict[int, Reading]:
        """For each place where `symbol` can end, its cheapest reading from `start`."""
        found = self._found.get((symbol, start))
        if found is None:
            if start == len(self.tokens):
                found = {}
            elif scan := self._grammar.scanners.get(symbol):
                found = dict(scan(self.tokens, start))
            else:
                self._depth += 1
                found = self._search(self._grammar.starts[symbol], start)
                self._depth -= 1
            self._found[symbol, start] = found
        return found

    def _search(self, entry: _State, start: int) -> dict[int, Reading]:
        found: dict[int, Reading] = {}
        agenda: dict[int, dict[_State, tuple[float, dict[str, Any]]]] = {start: {entry: (0.0, {})}}

        def advance(states: list[_State], end: int, cost: float, captured: dict[str, Any], meaning: Any) -> None:
            waiting = agenda.setdefault(end, {})
            self._steps += len(states)
            for state in states:
                total = cost + state.cost
                if state not in waiting or total < waiting[state][0]:
                    waiting[state] = total, {**captured, state.capture: meaning} if state.capture else captured

        while agenda:
            if self._steps > MAX_STEPS or self._depth > MAX_DEPTH:
                raise NotUnderstoodError("The question is too involved to read. Ask it in shorter sentences.")
            place = min(agenda)
            words = self.tokens[place].readings if place < len(self.tokens) else None
            for state, (cost, captured) in agenda.pop(place).items():
                if state.completes:
                    self._complete(state.completes, start, place, cost, captured, found)
                if words is None:
                    continue
                for word, repair in words.items():
                    if word in state.by_word:
                        advance(state.by_word[word], place + 1, cost + repair, captured, word)
                for symbol, states in state.by_symbol.items():
                    for end, reading in self.readings(symbol, place).items():
                        advance(states, end, cost + reading.cost, captured, reading.meaning)
        return found

    def _complete(
        self, rule: _Rule, start: int, end: int, cost: float, captured: dict[str, Any], found: dict[int, Reading]
    ) -> None:
        cost += rule.cost
        if end in found and found[end].cost <= cost:
            return
        meaning = rule.action(**captured, span=self.tokens[start:end]) if rule.wants_span else rule.action(**captured)
        if isinstance(meaning, Reading):
            cost, meaning = cost + meaning.cost, meaning.meaning
        if meaning is not None and (end not in found or cost < found[end].cost):
            found[end] = Reading(cost, meaning)
