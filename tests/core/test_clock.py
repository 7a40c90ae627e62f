"""A bare date is the person's day, west and east of UTC."""

import io
import json
import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from mossbook import InvalidInput
from tests.support import contents

ZONES = ["America/Los_Angeles", "Asia/Tokyo"]


@pytest.fixture(params=ZONES)
def zone(request, monkeypatch):
    """The system's zone."""
    if not hasattr(time, "tzset"):
        pytest.skip("Windows does not take its zone from TZ.")
    with monkeypatch.context() as patched:
        patched.setenv("TZ", request.param)
        time.tzset()
        yield ZoneInfo(request.param)
    time.tzset()


def there(zone, *parts):
    return datetime(*parts, tzinfo=zone).astimezone(UTC)


def test_pitfall_32_a_bare_expiry_takes_effect_at_the_persons_midnight(zone, book, clock):
    memory = book.remember("The freeze holds", expires="2026-08-13").memory
    clock.now = there(zone, 2026, 8, 12, 23, 59)
    assert (contents(book.recall("freeze")), book.count()) == (["The freeze holds"], 1)
    assert book.context("does the freeze hold?").ids == [memory.id]
    assert not book.remember("The freeze holds", expires="2026-08-13").created
    clock.advance(minutes=1)
    assert (contents(book.recall("freeze")), book.count()) == ([], 0)


@pytest.mark.parametrize("given", ["2026-08-13T00:00", "2026-08-12 17:00 PDT", "2026-08-13T09:00+09:00"])
def test_a_time_that_falls_on_midnight_in_utc_stays_that_instant(zone, open_book, clock, tmp_path, given):
    book, copy, file = open_book(), open_book(tmp_path / "copy.db"), io.StringIO()
    timed = book.remember("Timed", expires=given).memory.id
    book.remember("Dated", expires="2026-08-13")
    book.export_to(file)
    copy.import_from(io.BytesIO(file.getvalue().encode()))
    instant, midnight = datetime(2026, 8, 13, tzinfo=UTC), there(zone, 2026, 8, 13)
    for each in (book, copy):
        assert each.get(timed).expires == instant
        clock.now = min(instant, midnight)
        assert contents(each.recall()) == ["Dated" if instant < midnight else "Timed"]


@pytest.mark.parametrize("month", [1, 6])  # whichever the clock's own offset is, one has another
def test_filters_and_queries_cover_the_persons_day(zone, book, month):
    start = there(zone, 2024, month, 10)
    times = {
        "before": start - timedelta(minutes=1),
        "first": start,
        "last": start + timedelta(hours=23, minutes=59),
        "after": start + timedelta(days=1),
        "day before": date(2024, month, 9),
        "that day": f"2024-{month:02}-10",
        "day after": date(2024, month, 11),
    }
    book.remember_many({"content": name, "occurred_at": at} for name, at in times.items())
    day, within = times["that day"], {"first", "last", "that day"}
    assert set(contents(book.recall(since=day, until=day))) == within
    assert book.count(since=day, until=day) == 3
    assert {hit.memory.content for hit in book.recall(f"what happened on {day}?") if hit.strong} == within


def test_as_of_and_the_audit_log_count_the_persons_days(zone, book, clock):
    clock.now = there(zone, 2025, 6, 10, 0, 30)
    book.remember("Early")
    clock.now = there(zone, 2025, 6, 10, 23, 30)
    book.remember("Late")
    assert (book.count(as_of="2025-06-09"), book.count(as_of="2025-06-10")) == (0, 2)
    assert (len(book.audit("2025-06-10")), len(book.audit("2025-06-11"))) == (2, 0)


@pytest.mark.anyio
@pytest.mark.parametrize("hour", [None, 0, 23])
async def test_every_reader_is_shown_the_same_day(zone, book, cli, connect, hour):
    at = "2025-06-10" if hour is None else there(zone, 2025, 6, 10, hour, 30)
    decision = book.knowledge.decide("We ship on Fridays", occurred_at=at)
    async with connect() as agent:
        listed = await agent.call("query", search_text="ship on Fridays")
    texts = [listed, book.context("do we ship on Fridays?").text, decision.line, cli("list").output]
    texts += [book.knowledge.decisions()[0].line, cli("show", decision.memory.id).output]
    assert [text for text in texts if "2025-06-10" not in text] == []


def test_the_same_words_about_today_on_two_of_the_persons_days_are_not_merged(zone, book, clock):
    for day, hour in ((9, 23), (10, 1)):
        clock.now = there(zone, 2025, 6, day, hour)
        book.remember("The build is red today", tags=[f"at-{hour}"])
    book.garden.run()
    assert book.count() == 2


def test_the_setting_beats_the_systems_zone(open_book, clock, cli, monkeypatch):
    book = open_book(settings={"model": "none", "timezone": "pacific/auckland"})
    book.remember("Lunch", occurred_at="2025-06-09T23:00Z")
    assert (book.count(until="2025-06-09"), book.count(since="2025-06-10")) == (0, 1)
    monkeypatch.setenv("MOSSBOOK_TIMEZONE", "Pacific/Auckland")
    assert "2025-06-10" in cli("list").output
    assert json.loads(cli("list", "--json").output)[0]["occurred_at"] == "2025-06-09T23:00:00Z"


@pytest.mark.parametrize("name", ["Mars/Olympus", "../etc/passwd", "America"])
def test_an_unknown_zone_is_refused(open_book, name):
    with pytest.raises(InvalidInput, match="America/Los_Angeles"):
        open_book(settings={"timezone": name})
