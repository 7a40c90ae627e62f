"""Surface cues in English text: whether it asks, tells of its writer, or places something in time."""

import re

from mossbook.text.calendar import MONTHS, WEEKDAYS

_UNITS = "night|week|weekend|month|quarter|year|sprint|summer|winter|spring|autumn|fall|morning"
_NAMES = "|".join(name for name in (*MONTHS, *WEEKDAYS) if len(name) > 4)
_TIME = re.compile(
    rf"\b(?:yesterday|today|tonight|tomorrow|ago|recently|days|weeks|months|years|(?:{_NAMES})s?|june|july"
    rf"|(?:last|next|this|past) (?:{_UNITS})|(?:19|20)\d\d|\d\d?(?::\d\d| ?[ap]m))\b"
)
_WHEN = re.compile(
    r"^\W{0,8}(?:since )?when\b(?!\s(?:i|we|you|the|a)\b)"
    r"|\bhow long\b|\b(?:what|which) (?:year|month|day|date|time)\b"
)
_FIRST_PERSON = re.compile(r"\b(?:i|me|my|we|our)\b")
_QUESTION_MARK = re.compile(r"\?(?!\w)|[？؟]")
_NAME = re.compile(r"(?<![A-Za-z\u00c0-\u024f])(?<![.!?] )(?<![\n\"“])[A-ZÀ-Þ][a-z\u00df-\u024f]++(?![A-Z])")
_TITLE = re.compile(r"\s{0,8}+([^\n]{1,100}+)\n\s*+\S")


def mentions_time(text: str) -> bool:
    return _TIME.search(text.lower()) is not None


def asks_when(text: str) -> bool:
    return _WHEN.search(text.lower()) is not None


def asks(text: str) -> bool:
    return _QUESTION_MARK.search(text) is not None


def is_first_person(text: str) -> bool:
    return _FIRST_PERSON.search(text.lower()) is not None


def proper_names(text: str) -> list[str]:
    """Words with a capital that the start of a sentence does not explain."""
    return _NAME.findall(text.strip(), 1)


def title(text: str) -> str:
    """A short first line that is no sentence and has more text below it, or nothing."""
    found = _TITLE.match(text)
    line = found[1].strip() if found else ""
    return "" if line.endswith((".", "!", ",", "。")) or len(line.split()) > 12 else line
