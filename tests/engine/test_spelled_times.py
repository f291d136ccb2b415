import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.times import format_time
from tocsin.engine.time.spelled_times import read_time


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-05 11:00:00 +0100 CET",
        "2026-01-05 15:45:00 +0545 +0545",
        "2026-01-05 10:00:00.000 +0000 UTC m=+60.001",
        "2026/01/05 10:00",
        "2026.1.5 10:00",
        "2026-01-05T10:00Z",
        "2026-01-05 11:00:00+01",
        "2026-01-05 10:00:00,000",
        "2026-01-05 10:00:00 UTC",
        "2026-01-05T11:00:00+01:00[Europe/Paris]",
        "20260105T100000Z",
        "5 Jan 2026 10:00",
        "05-JAN-2026 10:00:00",
        "January 5th, 2026 at 10:00\u202fAM",
        "Mon, 05 Jan 2026 10:00:00 GMT",
        "Mon, 5 Jan 2026 05:00:00 -0500 (EST)",
        "Monday, 05-Jan-26 10:00:00 GMT",
        "Mon Jan  5 10:00:00 2026",
        "Mon Jan 5 10:00:00 UTC 2026",
        "Mon Jan 05 11:00:00 +0100 2026",
        "Mon Jan 05 2026 11:00:00 GMT+0100 (Central European Standard Time)",
        "05/Jan/2026:11:00:00 +0100",
    ],
)
def test_a_spelling_whose_order_is_plain_is_read(text):
    assert format_time(read_time(text)) == "2026-01-05T10:00:00Z"


@pytest.mark.parametrize("text", ["5 Jan 2026", "2026-01-05", "Jan 5, 2026", "2026/1/5"])
def test_a_date_alone_is_its_midnight_in_utc(text):
    assert format_time(read_time(text)) == "2026-01-05T00:00:00Z"


@pytest.mark.parametrize(
    "text",
    [
        "05/01/2026",
        "12.01.2026",
        "13.13.2026",
        "13.01.26",
        "2026-13-01",
        "2026-02-30",
        "5 Jan 26",
        "Jan 5",
        "Jan 2026",
        "10:00",
        "2026-01-05 10:00 CST",
    ],
)
def test_nothing_is_guessed(text):
    with pytest.raises(ValueError, match=r"."):
        read_time(text)


@given(st.text("0123456789-+:., TZap", max_size=30))
def test_any_ending_gives_a_time_or_a_value_error(ending):
    try:
        instant = read_time(f"2026/01/05 {ending}")
    except ValueError:
        return
    assert format_time(instant).startswith("2026-01-0")


@pytest.mark.parametrize(
    ("text", "meant"),
    [("13.01.2026", "01-13T00:00"), ("1/13/2026, 2:05 PM", "01-13T14:05"), ("02-02-2026 10:00 +0100", "02-02T09:00")],
)
def test_a_date_that_ends_with_the_year_is_read_if_it_has_one_meaning(text, meant):
    assert format_time(read_time(text)) == f"2026-{meant}:00Z"
