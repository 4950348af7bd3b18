"""Follows the output of a test binary that runs with -test.v=test2json, which marks the lines that frame each test."""

import re
from collections import deque

from sandboxes.recipes.runner_support.reporting import Status

_MARKER = "\x16"
_FRAME = re.compile(r"^ *(?:=== (RUN|PAUSE|CONT|NAME) *(?! )(.*)|--- (PASS|FAIL|SKIP): (.*) \([\d.]+s\)|(PASS|FAIL))")
_STATUSES: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_KEPT_LINES = 40
_KEPT_LINE_LENGTH = 500


def top_level(test: str) -> str:
    """Returns the name of the function that a test or a subtest belongs to."""
    return test.partition("/")[0]


class ProcessOutput:
    """What one test process has reported so far. The canary's own line is known by `canary_word`."""

    def __init__(self, canary_word: str) -> None:
        self.statuses: dict[str, Status] = {}
        self.started: list[str] = []
        self.canary_facts = ""
        # The last lines that each failed or skipped test printed. Under "" are those printed outside any test.
        self.printed: dict[str, deque[str]] = {}
        # The first lines of a panic, which say more than the last.
        self.panic: list[str] = []
        self._canary_word = canary_word
        self._has_summary = False
        self._current = ""
        self._unfinished: set[str] = set()
        self._paused: set[str] = set()

    def read_line(self, line: str) -> bool:
        """Takes one line of output, and returns whether it starts or ends a test."""
        text, _, frame = line.rpartition(_MARKER)
        match = _FRAME.fullmatch(frame) if _MARKER in line else None
        if not match:
            self._keep(line)
            return False
        if text:
            self._keep(text)
        action, name, result, finished, summary = match.groups()
        self._has_summary = bool(summary)
        self._current = name or ""
        self.panic.clear()
        if action == "RUN":
            self.started.append(name)
            self._unfinished.add(name)
        elif action == "PAUSE":
            self._paused.add(name)
        elif action == "CONT":
            self._paused.discard(name)
        elif result and finished in self._unfinished:
            self._finish(finished, _STATUSES[result])
        elif result in ("FAIL", "SKIP"):
            self.statuses[finished] = "failed"
        return action != "NAME"

    @property
    def is_complete(self) -> bool:
        """True if the process got to the end of its tests. Its last line is lost if a test left os.Stdout swapped."""
        return not self._unfinished and (self._has_summary or (bool(self.canary_facts) and not self.panic))

    def running(self) -> set[str]:
        """Returns the top-level tests that have started, and have neither finished nor paused to run in parallel."""
        return {test for test in self._unfinished - self._paused if "/" not in test}

    def _finish(self, test: str, status: Status) -> None:
        self._unfinished.remove(test)
        # A TestMain may run the tests several times, and then a test must pass each time.
        if self.statuses.get(test, "passed") == "passed" or status == "failed":
            self.statuses[test] = status
        if self.statuses[test] == "passed":
            self.printed.pop(test, None)

    def _keep(self, line: str) -> None:
        if facts := line.partition(f"{self._canary_word} sees ")[2]:
            self.canary_facts = facts
        elif self.panic or line.startswith(("panic: ", "fatal error: ")):
            if len(self.panic) < _KEPT_LINES:
                self.panic.append(line[:_KEPT_LINE_LENGTH])
        else:
            self.printed.setdefault(self._current, deque(maxlen=_KEPT_LINES)).append(line[:_KEPT_LINE_LENGTH])
