"""The periods of time that a search query names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

from mossbook.text.calendar import MONTHS, WEEKDAYS, Period, on, shifted, whole
from mossbook.text.period_phrases import COUNT, ORDINALS, PHRASES, SEASON, WEEKDAY, away, counted

MAX_CHARACTERS = 10_000
MAX_PERIODS = 32

_KIND_OF_WORD = {
    **dict.fromkeys(MONTHS, "month"),
    **dict.fromkeys(WEEKDAYS, "weekday"),
    **dict.fromkeys(SEASON.split("|"), "season"),
    **dict.fromkeys(("today", "tonight", "yesterday", "tomorrow"), "day"),
    **dict.fromkeys(("night", "morning", "afternoon", "evening"), "day"),
    **{
        unit + ending: "unit"
        for unit in ("minute", "hour", "day", "week", "weekend", "month", "quarter", "year")
        for ending in ("", "s")
    },
    **dict.fromkeys("年月日天周週晚早期拜季时년월", "han"),
}
_WORD = r"[a-z]+|\d+|[年月日天周週晚早期拜季时년월]"
_VERB = r"\b(?:may|march|mar)(?= (?!(?:and|or|to|of|through|until|last|this|next|we|i|did|when|the)\b)[a-z])"

# These match the words just before a phrase.
_PART = (
    r"\b(?:(?P<third>early|mid|middle|late|beginning|start|end)(?: of| in)?"
    rf"|(?P<nth>{'|'.join(ORDINALS)}|last|final) (?:(?P<count>{COUNT}) )?"
    rf"(?P<unit>half|day|weekend|week|month|{WEEKDAY})s? (?:of|in))(?: the)?[ -]$"
)
_OFFSET = (
    rf"\b(?:(?P<count>{COUNT})(?: of)? )?(?P<unit>day|night|weekend|week|month|year|{WEEKDAY})s? "
    r"(?P<side>before|prior to|after|following|of) (?:the )?$"
)
_OPEN = r"\b(since|after|before|prior to|until|till) (?:the )?$"
_CUE = r"\b(?:in|during|throughout|since|year|month of|as of)(?: the)? $"
_LOOSE_CUE = r"\b(?:from|before|after|until|till|around) $"
_RANGE_CUE = r"\b(?:between|from) (?:the )?$"

_compiled = cache(re.compile)


@dataclass(slots=True)
class _Mention:
    start: int
    end: int
    readings: list[Period]
    doubtful: bool
    yearless: bool


def periods_named(text: str, now: datetime) -> list[Period]:
    """The half-open periods that a query names, in `now`'s time zone and in the query's order.

    A date without a year is the latest that has begun. An ambiguous one gives each reading.
    Only the first `MAX_CHARACTERS` are read.
    """
    text = text[:MAX_CHARACTERS]
    kinds = _kinds_of_word(text.lower())
    if not kinds:
        return []
    now = now if now.tzinfo else now.replace(tzinfo=UTC)
    text = " ".join(text.split())
    if "month" in kinds:
        text = _compiled(_VERB).sub("verb", text)
    text = text.lower()
    mentions = sorted(_mentions(text, kinds, now), key=lambda mention: mention.start)[: 2 * MAX_PERIODS]
    periods = (period for period in _periods(text, mentions, now) if period[0] < period[1])
    return list(dict.fromkeys(periods))[:MAX_PERIODS]


def _kinds_of_word(text: str) -> set[str]:
    kinds = set()
    for word in _compiled(_WORD).findall(text):
        if word in _KIND_OF_WORD:
            kinds.add(_KIND_OF_WORD[word])
        elif word.isdigit():
            kinds.update(("digit", "year") if len(word) == 4 else ("digit",))
    return kinds


def _mentions(text: str, kinds: set[str], now: datetime) -> Iterator[_Mention]:
    taken = bytearray(len(text))
    for phrase in PHRASES:
        if not phrase.needs <= kinds:
            continue
        for found in _compiled(phrase.pattern).finditer(text):
            start, end = found.span()
            if any(taken[start:end]):
                continue
            taken[start:end] = b"\1" * (end - start)
            parts = found.groupdict()
            yearless = "year" in parts and not (parts["year"] or parts.get("step"))
            with suppress(ValueError, OverflowError):  # no such day
                if readings := phrase.read(found, now):
                    yield _Mention(start, end, readings, phrase.doubtful, yearless)


def _periods(text: str, mentions: list[_Mention], now: datetime) -> Iterator[Period]:
    for mention in mentions:
        with suppress(ValueError, OverflowError):
            _narrow(text, mention)
    while mentions:
        mention = mentions.pop(0)
        with suppress(ValueError, OverflowError):
            if mentions and _is_range(text, mention, mentions[0]):
                yield from _range(mention, mentions.pop(0))
            elif not mention.doubtful or _is_cued(text, mention):
                if mentions and text[mention.end : mentions[0].start] in (" and ", " or ", ", "):
                    _list_together(mention, mentions[0])
                yield from (_placed(text, mention, period, now) for period in mention.readings)


def _before(pattern: str, text: str, mention: _Mention) -> re.Match[str] | None:
    return _compiled(pattern).search(text, max(0, mention.start - 48), mention.start)


def _is_cued(text: str, mention: _Mention) -> bool:
    """Whether the words before a bare month or year make it one. "From Jan" is a person."""
    if _before(_CUE, text, mention):
        return True
    name = text[mention.start : mention.end]
    return (len(name) > 3 or name == "may") and bool(
        _before(_LOOSE_CUE, text, mention) or _before(_OFFSET, text, mention)
    )


def _narrow(text: str, mention: _Mention) -> None:
    """Take in words such as "late" or "the first week of"."""
    found = _before(_PART, text, mention)
    if found and all(end - start > timedelta(days=2) for start, end in mention.readings):
        mention.readings = [_part(found, *period) for period in mention.readings]
        mention.start, mention.doubtful = found.start(), False


def _part(found: re.Match[str], start: datetime, end: datetime) -> Period:
    if found["third"]:
        index = {"early": 0, "beginning": 0, "start": 0, "mid": 1, "middle": 1}.get(found["third"], 2)
        return _share(start, end, index, 3)
    nth, unit = ORDINALS.get(found["nth"], 0), found["unit"]  # 0 is the last
    if unit == "half":
        return _share(start, end, int(nth != 1), 2)
    if unit == "weekend" or unit in WEEKDAYS:
        week = shifted(start, nth - 1, "week") if nth else shifted(end, -1, "week")
        return _next_named(unit, week)
    count = counted(found["count"] or "1")[1]
    if not nth:
        return shifted(end, -count, unit), end
    return shifted(start, (nth - 1) * count, unit), shifted(start, nth * count, unit)


def _share(start: datetime, end: datetime, index: int, shares: int) -> Period:
    """One of several equal shares, in whole months or days. The last takes what is over."""
    days = (end - start).days
    unit, length = (
        ("month", round(days / 30.4)) if (days > 80 and shares == 3) or days > 360 else ("day", days)
    )
    size = max(1, length // shares if unit == "month" else round(length / shares - 0.01))
    last = index == shares - 1
    return shifted(start, index * size, unit), end if last else shifted(start, (index + 1) * size, unit)


def _next_named(name: str, start: datetime) -> Period:
    """The first such weekday, or weekend, that begins at `start` or later."""
    weekday, length = (5, 2) if name == "weekend" else (WEEKDAYS.index(name), 1)
    first = shifted(start, (weekday - start.weekday()) % 7, "day")
    return first, shifted(first, length, "day")


def _is_range(text: str, first: _Mention, second: _Mention) -> bool:
    link = text[first.end : second.start].removesuffix("the ").strip()
    cue = _before(_RANGE_CUE, text, first)
    if link == "and":
        return cue is not None and cue[0].startswith("between")
    if link not in ("to", "through", "until", "till", "-", "–", "到", "至"):
        return False
    return bool(cue) or not (first.doubtful and second.doubtful) or _is_cued(text, first)


def _years_on(period: Period, years: int) -> Period:
    return shifted(period[0], years, "year"), shifted(period[1], years, "year")


def _range(first: _Mention, second: _Mention) -> Iterator[Period]:
    """From the start of one to the end of the other. An end without a year takes the other's."""
    for early, late in zip(first.readings * 2, second.readings * 2, strict=False):
        if first.yearless:
            early = _years_on(early, late[0].year - early[0].year)
            early = _years_on(early, -1) if early[0] >= late[1] else early
        elif second.yearless:
            late = _years_on(late, early[0].year - late[0].year)
            late = _years_on(late, 1) if early[0] >= late[1] else late
        yield min(early[0], late[0]), max(early[1], late[1])


