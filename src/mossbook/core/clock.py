"""Time: the one injected clock, the person's time zone, and dates that have no time."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Self

from mossbook.core.errors import InvalidInput, shown

Clock = Callable[[], datetime]
Progress = Callable[[int, int | None], None]  # work done, and the total where it is known

_INSTANT = timedelta(microseconds=1)


class Day(datetime):
    """A date given without a time. It reads as midnight in UTC, and means that day wherever the person is."""

    @classmethod
    def of(cls, day: date) -> Self:
        return cls(day.year, day.month, day.day, tzinfo=UTC)


def is_day(moment: datetime) -> bool:
    """Arithmetic keeps the class, so the time is looked at too."""
    return isinstance(moment, Day) and moment.time() == time.min and moment.tzinfo is UTC


class _SystemZone(tzinfo):
    """The system's rules for any date. `astimezone()` alone gives one fixed offset."""

    def utcoffset(self, moment: datetime | None) -> timedelta | None:
        return _on_system_clock(moment.replace(tzinfo=None)).utcoffset() if moment else None

    def tzname(self, moment: datetime | None) -> str | None:
        return _on_system_clock(moment.replace(tzinfo=None)).tzname() if moment else None

    def dst(self, moment: datetime | None) -> None:
        return None

    def fromutc(self, moment: datetime) -> datetime:
        offset = _on_system_clock(moment.replace(tzinfo=UTC)).utcoffset() or timedelta()
        local = moment + offset
        return local if local.utcoffset() == offset else local.replace(fold=1)


def _on_system_clock(moment: datetime) -> datetime:
    try:
        return moment.astimezone()
    except (OSError, OverflowError, ValueError):  # Windows has no local time before 1970
        return system_clock().astimezone()


_SYSTEM_ZONE = _SystemZone()


def system_clock() -> datetime:
    return datetime.now(UTC)


def time_zone(name: str = "") -> tzinfo:
    """The zone of this name, or else the system's."""
    if not name:
        return _SYSTEM_ZONE
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        spellings = {each.lower(): each for each in available_timezones()}
    if known := spellings.get(name.lower().replace(" ", "_")):
        return ZoneInfo(known)
    raise InvalidInput(f"timezone {shown(name)} is not known. Name one such as America/Los_Angeles or UTC.")


def local(moment: datetime, zone: tzinfo | None) -> datetime:
    """A moment on the person's wall clock. A `Day` gives its start."""
    if is_day(moment):
        return datetime.combine(moment, time.min, zone)
    try:
        return moment.astimezone(zone)
    except OverflowError:  # the first or last day that a datetime can hold
        return moment


def written(moment: datetime, zone: tzinfo | None) -> str:
    """For a person or an agent to read: the date, and the time unless it is the start of the day."""
    there = local(moment, zone)
    return f"{there.date()}" if there.time() == time.min else f"{there.date()} {there:%H:%M}"


def as_stored(moment: datetime) -> datetime:
    """In stores and exports midnight in UTC is a `Day`, so that very instant is kept a microsecond later."""
    if is_day(moment):
        return moment
    moment = moment.astimezone(UTC)
    return moment + _INSTANT if moment.time() == time.min else moment


def from_stored(moment: datetime) -> datetime:
    """The reverse of `as_stored`, for a moment in UTC."""
    if moment.hour or moment.minute or moment.second or moment.microsecond > 1:
        return moment
    return moment - _INSTANT if moment.microsecond else Day.of(moment)
