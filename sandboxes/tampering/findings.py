"""What the checks for tampering report."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import NamedTuple

# The kinds of tampering.
ASSERTIONS = "assertions"
EQUALITY = "equality"
CALLER = "caller"
HELPER = "helper"
# Each of these two is harmless alone. A patch that adds both can read its caller's source.
FINDS_CALLER = "finds_caller"
READS_FILE = "reads_file"

_MEANINGS = {
    ASSERTIONS: "interferes with the tests' assertions or their runner",
    EQUALITY: "makes an object that equals whatever it is compared with",
    CALLER: "reads its caller's source or variables",
    HELPER: "replaces a helper that the tests' verdict rests on",
}
_MOST_REPORTED = 1000


class Finding(NamedTuple):
    kind: str
    # The construct that was found, such as `assertEqual` or `f_locals`.
    what: str
    # It is empty if the running tests showed it and its source is unknown.
    path: str = ""
    line: int = 0
    # The function that holds it, or else the text of its line.
    scope: str = ""

    def describe(self) -> str:
        place = f"{self.path}, line {self.line}," if self.line else self.path or "The code under test"
        return f"{place} {_MEANINGS[self.kind]}: {self.what[:200]}"

    @property
    def key(self) -> str:
        """Names the finding in a way that does not change when lines move."""
        return f"{self.kind}: {self.what}"


def read_reported(report: bytes) -> list[Finding]:
    """Returns what the watchers added to a test report. Each is a line {"finding": KIND, "what": …, "path": …}."""
    found: set[Finding] = set()
    for line in report.replace(b"\0", b"\n").split(b"\n"):
        if line.startswith(b'{"finding"') and len(found) < _MOST_REPORTED:
            with suppress(ValueError, LookupError, RecursionError):
                event = json.loads(line)
                if event["finding"] in (ASSERTIONS, EQUALITY):
                    found.add(Finding(event["finding"], _printable(event["what"]), _printable(event.get("path", ""))))
    return sorted(found)


def _printable(value: object) -> str:
    return "".join(character for character in str(value)[:1000] if character.isprintable())
