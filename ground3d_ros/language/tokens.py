"""Text as people type it, to tokens: case, punctuation, contractions and slips of the finger."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, lru_cache

from spellchecker import SpellChecker

from ground3d_ros.language.chart import Token
from ground3d_ros.language.lexicon import CLOSED, COLOR_WORDS, LOOKS, lemmas, singular, verb_lemma
from ground3d_ros.language.rules import grammar
from ground3d_ros.language.things import EVERYDAY_WORDS, KNOWN_WORDS, name_set

REPAIR_COST = 1.0
REAL_WORD_REPAIR_COST = 2.5
RARE_COUNT = 1000  # in the dictionary's corpus, where "mug" has 9,000
LISTED_ONLY_COUNT = 100
LONGEST_WORD = 24

_PIECES = re.compile(
    r"""(?P<number>\d*[.,]\d+|\d+)(?=(?:[cm]?m|in|ft|inch(?:es)?|feet|foot)?\b)
      | (?P<word>[^\W_]+(?:['-][^\W_]+){0,6}(?:(?<=s)')?)
      | (?P<stop>[.?!;]+)
      | (?P<pause>[,:()\[\]\u2013\u2014\n]|\s-+\s)
      | (?P<sign>[&<>=+*$%#@\\^|{}]|(?<!\w)-(?=\d))""",
    re.VERBOSE,
)
_CLITICS = {"s": "'s", "": "'s", "re": "are", "m": "am", "ve": "have", "d": "would", "ll": "will"}
_SHORTHAND = {
    short: full.split()
    for full, shorts in {
        "what is": "whats wats",
        "where is": "wheres",
        "there is": "theres",
        "that is": "thats",
        "how is": "hows",
        "i am": "im",
        "can not": "can't cant cannot",
        "will not": "won't",
        "do not": "dont",
        "does not": "doesnt",
        "is not": "isnt",
        "give me": "gimme",
        "want to": "wanna",
        "your": "ur",
        "and": "&",
        "between": "btw btwn",
        "something": "sth smth",
        "distance": "dist",
        "or": "vs versus",
        "i have": "ive",
        "thanks": "thx thanx ty",
    }.items()
    for short in shorts.split()
}
# They change the tone of a question and never its answer.
_FILLERS = name_set("""please pls plz kindly exactly precisely roughly approximately approx actually currently really
    just directly immediately quickly basically um uh umm er hmm slightly somewhat quite fairly also maybe perhaps
    possibly simply still already""")
# Real words that are commonly typed for another.
_CONFUSIONS = {
    "then": "than",
    "form": "from",
    "their": "there",
    "too": "to",
    "off": "of",
    "were": "where",
    "wear": "where",
    "witch": "which",
    "nest": "next",
    "closes": "closest",
    "closet": "closest",
    "fined": "find",
    "weather": "whether",
    "besides": "beside",
    "fare": "far",
    "u": "you",
    "ya": "you",
    "r": "are",
}
_ALIKE = (set("aeiouy"), set("cks"), set("szt"))
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, column + 0.4 * row) for row, keys in enumerate(_KEY_ROWS) for column, key in enumerate(keys)}


@cache
def dictionary() -> SpellChecker:
    return SpellChecker(distance=1)


@cache
def _grammar_words() -> frozenset[str]:
    return frozenset(grammar.words) | CLOSED | LOOKS | frozenset(COLOR_WORDS) | _FILLERS


def tokenize(text: str) -> list[Token]:
    text = unicodedata.normalize("NFKC", re.sub("[\u2018\u2019`\u00b4]", "'", text)).casefold()
    text = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    text = re.sub(r"\b(\d+)'(?!s)", r"\1 ft ", re.sub(r'\b(\d+)["\u201d]', r"\1 inches ", text))
    tokens: list[Token] = []
    paused = False
    for piece in _PIECES.finditer(re.sub(r"\(e?s\)", "", text)):
        if piece["pause"]:
            paused = True
        elif piece["stop"]:
            if tokens and "." not in tokens[-1].readings:
                mark = "?" if "?" in piece[0] else "."
                tokens.append(Token(mark, {".": 0.0, mark: 0.0}))
            paused = False
        else:
            for word in _expand(piece[0]):
                if tokens and tokens[-1].text == "mind":  # "would you mind showing" asks as "show" does
                    word = verb_lemma(word) or word
                readings = _readings(word)
                if word not in _FILLERS and not (is_unknown(word) and _FILLERS.intersection(readings)):
                    tokens.append(Token(word, readings, paused))
                    paused = False
    return tokens


