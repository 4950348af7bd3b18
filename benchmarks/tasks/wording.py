"""Turning a commit message into a statement, with no model. Pure."""

import re
from collections.abc import Sequence

NOTES_HEADING = "## Interface notes"
_NOTES_INTRODUCTION = "The solution is expected to use these names and texts."

_REFERENCE = r"(?:(?:[\w.-]+/[\w.-]+)?#\d+|\b(?:gh|pr|bpo)-\d+|(?<!\w)!\d+|https?://[^\s<>)]+)"
_LEAD = (
    r"(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|references?|related(?: to)?|see(?: also)?|follow[- ]?up(?: to)?)"
)
_REMOVED = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        r"^[ \t]*(?:change-id|link|git-svn-id|[\w-]*(?:revid|-url|-on|-revision)):.*$",
        r"^[ \t]*\(cherry picked from.*$|^.{0,4}generated with .*$",
        r"^[ \t]*fixes: [0-9a-f]{7,}.*$",
        # A line, or a bracket, that holds nothing but references.
        rf"^[ \t*-]*{_LEAD}?:?(?:[ \t,]*(?:and |issue |pr )?{_REFERENCE})+[ \t.]*$",
        rf"[ \t]*[(\[]{_LEAD}?:?(?:[ ,]*{_REFERENCE})+[)\]]",
        rf"(?<=[.,;])[ \t]+{_LEAD}:?(?:[ ,]*{_REFERENCE})+\.?",
        r"[ \t]?(?:(?:[\w.-]+/[\w.-]+)?#\d{1,6}\b|\b(?:gh|pr)-\d+)",
        r"[ \t]?<?https?://\S+/(?:commits?|pulls?|issues|merge_requests|compare|discussions|blob)/[^\s)]*",
        r"[ \t]?\b(?=[0-9a-f]*[a-f])(?=[0-9a-f]*\d)[0-9a-f]{7,64}\b",
        r"[ ,]*\b(?:thanks(?: to)?|(?:reported |suggested )?by|cc|from)(?:[ ,]+(?:and )?@[\w-]+(?![\w.(]\w))+",
    )
]
_EMPTY_WORDS = """
    a add added an and bug bugs change changes cleanup code comments feedback fix fixed fixes fixup for in issue it
    minor more of review small some test tests the this to typo update updates wip with
"""


def from_message(message: str) -> str:
    for pattern in _REMOVED:
        message = pattern.sub("", message)
    return tidy(message)


def tidy(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.splitlines())).strip()


def note_lines(notes: Sequence[str]) -> list[str]:
    return [NOTES_HEADING, _NOTES_INTRODUCTION, *(f"- {note}" for note in notes)]


def with_notes(text: str, notes: Sequence[str]) -> str:
    """A text that has the section already is left as its editor wants it."""
    if not notes or NOTES_HEADING in text:
        return text
    heading, introduction, *items = note_lines(notes)
    return "\n\n".join([text, heading, introduction, "\n".join(items)]).strip()


def is_thin(text: str) -> bool:
    """Too little to act on. In scripts written without spaces, every two characters count as a word."""
    body = text.partition(NOTES_HEADING)[0].lower()
    words = re.findall(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]*\w", body)
    return len(words) < 4 or len({word.strip(":*`") for word in words} - set(_EMPTY_WORDS.split())) < 2
