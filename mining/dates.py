"""Parses the dates that people type, and checks a source's window of dates."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from fullbench.error_codes import Code
from fullbench.errors import Refusal

_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def today() -> date:
    """Returns the current date in UTC."""
    return datetime.now(UTC).date()


def parse_date(typed: str) -> date:
    """Parses a date such as 2026-03-01 or "March 1st, 2026", and refuses one whose day and month could be swapped."""
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b|[\s,./-]+", " ", typed.lower()).replace("sept ", "sep ").split()
    text = " ".join(words)
    for date_format in _FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text, date_format).replace(tzinfo=UTC).date()
    step = "Write it as YYYY-MM-DD, such as 2026-03-01."
    if re.fullmatch(r"\d\d? \d\d? \d\d(\d\d)?", text):
        raise Refusal(Code.AMBIGUOUS_DATE, f"{typed.strip()} is ambiguous: the day or the month may come first.", step)
    raise Refusal(Code.BAD_DATE, f"{typed.strip()[:40]!r} is not a date.", step)


def validate_window(since: date, until: date | None) -> None:
    """Refuses a window that starts in the future, or that ends before it starts."""
    if since > today():
        raise Refusal(Code.BAD_WINDOW, f"The window starts in the future, on {since}.", "Choose an earlier date.")
    if until and until < since:
        raise Refusal(Code.BAD_WINDOW, f"The window ends on {until}, before it starts on {since}.", "Swap the dates.")


def default_window_start(end: date | None = None) -> date:
    """Returns the default first day of a mining window: 365 days before `end` or today, whichever is earlier."""
    last_day = min(end or today(), today())
    return date.fromordinal(max(last_day.toordinal() - 365, 1))