def _list_together(first: _Mention, second: _Mention) -> None:
    """In "in May and June 2023" the cue and the year serve both."""
    second.doubtful = False
    if first.yearless and not second.yearless:
        year = second.readings[0][0].year
        first.readings = [_years_on(period, year - period[0].year) for period in first.readings]


def _placed(text: str, mention: _Mention, period: Period, now: datetime) -> Period:
    """Take in words such as "since" or "the week before"."""
    if found := _before(_OFFSET, text, mention):
        return _offset(found, *period)
    side = found[1] if (found := _before(_OPEN, text, mention)) else ""
    if side in ("since", "after") or text.startswith(("以来", "以來"), mention.end):
        start = period[side == "after"]
        return start, max(whole("day", now)[1], shifted(start, 1, "day"), period[1])
    if side:
        return on(now, 1900), period[side in ("until", "till")]
    return period


def _offset(found: re.Match[str], start: datetime, end: datetime) -> Period:
    unit, count = found["unit"].replace("night", "day"), found["count"]
    named = unit == "weekend" or unit in WEEKDAYS
    if found["side"] == "of":
        is_day = end - start <= timedelta(days=1)
        return whole(unit, start) if is_day and unit not in WEEKDAYS else (start, end)
    later = found["side"] in ("after", "following")
    if named:
        weeks = counted(count or "1")[0]
        return _next_named(unit, shifted(end, weeks - 1, "week") if later else shifted(start, -weeks, "week"))
    if count in (None, "a", "one"):
        return (end, shifted(end, 1, unit)) if later else (shifted(start, -1, unit), start)
    return away(shifted(end, -1, "day") if later else start, count, unit, 1 if later else -1)