def _expand(word: str) -> list[str]:
    if word in _SHORTHAND:
        return _SHORTHAND[word]
    if word.endswith("n't"):
        return [word[:-3], "not"] if word[:-3] else ["not"]
    stem, apostrophe, clitic = word.rpartition("'")
    if apostrophe and clitic in _CLITICS:
        return [*_expand(stem), _CLITICS[clitic]]
    if "-" in word[1:]:
        parts = word.split("-")
        # Split, "post-it" would end at its pronoun, while "left-hand" and "mini-fridge" read as their words.
        is_name = not CLOSED.isdisjoint(parts) and not _grammar_words().issuperset(parts)
        return [word] if is_name else [piece for part in parts for piece in _expand(part)]
    if is_unknown(word) and len(_readings(word)) == 1:  # a missed space: "infront", "thechair"
        for cut in range(2, len(word) - 1):
            first, second = word[:cut], word[cut:]
            if first in CLOSED and (second in _grammar_words() or (first == "the" and second in EVERYDAY_WORDS)):
                return [first, second]
    return [word]


def is_unknown(word: str) -> bool:
    return _may_be_slip(word) and word not in dictionary()


def _may_be_slip(word: str) -> bool:
    return (
        word.isascii()
        and word.isalpha()
        and 1 < len(word) <= LONGEST_WORD
        and word not in _grammar_words()
        and singular(word) not in EVERYDAY_WORDS
    )


@lru_cache(maxsize=4096)
def _readings(word: str) -> dict[str, float]:
    """The words that this one may stand for. The first is its reading as a noun."""
    if word == "'s":
        return {word: 0.0, "is": 0.1, "has": 1.0}
    if word in _CONFUSIONS:
        return {word: 0.0, _CONFUSIONS[word]: REAL_WORD_REPAIR_COST}
    count = dictionary()[word]
    if not _may_be_slip(word) or count >= RARE_COUNT or (count and lemmas(word)):
        return {word: 0.0}
    swaps = {word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(len(word) - 1)}
    slips = sorted(swaps | set(_slips(word)), key=lambda slip: (-dictionary()[slip], slip))
    if not count and len(word) >= 8:
        slips += get_close_matches(word, _long_words(word[0]), n=1, cutoff=0.84)
    cost = REAL_WORD_REPAIR_COST if count else REPAIR_COST
    readings = {word: 0.0} | {slip: cost for slip in slips if slip in _grammar_words()}
    # A noun that any dictionary knows is somebody's object, so only two swapped letters overrule the rarest.
    if len(word) >= 4 and count < LISTED_ONLY_COUNT and not lemmas(word):
        for slip in slips:
            if _is_everyday(slip) and (slip in swaps or (not count and slip[0] == word[0])):
                return {slip: REPAIR_COST} | readings
    return readings


def _is_everyday(word: str) -> bool:
    return word in KNOWN_WORDS or (word.endswith("s") and word[:-1] in EVERYDAY_WORDS and word in dictionary())


@cache
def _long_words(initial: str) -> list[str]:
    return sorted(word for word in _grammar_words() | EVERYDAY_WORDS if len(word) >= 8 and word[0] == initial)


def _slips(word: str) -> Iterator[str]:
    """What may have been meant, had one letter been missed, doubled, sounded out or hit beside its key."""
    for place in range(len(word) + 1):
        before, rest = word[:place], word[place:]
        for letter in _KEYS:
            yield before + letter + rest
            if rest and (_are_neighbours(letter, rest[0]) or any({letter, rest[0]} <= alike for alike in _ALIKE)):
                yield before + letter + rest[1:]
        if rest and (rest[0] in "eh" or any(_are_neighbours(rest[0], other) for other in before[-1:] + rest[1:2])):
            yield before + rest[1:]


def _are_neighbours(key: str, other: str) -> bool:
    return abs(_KEYS[key][0] - _KEYS[other][0]) <= 1 and abs(_KEYS[key][1] - _KEYS[other][1]) <= 1.05
