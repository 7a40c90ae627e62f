"""The particulars of a statement. The judge can overlook a changed digit or name, so we compare them too."""

import re
from dataclasses import dataclass
from functools import lru_cache

from mossbook.text.calendar import COUNTS, MONTHS, WEEKDAYS
from mossbook.text.language import english_share
from mossbook.text.terms import identifiers, terms

LONGEST_STATEMENT = 600  # characters; in a longer text the judge misses what differs

_TOKEN = re.compile(r"\d++(?:[.,:]\d++)*+|[^\W\d_]++(?:['’][^\W\d_]++)?|[^\w\s]")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_QUOTED = re.compile(r"`([^`]{1,80})`|\"([^\"]{1,80})\"|“([^”]{1,80})”|(?<!\w)['‘]([^'’]{1,80})['’](?!\w)")
_FLAG_OR_SIGNED = re.compile(r"(?<![\w-])(?:--?[^\W\d][\w-]*+|[-+−]\d)")
_SIGNS = frozenset("$€£¥%<>=≤≥≠+*&|~^#°")
_NUMBERS = {word: str(number) for word, number in COUNTS.items() if word not in ("a", "an", "one")}
_NUMBERS |= {"zero": "0", "twice": "2", "forty": "40", "fifty": "50", "seventy": "70", "eighty": "80"}


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def stem_set(listed: str) -> frozenset[str]:
    return frozenset(terms(listed))


_NEGATIONS = word_set("not no never none nobody nothing nowhere neither nor without cannot")
_MEASURES = stem_set(
    "first second third fourth fifth sixth seventh eighth ninth tenth half quarter dozen hundred thousand "
    "million billion sixteen seventeen eighteen nineteen millisecond ms minute hour day week month year pm "
    "kb mb gb tb mg kg ml cm mm km mile metre meter inch today yesterday tomorrow tonight last next"
)
_CALENDAR = {stem: name[:3] for name in (*MONTHS, *WEEKDAYS) for stem in terms(name)}
# Pairs that the judge often reads as one, since they are small words in an otherwise equal sentence.
_OPPOSITES = [
    (word_set(one), word_set(other))
    for one, other in (
        ("before until", "after since"),
        ("least minimum min above over more", "most maximum max below under less fewer"),
        ("must always required", "may can might sometimes optional"),
        ("all every", "some"),
        ("and", "or"),
        ("on", "off"),
        ("up", "down"),
        ("he his him", "she her"),
    )
]


@dataclass(frozen=True, slots=True)
class Statement:
    words: tuple[str, ...]  # in lower case, with punctuation
    stems: tuple[str, ...]  # one for each word; empty for a stop word or punctuation
    numbers: tuple[str, ...]
    names: tuple[str, ...]  # stems, in order
    exact: frozenset[str]  # what must be spelled alike: identifiers, options, signs, dates and units
    quoted: tuple[str, ...]
    negations: int


def is_judgeable(text: str) -> bool:
    return len(text) <= LONGEST_STATEMENT and english_share(text) > 0.9


@lru_cache(maxsize=4_096)
def statement(text: str) -> Statement:
    tokens = _TOKEN.findall(text)
    words = tuple(token.casefold().replace("’", "'") for token in tokens)
    stems = tuple(map(_stem, tokens))
    after_a_stop = [True, *(token in ".!?:" for token in tokens)]
    is_name = (
        token[0].isupper() and (not opens or not token[1:].islower())
        for token, opens in zip(tokens, after_a_stop, strict=False)
    )
    return Statement(
        words=words,
        stems=stems,
        numbers=tuple(stem for stem in stems if stem[:1].isdigit()),
        names=tuple(stem for stem, named in zip(stems, is_name, strict=True) if named and stem),
        exact=frozenset(
            [*identifiers(f"{text} x"), *_FLAG_OR_SIGNED.findall(text), *_SIGNS.intersection(words)]
            + [_CALENDAR.get(stem, stem) for stem in stems if stem in _CALENDAR or stem in _MEASURES]
        ),
        quoted=tuple("".join(parts) for parts in _QUOTED.findall(text)),
        negations=sum(word in _NEGATIONS or word.endswith("n't") for word in words),
    )


def is_calendar(stem: str) -> bool:
    return stem in _CALENDAR


def _stem(token: str) -> str:
    word = token.casefold()
    if word[0].isdigit():
        return _THOUSANDS.sub("", word)
    is_acronym = len(token) > 1 and token.isupper() and word not in _NEGATIONS  # "IT" is no stop word
    return _NUMBERS.get(word) or next(iter(terms(word)), word if is_acronym else "")


def may_be_same(one: str, other: str) -> bool:
    """False when a number, name, date, identifier or "not" tells them apart, whatever the judge says."""
    first, second = statement(one), statement(other)
    return (
        (first.numbers, first.exact, first.negations) == (second.numbers, second.exact, second.negations)
        and all(each in other for each in first.quoted)
        and all(each in one for each in second.quoted)
        and _same_names(first, second)
        and not _opposed(first, second)
        and not _opposed(second, first)
    )


def _same_names(first: Statement, second: Statement) -> bool:
    names = {*first.names, *second.names}
    if not all(_mentions(first, name) and _mentions(second, name) for name in names):
        return False
    openers = first.stems[:1] + second.stems[:1]  # a name here has the capital of any first word
    if all(openers) and openers[0] not in second.stems and openers[-1] not in first.stems:
        return False
    # "Ana owes Ben" is not "Ben owes Ana".
    orders = [[stem for stem in dict.fromkeys(each.stems) if stem in names] for each in (first, second)]
    return orders[0] == orders[1] or sorted(first.words) != sorted(second.words)


def _mentions(statement: Statement, name: str) -> bool:
    """In full, or as the word that two letters abbreviate."""
    if name in statement.stems:
        return True
    longer = (word for word in statement.words if len(word) > 5)
    return len(name) == 2 and any(word[0] == name[0] and name[1] in word[1:] for word in longer)


def _opposed(first: Statement, second: Statement) -> bool:
    own, others = set(first.words) - set(second.words), set(second.words) - set(first.words)
    return any(own & one and others & other for one, other in _OPPOSITES)
