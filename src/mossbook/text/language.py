"""Which words can name a subject, and how much of a text an English model can read."""

import re

from mossbook.text.calendar import MONTHS, WEEKDAYS
from mossbook.text.english import STOP_WORDS
from mossbook.text.terms import terms

# They frame a request, or date it, and turn up whatever it is about.
_FRAMING = """
please thanks thank hi hey hello ok okay yes yeah sure let tell show give help want need like know think
remember recall remind mention say get go make take use try look find see happen suggest recommend explain
describe good great best better new really thing something anything everything way kind sort one lot many
much well now still ever usually may right today yesterday tomorrow tonight last next ago day week month year
"""
_FRAMING_CHARACTERS = "的了是在我你他她它们这那有和就不也都吗呢吧啊么什怎个请很要会能可以对好一"

# Common in German, French, Spanish, Portuguese, Italian or Dutch, and not words of English.
_FOREIGN = """
der das und ist nicht ich wir ein eine einen wie wann wo mit für auf zu von dem den im sind wird haben welche
le la les des du une et est que qui pour dans nous vous je pas sur avec quel quelle ce où au
el los las una es por para qué cómo cuál cuándo dónde del en de se un y
não uma em você qual il di che della sono gli è het een niet zijn wat voor ik hoe
"""
_FOREIGN_WORDS = frozenset(_FOREIGN.split())
_GENERIC = frozenset(terms(_FRAMING + _FOREIGN))
_CALENDAR = frozenset(terms(" ".join([*MONTHS, *WEEKDAYS, "weekend night morning past since 年 月 日"])))
_DATE_NUMBER = re.compile(r"\d{1,2}(?:st|nd|rd|th)?|\d{4}|\d{1,4}(?:[-/.]\d{1,4}){2}")
_LATIN_WORD = re.compile(r"[a-z\u00df-\u024f\u1e00-\u1eff]++")
_OTHER_LETTER = re.compile(r"[^\W\d_a-z\u00df-\u024f\u1e00-\u1eff]")
_LETTERS_IN_A_WORD = 2  # low, since a few Latin names make a sentence no more readable
_RELATED_LANGUAGE = 0.5  # an English model still matches the spelling


def is_generic(term: str) -> bool:
    """Whether two texts can share this term without sharing a subject."""
    return term in _GENERIC or (len(term) < 3 and _is_particle(term))


def is_calendar(term: str) -> bool:
    """Whether a term could be part of a date."""
    return term in _CALENDAR or _DATE_NUMBER.fullmatch(term) is not None


def english_share(text: str) -> float:
    """From 1 for English to 0 for a text that is all in another script."""
    lowered = text.lower()
    words = _LATIN_WORD.findall(lowered)
    others = 0 if text.isascii() else len(_OTHER_LETTER.findall(lowered)) / _LETTERS_IN_A_WORD
    latin = len(words) / (len(words) + others) if others else 1.0
    foreign = sum(word in _FOREIGN_WORDS for word in words) > sum(word in STOP_WORDS for word in words)
    return latin * (_RELATED_LANGUAGE if foreign else 1.0)


def _is_particle(term: str) -> bool:
    """A lone letter or digit, or grammar in Chinese or Japanese."""
    return (len(term) == 1 and term.isascii()) or any(
        character in _FRAMING_CHARACTERS or "\u3041" <= character <= "\u3096" for character in term
    )
