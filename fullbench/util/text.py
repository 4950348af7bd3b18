"""Makes outside text safe to store and to show, and formats and parses counts, money and sizes."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

from fullbench.error_codes import Code
from fullbench.errors import Refusal

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")
_ANSI_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Signs that a line of a log names the cause of a failure, the most specific first.
_CAUSE_PATTERNS = (
    re.compile(r"may not reach|Because |ERR_PNPM| hung\.$| took the runner down\.$|^\[FATAL\] "),
    re.compile(r"^(E )?\w*Error\b.*: |^E assert |Cannot find |^\[ERROR\] \S{1,500}\.(java|kt):"),
    re.compile(r"(?i)\berror\b(?! code)"),
    # mocha prints a test's title before its error.
    re.compile(r"\wError: "),
)
_DOLLARS = re.compile(r"\$?\s*(\d{1,3}(,\d{3}){1,2}(\.\d+)?|\d{1,9}|\d{0,9}\.\d{1,9})\s*(usd|\$)?")


def decode_text(content: bytes, name: str) -> str:
    """Decodes a text file as editors and shells save it: UTF-8, or UTF-16 with a byte-order mark. Drops the mark."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with suppress(UnicodeDecodeError):
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
        # UTF-16 with no mark, and UTF-32, would decode with a NUL beside each letter.
        if "\0" not in text[:4]:
            return text
    raise Refusal(Code.NOT_UTF8, f"{name} is not UTF-8 text.", "Save it as UTF-8 and try again.")


def sanitize(text: str | bytes) -> str:
    """Returns text without terminal colours and control characters, so that any database, JSON or terminal can take it.

    Tabs and line breaks stay, and every line end becomes LF. Bytes are decoded as UTF-8, and invalid characters become
    U+FFFD.
    """
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    text = _ANSI_COLOURS.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _SURROGATES.sub("\ufffd", _CONTROL_CHARACTERS.sub("", text))


def sanitize_xml(text: str) -> str:
    """Sanitizes text for XML, which also cannot hold U+FFFE or U+FFFF."""
    return re.sub(r"[\ufffe\uffff]", "\ufffd", sanitize(text))


def one_line(text: str) -> str:
    """Sanitizes text, and collapses each run of white space into one space."""
    return " ".join(sanitize(text).split())


def tail(text: str | bytes, limit: int = 8000) -> str:
    """Returns the last `limit` characters of a program's output, sanitized, after "…" if the output was longer.

    The end is where the cause of a failure usually is.
    """
    end = sanitize(text[-limit:]).strip()
    return f"…{end}" if len(text) > limit else end


def has_whole_words(text: str, phrase: str) -> bool:
    """Tells whether a text has a phrase, other than as a part of a longer word or name."""
    return bool(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text))


def likely_cause(log: str) -> str:
    """Returns the line of a program's output that most likely says what went wrong, cut to 300 characters.

    If no line looks like an error, it returns the last line, or "It printed nothing." for empty output.
    """
    lines = [one_line(line) for line in log.splitlines() if line.strip()] or ["It printed nothing."]
    for pattern in _CAUSE_PATTERNS:
        for line in lines:
            if pattern.search(line):
                return line.removeprefix("E ")[:300]
    return lines[-1][:300]


def format_count(number: int, noun: str, plural: str = "") -> str:
    """Formats a number with its noun, such as "1 task" or "1,200 tasks"."""
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def format_list(names: Sequence[str], most: int = 8) -> str:
    """Formats the first few names and counts the rest, such as "a, b and 3 more"."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def format_size(number_of_bytes: int) -> str:
    """Formats a number of bytes in MB or GB."""
    if number_of_bytes >= 2**30:
        return f"{number_of_bytes / 2**30:,.1f} GB"
    return f"{number_of_bytes / 2**20:,.1f} MB"


def format_dollars(microdollars: int) -> str:
    """Formats microdollars as dollars to the cent, or to four decimal places if the amount is under ten cents."""
    if microdollars >= 100_000 or not microdollars:
        return f"${microdollars / 1e6:,.2f}"
    return f"${microdollars / 1e6:.4f}"


def format_exact_dollars(microdollars: int | None) -> str:
    """Formats microdollars as dollars with no rounding and no "$", as typed into a form. Returns "" for None or 0."""
    return f"{Decimal(microdollars) / 10**6:f}" if microdollars else ""


def parse_dollars(typed: str) -> int:
    """Parses a typed amount of US dollars, such as "25" or "$1,000.50", into microdollars. It must be above 0."""
    match = _DOLLARS.fullmatch(typed.strip().lower())
    microdollars = int(Decimal(match[1].replace(",", "")) * 10**6) if match else 0
    if not microdollars:
        raise Refusal(Code.BAD_AMOUNT, f"{typed[:40]!r} is not an amount of US dollars above 0, such as 25 or 0.50.")
    return microdollars


def parse_public_reason(typed: str, what: str) -> str:
    """Checks that a reason which will be published has 10 to 500 characters, and returns it on one line.

    `what` completes the refusal's advice, "Say in a sentence why …".
    """
    reason = one_line(typed)
    if not 10 <= len(reason) <= 500:
        message = f"The reason must be 10 to 500 characters long, and this one is {len(reason):,}."
        raise Refusal(Code.BAD_REASON, message, f"Say in a sentence why {what}; readers will see it.")
    return reason
