"""Parsing typed dates, and checking a window."""

from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullbench.errors import Refusal
from mining import dates


@given(st.dates(date(1990, 1, 1), date(2099, 1, 1)))
def test_every_way_of_typing_a_date_gives_that_date(day):
    for typed in (f"{day}", f" {day:%Y/%m/%d} ", f"{day.day} {day:%b %Y}", f"{day:%B} {day.day}, {day.year}".upper()):
        assert dates.parse_date(typed) == day


@pytest.mark.parametrize(
    ("typed", "code"), [("03/01/2026", "ambiguous_date"), ("2026-02-30", "bad_date"), ("", "bad_date")]
)
def test_an_unclear_date_is_refused(typed, code):
    with pytest.raises(Refusal) as refusal:
        dates.parse_date(typed)
    assert refusal.value.code == code


def test_a_window_cannot_start_in_the_future_or_end_before_it_starts():
    with pytest.raises(Refusal, match="future"):
        dates.validate_window(dates.today() + timedelta(days=2), None)
    with pytest.raises(Refusal, match="before it starts"):
        dates.validate_window(date(2026, 2, 2), date(2026, 2, 1))
