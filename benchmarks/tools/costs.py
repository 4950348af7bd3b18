"""What drafting and validating would cost, for an agent to have confirmed."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from benchmarks.models import Benchmark
from benchmarks.tasks import states
from benchmarks.tasks.models import Task
from benchmarks.tasks.specs import draft_costs
from fullbench.agent_api.tool_types import Dollars, IdempotencyKey, Name
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count
from fullbench.util.values import Value, digest_of

ConfirmedEstimate = Annotated[Name, Field(description="From the estimate, once the person has agreed to it.")]
DraftingBudget = Annotated[Dollars, Field(description="US dollars at which drafting pauses. Default: 100.")]
OptionalIdempotencyKey = IdempotencyKey | None


class Cost(Value):
    tasks: int
    credits: int
    is_free: bool
    in_words: str
    confirmed_estimate: str


def drafting_cost(benchmark: Benchmark, tasks: Sequence[Task] | None, budget: int | None) -> Cost:
    waiting = states.undrafted_commits(benchmark)
    size = (waiting if tasks is None else waiting.filter(task__in=tasks)).count()
    estimate = draft_costs.estimate_drafting(benchmark, size, budget)
    return _cost(benchmark, tasks, size, 0, estimate.in_words if estimate else "")


def validation_cost(benchmark: Benchmark, tasks: Sequence[Task] | None) -> Cost:
    idle = states.eligible_commits(benchmark).exclude(checking="validating").exclude(verdict="valid")
    size = (
        idle.exclude(standing__in=["excluded", "invalid"]) if tasks is None else idle.filter(task__in=tasks)
    ).count()
    credits = size * benchmark.prices.validation
    return _cost(
        benchmark,
        tasks,
        size,
        credits,
        f"Validating {format_count(size, 'task')} takes {format_count(credits, 'credit')}." * bool(credits),
    )


def require_confirmed(cost: Cost, confirmed: str, idempotency_key: str | None) -> bool:
    """Whether anything may be spent."""
    if not cost.is_free and not (confirmed and idempotency_key):
        step = "Get the estimate from estimate_task_work, have it confirmed, and send it with an idempotency_key."
        raise Refusal(Code.CONFIRMATION_REQUIRED, cost.in_words, step)
    if not cost.is_free and confirmed != cost.confirmed_estimate:
        raise Refusal(Code.ESTIMATE_CHANGED, f"That is not the estimate as it now stands. {cost.in_words}")
    return not cost.is_free


def _cost(benchmark: Benchmark, tasks: Sequence[Task] | None, size: int, credits: int, words: str) -> Cost:
    return Cost(
        tasks=size,
        credits=credits,
        is_free=not words,
        in_words=words or "It costs nothing.",
        confirmed_estimate=digest_of([benchmark.pk, sorted(task.pk for task in tasks or ()), words]),
    )
