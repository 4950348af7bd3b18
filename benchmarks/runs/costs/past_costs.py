"""What an attempt usually costs, from a benchmark's earlier attempts or from a pilot."""

from statistics import fmean
from typing import Any

from benchmarks.runs.models import ProbeTry, Try, Version
from benchmarks.runs.setups.resolver import ResolvedSetup
from sandboxes.gateway.traffic import Traffic
from sandboxes.providers.pricing import Prices

_MOST_TRIES = 600


def usual_cost(version: Version, candidate: ResolvedSetup) -> float | None:
    """Returns the mean cost of an attempt on this benchmark in microdollars, at today's prices, if it is known."""
    tries = Try.objects.filter(attempt__task__version__benchmark=version.benchmark)
    pilot_tries = ProbeTry.objects.filter(probe__task__version__benchmark=version.benchmark, probe__entrant=None)
    for goes, player in ((tries, "attempt__entrant"), (pilot_tries, "probe")):
        whole = goes.filter(loss="", **{f"{player}__setup__data__name": candidate.facts.name}).exclude(traffic=None)
        rows = whole.order_by("-pk").values_list("traffic", "stopped", f"{player}__prices")[:_MOST_TRIES]
        if costs := [cost for row in rows if (cost := _cost_today(candidate, *row)) is not None]:
            return fmean(costs)
    return None


def _cost_today(candidate: ResolvedSetup, stored: Any, stopped: str, prices: Any) -> int | None:
    traffic, limit = Traffic.model_validate(stored), candidate.facts.limit_microdollars
    cost = traffic.microdollars
    if Prices.model_validate(prices) != candidate.prices:
        # The rates for a long prompt are for one request's, and this is the sum of many.
        cost = candidate.prices.model_copy(update={"long": None}).max_microdollars(traffic.usage)
    if stopped == "spending":
        # It says what an attempt costs only under a limit that would have stopped it too.
        return cost if limit and cost and cost >= limit else None
    return min(cost, limit) if cost and limit else cost
