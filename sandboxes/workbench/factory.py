"""Picks the kind of workbench that a harness needs."""

from sandboxes.harness import Harness, ReportFormat
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.git_trees import TreeStore
from sandboxes.workbench.junit import JUnitWorkbench
from sandboxes.workbench.kernel import KernelWorkbench


def create_workbench(trees: TreeStore, base: str, harness: Harness, repository: str) -> Workbench:
    """Returns the workbench for a harness's report format. Kernel builds of one `repository` share a compiler cache."""
    if harness.report == ReportFormat.KTAP:
        return KernelWorkbench(trees, base, harness, repository)
    if harness.report == ReportFormat.JUNIT:
        return JUnitWorkbench(trees, base, harness)
    return Workbench(trees, base, harness)
