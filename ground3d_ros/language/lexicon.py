"""What a word can be: closed classes by list, open ones from a dictionary, and nouns by default."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from lemminflect import getAllLemmas

from ground3d_ros.language.chart import Reading, Token
from ground3d_ros.language.plan import COLORS, Target
from ground3d_ros.language.things import (
    CLASSES,
    EVERYDAY,
    EVERYDAY_WORDS,
    KNOWN_WORDS,
    MAX_KINDS,
    is_abstract,
    name_set,
    names,
)

MAX_COMPOUND_WORDS = 4

NUMBERS = dict(enumerate(names("one two three four five six seven eight nine ten eleven twelve"), 1))
NUMBER_WORDS = {word: float(number) for number, word in NUMBERS.items()} | {
    word: 10.0 * tens for tens, word in enumerate(names("twenty thirty forty fifty sixty seventy eighty ninety"), 2)
}
NUMBER_WORDS |= {"fifteen": 15.0, "hundred": 100.0}
ORDINALS = names("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth")
COLOR_WORDS = {color: color for color in COLORS} | {
    shade: color
    for color, shades in {
        "red": "reddish maroon burgundy crimson scarlet",
        "yellow": "yellowish gold golden",
        "green": "greenish teal",
        "blue": "bluish blueish navy turquoise cyan",
        "purple": "violet lavender lilac",
        "pink": "pinkish magenta",
        "brown": "brownish bronze",
        "beige": "tan cream khaki ivory",
        "white": "whitish",
        "grey": "gray grayish greyish silver charcoal",
    }.items()
    for shade in names(shades)
}
MATERIALS = name_set("""wood wooden metal metallic plastic glass leather steel stainless ceramic cardboard fabric
    marble wicker rubber aluminum aluminium porcelain concrete stone granite chrome brass velvet mesh""")
# Words for looks that the dictionary also knows as nouns or verbs, or not at all.
LOOKS = MATERIALS | name_set("""big large small little tiny huge mini giant medium tall short long wide narrow thin
    thick deep shallow low high flat round square oval rectangular circular cylindrical triangular curved open closed
    shut empty full clean dirty dark bright pale light clear transparent shiny soft hard old new plain striped
    colorful colourful broken upright double single slim skinny broad comfy fluffy standard modern lit bent worn
    torn""")
POSTURES = name_set("""sit stand lie lay hang rest lean place locate position situate mount set put tuck push pull
    attach affix fasten seat install keep store find park stack prop center centre arrange display stick fix build
    leave""")
DETERMINERS = name_set("the a an this that these those my your our its their his her some any all every each both")
PREPOSITIONS = name_set("""in on at to of by from with without for into onto inside within under underneath beneath
    below above over behind beside besides between near next against along alongside across opposite around atop
    toward towards among amongst through off out up down past beyond outside like as than about upon except""")
AUXILIARIES = name_set("is are was were be been being am do does did has have had can could would will should may must")
QUESTION_WORDS = name_set("what which where how why who whom whose when whether")
PRONOUNS = name_set("i me you we us it they them he she him itself myself yourself themselves there here")
CONJUNCTIONS = name_set("and or but then so if because while though although unless not no nor also too")
CLOSED = (
    DETERMINERS
    | PREPOSITIONS
    | AUXILIARIES
    | QUESTION_WORDS
    | PRONOUNS
    | CONJUNCTIONS
    | frozenset(NUMBER_WORDS)
    | frozenset(ORDINALS)
    | name_set("""left right leftmost rightmost ones other others another thing things object objects item items stuff
    something anything everything nothing somewhere anywhere someone anyone anybody somebody many several much more
    most less least very far close away apart nearby adjacent closer closest nearer nearest farther farthest further
    furthest only same enough facing touching having visible present ahead fit fits yes ok okay hello hi hey thanks
    thank now again either neither relative compared correct last else used made seen leftward rightward 's .""")
)


@lru_cache(maxsize=4096)
def lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """By part of speech. Empty for a word that the dictionary lacks."""
    found: dict[str, tuple[str, ...]] = getAllLemmas(word)
    return found


def ordinal(word: str) -> int:
    """2 for "second" and "2nd"; 0 for any other kind of word."""
    if word in ORDINALS:
        return ORDINALS.index(word) + 1
    return int(word[:-2]) if re.fullmatch("[0-9]{1,3}(st|nd|rd|th)", word) else 0


def verb_lemma(word: str) -> str:
    return lemmas(word).get("VERB", ("",))[0]


def is_participle(word: str) -> bool:
    return verb_lemma(word) not in ("", word) and not word.endswith("s")


def is_comparative(word: str) -> bool:
    return word.endswith(("er", "est")) and word not in lemmas(word).get("ADJ", (word,)) and word not in EVERYDAY_WORDS


def is_adjective(word: str) -> bool:
    """Whether the word describes a look. "Heaviest" does not: it asks for an order that no camera gives."""
    if word in CLOSED or word in COLOR_WORDS or is_comparative(word):
        return False
    kinds = lemmas(word)
    if word in LOOKS:
        return True
    if word in EVERYDAY or "NOUN" in kinds:
        return False
    return "ADJ" in kinds or (is_participle(word) and word.endswith(("ed", "en")))


