from typing import Annotated, Any, Literal

from django.db import transaction
from pydantic import Field

from benchmarks.tasks import exclusions, preparations, upstream, validating
from benchmarks.tasks.models import Task
from benchmarks.tools import costs, progress
from benchmarks.tools.costs import Confirmed, Cost, DraftingBudget, Key
from benchmarks.tools.finding import Sha, Shas, benchmark_of, tasks_of
from benchmarks.tools.progress import Progress
from benchmarks.tools.specs import SpecFacts, described
from fullbench.error_codes import Code
from fullbench.refusal import Refusal
from fullbench.text import tail
from fullbench.tools.registry import WRITE, tool
from fullbench.tools.shapes import Id, Name, Undo, Untrusted, microdollars, untrusted
from fullbench.values import Value
from fullbench.workspaces.models import Role
from fullbench.workspaces.tokens import Caller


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


@tool("Tasks")
def get_task(caller: Caller, benchmark_id: Id, sha: Sha) -> TaskFacts:
    """One eligible commit: its change, its whole spec, and its validation's checks. Never put the change in a spec."""
    task = Task.objects.named(benchmark := benchmark_of(caller, benchmark_id), sha)
    commit, validation = task.commit, task.validation
    blueprint = validation.blueprint() if validation and task.validity == "valid" else None
    problem = (validation.why if validation else "") or (task.draft.error if task.draft and not task.spec else "")
    return TaskFacts(
        sha=commit.sha,
        message=untrusted(commit.message, 5000),
        diff=untrusted(upstream.diff_to_show(benchmark.source, commit), 30_000),
        spec=described(task.spec) if task.spec else None,
        exclusion=task.exclusion or None,
        validity=task.validity,
        problem=untrusted(problem) if problem else None,
        checks=list(map(_check, validation.checks if validation else [])),
        fail_to_pass=untrusted("\n".join(blueprint.fail_to_pass if blueprint else ()), 5000),
        pass_to_pass=len(blueprint.pass_to_pass) if blueprint else 0,
    )


@tool("Tasks")
def estimate_task_work(
    caller: Caller,
    benchmark_id: Id,
    work: Literal["draft", "validate"],
    shas: Shas = None,
    budget_usd: DraftingBudget = None,
) -> Cost:
    """What infer_public_task_spec or validate_task would cost. If it is free, neither needs an estimate."""
    benchmark = benchmark_of(caller, benchmark_id)
    tasks = tasks_of(benchmark, shas)
    if work == "draft":
        return costs.of_drafting(benchmark, tasks, microdollars(budget_usd))
    return costs.of_validating(benchmark, tasks)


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
    benchmark = benchmark_of(caller, benchmark_id)
    if commands:
        message = "This benchmark is built and tested by its recipe, so that nobody can tilt it."
        raise Refusal(Code.COMMANDS_REFUSED, message, "Call it again without commands.")
    preparations.prepare_tasks(caller.member, benchmark, tasks_of(benchmark, shas))
    return progress.of(benchmark)


@tool("Tasks", Role.PRIMARY_OWNER, WRITE, "tasks.validate", "tasks.validate_all", "task.validate")
def validate_task(
    caller: Caller, benchmark_id: Id, shas: Shas = None, confirmed_estimate: Confirmed = "", idempotency_key: Key = None
) -> Progress:
    """Starts proving tasks sound: all that have no verdict, or those named, which retries an invalid one. If that
    takes credits, it needs the estimate from estimate_task_work and an idempotency key."""
    benchmark = benchmark_of(caller, benchmark_id)
    tasks = tasks_of(benchmark, shas)
    with transaction.atomic():
        benchmark.lock()
        costs.require_confirmed(costs.of_validating(benchmark, tasks), confirmed_estimate, idempotency_key)
        validating.validate_tasks(caller.member, benchmark, tasks)
    return progress.of(benchmark)


@tool("Tasks", Role.PRIMARY_OWNER, WRITE, "task.exclude", "task.include", "commits.exclude", "commits.include")
def exclude_commit(
    caller: Caller,
    benchmark_id: Id,
    sha: Sha,
    reason: Annotated[Name, Field(description="10 to 500 characters. It is published.")] = "",
    undo: Undo = False,
) -> Progress:
    """Leaves a commit out of later versions."""
    task = Task.objects.named(benchmark_of(caller, benchmark_id), sha)
    if undo:
        exclusions.include_commit(caller.member, task)
    else:
        exclusions.exclude_commit(caller.member, task, reason)
    return progress.of(task.benchmark)


def _check(check: dict[str, str]) -> CheckFacts:
    log = untrusted(tail(check["log"], 4000)) if check["result"] == "failed" else None
    return CheckFacts(name=check["name"], result=check["result"], summary=untrusted(check["summary"]), log=log)
