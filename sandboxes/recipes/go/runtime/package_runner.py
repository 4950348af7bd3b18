"""Runs one package's test binary, and saves the results for `runner`.

A panic ends a Go test process, and a hung test holds it up. Such a test is blamed, and the others run again in a new
process. A pass counts only from a process that ran to its end, and in which the canary failed.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TypedDict

from sandboxes.recipes.go.runtime import canary
from sandboxes.recipes.go.runtime.process_output import ProcessOutput, top_level
from sandboxes.recipes.runner_support.reporting import Status
from sandboxes.recipes.runner_support.watched_process import Ending, run_watched

_MAX_PROCESSES = 200
_MAX_LOGGED_TESTS = 20


class Job(TypedDict):
    """What to run in one package."""

    tests: list[str]
    # These are all the tests that the package has.
    is_whole_package: bool
    canary_word: str
    silence_seconds: float


class Results(TypedDict):
    """What became of one package's tests. They are known by their names, without a file."""

    statuses: dict[str, Status]
    skip_reasons: dict[str, str]
    # It is None if no process got as far as the canary.
    canary: Status | None
    # Signs that the code under test interfered with its process.
    findings: list[str]
    # The status of the whole package, if its process ended before any test started.
    early_ending: Status | None
    log: list[str]


def job_path(jobs_folder: str, package_folder: str) -> str:
    """Returns the file that holds a package's job. Its results are saved under the same name with `.done` added."""
    return os.path.join(jobs_folder, hashlib.sha256(os.fsencode(os.path.realpath(package_folder))).hexdigest())


class PackageRun:
    """Runs a package's tests in as many processes as it takes to get a result for each."""

    def __init__(self, argv: list[str], job: Job) -> None:
        self._argv = argv
        self._job = job
        self._canary = canary.test_name(job["canary_word"])
        self.results = Results(statuses={}, skip_reasons={}, canary=None, findings=[], early_ending=None, log=[])

    def run(self) -> None:
        batches = [self._job["tests"]]
        for _ in range(_MAX_PROCESSES):
            if batches:
                batches[:1] = filter(None, self._run_batch(batches[0]))
        self.results["statuses"] |= {test: "failed" for batch in batches for test in batch}

    def _run_batch(self, tests: list[str]) -> list[list[str]]:
        """Runs tests in one process, and returns the batches of those that must run again."""
        output = ProcessOutput(self._job["canary_word"])
        is_everything = self._job["is_whole_package"] and tests == self._job["tests"]
        selecting = [] if is_everything else [f"-test.run=^({'|'.join([*tests, self._canary])})$"]
        argv = [*self._argv, "-test.v=test2json", *selecting]
        own_files: set[str] = set()

        def read_line(line: str) -> bool:
            if not own_files:
                own_files.update(_open_files())
            return output.read_line(line)

        ending = run_watched(argv, read_line, self._job["silence_seconds"])
        wanted = set(tests)
        statuses = {test: status for test, status in output.statuses.items() if top_level(test) in wanted}
        self._log_failures(output, statuses)
        self._check_canary(output, own_files)
        if output.is_complete and output.statuses.get(self._canary) == "failed":
            self.results["statuses"] |= statuses
            for test in (test for test, status in statuses.items() if status == "skipped"):
                self.results["skip_reasons"][test] = "".join(list(output.printed.get(test, ()))[-1:]).strip()
            return []
        if output.is_complete or not output.started:
            self._end_early(output, ending)
            return []
        return self._blame(tests, output, statuses, ending)

    def _end_early(self, output: ProcessOutput, ending: Ending) -> None:
        """Records that a process gave no result, as when `init` panics or a TestMain finds no database and exits."""
        has_chosen_to = ending.exit_code == 0 and not output.started
        self.results["early_ending"] = "timeout" if ending.timed_out else "skipped" if has_chosen_to else "failed"
        self.results["log"] += [*output.printed.get("", ()), *output.panic]

    def _blame(
        self, tests: list[str], output: ProcessOutput, statuses: dict[str, Status], ending: Ending
    ) -> list[list[str]]:
        """Fails the tests that ended a process before its time, and returns the batches that must run again."""
        failed = {top_level(test) for test in statuses if statuses.get(top_level(test)) == "failed"}
        self.results["statuses"] |= {test: status for test, status in statuses.items() if status == "failed"}
        suspects = output.running().intersection(tests)
        last_started = [test for test in output.started if test in tests][-1:] or tests[:1]
        if ending.timed_out or (len(suspects) == 1 and not failed) or (len(tests) == 1 and not failed):
            culprits = suspects or set(last_started)
        else:
            # A test that panics is reported as failed first. Tests that ran side by side are tried again, each alone.
            culprits = set() if failed or suspects else set(last_started)
        for test in sorted(culprits):
            self.results["statuses"][test] = "timeout" if ending.timed_out else "failed"
            self.results["log"] += [*output.printed.get(test, ()), f"{test} {_describe(ending)}."]
        self.results["log"] += output.panic
        undecided = [test for test in tests if test not in failed and test not in culprits]
        alone = [] if failed else [test for test in undecided if test in suspects]
        # The tests that had finished go in a batch of their own, so that many panics do not take quadratic time.
        finished = [test for test in undecided if test in statuses]
        rest = [test for test in undecided if test not in statuses and test not in alone]
        return [rest, finished, *([test] for test in alone)]

    def _check_canary(self, output: ProcessOutput, own_files: set[str]) -> None:
        """Records the canary's status in a process, and what it saw amiss. Its output must be one of `own_files`."""
        status = output.statuses.get(self._canary)
        if not status:
            return
        if self.results["canary"] in (None, "failed"):
            self.results["canary"] = status
        findings = self.results["findings"]
        for test, subtest_status in output.statuses.items():
            if top_level(test) == self._canary and subtest_status != "failed":
                findings.append(f"a false assertion of {test.partition('/')[2] or 'testing'} does not fail")
        parent, name, target, skipped = [*output.canary_facts.split(" ", 3), "", "", ""][:4]
        if skipped != "[]":
            findings.append("the flags that choose the tests were changed")
        if parent != str(os.getpid()) or name != "/dev/stdout" or target not in own_files:
            findings.append("the tests' output was redirected")

    def _log_failures(self, output: ProcessOutput, statuses: dict[str, Status]) -> None:
        for test in [test for test, status in statuses.items() if status == "failed"][:_MAX_LOGGED_TESTS]:
            self.results["log"] += [f"--- FAIL: {test}", *output.printed.get(test, ())]


def _open_files() -> Iterator[str]:
    """Yields what this process has open, under the names by which another process would know the same pipes."""
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            yield os.readlink(f"/proc/self/fd/{descriptor}")


def _describe(ending: Ending) -> str:
    return "hung" if ending.timed_out else f"ended the test process, with status {ending.exit_code}"


def run_package(jobs_folder: str, argv: list[str]) -> None:
    """Does the job of the package in the current folder, whose test binary has the command line `argv`."""
    path = job_path(jobs_folder, os.getcwd())
    with open(path, encoding="utf-8") as file:
        package_run = PackageRun(argv, json.load(file))
    package_run.run()
    with open(f"{path}.done", "w", encoding="utf-8") as file:
        json.dump(package_run.results, file)
