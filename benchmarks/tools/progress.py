"""Describes a benchmark's steps and the tool to call next. Every tool that starts long work answers with this."""

import math
from typing import Any

from pydantic import Field

from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.runs.launch import orders
from benchmarks.runs.models import Run, Version
from benchmarks.runs.versions import freezer
from benchmarks.tasks import states
from benchmarks.tasks.states import Standing, TaskCounts
from fullbench.agent_api.tool_types import Untrusted, untrusted
from fullbench.hooks import Step, StepState
from fullbench.host import site
from fullbench.util.text import format_exact_dollars
from fullbench.util.values import Value

# The keys of these two tables are the `fullbench` commands that a step can suggest.
_TOOLS = {
    "mine": "mine_public_benchmark",
    "draft": "infer_public_task_spec",
    "spec": "edit_task_spec",
    "approve": "approve_task_specs",
    "validate": "validate_task",
    "freeze": "freeze_public_benchmark_version",
    "run": "estimate_public_benchmark_run",
    "evaluate": "estimate_evaluation",
    "publish": "publish_public_benchmark",
    "contribute": "contribute_public_benchmark",
}
_ADVICE = {
    "evaluate": "Write one with save_evaluation, if list_evaluations has none that fits.",
    "approve": "Read the specs with list_merged_pull_requests first, since they will be public.",
    "spec": "Some specs say too little. Find them with list_merged_pull_requests; edit each, or call exclude_commit.",
    "publish": "This cannot be changed afterwards. Call preview_public_benchmark, and ask the person, first.",
    "contribute": "This makes the results public. Ask the person first.",
}
_TOO_FEW_TASKS = (
    "The window has too few tasks for a version. Ask the person whether to mine from an earlier date, if the "
    "repository is older than `since`, or to choose another."
)


class StepFacts(Value):
    name: str
    state: str = Field(description="waiting, working, done or failed")
    summary: Untrusted
    done: int
    total: int
    url: str | None


class NextStep(Value):
    step: str
    tool: str | None = Field(description="None where only the person can say what to do.")
    arguments: dict[str, Any] = Field(description="Those that are known. The tool may need more.")
    advice: str
    wait_seconds: int | None = Field(description="While work goes on: how long to wait before asking again.")


class Progress(Value):
    benchmark_id: int
    name: str
    repository: str
    repository_id: int
    recipe: str
    since: str
    until: str | None
    is_private: bool
    fork_of: str | None
    mining_state: str = Field(description="queued, mining, failed or idle")
    version: int | None = Field(description="The newest that is frozen.")
    steps: list[StepFacts]
    next_step: NextStep | None
    url: str


def describe(benchmark: Benchmark) -> Progress:
    """Returns an agent tool's answer about a benchmark: its source, the state of each step, and the tool to call next.

    The benchmark is read again from the database first.
    """
    benchmark = Benchmark.objects.select_related("source").get(pk=benchmark.pk)
    source = benchmark.source
    counts = TaskCounts(benchmark)
    version = Version.objects.frozen(benchmark).last()
    all_steps = steps.all_steps(benchmark, counts)
    # Nothing should be started, or taken for finished, while something is under way.
    working_step = next((step for step in all_steps if step.state == StepState.WORKING), None)
    next_step = working_step or steps.next_step(all_steps)
    return Progress(
        benchmark_id=benchmark.pk,
        name=benchmark.name,
        repository=source.repository,
        repository_id=source.pk,
        recipe=source.recipe,
        since=str(source.since),
        until=str(source.until) if source.until else None,
        is_private=benchmark.is_private,
        fork_of=benchmark.fork_of or None,
        mining_state=source.state,
        version=version.number if version else None,
        steps=[_describe_step(step) for step in all_steps],
        next_step=_next_call(benchmark, version, next_step, counts) if next_step else None,
        url=site.origin() + benchmark.get_absolute_url(),
    )


def _describe_step(step: Step) -> StepFacts:
    # A failure's summary may quote git or a provider.
    summary = untrusted(step.summary)
    return StepFacts(
        name=step.name, state=step.state, summary=summary, done=step.done, total=step.total, url=step.url or None
    )


def resume_arguments(run: Run) -> dict[str, Any]:
    """Returns the arguments with which the agent tool that starts runs will resume this run.

    Different arguments would start a new run.
    """
    order = orders.order_to_resume(run)
    arguments = {
        "version": run.version.number,
        "entrants": list(order.entrants),
        "repetitions": order.repetitions,
        "budget_usd": format_exact_dollars(order.budget),
        "limit_usd": format_exact_dollars(order.limit),
    }
    return {name: value for name, value in arguments.items() if value}


def _next_call(benchmark: Benchmark, version: Version | None, step: Step, counts: TaskCounts) -> NextStep:
    """Returns the agent tool, arguments and advice with which an agent should do a benchmark's next step.

    If the step is under way, the advice is to wait and poll. The tool is None if only a person can decide or act, as
    when an image must be built or the window has too few tasks.
    """
    arguments: dict[str, Any] = {"benchmark_id": benchmark.pk}
    if step.state == StepState.WORKING:
        seconds = min(max(math.ceil((step.seconds_left or 0) / 4), 2), 60)
        return _call(step, "get_public_benchmark", arguments, "Wait, and ask again.", wait_seconds=seconds)

    command = step.command.split()[1]
    if command == "image":
        advice = f"No tool can do this. Ask the person to have the site's operator run `{step.command}`."
        return _call(step, None, {}, advice)
    if step.advice == steps.OWN_COMMANDS:
        advice = f"{step.advice} as `commands` in `settings`. See get_file_schemas."
        if benchmark.is_private:
            return _call(step, "configure_private_benchmark", arguments, advice)
        if benchmark.can.change_settings:
            return _call(step, "configure_public_benchmark", arguments, advice)
        return _call(step, "create_private_benchmark", {"repository": benchmark.source.repository}, advice)

    is_fully_mined = not benchmark.source.has_more and (step.state == StepState.WAITING or step.comes_first)
    needs_more_commits = command == "mine" or (not version and _has_too_few_tasks(counts, command))
    if is_fully_mined and needs_more_commits:
        return _call(step, None, {}, _TOO_FEW_TASKS)

    if command == "run" and (run := steps.current_run(version)):
        arguments |= resume_arguments(run)
    tool = _TOOLS[command]
    if command == "draft" and not benchmark.can.draft_specs:
        tool = "prepare_public_benchmark_fork"
    return _call(step, tool, arguments, _ADVICE.get(command, f"{step.advice}."))


def _has_too_few_tasks(counts: TaskCounts, command: str) -> bool:
    """Returns True if too few tasks are ready to freeze or to evaluate, and no other task can still become ready.

    One ready task is enough if `command` is "evaluate". Any other command needs `freezer.MIN_TASKS`.
    """
    standings = counts.count_by("standing")
    required = 1 if command == "evaluate" else freezer.MIN_TASKS
    is_any_waiting = any(standings[standing] for standing in states.WAITING_STANDINGS)
    return standings[Standing.READY] < required and not is_any_waiting


def _call(
    step: Step, tool: str | None, arguments: dict[str, Any], advice: str, wait_seconds: int | None = None
) -> NextStep:
    return NextStep(step=step.name, tool=tool, arguments=arguments, advice=advice, wait_seconds=wait_seconds)