def can_modify(word: str) -> bool:
    """Whether the word could stand among adjectives, as "cloth" does in "a cloth brown couch"."""
    kinds = lemmas(word)
    if word in CLOSED or ordinal(word) or not word[0].isalnum() or is_comparative(word) or singular(word) != word:
        return False
    return not kinds or "NOUN" in kinds or "ADJ" in kinds or is_participle(word)


@lru_cache(maxsize=4096)
def singular(word: str) -> str:
    if word in EVERYDAY:
        return word
    if word in ("people", "persons"):
        return "person"
    if nouns := lemmas(word).get("NOUN"):
        others = [noun for noun in nouns if noun != word]
        return next((noun for noun in others if noun in EVERYDAY_WORDS), word if word in nouns else nouns[0])
    for stem_length in range(2, len(word) - 3):  # "bookshelves" inflects as "shelves" does
        ending = word[stem_length:]
        if singular_ending := next((n for n in lemmas(ending).get("NOUN", ()) if n in EVERYDAY_WORDS), ""):
            return word[:stem_length] + singular_ending
    if word.endswith(("sses", "xes", "ches", "shes")):
        return word[:-2]
    return word[:-1] if word.endswith("s") and len(word) > 2 and not word.endswith(("ss", "us", "is")) else word


def spelt(token: Token) -> str:
    """The token as a noun: its own letters, unless they are a plain slip for an everyday word."""
    return next(iter(token.readings))


@lru_cache(maxsize=4096)
def _noun_cost(word: str, first: bool, last: bool) -> float | None:
    """How unlikely the word is at this place in a compound; None if it cannot stand there."""
    kinds, base = lemmas(word), singular(word)
    if word == "can":
        return 0.4 if last else 2.0
    if word in CLOSED or ordinal(word) or not any(letter.isalpha() for letter in word):
        return None
    if is_comparative(word):  # "the lighter", "the towel warmer"
        return 3.0 if last and word.endswith("er") and "NOUN" in kinds else None
    is_look = word in LOOKS or word in COLOR_WORDS
    if base in EVERYDAY or (base in EVERYDAY_WORDS and not is_look and not is_participle(word)):
        return 0.1 + (not last) * (1.0 * is_look + 2.0 * (base != word))
    if is_look:
        if first and last:
            return 4.0 if word in MATERIALS or word == "square" else None
        return None if first or last else 2.5
    if not last and word.endswith("ing") and "VERB" in kinds:
        return 1.0 if first else 3.0
    if kinds and "NOUN" not in kinds:
        if last:  # the dictionary lacks some nouns that it has as verbs or adjectives: "the whisk", "the portable"
            return 5.0 if first and (word.endswith("ing") or not is_participle(word)) else None
        return 3.5 if verb_lemma(word) == word or is_adjective(word) else None
    if not first and is_participle(word) and word.endswith(("ing", "ed")):
        return 6.0
    return 0.8 + 2.0 * (not first and "VERB" in kinds) + 2.0 * (not last and base != word)


def scan_names(tokens: Sequence[Token], start: int) -> Iterator[tuple[int, Reading]]:
    """Every noun or compound that begins at `start`."""
    words: list[str] = []
    for end, token in enumerate(tokens[start : start + MAX_COMPOUND_WORDS], start + 1):
        if words and token.after_pause:
            return
        words.append(spelt(token))
        if words[-1] == "can" and len(words) > 1 and _is_modal(words[-2], tokens[end : end + 1]):
            return
        noun = " ".join([*words[:-1], singular(words[-1])])
        if " ".join(words) in EVERYDAY:
            noun = " ".join(words)
        if not is_abstract(noun) and (cost := _compound_cost(words, noun)) is not None:
            # Letters that are nearly a word of the grammar are more likely that word.
            cost += 2.0 * sum(len(part.readings) > 1 and spelt(part) not in KNOWN_WORDS for part in tokens[start:end])
            cost += sum(part.readings[spelt(part)] for part in tokens[start:end])
            kinds = CLASSES.get(noun, ())[:MAX_KINDS]
            yield end, Reading(cost, Target(noun, kinds, plural=noun != " ".join(words)))


def _is_modal(before: str, after: Sequence[Token]) -> bool:
    """Whether a "can" is the verb of "people can sit" and not the tin of "soup can"."""
    return singular(before) != before and any(verb_lemma(token.text) == token.text for token in after)


def _compound_cost(words: list[str], noun: str) -> float | None:
    if len(words) > 1 and noun in EVERYDAY:
        return 0.0
    known_start = next((n for n in (3, 2) if n < len(words) and " ".join(words[:n]) in EVERYDAY), 0)
    total = 0.0
    for place in range(known_start, len(words)):
        first, last = place == 0, place == len(words) - 1
        if words[place] in ("it", "up") and not (first or last) and singular(words[-1]) in EVERYDAY:
            total += 3.0  # "pop up toaster"
            continue
        cost = _noun_cost(words[place], first, last)
        if cost is None:
            return None
        total += cost
    return total
