"""The estimate of a run plan, in words and as data. The terminal, the pages and the agent tools all show this text."""

from collections import defaultdict

from benchmarks.runs.costs.caps import BUDGET_TOKENS
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.launch.run_plan import Plan
from benchmarks.runs.launch.version_plan import VersionPlan, plan_run
from benchmarks.runs.models import Version
from benchmarks.runs.setup_facts import SetupFacts
from benchmarks.scoring import intervals
from fullbench.util.text import format_dollars, format_list
from fullbench.util.values import Value
from fullbench.workspaces.models import Member


class Estimate(Value):
    """The estimate of a version's run, in the form that `--json` and the agent tools report."""

    version_id: int
    entrants: tuple[str, ...]
    tasks: int
    repetitions: int
    attempts: int
    # The number of the unfinished run that would be resumed.
    resumes: int | None
    # Unfinished runs that have some of the same entrants, but other setups or repetitions.
    leaves_unfinished: tuple[int, ...]
    # The entrants whose earlier results this run would replace.
    reruns: tuple[str, ...]
    credits: int
    balance: int
    # Public attempts: those that the run would take, and those left this month. None for a private benchmark.
    quota: int | None
    quota_left: int | None
    # What providers will bill. None is unknown.
    expected_microdollars: int | None
    most_microdollars: int | None
    # The budget that would hold, and the smallest under which one more paid attempt could start.
    budget_microdollars: int | None
    least_budget_microdollars: int
    # What that budget has paid for already: the run so far, and any pilot.
    spent_microdollars: int
    # The model cost, the limit and the budget, as sentences.
    cost_in_words: tuple[str, ...]
    setups: tuple[str, ...]
    interval_width: int
    missing_keys: tuple[str, ...]


def estimate_run(member: Member, version: Version, order: Order) -> Estimate:
    """Plans an order on a version, and returns its estimate as data."""
    return build_estimate(plan_run(member, version, order))


def build_estimate(plan: VersionPlan) -> Estimate:
    return Estimate(
        version_id=plan.version.pk,
        entrants=tuple(setup.name for setup in plan.setups),
        tasks=plan.task_count,
        repetitions=plan.repetitions,
        attempts=plan.attempts_to_run,
        resumes=plan.resumable_run.number if plan.resumable_run else None,
        leaves_unfinished=plan.runs_left_unfinished,
        reruns=plan.reruns,
        credits=plan.credits,
        balance=plan.balance,
        quota=plan.quota,
        quota_left=plan.quota_left,
        expected_microdollars=plan.expected_cost,
        most_microdollars=plan.max_cost,
        budget_microdollars=plan.caps.budget,
        least_budget_microdollars=plan.minimum_budget,
        spent_microdollars=plan.caps.spent,
        cost_in_words=tuple(describe_model_cost(plan)),
        setups=plan.setup_digests,
        interval_width=intervals.width_at_half(plan.task_count),
        missing_keys=plan.missing_keys,
    )


def describe_plan(plan: Plan) -> list[str]:
    """Returns the sentences of a plan's estimate: its size, model cost, credits, quota and precision."""
    sentences = [plan.describe_size(), *describe_model_cost(plan)]
    if plan.credits:
        sentences.append(f"Credits, for sandboxes: {plan.credits:,} of the {plan.balance:,} that you have.")
    if plan.quota:
        sentences.append(f"Quota: it uses {plan.quota:,} of the {plan.quota_left:,} public attempts left this month.")
    return [*sentences, *plan.describe_precision()]


def describe_shortfall(plan: Plan) -> str:
    """Returns a sentence that says that the credits or the quota are too few for a plan, or an empty string."""
    if plan.exceeds_balance:
        return "The workspace has too few credits."
    if plan.exceeds_quota:
        return "Too little of this month's quota is left."
    return ""


def describe_model_cost(plan: Plan) -> list[str]:
    """Returns the sentences that say what the providers will bill for a plan, and which caps bound that."""
    expected_cost = plan.expected_cost
    max_cost = plan.max_cost
    if expected_cost == 0 and max_cost == 0:
        return ["It has no model cost."]
    if max_cost is None:
        sentences = ["Model cost, on your provider's bill: unknown, since a model has no prices."]
    else:
        likely = "unknown until a first run" if expected_cost is None else f"about {format_dollars(expected_cost)}"
        sentences = [
            f"Model cost, on your provider's bill: {likely}. "
            f"The most that its attempts can cost: {format_dollars(max_cost)}."
        ]
        if expected_cost and expected_cost > max_cost:
            sentences.append("That is under the likely cost, so expect the run to pause.")
    return [*sentences, _describe_limits(plan), *_describe_budget(plan)]


def _describe_limits(plan: Plan) -> str:
    """Returns the estimate's sentence on how much one attempt may spend. It names the setups if their limits differ."""
    names_by_limit: dict[str, list[str]] = defaultdict(list)
    for setup in plan.paid_setups:
        names_by_limit[_format_limit(setup.facts, plan.requested_limit)].append(setup.name)
    limits = list(names_by_limit)
    if len(limits) > 1:
        limits = [f"{limit} for {format_list(names, 3)}" for limit, names in names_by_limit.items()]
    return f"Limit: an attempt is stopped and graded at {'; at '.join(limits)}."


def _format_limit(facts: SetupFacts, requested_limit: int | None) -> str:
    limits = []
    if facts.limit_microdollars:
        dollars = format_dollars(facts.limit_microdollars)
        if facts.is_default_limit:
            dollars += " (the default)"
        elif facts.limit_microdollars != requested_limit:
            dollars += " (the key's limit)"
        limits.append(dollars)
    if facts.limit_tokens:
        limits.append(f"{facts.limit_tokens:,} tokens")
    return " or ".join(limits)


def _describe_budget(plan: Plan) -> list[str]:
    caps = plan.caps
    assert caps.budget is not None, "A plan with paid attempts always has a budget."
    sentences = []
    if any(setup.is_priced for setup in plan.paid_setups):
        amount = format_dollars(caps.budget) + (" (the default)" if caps.is_default_budget else "")
        spent = f" {format_dollars(caps.spent)} of it is spent already." if caps.spent else ""
        sentences.append(f"Budget: the run pauses at {amount}, with its pilot, probes and retries counted.{spent}")
    if not all(setup.is_priced for setup in plan.paid_setups):
        sentences.append(f"Budget for models with no prices: the run pauses after {BUDGET_TOKENS:,} of their tokens.")
    sentences.append("A reply is counted when it ends, so each attempt under way can pass a cap by its last one.")
    return sentences
