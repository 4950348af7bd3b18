"""Where a benchmark stands, which every tool that starts long work answers with."""

import math
from typing import Any

from pydantic import Field

from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.runs.launch import orders
from benchmarks.runs.models import Run, Version
from benchmarks.runs.versions import freezer
from benchmarks.tasks import states
from benchmarks.tasks.states import TaskCounts
from fullbench.agent_api.tool_types import Untrusted, untrusted
from fullbench.hooks import Step
from fullbench.host import site
from fullbench.util.text import format_exact_dollars
from fullbench.util.values import Value

# By the command that a step suggests.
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
_TOO_FEW = (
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
    benchmark = Benchmark.objects.select_related("source").get(pk=benchmark.pk)
    source, census, version = benchmark.source, TaskCounts(benchmark), Version.objects.frozen(benchmark).last()
    found = steps.all_steps(benchmark, census)
    # Nothing should be started, or taken for finished, while something is under way.
    following = next((step for step in found if step.state == "working"), None) or steps.next_step(found)
    return Progress(
        benchmark_id=benchmark.pk,
        name=benchmark.name,
        repository=source.repository,
        repository_id=source.pk,
        recipe=source.recipe,
        since=str(source.since),
        until=str(source.until) if source.until else None,
        is_private=source.is_private,
        fork_of=benchmark.fork_of or None,
        mining_state=source.state,
        version=version.number if version else None,
        steps=list(map(_step, found)),
        next_step=_next(benchmark, version, following, census) if following else None,
        url=site.origin() + benchmark.get_absolute_url(),
    )


def _step(step: Step) -> StepFacts:
    # A failure's summary may quote git or a provider.
    summary = untrusted(step.summary)
    return StepFacts(
        name=step.name, state=step.state, summary=summary, done=step.done, total=step.total, url=step.url or None
    )


def resume_arguments(run: Run) -> dict[str, Any]:
    """Those with which it is resumed, and not started afresh."""
    order = orders.order_to_resume(run)
    money = {"budget_usd": format_exact_dollars(order.budget), "limit_usd": format_exact_dollars(order.limit)}
    given = {"version": run.version.number, "entrants": list(order.entrants), "repetitions": order.repetitions, **money}
    return {name: value for name, value in given.items() if value}


def _next(benchmark: Benchmark, version: Version | None, step: Step, census: TaskCounts) -> NextStep:
    arguments: dict[str, Any] = {"benchmark_id": benchmark.pk}
    if step.state == "working":
        seconds = min(max(math.ceil((step.seconds_left or 0) / 4), 2), 60)
        advice = "Wait, and ask again."
        return NextStep(
            step=step.name, tool="get_public_benchmark", arguments=arguments, advice=advice, wait_seconds=seconds
        )
    verb, standings = step.command.split()[1], census.count_by("standing")
    if verb == "image":
        advice = f"No tool can do this. Ask the person to have the site's operator run `{step.command}`."
        return NextStep(step=step.name, tool=None, arguments={}, advice=advice, wait_seconds=None)
    if step.advice == steps.OWN_COMMANDS:
        advice = f"{step.advice} as `commands` in `settings`. See get_file_schemas."
        if benchmark.is_private:
            tool = "configure_private_benchmark"
        else:
            tool, arguments = "create_private_benchmark", {"repository": benchmark.source.repository}
        return NextStep(step=step.name, tool=tool, arguments=arguments, advice=advice, wait_seconds=None)
    is_mined = not benchmark.source.has_more and (step.state == "waiting" or step.comes_first)
    is_stuck = standings["ready"] < (1 if verb == "evaluate" else freezer.MIN_TASKS) and not any(
        standings[key] for key in states.WAITING_STANDINGS
    )
    if is_mined and (verb == "mine" or (is_stuck and not version)):
        return NextStep(step=step.name, tool=None, arguments={}, advice=_TOO_FEW, wait_seconds=None)
    if verb == "run" and (run := steps.current_run(version)):
        arguments |= resume_arguments(run)
    name = "prepare_public_benchmark_fork" if verb == "draft" and benchmark.fork_of else _TOOLS[verb]
    advice = _ADVICE.get(verb, f"{step.advice}.")
    return NextStep(step=step.name, tool=name, arguments=arguments, advice=advice, wait_seconds=None)
