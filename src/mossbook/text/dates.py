"""The calendar, and a moment from the many ways in which people and programs write one.

Periods follow the wall clock of the moment that they come from.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from mossbook.core.clock import Day, is_day
from mossbook.core.errors import InvalidInput, shown

Period = tuple[datetime, datetime]

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTHS = {name[:size]: number for number, name in enumerate(MONTH_NAMES, 1) for size in (9, 3)} | {"sept": 9}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_SMALL_NUMBERS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
COUNTS = {word: number for number, word in enumerate(_SMALL_NUMBERS.split(), 1)}
COUNTS |= {"a": 1, "an": 1, "twenty": 20, "thirty": 30, "sixty": 60, "ninety": 90}

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}


_MAX_CHARACTERS = 100
_YEARS = range(1000, 9001)  # leaves callers room for arithmetic
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECONDS_FROM = 1e11  # 1973 in milliseconds; the year 5138 in seconds

_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_UNITS = {
    spelling: spellings[0]
    for spellings in (
        ("second", "seconds", "secs", "sec", "s"),
        ("minute", "minutes", "mins", "min", "m"),
        ("hour", "hours", "hrs", "hr", "h"),
        ("day", "days", "d"),
        ("week", "weeks", "w"),
        ("month", "months", "mo"),
        ("year", "years", "y"),
    )
    for spelling in spellings
}
# The names that RFC 2822 defines, and others that have only one meaning.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_FILLERS = {"at", "on", "of", "the", "t", "tues", "thur", "thurs", *WEEKDAYS, *(day[:3] for day in WEEKDAYS)}

# Patterns are compiled on first use, by `re`'s cache.
_ISO = r"\d{4}-?(?:\d\d-?\d\d|W\d\d-?\d)([T ]\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)?(?:Z|[+-][\d:]{2,8})?)?"
_RELATIVE = r"(in |\+|-)?(?:(\d{1,9}) ?|([a-z]+) )([a-z]+)( ago| from now)?"
_STEPS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1}
_PERIOD = r"(?:the )?(last|past|previous|this|next) (?:(\d{1,4}|[a-z]++) )?([a-z]++)"
_TIME = (
    r"(?<![\d:+])(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m\b)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    rf"(?: ?(?P<zone>{'|'.join(_ZONES)})\b)?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?(?!\d)(?: \([a-z ]+\)| utc)?)?"
)


def shifted(moment: datetime, count: int, unit: str) -> datetime:
    """The moment `count` units later. A day that the month lacks becomes its last."""
    if unit in _SECONDS_IN:
        return moment + timedelta(seconds=count * _SECONDS_IN[unit])
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * _MONTHS_IN[unit], 12)
    first = moment.replace(year=year, month=month + 1, day=1)
    last = (first + timedelta(days=31)).replace(day=1) - timedelta(days=1)
    return first.replace(day=min(moment.day, last.day))


def midnight(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)


def whole(unit: str, moment: datetime) -> Period:
    """The day, week (from Monday), month, quarter or year that holds a moment, or its week's weekend."""
    start = midnight(moment)
    if unit == "weekend":
        end = whole("week", moment)[1]
        return end - timedelta(days=2), end
    if unit == "week":
        start -= timedelta(days=start.weekday())
    elif unit != "day":
        start = start.replace(month=start.month - (start.month - 1) % _MONTHS_IN[unit], day=1)
    return start, shifted(start, 1, unit)


def on(now: datetime, year: int, month: int = 1, day: int = 1) -> datetime:
    """The start of a day in `now`'s time zone."""
    return datetime(year, month, day, tzinfo=now.tzinfo)


class _Ambiguous(ValueError):
    """Its arguments are the possible readings."""


def parse_moment(value: object, name: str, *, now: datetime | None = None, at_end: bool = False) -> datetime:
    """A date or time as a moment in UTC. `name` is the field that errors mention.

    A time without a zone is in UTC, and a bare date is a `Day`.
    Given `now`, words such as "yesterday" and "7d" are read too. One such as "last week" stands for
    the start of that period, or else for the moment `at_end` of it.
    """
    try:
        period = named_period(value, now) if now else None
        moment = period[at_end] if period else _moment(value, now)
        if moment.tzinfo is not UTC:
            moment = moment.replace(tzinfo=UTC) if moment.utcoffset() is None else moment.astimezone(UTC)
    except _Ambiguous as error:
        readings = " or ".join(map(str, error.args))
        raise InvalidInput(
            f"{name} {shown(value)} is ambiguous: it could be {readings}. Write it as YYYY-MM-DD."
        ) from None
    except (ValueError, OverflowError):
        relative = ", 'yesterday', 'last week', '3 days ago' or 'in 30 days'" if now else ""
        raise InvalidInput(
            f"{name} {_quoted(value)} is not a date or time. "
            f"Write it like 2024-05-08 or 2024-05-08T13:56:00Z{relative}."
        ) from None
    if moment.year not in _YEARS:
        raise InvalidInput(
            f"{name} {shown(value)} is outside the years {_YEARS[0]} to {_YEARS[-1]}. "
            "Write it like 2024-05-08."
        )
    return moment


