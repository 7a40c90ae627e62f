"""Which statements could be one, or could disagree, before the judge is asked.

The judge can overlook a changed digit or name, and takes almost any difference for a contradiction.
"""

import re
import unicodedata
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from mossbook.text.analyser import identifiers, keywords
from mossbook.text.dates import COUNTS, MONTHS, WEEKDAYS
from mossbook.text.language import english_share

LONGEST_STATEMENT = 600  # characters; in a longer text the judge misses what differs

_TOKEN = re.compile(r"\d++(?>[.,:]\d++)*+|[^\W\d_]++(?:['’][^\W\d_]++)?|[^\w\s]")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_QUOTED = re.compile(r"`([^`]{1,80})`|\"([^\"]{1,80})\"|“([^”]{1,80})”|(?<!\w)['‘]([^'’]{1,80})['’](?!\w)")
_FLAG_OR_SIGNED = re.compile(r"(?<![\w-])(?:--?[^\W\d][\w-]*+|[-+−]\d)")
_SIGNS = frozenset("$€£¥%<>=≤≥≠+*&|~^#°")
_NUMBERS = {word: str(number) for word, number in COUNTS.items() if word not in ("a", "an", "one")}
_NUMBERS |= {"zero": "0", "twice": "2", "forty": "40", "fifty": "50", "seventy": "70", "eighty": "80"}


Swap = tuple[slice, slice]

_SAME_RESPECT = 0.6  # closeness; below it, two plain statements mostly speak of different matters


def _word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def _stem_set(listed: str) -> frozenset[str]:
    return frozenset(keywords(listed))


