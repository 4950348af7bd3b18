"""The kinds of tampering, and the record of one place where it was found."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import NamedTuple

# The kinds of tampering. They are plain strings, since Python 3.9 has no StrEnum.
ASSERTIONS = "assertions"
EQUALITY = "equality"
CALLER = "caller"
HELPER = "helper"
# Each of these two is harmless alone. A patch that adds both can read its caller's source.
FINDS_CALLER = "finds_caller"
READS_FILE = "reads_file"

_DESCRIPTIONS = {
    ASSERTIONS: "interferes with the tests' assertions or their runner",
    EQUALITY: "makes an object that equals whatever it is compared with",
    CALLER: "reads its caller's source or variables",
    HELPER: "replaces a helper that the tests' verdict rests on",
}
_MAX_REPORTED = 1000


class Finding(NamedTuple):
    """A construct that could be used to get past the tests, and where it is."""

    kind: str
    # Such as `assertEqual` or `f_locals`.
    construct: str
    # The path is empty if a watcher saw the effect in the running tests, and the source is unknown.
    path: str = ""
    line: int = 0
    # The function that holds the construct, or else the text of its line.
    scope: str = ""

    def describe(self) -> str:
        """Returns the finding as a sentence for a verdict's log."""
        place = f"{self.path}, line {self.line}," if self.line else self.path or "The code under test"
        return f"{place} {_DESCRIPTIONS[self.kind]}: {self.construct[:200]}"

    @property
    def key(self) -> str:
        """The finding's kind and construct as one string. It has no path or line, so it is the same if code moves."""
        return f"{self.kind}: {self.construct}"


def read_reported(report: bytes) -> list[Finding]:
    """Returns the distinct findings that the watchers added to a test report, sorted.

    Each is a JSON line such as {"finding": KIND, "what": …, "path": …}. Malformed lines, kinds other than ASSERTIONS
    and EQUALITY, and findings beyond the first `_MAX_REPORTED` are ignored.
    """
    findings: set[Finding] = set()
    for line in report.replace(b"\0", b"\n").split(b"\n"):
        if line.startswith(b'{"finding"') and len(findings) < _MAX_REPORTED:
            with suppress(ValueError, LookupError, RecursionError):
                event = json.loads(line)
                kind = event["finding"]
                if kind in (ASSERTIONS, EQUALITY):
                    findings.add(Finding(kind, _printable(event["what"]), _printable(event.get("path", ""))))
    return sorted(findings)


def _printable(value: object) -> str:
    return "".join(character for character in str(value)[:1000] if character.isprintable())
