"""The periods of time that a search query names. Patterns see lower-case text."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from re import Match
from typing import NamedTuple

from mossbook.text.dates import COUNTS, MONTHS, WEEKDAYS, Period, midnight, on, shifted, whole

_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_SEASONS |= {"春": 3, "夏": 6, "秋": 9, "冬": 12}
_STEPS = {"last": -1, "previous": -1, "past": -1, "this past": -1, "this": 0, "next": 1}
_STEPS |= {"上上": -2, "上": -1, "这": 0, "這": 0, "本": 0, "下": 1, "先": -1}
_STEPS |= {"大前": -3, "前": -2, "昨": -1, "去": -1, "今": 0, "明": 1, "后": 2, "後": 2}
_DAYS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1}
_DAYS |= {"day after tomorrow": 2}
_UNITS = {"天": "day", "日": "day", "晚": "day", "早": "day", "月": "month", "年": "year", "季度": "quarter"}
_UNITS |= dict.fromkeys(("周", "週", "星期", "礼拜"), "week") | {"周末": "weekend", "小时": "hour"}
_VAGUE = {"couple": (2, 3), "few": (2, 5), "several": (3, 7), "几": (2, 5), "幾": (2, 5)}
_NUMERALS = {numeral: value for value, numeral in enumerate("一二三四五六七八九", 1)} | {"两": 2, "兩": 2}
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "1st": 1, "2nd": 2, "3rd": 3, "4th": 4}

MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
WEEKDAY = "|".join(WEEKDAYS)
COUNT = rf"\d{{1,3}}|{'|'.join(COUNTS)}|couple|few|several"
SEASON = "spring|summer|autumn|fall|winter"

# Not part of a word, an identifier, a version or an amount. Chinese may be glued on either side.
_START = r"(?<![a-z0-9_#$€£@])(?<![a-z0-9][./])"
_END = r"(?![a-z0-9_%]|[.,:]\d)"
_MONTH = rf"(?P<month>{MONTH})\.?"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_THROUGH = r"(?: ?(?:-|–|to|and|through|until) ?(?:the )?(?P<through>[0-3]?\d)(?:st|nd|rd|th)?)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = rf"(?:, ?| of | |-)?(?:{_YEAR}|(?P<step>last|this|next) year)"
_UNIT = r"(?P<unit>minute|hour|day|week|month|quarter|year)s?"
_NO_MEASURE = (
    r"(?![-/][a-z]| ?(?:ms|[kmg]i?b|px|hz|rpm|usd|(?:milli)?seconds|minutes|hours|days|years|bytes|bits"
    r"|tokens|words|char(?:acter)?s|lines|rows|steps|items|files|requests|users|times|dollars)\b)"
)
_FROM_NOW = rf"(?! of | (?:before|after) (?:the )?(?:\d|(?:{MONTH})\b))"  # and not from another date
_NUMERAL = r"[\d一二两兩三四五六七八九十]{1,3}"
_HAN_YEAR = rf"(?:{_YEAR} ?[年년] ?|(?P<step>[前去今明])年)"
_HAN_UNIT = r"[个個]?(?P<unit>天|日|周|週|星期|礼拜|月|年|小时)"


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


def counted(word: str) -> tuple[int, int]:
    """The least and the most that a count, in digits or words, can mean."""
    if word in _VAGUE:
        return _VAGUE[word]
    count = _number(word)
    return count, count


def _number(word: str) -> int:
    tens, ten, ones = word.partition("十")
    if ten:
        return 10 * _NUMERALS.get(tens, 1) + _NUMERALS.get(ones, 0)
    return COUNTS.get(word) or _NUMERALS.get(word) or MONTHS.get(word) or int(word)


def _in_year(found: Match[str], now: datetime, build: Callable[[int], Period]) -> list[Period]:
    """The period in the year that the phrase gives; without one, the latest that has begun."""
    if found["year"]:
        return [build(int(found["year"]))]
    if step := found.groupdict().get("step"):
        return [build(now.year + _STEPS[step])]
    for year in range(now.year, now.year - 9, -1):
        with suppress(ValueError):  # 29 February
            if (period := build(year))[0] <= now:
                return [period]
    return []


def _days(found: Match[str], now: datetime) -> list[Period]:
    month, first = _number(found["month"]), _number(found["day"])
    last = max(first, int(found.groupdict().get("through") or 0))
    return _in_year(
        found, now, lambda year: (on(now, year, month, first), on(now, year, month, last) + timedelta(days=1))
    )


def _either_order(found: Match[str], now: datetime) -> list[Period]:
    first, second, year = int(found["first"]), int(found["second"]), int(found["year"])
    readings = []
    for month, day in [(second, first)] if found["mark"] == "." else [(second, first), (first, second)]:
        with suppress(ValueError):
            readings.append(whole("day", on(now, year, month, day)))
    return sorted(set(readings))


def _month(found: Match[str], now: datetime) -> list[Period]:
    return _in_year(found, now, lambda year: whole("month", on(now, year, _number(found["month"]))))


def _quarter(found: Match[str], now: datetime) -> list[Period]:
    quarter = ORDINALS.get(found["quarter"]) or int(found["quarter"])
    return _in_year(found, now, lambda year: whole("quarter", on(now, year, quarter * 3)))


def _months_from(now: datetime, year: int, name: str) -> Period:
    start = on(now, year, _SEASONS.get(name) or MONTHS[name])
    return start, shifted(start, 3 if name in _SEASONS else 1, "month")


def _season(found: Match[str], now: datetime) -> list[Period]:
    """Northern seasons, by whole months. A year has two winters."""
    (period,) = _in_year(found, now, lambda year: _months_from(now, year, found["season"]))
    earlier = _months_from(now, period[0].year - 1, found["season"])
    return [earlier, period] if period[0].month == 12 else [period]


def _recurring(found: Match[str], now: datetime) -> list[Period]:
    """Such as "last May", "this summer" or "next winter"."""
    periods = [_months_from(now, now.year + step, found["name"]) for step in (-2, -1, 0, 1)]
    step = _STEPS[found["step"]]
    if step < 0:
        return [period for period in periods if period[1] <= now][-1:]
    if step > 0:
        return [period for period in periods if period[0] > now][:1]
    return [periods[1] if now < periods[1][1] else periods[2]]


def _year(found: Match[str], now: datetime) -> list[Period]:
    year = int(found["year"]) if found["year"] else now.year + _STEPS[found["step"]]
    return [whole("year", on(now, year))] if year <= now.year + 10 else []


def _near_day(found: Match[str], now: datetime) -> list[Period]:
    step = _STEPS.get(found["name"]) or _DAYS.get(found["name"], 0)
    return [whole("day", shifted(now, step, "day"))]


def _stepped(found: Match[str], now: datetime) -> list[Period]:
    unit = _UNITS.get(found["unit"], found["unit"])
    step = _STEPS[found["step"]]
    period = whole(unit, shifted(now, step, unit.removesuffix("end")))
    if unit == "weekend" and step == 0 and now < period[0]:  # in midweek, either of the two
        return [whole(unit, shifted(now, -1, "week")), period]
    return [period]


def _before_last(found: Match[str], now: datetime) -> list[Period]:
    return [whole(found["unit"], shifted(now, -2, found["unit"].removesuffix("end")))]


def away(moment: datetime, count: str, unit: str, direction: int) -> Period:
    """The time about `count` units before or after a moment."""
    near, far = sorted(shifted(moment, direction * each, unit.removesuffix("end")) for each in counted(count))
    if unit in ("minute", "hour"):
        return shifted(near, -30, "minute"), shifted(far, 30, "minute")
    if unit == "week":
        return shifted(midnight(near), -3, "day"), shifted(midnight(far), 4, "day")
    return whole(unit, near)[0], whole(unit, far)[1]


def _ago(found: Match[str], now: datetime) -> list[Period]:
    return [away(now, found["count"], _UNITS.get(found["unit"], found["unit"]), -1)]


def _up_to_now(found: Match[str], now: datetime) -> list[Period]:
    unit = _UNITS.get(found["unit"], found["unit"])
    start = shifted(now, -counted(found.groupdict().get("count") or "1")[1], unit)
    return [(start if unit in ("minute", "hour") else midnight(start), whole("day", now)[1])]


def _weekday(found: Match[str], now: datetime) -> list[Period]:
    ahead = WEEKDAYS.index(found["name"]) - now.weekday()
    step = _STEPS.get(found["step"])
    if step is None:
        ahead = -(-ahead % 7)
    elif step:
        ahead = step * (step * ahead % 7 or 7)
    return [whole("day", shifted(now, ahead, "day"))]


def _day_of_week(found: Match[str], now: datetime) -> list[Period]:
    name = found["name"]
    weekday = WEEKDAYS.index(name) if name in WEEKDAYS else _NUMERALS.get(name, 7) - 1
    return [whole("day", shifted(now, 7 * _STEPS[found["step"]] + weekday - now.weekday(), "day"))]


class Phrase(NamedTuple):
    """`needs` names the kinds of word without which the pattern is neither compiled nor tried."""

    needs: set[str]
    pattern: str
    read: Callable[[Match[str], datetime], list[Period]]
    doubtful: bool = False  # a date only after a word such as "in"


def _english(needs: str, pattern: str, read: Callable[..., list[Period]], doubtful: bool = False) -> Phrase:
    return Phrase(set(needs.split()), f"{_START}(?:{pattern}){_END}", read, doubtful)


def _han(pattern: str, read: Callable[..., list[Period]]) -> Phrase:
    return Phrase({"han"}, rf"(?<![\d第十])(?:{pattern})", read)


# Of two phrases that overlap, the earlier in this list wins.
PHRASES = (
    _english(
        "year",
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?:t[\d:.]{{2,18}}z?)?",
        _days,
    ),
    _english("year", rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark){_YEAR}", _either_order),
    _english("month digit", rf"{_DAY}{_THROUGH}(?: of | |-)?{_MONTH}{_OF_YEAR}", _days),
    _english("month digit", rf"{_MONTH} ?(?:the )?{_DAY}{_THROUGH}(?:(?!\d){_OF_YEAR})?{_NO_MEASURE}", _days),
    _english("month digit", rf"(?<![a-z]-){_DAY}{_THROUGH}(?: of | ){_MONTH}(?:{_OF_YEAR})?", _days),
    _english("month", rf"(?!dec-){_MONTH}{_OF_YEAR}", _month),
    _english("year", rf"(?<!-){_YEAR}[-/](?P<month>0[1-9]|1[0-2])(?![-/])", _month),
    _english("year", rf"(?<!-)(?P<month>0[1-9]|1[0-2])/{_YEAR}", _month),
    _english("digit", rf"q(?P<quarter>[1-4]){_OF_YEAR}", _quarter),
    _english("year", rf"{_YEAR}[- ]?q(?P<quarter>[1-4])", _quarter),
    _english("unit", rf"(?P<quarter>{'|'.join(ORDINALS)}) quarter{_OF_YEAR}", _quarter),
    _english("season", rf"(?P<season>{SEASON}){_OF_YEAR}", _season),
    _english(
        "day",
        rf"(?P<name>{'|'.join(_DAYS)}|today|tonight|this (?:morning|afternoon|evening))",
        _near_day,
    ),
    _english("unit", r"(?P<unit>weekend|week|month|year) before last(?! [a-z])", _before_last),
    _english(
        "unit",
        rf"(?P<count>{COUNT})(?: of)? (?P<unit>minute|hour|day|weekend|week|month|year)s? (?:ago|back)",
        _ago,
    ),
    _english("unit", rf"(?:last|past) (?P<count>{COUNT})(?: of)? {_UNIT}{_FROM_NOW}", _up_to_now),
    _english("unit", rf"(?:past|(?:in|over|within|during|for) the last) {_UNIT}{_FROM_NOW}", _up_to_now),
    _english("weekday", rf"(?P<name>{WEEKDAY}) (?:of )?(?P<step>last|this|next) week", _day_of_week),
    _english(
        "unit",
        r"(?<!the )(?P<step>last|previous|past|this|next) "
        rf"(?P<unit>weekend|week|month|quarter|year){_FROM_NOW}",
        _stepped,
    ),
    _english(
        "weekday",
        rf"(?<!the )(?:(?P<step>last|past|this|next) |(?<=\bon )|(?<=since ))"
        rf"(?P<name>{WEEKDAY}){_FROM_NOW}",
        _weekday,
    ),
    _english("month", rf"(?P<step>last|past|this|next) (?P<name>{MONTH})", _recurring),
    _english("season", rf"(?P<step>last|past|this|next) (?P<name>{SEASON})(?! boot| app)", _recurring),
    _han(rf"{_HAN_YEAR}?(?P<month>{_NUMERAL}) ?[月월] ?(?P<day>{_NUMERAL}) ?[日号號일]", _days),
    _han(rf"{_HAN_YEAR}?(?P<month>{_NUMERAL}) ?[月월]", _month),
    _han(rf"{_HAN_YEAR}的?(?P<season>[春夏秋冬])[天季]", _season),
    _han(rf"(?P<count>{_NUMERAL}|[几幾]){_HAN_UNIT}[以之]?前", _ago),
    _han(rf"(?:最近|过去|過去|近|这|前(?=几))的?(?P<count>{_NUMERAL}|[几幾]){_HAN_UNIT}", _up_to_now),
    _han(r"(?P<step>上上|[上这這本下])[个個]?(?:周|週|星期|礼拜)(?P<name>[一二三四五六日天])", _day_of_week),
    _han(
        r"(?<![早晚马加身基])(?P<step>上上|[上这這本下先])[个個]?(?P<unit>周末|周(?![围边期])|週|星期|礼拜|月|季度)",
        _stepped,
    ),
    _han(r"(?<![如目之以然最说])(?P<name>大前|[前昨今明后後])(?:天|(?<=[昨今明])[日晚早])", _near_day),
    _han(rf"(?<![过失说以之目]){_HAN_YEAR}(?![代轻])", _year),
    _english("month", rf"(?P<month>{MONTH})(?P<year>)(?!['’]s|-\d)", _month, doubtful=True),
    _english("digit", r"q(?P<quarter>[1-4])(?P<year>)", _quarter, doubtful=True),
    _english("year", rf"{_YEAR}{_NO_MEASURE}", _year, doubtful=True),
)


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
