"""The workbench for a project that is tested by its own command, which writes JUnit reports."""

from collections.abc import Sequence

from fullbench.host.git import Change
from sandboxes.tampering.findings import read_reported
from sandboxes.workbench.base import TestRun, Workbench, hide_canary_name
from sandboxes.workbench.reports import read_junit, read_junit_skip_reasons, worst_status


class JUnitWorkbench(Workbench):
    """A workbench that runs a project's own test command, and reads the JUnit reports that the command writes.

    The command cannot be told which test files to run. If the harness has a canary, the canary's path is passed as the
    command's last argument.
    """

    def run_tests(
        self, changes: Sequence[Change], hidden: Sequence[Change], selection: Sequence[str], seconds: int = 0
    ) -> TestRun:
        if not self.harness.canary.file:
            report, result = self._run_test_command(self.harness.test, changes, hidden, (), seconds)
            return TestRun(read_junit(report), None, result, skip_reasons=read_junit_skip_reasons(report))
        canary = self.harness.canary.create()
        hidden = [*hidden, self.trees.add_file(canary.path, canary.content)]
        report, result = self._run_test_command([*self.harness.test, canary.path], changes, hidden, (), seconds)
        statuses = read_junit(report)
        # Each runner names tests in its own way, so the canary is known by its random name alone.
        canary_statuses = [statuses.pop(test) for test in list(statuses) if canary.name in test.lower()]
        return TestRun(
            statuses,
            worst_status(*canary_statuses) if canary_statuses else None,
            hide_canary_name(result, canary.name),
            skip_reasons=read_junit_skip_reasons(report),
            findings=read_reported(report),
        )
