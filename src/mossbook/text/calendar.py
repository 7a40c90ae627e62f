"""The calendar's names and arithmetic. Periods follow the wall clock of the moment that they come from."""

from datetime import datetime, timedelta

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
