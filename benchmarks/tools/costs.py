"""Estimates the cost of drafting specs and validating tasks for the agent tools.

It also checks that a tool call which would spend money or credits carries the confirmed estimate.
"""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from benchmarks.models import Benchmark
from benchmarks.tasks import states
from benchmarks.tasks.models import Task, Validity
from benchmarks.tasks.specs import draft_costs
from benchmarks.tasks.specs.draft_requests import DraftRequest
from benchmarks.tasks.states import Activity, Standing
from fullbench.agent_api.tool_types import Dollars, IdempotencyKey, Name
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.util.values import Value, digest_of

ConfirmedEstimate = Annotated[Name, Field(description="From the estimate, once the person has agreed to it.")]
DraftingBudget = Annotated[Dollars, Field(description="US dollars at which drafting pauses. Default: 100.")]
DraftingModel = Annotated[
    Name,
    Field(description="PROVIDER:MODEL. It drafts every unedited spec, and is sent the code, even if it is private."),
]
DraftingEndpoint = Annotated[Name, Field(description="The base URL of a self-hosted or Azure model.")]
DraftAgain = Annotated[bool, Field(description="Also drafts again each spec that nobody has edited.")]
OptionalIdempotencyKey = IdempotencyKey | None


class Cost(Value):
    tasks: int
    credits: int
    is_free: bool
    in_words: str
    confirmed_estimate: str


def drafting_cost(benchmark: Benchmark, request: DraftRequest, budget: int | None) -> Cost:
    """Returns the estimate for drafting the specs that a request covers.

    The estimate has the number of specs, their model cost in words, and the digest that confirms it. `budget` is in
    microdollars.
    """
    count = request.commits(benchmark).count()
    estimate = draft_costs.estimate_drafting(benchmark, request, budget)
    return _cost(benchmark, request.among, count, credits=0, description=estimate.in_words if estimate else "")


def validation_cost(benchmark: Benchmark, tasks: Sequence[Task] | None) -> Cost:
    """Returns the estimate in credits for validating these tasks, with the digest that confirms it.

    Tasks that are valid or being validated are not counted. If `tasks` is None, it covers all other tasks except the
    invalid and the excluded ones.
    """
    commits = states.eligible_commits(benchmark).exclude(checking=Activity.VALIDATING).exclude(verdict=Validity.VALID)
    # An invalid or excluded task is validated only if it is named.
    if tasks is None:
        commits = commits.exclude(standing__in=[Standing.EXCLUDED, Standing.INVALID])
    else:
        commits = commits.filter(task__in=tasks)
    count = commits.count()
    credits = count * benchmark.prices.validation
    description = f"Validating {format_count(count, 'task')} takes {format_count(credits, 'credit')}."
    return _cost(benchmark, tasks, count, credits, description if credits else "")


def require_confirmed(cost: Cost, confirmed_estimate: str, idempotency_key: str | None) -> None:
    """Refuses an agent tool's call that would cost money or credits, unless the caller has confirmed the cost.

    To confirm, the call must carry the current estimate's digest in `confirmed_estimate`, and an idempotency key.
    """
    if cost.is_free:
        return
    if not (confirmed_estimate and idempotency_key):
        step = "Get the estimate from estimate_task_work, have it confirmed, and send it with an idempotency_key."
        raise Refusal(Code.CONFIRMATION_REQUIRED, cost.in_words, step)
    if confirmed_estimate != cost.confirmed_estimate:
        raise Refusal(Code.ESTIMATE_CHANGED, f"That is not the estimate as it now stands. {cost.in_words}")


def _cost(benchmark: Benchmark, tasks: Sequence[Task] | None, count: int, credits: int, description: str) -> Cost:
    """Builds the estimate of drafting or validating tasks, with the digest that a caller must send to confirm it.

    An empty `description` means that the work is free.
    """
    task_ids = sorted(task.pk for task in tasks or ())
    return Cost(
        tasks=count,
        credits=credits,
        is_free=not description,
        in_words=description or "It costs nothing.",
        confirmed_estimate=digest_of([benchmark.pk, task_ids, description]),
    )
