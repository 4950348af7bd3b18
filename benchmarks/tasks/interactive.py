"""The actions for trying a task by hand: grading a patch, and running a command in the agent's sandbox."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from benchmarks.tasks import git_objects, recipe_images
from benchmarks.tasks.grading import grader
from benchmarks.tasks.models import Task, Validity
from benchmarks.tasks.preparation.task_preparer import open_preparer
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.workspaces.models import Member, Role
from sandboxes.builds.errors import BuildFailed
from sandboxes.protocol import Command, CommandResult
from sandboxes.workbench.base import Workbench

_MAX_COMMAND_SECONDS = 24 * 60 * 60


def grade_patch(member: Member, task: Task, patch: bytes) -> grader.Verdict:
    """Grades a person's patch against a valid task, as an agent's patch would be. Nothing is recorded."""
    member.require(Role.OWNER, task.benchmark.workspace_id)
    if not task.validation or task.validity != Validity.VALID:
        state = "is invalid" if task.validity == Validity.INVALID else "has not been validated"
        step = NextStep("Validate it.", f"fullbench validate {task.benchmark} --commit {task}")
        raise Refusal(Code.NOT_VALID, f"{task} {state}, so no tests decide it.", step)
    blueprint = task.blueprint()
    with git_objects.open_source_workbench(task.benchmark.source, blueprint, task.validation.packs) as bench:
        return grader.grade(bench, blueprint, patch)


def run_in_agent_sandbox(
    member: Member, task: Task, argv: Sequence[str], terminal: str = "", capture: bool = False
) -> CommandResult:
    """Runs a command in a new sandbox like the one that an agent would get for a task, and returns its result.

    The command uses this process's stdin, stdout and stderr, unless `capture` is set to collect its output. `terminal`
    is the value of TERM, for a command that needs a terminal.
    """
    member.require(Role.OWNER, task.benchmark.workspace_id)
    with _open_workbench(task) as bench, bench.open_agent_sandbox() as agent:
        variables = dict(bench.harness.variables)
        if terminal:
            variables["TERM"] = terminal
            argv = _with_own_terminal(argv)
        command = Command(argv, variables, seconds=_MAX_COMMAND_SECONDS)
        return agent.run(command) if capture else agent.attach(command)


def _with_own_terminal(argv: Sequence[str]) -> list[str]:
    """Wraps a command so that it runs in a new terminal, of the same size as this process's terminal.

    A sandbox is cut off from this process's session, so the command needs a terminal of its own.
    """
    columns, rows = shutil.get_terminal_size()
    return ["script", "-qec", f"stty rows {rows} cols {columns}; exec {shlex.join(argv)}", "/dev/null"]


@contextmanager
def _open_workbench(task: Task) -> Iterator[Workbench]:
    """Yields a task's workbench, with the validated harness if the task is valid.

    Any other task gets the harness that validation would try first. Refuses if that environment does not build.
    """
    source = task.benchmark.source
    if task.validation and task.validity == Validity.VALID:
        with git_objects.open_source_workbench(source, task.validation.blueprint(), task.validation.packs) as bench:
            yield bench
        return
    recipe_images.require_image(source.effective_recipe)
    try:
        with open_preparer(task) as preparer:
            yield preparer.prepare_default().bench
    except BuildFailed as error:
        raise Refusal(Code.BUILD_FAILED, f"The environment of {task} does not build.\n{error}") from error
