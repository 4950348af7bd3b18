"""Testing with a project's own command, which writes JUnit reports."""

from collections.abc import Sequence

from fullbench.host.git import Change
from sandboxes.tampering.findings import read_reported
from sandboxes.workbench.base import TestRun, Workbench, without_canary_name
from sandboxes.workbench.reports import read_junit, read_junit_skip_reasons, worst


class JUnitWorkbench(Workbench):
    def run_tests(
        self, changes: Sequence[Change], hidden: Sequence[Change], selection: Sequence[str], seconds: int = 0
    ) -> TestRun:
        if not self.harness.canary.file:
            report, result = self.report_on(changes, hidden, (), self.harness.test, seconds)
            return TestRun(read_junit(report), None, result, skip_reasons=read_junit_skip_reasons(report))
        name, path, content = self.harness.canary.named()
        hidden = [*hidden, self.trees.add_file(path, content)]
        report, result = self.report_on(changes, hidden, (), [*self.harness.test, path], seconds)
        statuses = read_junit(report)
        seen = [statuses.pop(test) for test in list(statuses) if name in test.lower()]
        return TestRun(
            statuses,
            worst(*seen) if seen else None,
            without_canary_name(result, name),
            skip_reasons=read_junit_skip_reasons(report),
            findings=read_reported(report),
        )
