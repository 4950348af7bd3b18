"""Making outside text safe to store and to show, and putting counts, money and sizes into words."""

import codecs
import re
from contextlib import suppress
from decimal import Decimal

from fullbench.error_codes import Code
from fullbench.errors import Refusal

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")
# The most telling first.
_CAUSES = (
    re.compile(r"may not reach|Because |ERR_PNPM| hung\.$| took the runner down\.$"),
    re.compile(r"^(E )?\w*Error\b.*: |^E assert |Cannot find "),
    re.compile(r"(?i)\berror\b(?! code)"),
)
_DOLLARS = re.compile(r"\$?\s*(\d{1,3}(,\d{3}){1,2}(\.\d+)?|\d{1,9}|\d{0,9}\.\d{1,9})\s*(usd|\$)?")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def decode_text(content: bytes, name: str) -> str:
    """A file as editors and shells save it."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    with suppress(UnicodeDecodeError):
        # UTF-16 with no mark at its start, and UTF-32, would pass with a NUL beside each letter.
        if "\0" not in (text := content.decode("utf-16" if is_utf16 else "utf-8-sig"))[:4]:
            return text
    raise Refusal(Code.NOT_UTF8, f"{name} is not UTF-8 text.", "Save it as UTF-8 and try again.")


def sanitize(text: str | bytes) -> str:
    """Text that any database, JSON encoder and terminal takes as it is."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    text = _COLOURS.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _SURROGATES.sub("\ufffd", _CONTROLS.sub("", text))


def one_line(text: str) -> str:
    return " ".join(sanitize(text).split())


def sanitize_xml(text: str) -> str:
    """XML has no way to write these two, nor the controls."""
    return re.sub(r"[\ufffe\uffff]", "\ufffd", sanitize(text))


def parse_public_reason(typed: str, what: str) -> str:
    if not 10 <= len(reason := one_line(typed)) <= 500:
        message = f"The reason must be 10 to 500 characters long, and this one is {len(reason):,}."
        raise Refusal(Code.BAD_REASON, message, f"Say in a sentence why {what}; readers will see it.")
    return reason


def tail(text: str | bytes, limit: int = 8000) -> str:
    """The end of a log, which is where its cause usually is."""
    kept = sanitize(text[-limit:]).strip()
    return f"…{kept}" if len(text) > limit else kept


def likely_cause(log: str) -> str:
    """The line of a log that most likely says what went wrong."""
    lines = [one_line(line) for line in log.splitlines() if line.strip()] or ["It printed nothing."]
    for pattern in _CAUSES:
        if line := next(filter(pattern.search, lines), ""):
            return line.removeprefix("E ")[:300]
    return lines[-1][:300]


def format_count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_dollars(microdollars: int) -> str:
    return (
        f"${microdollars / 1e6:,.2f}" if microdollars >= 100_000 or not microdollars else f"${microdollars / 1e6:.4f}"
    )


def format_exact_dollars(microdollars: int | None) -> str:
    """Exactly, as it would be typed."""
    return f"{Decimal(microdollars) / 10**6:f}" if microdollars else ""


def parse_dollars(typed: str) -> int:
    """In microdollars."""
    match = _DOLLARS.fullmatch(typed.strip().lower())
    if not match or not (amount := int(Decimal(match[1].replace(",", "")) * 10**6)):
        raise Refusal(Code.BAD_AMOUNT, f"{typed[:40]!r} is not an amount of US dollars above 0, such as 25 or 0.50.")
    return amount


def format_list(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def format_size(number_of_bytes: int) -> str:
    return f"{number_of_bytes / 2**30:,.1f} GB" if number_of_bytes >= 2**30 else f"{number_of_bytes / 2**20:,.1f} MB"