def named_period(value: object, now: datetime) -> Period | None:
    """For "last week", "this month", "the past 3 days" or "last Friday", and nothing more."""
    is_words = isinstance(value, str) and len(value) <= _MAX_CHARACTERS and value.rstrip()[-1:].isalpha()
    found = re.fullmatch(_PERIOD, " ".join(str(value).lower().split())) if is_words else None
    if not found:
        return None
    word, count, name = found.groups()
    step, unit = _STEPS[word], _UNITS.get(name, name.removesuffix("s"))
    if name in WEEKDAYS and not count:
        ahead = WEEKDAYS.index(name) - now.weekday()
        return whole("day", shifted(now, step * (step * ahead % 7 or 7) if step else ahead, "day"))
    is_counted = count or word == "past" or unit in ("second", "minute", "hour")
    if not is_counted and unit in ("day", "week", "weekend", *_MONTHS_IN):
        return whole(unit, shifted(now, step, unit.removesuffix("end")))
    number = int(count) if count and count.isdecimal() else COUNTS.get(count or "a")
    if not (step and number and (unit in _SECONDS_IN or unit in _MONTHS_IN)):
        return None
    other = shifted(now, step * number, unit)
    return min(now, other), max(now, other)


def names_whole_day(value: object) -> bool:
    """Whether a value is a date without a time, so that an `until` should include that day."""
    if not isinstance(value, str):
        return is_day(value) if isinstance(value, datetime) else isinstance(value, date)
    try:
        return value.strip().lower() in _DAYS or not isinstance(_written(value, None), datetime)
    except (ValueError, OverflowError):
        return False


def _quoted(value: object) -> str:
    # Python refuses to print an integer of thousands of digits.
    return "(a huge number)" if isinstance(value, int) and value.bit_length() > 256 else shown(value)


def _moment(value: object, now: datetime | None) -> datetime:
    if isinstance(value, str):
        value = _written(value, now)
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return Day.of(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _from_epoch(value)
    raise ValueError


def _from_epoch(number: float) -> datetime:
    if 1900 <= number <= 2100 or 19_000_101 <= number <= 21_001_231:
        raise _Ambiguous("a calendar date", "seconds since 1970")
    if abs(number) >= _MILLISECONDS_FROM:
        return _EPOCH + timedelta(milliseconds=number)
    return _EPOCH + timedelta(seconds=number)


def _written(text: str, now: datetime | None) -> date:
    """A date, or a datetime if the text gives a time."""
    text = text.strip()
    if len(text) > _MAX_CHARACTERS:
        raise ValueError
    if found := re.fullmatch(_ISO, text):
        with suppress(ValueError):
            return datetime.fromisoformat(text) if found[1] else date.fromisoformat(text)
    if re.fullmatch(r"\d{9,13}(?:\.\d+)?", text):
        return _from_epoch(float(text))
    text = " ".join(text.lower().split())
    if now and (moment := _relative(text, now)):
        return moment
    if found := re.search(_TIME, text):
        day = _day(f"{text[: found.start()]} {text[found.end() :]}")
        return datetime.combine(day, _time(found))
    return _day(text)


def _relative(text: str, now: datetime) -> datetime | None:
    if text == "now":
        return now
    if text in _DAYS:
        return shifted(midnight(now), _DAYS[text], "day")
    found = re.fullmatch(_RELATIVE, text)
    if not found:
        return None
    lead, digits, word, unit, tail = found.groups()
    if unit not in _UNITS or not (digits or word in COUNTS) or (lead and tail):
        return None
    count = int(digits) if digits else COUNTS[word]
    ahead = lead in ("in ", "+") or tail == " from now"
    if now.tzinfo and _UNITS[unit] in ("second", "minute", "hour"):
        now = now.astimezone(UTC)  # elapsed time, even across a change of the clocks
    return shifted(now, count if ahead else -count, _UNITS[unit])


def _time(found: re.Match[str]) -> time:
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    offset = timedelta(hours=_ZONES.get(found["zone"], 0))
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        offset = -offset if found["sign"] == "-" else offset
    microsecond = int((found["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(found["minute"] or 0), int(found["second"] or 0), microsecond, timezone(offset))


def _day(text: str) -> date:
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|[年月日년월일]", " ", text)
    words = [word for word in re.findall(r"\d+|[a-z]+|[^ ,./-]", text) if word not in _FILLERS]
    first, second, third = words
    if first in MONTHS:
        return date(_full_year(third), MONTHS[first], int(second))
    if len(first) == 4:
        return date(int(first), MONTHS.get(second) or int(second), int(third))
    if second in MONTHS or re.search(r"\d\. ?\d+\.", text):
        return date(_full_year(third), MONTHS.get(second) or int(second), int(first))
    return _only_reading(first, second, third)


def _only_reading(first: str, second: str, third: str) -> date:
    orders = [(third, second, first), (third, first, second)]
    if len(third) == 2:
        orders.append((first, second, third))
    readings = set()
    for year, month, day in orders:
        with suppress(ValueError):
            readings.add(date(_full_year(year), int(month), int(day)))
    if len(readings) > 1:
        raise _Ambiguous(*sorted(readings))
    (reading,) = readings
    return reading


def _full_year(digits: str) -> int:
    if len(digits) == 2:
        return int(digits) + (1900 if int(digits) >= 69 else 2000)  # as POSIX reads it
    if len(digits) != 4:
        raise ValueError
    return int(digits)
