"""Reads which test files to run, and writes the report that `sandboxes.workbench.reports` reads. Runs in a sandbox."""

import json
from typing import Literal

Status = Literal["passed", "skipped", "failed", "timeout"]


def read_selection(path: str = "/fullbench/selection.json") -> list[str]:
    """Returns the test files to run, with the canary among them. An empty list means all tests, and no canary."""
    with open(path, encoding="utf-8") as file:
        return list(json.load(file))


class Report:
    """The results of one run. Each is written at once, so it survives if the sandbox is stopped at a limit."""

    def __init__(self, path: str = "/out/report.jsonl") -> None:
        self.path = path

    def add_result(self, test: str, status: Status) -> None:
        """Records the status of a test (FILE::NAME) or of a whole file. The worst of a test's statuses counts."""
        self.add_event({"test": test, "status": status})

    def add_results(self, statuses: dict[str, Status]) -> None:
        """Records the statuses of many tests in one write."""
        self.add_event(*({"test": test, "status": status} for test, status in statuses.items()))

    def add_skip_reason(self, test: str, reason: str) -> None:
        """Records why a test or a whole file was skipped. Its status is recorded separately."""
        self.add_event({"skipped": test, "reason": reason})

    def add_build_failure(self) -> None:
        """Records that the project's own code, as opposed to its tests, does not compile."""
        self.add_event({"build_failed": True})

    def add_event(self, *events: object) -> None:
        """Appends each event to the report as a line of JSON."""
        with open(self.path, "a", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(event)}\n" for event in events)