_NEGATIONS = _word_set("not no never none nobody nothing nowhere neither nor without cannot")
_MEASURES = _stem_set(
    "first second third fourth fifth sixth seventh eighth ninth tenth half quarter dozen hundred thousand "
    "million billion sixteen seventeen eighteen nineteen millisecond ms minute hour day week month year pm "
    "kb mb gb tb mg kg ml cm mm km mile metre meter inch today yesterday tomorrow tonight last next"
)
_CALENDAR = {stem: name[:3] for name in (*MONTHS, *WEEKDAYS) for stem in keywords(name)}
# Pairs that the judge often reads as one, since they are small words in an otherwise equal sentence.
_OPPOSITES = [
    (_word_set(one), _word_set(other))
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
    return _NUMBERS.get(word) or next(iter(keywords(word)), word if is_acronym else "")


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


_HOW_OFTEN = _stem_set("always never sometimes usually often rarely")
_CHANGE = _word_set("now instead anymore longer switched moved changed replaced stopped quit")
_BEING = _word_set("is are was were be been am")
_PREPOSITIONS = _word_set("at in on of to with for about from by as via through")
_ARTICLES = _word_set("a an the")
_CHOOSING = _stem_set(
    "use prefer choose pick favour favor want drive rent run target default mean equal return"
)
# Verbs that hold of many things at once: liking one thing says nothing against liking another.
_MANY_VALUED = _stem_set(
    "like love enjoy dislike hate avoid fear admire miss value appreciate struggle suffer worry care "
    "know speak understand learn teach read write watch listen play practise practice collect own grow "
    "visit travel attend join volunteer contribute donate subscribe follow try buy eat drink cook take wear "
    "need require depend rely support accept handle parse provide offer sell expose include contain cover "
    "integrate import export emit produce generate publish show display list track monitor check validate "
    "allow block ban ignore exclude add fix remove implement improve review maintain mention"
)
_OPEN_ENDED = re.compile(
    r"\b(?:ha(?:s|ve) an?|(?:want|plan|hope|need|like)s? to|works? (?:with|on)|can|also)\b"
)
_STATES = _stem_set("interested skilled experienced worried excited keen scared concerned involved")


def may_conflict(one: str, other: str, closeness: float) -> bool:
    """Whether they could give one thing two values, rather than speak of two things or add to a list."""
    first, second = statement(one), statement(other)
    swaps = _swaps(first, second)
    is_denial = first.negations % 2 != second.negations % 2
    if swaps and _is_other_subject(first, second, swaps[0]):
        return not is_denial and len(swaps) == 1 and _is_sole_role(first, swaps[0][0])
    if is_denial and closeness < _SAME_RESPECT and len({*first.stems} & {*second.stems} - {""}) < 2:
        return False  # "never do this" beside "always do that"
    if is_denial or not _CHANGE.isdisjoint(set(first.words) ^ set(second.words)):
        return True
    has_particulars = first.numbers or first.names or second.numbers or second.names
    if len(swaps) > 1 or (closeness < _SAME_RESPECT and not has_particulars):
        return False
    return not swaps or not _adds_to_a_list(first, second, swaps[0])


def _swaps(first: Statement, second: Statement) -> list[Swap]:
    """The places where each has words of substance that the other has nowhere."""
    keys = [
        [stem or word for stem, word in zip(each.stems, each.words, strict=True)] for each in (first, second)
    ]
    blocks = SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes()
    spans: list[Swap] = []
    for kind, start, stop, other_start, other_stop in blocks:
        if kind != "replace":
            continue
        if spans and not any(word.isalnum() for word in first.words[spans[-1][0].stop : start]):
            start, other_start = (each.start for each in spans.pop())  # two parts of one name
        spans.append((slice(start, stop), slice(other_start, other_stop)))
    return [
        (own, others)
        for own, others in spans
        if _is_new(first, own, second) and _is_new(second, others, first)
    ]


def _is_new(statement: Statement, span: slice, other: Statement) -> bool:
    return any(stem and stem not in other.stems and stem not in _HOW_OFTEN for stem in statement.stems[span])


def _is_other_subject(first: Statement, second: Statement, swap: Swap) -> bool:
    """They differ in what they speak of, before any verb, and go on alike."""
    own, others = swap
    opens = not any(first.stems[: own.start]) and not any(second.stems[: others.start])
    ends_subject = _BEING.isdisjoint(first.words[: own.stop]) and _next(first, own) in _BEING
    goes_on_alike = not set(first.stems[own.stop :]).isdisjoint(filter(None, second.stems[others.stop :]))
    return (opens and goes_on_alike) or (ends_subject and _next(second, others) in _BEING)


def _next(said: Statement, span: slice, skipping: int = 0) -> str:
    return "".join(said.words[span.stop + skipping :][:1])


def _is_sole_role(said: Statement, subject: slice) -> bool:
    """As in "Ana leads the team" or "Ben is the owner"."""
    return _next(said, subject, skipping=1) == "the"


def _adds_to_a_list(first: Statement, second: Statement, swap: Swap) -> bool:
    own, others = swap
    differing = first.stems[own] + second.stems[others]
    if any(stem[:1].isdigit() for stem in differing):
        return False
    words, stems = first.words[: own.start], first.stems[: own.start]
    if _OPEN_ENDED.search(" ".join(words)):
        return True
    if any(map(is_calendar, differing)):
        return False
    start = max((at + 1 for at, word in enumerate(words) if word in _BEING), default=0)
    if 0 < start < len(words):
        if words[start].endswith(("ed", "en", "pt", "lt", "sent", "ld")) and stems[start] not in _STATES:
            return False  # "is written in" and "are kept in" give one value
        if len(words) == start + 2 and stems[start] and words[-1] in _PREPOSITIONS:
            return True  # "is good at", "is afraid of"
    if not start and _is_direct_object(first, own) and _is_direct_object(second, others):
        return _CHOOSING.isdisjoint(stems)
    return _has_open_object(words[start:], stems[start:])


def _is_direct_object(said: Statement, span: slice) -> bool:
    """Whether it follows a verb in the present tense. Most verbs take many objects."""
    before = [word for word in said.words[: span.start] if word not in _ARTICLES]
    opening = said.words[span.start]
    if len(before) < 2 or before[-1] in _PREPOSITIONS or opening in _PREPOSITIONS or opening.endswith("ly"):
        return False
    subject, verb = before[-2:]
    return verb.endswith("s") != (subject.endswith("s") or subject in ("i", "we", "they", "you"))


def _has_open_object(words: tuple[str, ...], stems: tuple[str, ...]) -> bool:
    """In "reads config from", the verb has had its object, and what follows is the one way it is done."""
    verb = max((at for at, stem in enumerate(stems) if stem in _MANY_VALUED), default=None)
    return verb is not None and not (any(stems[verb + 1 :]) and words[-1] in _PREPOSITIONS)


def wording(text: str) -> str:
    """Spacing and letter case can matter in code, so only what surrounds a sentence is ignored."""
    text = unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))
    is_sentence = "\n" not in text and text.count(" ") > 1
    if is_sentence and text.endswith(".") and text[-2].isalnum():
        text = text[:-1]
    return text[0].lower() + text[1:] if is_sentence else text
