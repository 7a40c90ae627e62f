from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mossbook.text.periods import MAX_PERIODS, periods_named

NOW = datetime(2024, 6, 12, 15, 30, tzinfo=UTC)  # a Wednesday

NAMED = {
    "2023-05-08/2023-05-09": [
        *("8 May 2023", "May 8th, 2023", "what broke on 2023-05-08?", "the 8th of may, 2023", "8-May-2023"),
        *("2023/5/8", "08.05.2023", "2023-05-08T13:56:00Z", "我在2023年5月8日做了什么", "2023년 5월 8일"),
        *("May 8 last year", "去年五月八号", "the day before 9 May 2023", "the Monday after 1 May 2023"),
        *("the second Monday of May 2023", "two days after 6 May 2023", "notes-2023-05-08.md", "8 MAY,2023"),
    ],
    "2023-05-01/2023-06-01": ["May 2023", "in may of 2023", "2023-05", "05/2023", "2023年5月"],
    "2022-01-01/2023-01-01": ["in 2022", "During 2022, what?", "two years ago", "前年", "2022年"],
    "2024-06-01/2024-07-01": ["in June", "this month", "这个月"],
    "2023-07-01/2023-08-01": ["in July", "last July"],
    "2024-05-01/2024-06-01": ["last month", "what did we do in may?", "in may we shipped", "上个月"],
    "2024-05-08/2024-05-09": ["on May 8", "8 May", "5月8日"],
    "2023-12-25/2023-12-26": ["on Dec. 25"],
    "2023-08-01/2023-08-08": ["first week of August 2023", "1-7 August 2023", "August 1 to 7, 2023"],
    "2023-08-25/2023-09-01": ["in the last week of August 2023"],
    "2023-08-18/2023-09-01": ["the last two weeks of August 2023"],
    "2024-03-01/2024-03-11": ["early March 2024", "the beginning of March"],
    "2024-03-11/2024-03-21": ["mid-March 2024"],
    "2024-03-21/2024-04-01": ["late March 2024", "end of March 2024"],
    "2023-09-01/2024-01-01": ["late 2023", "the end of last year"],
    "2023-01-01/2023-07-01": ["the first half of 2023"],
    "2023-06-01/2023-09-01": ["summer 2023", "the summer of 2023", "last summer", "去年夏天"],
    "2024-04-01/2024-07-01": ["Q2 2024", "2024-Q2", "second quarter of 2024", "in Q2", "this quarter"],
    "2023-03-01/2023-06-01": ["between March and May 2023", "from March 2023 to May"],
    "2022-11-03/2023-02-06": ["between 3 November and 5 February 2023", "2022-11-03 to 2023-02-05"],
    "2020-01-01/2023-01-01": ["between 2020 and 2022", "from 2020 to 2022", "in 2020-2022"],
    "2024-03-01/2024-06-13": ["since March", "after February 2024"],
    "1900-01-01/2020-01-01": ["before 2020", "until 2019"],
    "2023-05-27/2023-06-03": ["the week before 3 June 2023"],
    "2023-05-27/2023-05-29": ["the weekend before 3 June 2023", "last weekend before June 3, 2023"],
    "2024-06-12/2024-06-13": ["today", "this morning", "今天"],
    "2024-06-11/2024-06-12": ["Yesterday's call", "last Tuesday", "on Tuesday", "last night", "昨天"],
    "2024-06-10/2024-06-11": ["the day before yesterday", "前天"],
    "2024-06-09/2024-06-10": ["three days ago", "3 days ago", "三天前"],
    "2024-06-05/2024-06-06": ["last Wednesday", "Wednesday last week", "上周三"],
    "2024-06-03/2024-06-10": ["last week", "last\n week", "上周"],
    "2024-06-08/2024-06-10": ["last weekend", "上周末"],
    "2024-05-29/2024-06-13": ["past two weeks", "in the last 14 days", "最近两周"],
    "2024-06-05/2024-06-13": ["over the last week", "the past week"],
    "2024-01-02/2024-01-03 2024-02-01/2024-02-02": ["01/02/2024"],
    "2022-12-01/2023-03-01 2023-12-01/2024-03-01": ["winter 2023"],
    "2022-05-01/2022-06-01 2022-07-01/2022-08-01": ["in May and July 2022"],
}
PROSE = [
    *("you may", "march on", "v1.2.3", "port 2020", "DEC-0054", "DEC-2020", "ISO 2022", "ISO-2022-JP"),
    *("May I ask?", "the top 3 may fail", "this may help", "log in may fail", "a note from Jan"),
    *("in June's house", "in 2000 ms", "in 2048 bytes", "CVE-2021-44228", "RFC 2045", "10.1.2020.4"),
    *("31 February 2023", "2023-13-45", "on Tuesdays", "the last week of the sprint", "we fall back"),
    *("this Spring Boot app", "v2023.05.08", "$2020", "如今天气很好", "马上周转", "三个月", ""),
]


@pytest.mark.parametrize(
    ("text", "expected"), [(text, key) for key, texts in NAMED.items() for text in texts]
)
def test_named_periods(text, expected):
    assert " ".join(f"{start.date()}/{end.date()}" for start, end in periods_named(text, NOW)) == expected


@pytest.mark.parametrize("text", PROSE)
def test_prose_names_no_period(text):
    assert periods_named(text, NOW) == []


def test_days_are_those_of_the_callers_zone():
    zone = timezone(timedelta(hours=10))
    assert periods_named("today", NOW.astimezone(zone)) == [
        (datetime(2024, 6, 13, tzinfo=zone), datetime(2024, 6, 14, tzinfo=zone))
    ]


def test_a_leap_day_is_the_latest_there_was():
    assert periods_named("29 February", NOW.replace(year=2027))[0][0].year == 2024


def test_the_number_of_periods_is_limited():
    text = "; ".join(f"{day} days ago" for day in range(500))
    assert len(periods_named(text, NOW)) == MAX_PERIODS


WORDS = sorted({word for texts in NAMED.values() for text in texts for word in text.split()})


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=8).map(" ".join),
    st.datetimes(timezones=st.just(UTC)),
)
def test_any_text_gives_sound_periods(text, now):
    assert all(start < end and start.tzinfo is UTC for start, end in periods_named(text, now))
