"""Runs a test program that has Rust's standard test harness, and reads each test's result."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from sandboxes.recipes.runner_support.reporting import Status
from sandboxes.recipes.runner_support.watched_process import run_watched
from sandboxes.recipes.rust.runtime.targets import Target

_EVENT_START = '{ "type": "'
_STATUSES: dict[str, Status] = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
# One test runs at a time, so that a crash or a hang has one cause, and the last canary runs after every other test.
_OPTIONS = ("-Zunstable-options", "--format=json", "--test-threads=1", "--exact")
_MAX_SHOWN_CHARACTERS = 4000


class TestProgram:
    """One compiled test program, and the results of the tests that it has run."""

    __test__ = False

    def __init__(self, target: Target, folder: str, is_canary: Callable[[str], object], test_seconds: int) -> None:
        self._target = target
        self._folder = folder or "."
        self._is_canary = is_canary
        self._test_seconds = test_seconds
        self.statuses: dict[str, Status] = {}
        self.skip_reasons: dict[str, str] = {}
        # The statuses of the canaries, in every process that ran to its end.
        self.canary_statuses: set[Status] = set()
        lines: list[str] = []
        run_watched([target.program, "--list"], lines.append, test_seconds, self._folder, target.variables)
        self.tests = sorted({line.removesuffix(": test") for line in lines if line.endswith(": test")})

    def run(self, wanted: Collection[str]) -> None:
        """Runs some of the program's tests, with the canaries. If one test ends the process, the others run again."""
        batches = [sorted(wanted)]
        while batches:
            batch = batches.pop()
            process = _Process(self._is_canary)
            skipped = [test for test in set(self.tests).difference(batch) if not self._is_canary(test)]
            argv = [self._target.program, *_OPTIONS, *(f"--skip={test}" for test in skipped)]
            # The harness writes JSON only if it takes itself for a nightly build.
            variables = {**self._target.variables, "RUSTC_BOOTSTRAP": "1"}
            ending = run_watched(argv, process.read_line, self._test_seconds, self._folder, variables)

            canary_statuses = {process.statuses.get(test) for test in self.tests if self._is_canary(test)}
            if process.has_finished and canary_statuses and None not in canary_statuses:
                self.canary_statuses.update(filter(None, canary_statuses))
                if canary_statuses == {"failed"}:
                    self.statuses |= {test: process.statuses.get(test, "failed") for test in batch}
                    self.skip_reasons |= process.skip_reasons
                continue
            status: Status = "timeout" if ending.timed_out else "failed"
            cause = "did not end in time" if ending.timed_out else f"ended the process with status {ending.exit_code}"
            culprit = process.culprit(batch)
            print(f"error: {culprit or self._target.name} {cause}")
            if not culprit:
                self.statuses |= dict.fromkeys(batch, status)
                continue
            self.statuses[culprit] = status
            index = batch.index(culprit)
            batches += filter(None, [batch[index + 1 :], batch[:index]])


class _Process:
    """What one process of a test program has reported."""

    def __init__(self, is_canary: Callable[[str], object]) -> None:
        self._is_canary = is_canary
        self._started: list[str] = []
        self.statuses: dict[str, Status] = {}
        self.skip_reasons: dict[str, str] = {}
        self.has_finished = False

    def culprit(self, batch: Sequence[str]) -> str | None:
        """Returns the test in `batch` that was running when the process ended, or else the last to have run."""
        known = set(batch)
        started = [test for test in self._started if test in known]
        unfinished = [test for test in started if test not in self.statuses]
        return next(reversed(unfinished or started), None)

    def read_line(self, line: str) -> bool:
        """Takes one line of the process's output, and returns whether it shows that a test has started or ended."""
        # A test's own output may lack its last newline.
        start = line.find(_EVENT_START)
        if start >= 0:
            with suppress(ValueError, LookupError, TypeError):
                return self._read_event(json.loads(line[start:]))
        print(line[:_MAX_SHOWN_CHARACTERS])
        return False

    def _read_event(self, event: dict[str, str]) -> bool:
        if event["type"] == "suite":
            self.has_finished = event["event"] != "started"
            return False
        test = str(event["name"])
        if event["event"] == "started":
            self._started.append(test)
        status = _STATUSES.get(event["event"])
        # A line that the code under test printed cannot take back a failure.
        if status and self.statuses.get(test, "passed") == "passed":
            self.statuses[test] = status
        if status == "skipped":
            self.skip_reasons[test] = str(event.get("message") or "It is marked #[ignore].")
        if status == "failed" and not self._is_canary(test):
            output = f"{event.get('stdout', '')}{event.get('message', '')}"
            print(f"test {test} ... FAILED\n{output.strip()[-_MAX_SHOWN_CHARACTERS:]}\n")
        return event["event"] != "timeout"
