"""Dates as people type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from fullbench.error_codes import Code
from fullbench.errors import Refusal

_FORMS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def today() -> date:
    return datetime.now(UTC).date()


def parse_date(typed: str) -> date:
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b|[\s,./-]+", " ", typed.lower()).replace("sept ", "sep ").split()
    for form in _FORMS:
        with suppress(ValueError):
            return datetime.strptime(" ".join(words), form).replace(tzinfo=UTC).date()
    step = "Write it as YYYY-MM-DD, such as 2026-03-01."
    if re.fullmatch(r"\d\d? \d\d? \d\d(\d\d)?", " ".join(words)):
        raise Refusal(Code.AMBIGUOUS_DATE, f"{typed.strip()} is ambiguous: the day or the month may come first.", step)
    raise Refusal(Code.BAD_DATE, f"{typed.strip()[:40]!r} is not a date.", step)


def validate_window(since: date, until: date | None) -> None:
    if since > today():
        raise Refusal(Code.BAD_WINDOW, f"The window starts in the future, on {since}.", "Choose an earlier date.")
    if until and until < since:
        raise Refusal(Code.BAD_WINDOW, f"The window ends on {until}, before it starts on {since}.", "Swap the dates.")


def default_window_start(end: date | None = None) -> date:
    """Where a window starts unless it is given a start."""
    return date.fromordinal(max(min(end or today(), today()).toordinal() - 365, 1))
