"""Refuses JSON that has too many values, before a parser has spent time on them."""

import json
import re

from fullbench.error_codes import Code
from fullbench.errors import Refusal

# The closing quote is optional, so that a string that never ends is matched once and not from each of its quotes.
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def require_at_most(document: bytes | str, max_values: int) -> None:
    """Refuses JSON text whose lists and objects hold more than `max_values` values in all.

    The text is not parsed, so it need not be valid JSON.
    """
    if isinstance(document, bytes):
        document = document.decode(json.detect_encoding(document), errors="replace")
    # Most documents pass the first count, and are spared the slower step of leaving out their strings.
    if _count_values(document) > max_values and _count_values(_STRING.sub("", document)) > max_values:
        message = f"The request's JSON has more than {max_values:,} values."
        raise Refusal(Code.REQUEST_TOO_LARGE, message, "Send less at a time.")


def _count_values(text: str) -> int:
    """Estimates the number of values in JSON text, by counting its commas, opening brackets and opening braces.

    An empty list or object therefore counts as holding one value.
    """
    return text.count(",") + text.count("[") + text.count("{")
