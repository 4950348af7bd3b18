from sandboxes.harness import Harness
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.git_trees import TreeStore
from sandboxes.workbench.junit import JUnitWorkbench
from sandboxes.workbench.kernel import KernelWorkbench


def create_workbench(trees: TreeStore, base: str, harness: Harness, repository: str) -> Workbench:
    """The workbench that the harness was written for."""
    if harness.report == "ktap":
        return KernelWorkbench(trees, base, harness, repository)
    return (JUnitWorkbench if harness.report == "junit" else Workbench)(trees, base, harness)
