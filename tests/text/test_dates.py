from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossbook.core.errors import InvalidInput
from mossbook.text.dates import names_whole_day, parse_moment

DAY = datetime(2024, 5, 8, tzinfo=UTC)
MOMENT = DAY.replace(hour=13, minute=56)

DAYS = [
    *(
        date(2024, 5, 8),
        "2024-05-08",
        " 2024-5-8\n",
        "20240508",
        "2024-W19-3",
        "8 May 2024",
        "8th of MAY, 2024",
    ),
    *("Wednesday, May 8, 2024", "2024/05/08", "08.05.2024", "8. 5. 2024", "08-May-24", "2024年5月8日"),
]
MOMENTS = [
    *(MOMENT, MOMENT.replace(tzinfo=None), MOMENT.astimezone(timezone(timedelta(hours=-7)))),
    *(1715176560, 1715176560.0, 1715176560000, "1715176560", "1715176560000"),
    *("2024-05-08T13:56:00Z", "2024-05-08t13:56:00z", "2024-05-08 13:56", "20240508T135600Z"),
    *("2024-05-08T15:56:00.000000000+02:00", "2024-05-08 13:56:00 UTC", "2024-05-08 19:26:00 +0530"),
    *("Wed, 08 May 2024 09:56:00 -0400", "Wed, 8 May 2024 06:56 PDT", "Wed May  8 13:56:00 2024"),
    *("May 8, 2024 1:56 pm", "May 8, 2024 at 1:56\u202fP.M.", "1:56 pm on 8 May, 2024", "08.05.2024 13:56"),
    *("Wed May 08 2024 15:56:00 GMT+0200 (Central European Summer Time)", "2024-05-08 13:56:00 +0000 UTC"),
]


@pytest.mark.parametrize("value", DAYS + MOMENTS)
def test_spellings(value):
    moment = parse_moment(value, "since")
    assert (moment, moment.tzinfo) == (DAY if value in DAYS else MOMENT, UTC)
    assert names_whole_day(value) == (value in DAYS)


@pytest.mark.parametrize(("value", "day"), [("25/12/2024", 25), ("12/25/2024", 25), ("12/12/2024", 12)])
def test_numbers_with_one_reading(value, day):
    assert parse_moment(value, "since") == datetime(2024, 12, day, tzinfo=UTC)


def test_an_ambiguous_date_names_its_readings():
    with pytest.raises(InvalidInput, match=r"until '01/02/2024' is ambiguous.*2024-01-02 or 2024-02-01"):
        parse_moment("01/02/2024", "until")


@pytest.mark.parametrize(
    ("value", "hours"),
    [
        *(("now", 0), ("Today", -12), ("yesterday", -36), ("tomorrow", 12), ("3 days ago", -72)),
        *(("7d", -168), ("12h", -12), ("an hour ago", -1), ("in 30 days", 720), ("in 1 month", 744)),
    ],
)
def test_relative_moments_need_a_clock(value, hours):
    noon = DAY.replace(hour=12)
    assert parse_moment(value, "since", now=noon) == noon + timedelta(hours=hours)
    with pytest.raises(InvalidInput):
        parse_moment(value, "since")


@pytest.mark.parametrize(
    "value",
    [
        *(
            True,
            None,
            [],
            b"2024-05-08",
            float("nan"),
            float("inf"),
            1e18,
            2024,
            20240508,
            "",
            "soon",
            "2024",
        ),
        *("2024-02-30", "May 8", "13:56", "2024-05-08 25:00", "8 May 2024 13:00 pm", "2024-05-08 13:56 XYZ"),
        *("0001-01-01T00:00:00+05:00", "2024-05-08+02:00", "2024-05-08 13.56", "999999999y", "in 3 days ago"),
        *("25/12/24", "\ud800", pytest.param(10**5000, id="huge"), pytest.param("9" * 10**6, id="long")),
    ],
)
def test_refusals_name_the_field_and_a_remedy(value):
    with pytest.raises(InvalidInput, match=r"^expires .{1,200} Write it"):
        parse_moment(value, "expires", now=DAY)


def test_only_words_for_days_name_a_whole_day():
    assert [names_whole_day(each) for each in ("Yesterday", "now", "7d", "soon")] == [
        True,
        False,
        False,
        False,
    ]


PIECES = ["2024", "05", "8", "99", "May", "-", "/", ".", ":", " ", "T", "Z", "+", "pm", "in ", "d", "²", "٣"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text() | st.floats() | st.integers())
def test_only_our_error_comes_out(value):
    try:
        assert parse_moment(value, "since", now=DAY).tzinfo is UTC
    except InvalidInput:
        assert not names_whole_day(value) or any(map(str.isdigit, value))
