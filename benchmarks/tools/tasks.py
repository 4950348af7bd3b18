"""The tools that read, prepare, validate and exclude tasks."""

from typing import Annotated, Any, Literal

from django.db import transaction
from pydantic import Field

from benchmarks.tasks import exclusions, upstream
from benchmarks.tasks.models import Task, Validity
from benchmarks.tasks.preparation import preparation_actions
from benchmarks.tasks.specs import drafters
from benchmarks.tasks.specs.draft_requests import DraftRequest
from benchmarks.tasks.validation import validation_actions
from benchmarks.tools import costs, progress
from benchmarks.tools.costs import (
    ConfirmedEstimate,
    Cost,
    DraftAgain,
    DraftingBudget,
    DraftingEndpoint,
    DraftingModel,
    OptionalIdempotencyKey,
)
from benchmarks.tools.lookups import Sha, Shas, find_benchmark, find_tasks
from benchmarks.tools.progress import Progress
from benchmarks.tools.specs import SpecFacts, describe_spec
from fullbench.agent_api.registry import WRITE, tool
from fullbench.agent_api.tool_types import Id, Name, Undo, Untrusted, parse_optional_dollars, untrusted
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import tail
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role


class CheckFacts(Value):
    name: str
    result: str
    summary: Untrusted
    log: Untrusted | None


class TaskFacts(Value):
    sha: str
    message: Untrusted
    diff: Untrusted
    spec: SpecFacts | None
    exclusion: str | None
    validity: str = Field(description="pending, valid, invalid or error")
    problem: Untrusted | None
    checks: list[CheckFacts]
    fail_to_pass: Untrusted
    pass_to_pass: int
    trace: Untrusted | None = Field(description="Each fail-to-pass test, with the spec's sentence that asks for it.")


@tool("Tasks")
def get_task(caller: Caller, benchmark_id: Id, sha: Sha) -> TaskFacts:
    """Returns one eligible commit's change, whole spec and validation checks. Never put the change in a spec."""
    benchmark = find_benchmark(caller, benchmark_id)
    task = Task.objects.get_by_commit(benchmark, sha)
    commit = task.commit
    validation = task.validation
    blueprint = task.blueprint() if task.validity == Validity.VALID else None
    problem = validation.failure_summary if validation else ""
    if not problem and task.draft and not task.spec:
        problem = task.draft.error
    return TaskFacts(
        sha=commit.sha,
        message=untrusted(commit.message, 5000),
        diff=untrusted(upstream.diff_or_error_text(benchmark.source, commit), 30_000),
        spec=describe_spec(task.spec) if task.spec else None,
        exclusion=task.exclusion or None,
        validity=task.validity,
        problem=untrusted(problem) if problem else None,
        checks=[_describe_check(check) for check in validation.checks] if validation else [],
        fail_to_pass=untrusted("\n".join(blueprint.fail_to_pass if blueprint else ()), 5000),
        pass_to_pass=len(blueprint.pass_to_pass) if blueprint else 0,
        trace=_describe_trace(task.spec.trace) if task.spec and task.spec.trace else None,
    )


@tool("Tasks")
def estimate_task_work(
    caller: Caller,
    benchmark_id: Id,
    work: Literal["draft", "validate"],
    shas: Shas = None,
    budget_usd: DraftingBudget = None,
    model: DraftingModel = "",
    endpoint: DraftingEndpoint = "",
    again: DraftAgain = False,
) -> Cost:
    """Estimates what infer_public_task_spec or validate_task would cost. If it is free, neither needs an estimate."""
    benchmark = find_benchmark(caller, benchmark_id)
    tasks = find_tasks(benchmark, shas)
    if work == "draft":
        request = DraftRequest(tasks, again, drafters.parse_model_choice(model, endpoint))
        return costs.drafting_cost(benchmark, request, parse_optional_dollars(budget_usd))
    return costs.validation_cost(benchmark, tasks)


@tool("Tasks", Role.OWNER, WRITE, "tasks.prepare", "tasks.prepare_all")
def prepare_tasks(
    caller: Caller,
    benchmark_id: Id,
    shas: Shas = None,
    commands: Annotated[
        Any, Field(description="Refused: the recipe decides how a benchmark is built and tested.")
    ] = None,
) -> Progress:
    """Starts building the tasks' environments, for free. It is optional, since validation does so anyway."""
    benchmark = find_benchmark(caller, benchmark_id)
    if commands:
        message = "This benchmark is built and tested by its recipe, so that nobody can tilt it."
        raise Refusal(Code.COMMANDS_REFUSED, message, "Call it again without commands.")
    preparation_actions.prepare_tasks(caller.member, benchmark, find_tasks(benchmark, shas))
    return progress.describe(benchmark)


@tool("Tasks", Role.PRIMARY_OWNER, WRITE, "tasks.validate", "tasks.validate_all", "task.validate")
def validate_task(
    caller: Caller,
    benchmark_id: Id,
    shas: Shas = None,
    confirmed_estimate: ConfirmedEstimate = "",
    idempotency_key: OptionalIdempotencyKey = None,
) -> Progress:
    """Starts validating tasks: all that have no verdict, or those named, which retries an invalid one. If that
    takes credits, it needs the estimate from estimate_task_work and an idempotency key."""
    benchmark = find_benchmark(caller, benchmark_id)
    tasks = find_tasks(benchmark, shas)
    with transaction.atomic():
        benchmark.lock()
        costs.require_confirmed(costs.validation_cost(benchmark, tasks), confirmed_estimate, idempotency_key)
        validation_actions.validate_tasks(caller.member, benchmark, tasks)
    return progress.describe(benchmark)


@tool("Tasks", Role.PRIMARY_OWNER, WRITE, "task.exclude", "task.include", "commits.exclude", "commits.include")
def exclude_commit(
    caller: Caller,
    benchmark_id: Id,
    sha: Sha,
    reason: Annotated[Name, Field(description="10 to 500 characters. It is published.")] = "",
    undo: Undo = False,
) -> Progress:
    """Leaves a commit out of later versions."""
    task = Task.objects.get_by_commit(find_benchmark(caller, benchmark_id), sha)
    if undo:
        exclusions.include_commit(caller.member, task)
    else:
        exclusions.exclude_commit(caller.member, task, reason)
    return progress.describe(task.benchmark)


def _describe_check(check: dict[str, str]) -> CheckFacts:
    log = untrusted(tail(check["log"], 4000)) if check["result"] == "failed" else None
    return CheckFacts(name=check["name"], result=check["result"], summary=untrusted(check["summary"]), log=log)


def _describe_trace(trace: dict[str, str]) -> Untrusted:
    return untrusted("\n".join(f"{test}: {sentence or '(none)'}" for test, sentence in trace.items()), 10_000)
