"""Trying a task by hand: grading a patch of one's own, or looking around as an agent would."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from benchmarks.tasks import git_objects, recipe_images
from benchmarks.tasks.grading import grader
from benchmarks.tasks.models import Task
from benchmarks.tasks.preparation import task_preparer
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.workspaces.models import Member, Role
from sandboxes.builds.errors import BuildFailed
from sandboxes.protocol import Command, CommandResult
from sandboxes.workbench.base import Workbench

_A_DAY = 86400


def grade_patch(member: Member, task: Task, patch: bytes) -> grader.Verdict:
    member.require(Role.OWNER, task.benchmark.workspace_id)
    if not task.validation or task.validity != "valid":
        state = "is invalid" if task.validity == "invalid" else "has not been validated"
        step = NextStep("Validate it.", f"fullbench validate {task.benchmark} --commit {task}")
        raise Refusal(Code.NOT_VALID, f"{task} {state}, so no tests decide it.", step)
    blueprint = task.validation.blueprint()
    with git_objects.open_source_workbench(task.benchmark.source, blueprint, task.validation.packs) as bench:
        return grader.grade(bench, blueprint, patch)


def run_in_agent_sandbox(
    member: Member, task: Task, argv: Sequence[str], terminal: str = "", capture: bool = False
) -> CommandResult:
    """Runs a command in the agent's sandbox, on our own streams unless they are captured."""
    member.require(Role.OWNER, task.benchmark.workspace_id)
    with _workbench(task) as bench, bench.open_agent_sandbox() as box:
        variables = dict(bench.harness.variables)
        if terminal:
            # The sandbox is cut off from our terminal's session, so it gets a terminal of its own.
            columns, rows = shutil.get_terminal_size()
            sized = f"stty rows {rows} cols {columns}; exec {shlex.join(argv)}"
            argv, variables["TERM"] = ["script", "-qec", sized, "/dev/null"], terminal
        command = Command(argv, variables, seconds=_A_DAY)
        return box.sandbox.run(command) if capture else box.sandbox.attach(command)


@contextmanager
def _workbench(task: Task) -> Iterator[Workbench]:
    if task.validation and task.validity == "valid":
        with git_objects.open_source_workbench(
            task.benchmark.source, task.validation.blueprint(), task.validation.packs
        ) as bench:
            yield bench
        return
    recipe_images.require_image(task.benchmark.source.effective_recipe)
    try:
        with task_preparer.preparer(task) as preparer:
            yield preparer.usual().bench
    except BuildFailed as error:
        raise Refusal(Code.BUILD_FAILED, f"The environment of {task} does not build.\n{error}") from error
