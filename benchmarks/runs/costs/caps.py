"""Works out, before a run starts, which budget will hold and the most that its attempts can cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.runs.models import Run
from benchmarks.runs.setups.resolved import ResolvedSetup

DEFAULT_BUDGET_MICRODOLLARS = 100 * 10**6
# Models that have no prices may use this many tokens each time that their run is started or resumed.
BUDGET_TOKENS = 200 * 10**6
# Enough for the first few replies of the most expensive model.
PROBE_MICRODOLLARS = 2 * 10**6
PROBE_TOKENS = 10**6


@dataclass(frozen=True)
class Caps:
    """The bounds on a run's model cost, in microdollars."""

    # None if none was asked for and there is no paid attempt to run.
    budget: int | None
    is_default_budget: bool
    # What the budget has paid for already: the run so far, and any pilot.
    spent: int
    # The most that the remaining attempts can cost. None if a model has no prices.
    max_cost: int | None


def compute_caps(
    paid_attempts: Sequence[tuple[ResolvedSetup, int]],
    *,
    requested_budget: int | None,
    requested_limit: int | None,
    resumed_run: Run | None,
    pilot_cost: int,
) -> Caps:
    """Returns a run's budget, what it has already spent, and the most that its remaining attempts can cost.

    All amounts are in microdollars. `paid_attempts` pairs each paid setup with its number of remaining attempts. The
    budget is `requested_budget`, or else the budget of `resumed_run`. Failing both, it is enough for every attempt to
    reach its limit if `requested_limit` is set, and otherwise a default.
    """
    budget = requested_budget or (resumed_run.budget_microdollars if resumed_run else None)
    spent_by_run = resumed_run.budget_spent() if resumed_run else 0
    if not paid_attempts:
        return Caps(budget, is_default_budget=False, spent=spent_by_run, max_cost=0)

    spent = spent_by_run + pilot_cost
    cost_at_limits = sum((setup.facts.limit_microdollars or 0) * attempts for setup, attempts in paid_attempts)
    is_default_budget = budget is None
    if budget is None and requested_limit:
        # Whoever gave this run a limit has bounded its bill. A limit on a key is only a safeguard, and lifts nothing.
        budget = spent + cost_at_limits + PROBE_MICRODOLLARS * len(paid_attempts)
    elif budget is None:
        budget = spent_by_run + DEFAULT_BUDGET_MICRODOLLARS

    max_cost = None
    if all(setup.is_priced for setup, _ in paid_attempts):
        max_cost = min(cost_at_limits, max(0, budget - spent))
    return Caps(budget, is_default_budget, spent, max_cost)
