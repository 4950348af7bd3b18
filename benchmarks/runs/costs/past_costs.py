"""Predicts what an attempt will cost, from a benchmark's earlier attempts or from a pilot."""

from statistics import fmean
from typing import Any

from django.db.models import Avg

from benchmarks.models import Benchmark
from benchmarks.runs.models import STOPPED_BY_SPENDING, Attempt, Loss, ProbeTry, Setup, Try
from benchmarks.runs.setups.resolved import ResolvedSetup
from sandboxes.gateway.traffic import Traffic
from sandboxes.providers.pricing import Prices

_MAX_TRIES_TO_READ = 600


def mean_cost_by_name(benchmark: Benchmark, setup: ResolvedSetup) -> float | None:
    """Returns the mean cost in microdollars, at today's prices, of the benchmark's tries by setups with this name.

    Tries of pilots are used only if no try of a real attempt has a known cost. Returns None if no cost is known.
    """
    attempt_tries = Try.objects.filter(attempt__task__version__benchmark=benchmark)
    pilot_tries = ProbeTry.objects.filter(probe__task__version__benchmark=benchmark, probe__entrant=None)
    for tries, owner in ((attempt_tries, "attempt__entrant"), (pilot_tries, "probe")):
        same_name = {f"{owner}__setup__data__name": setup.facts.name}
        completed = tries.filter(loss=Loss.NONE, **same_name).exclude(traffic=None)
        rows = completed.order_by("-pk").values_list("traffic", "stopped", f"{owner}__prices")[:_MAX_TRIES_TO_READ]
        costs = [_cost_at_current_prices(setup, *row) for row in rows]
        if known_costs := [cost for cost in costs if cost is not None]:
            return fmean(known_costs)
    return None


def mean_costs_by_identity(benchmark: Benchmark) -> dict[str, float]:
    """Returns the mean microdollars of a graded attempt for each setup that has run on the benchmark, by identity.

    Evaluations use this, since their setups can have any name.
    """
    priced = Attempt.objects.filter(task__version__benchmark=benchmark, graded__traffic__is_priced=True)
    means = dict(priced.values_list("entrant__setup").annotate(Avg("graded__microdollars")))
    return {setup.facts.identity: means[setup.pk] for setup in Setup.objects.filter(pk__in=means)}


def _cost_at_current_prices(setup: ResolvedSetup, stored_traffic: Any, stopped: str, stored_prices: Any) -> int | None:
    """Returns the microdollars that an earlier try would cost at the setup's current prices and cost limit.

    Returns None if that is unknown, as when the try was stopped for its spending before it reached the current limit.
    """
    traffic = Traffic.model_validate(stored_traffic)
    cost = traffic.microdollars
    if Prices.model_validate(stored_prices) != setup.prices:
        # The rates for a long prompt apply to one request, and this usage is the sum of many.
        cost = setup.prices.model_copy(update={"long": None}).max_microdollars(traffic.usage)
    limit = setup.facts.limit_microdollars
    if stopped == STOPPED_BY_SPENDING:
        # A try that was cut short says what an attempt costs only under a limit that would have stopped it too.
        return cost if limit and cost and cost >= limit else None
    return min(cost, limit) if cost and limit else cost
