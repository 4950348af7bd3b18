"""An order is a request to run some entrants on a version. This module checks one and resolves its entrants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.runs.models import Run, Setup, Version
from benchmarks.runs.setups import resolver
from benchmarks.runs.setups.resolved import ResolvedSetup
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal

REPETITIONS = range(1, 11)
ARMS = ("a", "b")
# A page needs this many attempts by each entrant, however they are split.
STANDARD_ATTEMPTS = 300
_MAX_DEFAULT_REPETITIONS = 3
MAX_ENTRANTS = 20


@dataclass(frozen=True)
class Order:
    """A request to run some entrants on a version, as a command, a form or a tool gives it."""

    entrants: Sequence[str]
    repetitions: int | None = None
    # In microdollars: for the whole run, and for one attempt.
    budget: int | None = None
    limit: int | None = None
    # An order that is sent again with the same key, as by a double click, starts nothing.
    idempotency_key: str = ""
    # The confirmation digest of the estimate that the person saw. If the estimate has changed since, nothing starts.
    confirmed: str = ""
    # Earlier attempts by the same setups on the same task revisions are carried forward, and not made again.
    carries_forward: bool = False


def default_repetitions(tasks: int) -> int:
    """Returns the fewest repetitions that give an entrant the attempts that a page needs, and at most three."""
    return min(_MAX_DEFAULT_REPETITIONS, math.ceil(STANDARD_ATTEMPTS / (len(ARMS) * max(1, tasks))))


def order_to_resume(run: Run) -> Order:
    """Returns an Order with a run's entrants, repetitions, budget and cost limit, which will resume the run."""
    setups = [entrant.setup.facts for entrant in run.entrants.select_related("setup")]
    limits = [facts.chosen_limit or 0 for facts in setups if facts.agent]
    # A limit that only some of the entrants have is their key's, which holds without being asked for.
    limit = max(limits) if limits and all(limits) else None
    return Order([facts.name for facts in setups], run.repetitions, run.budget_microdollars, limit)


def resolve_order(version: Version, order: Order) -> list[ResolvedSetup]:
    """Returns the setups that an order names, or refuses an order that cannot run on the version."""
    if order.repetitions is not None and order.repetitions not in REPETITIONS:
        raise Refusal(Code.BAD_REPETITIONS, f"A run has 1 to 10 repetitions, not {order.repetitions}.", "Leave it out.")
    if len(order.entrants) > MAX_ENTRANTS:
        raise Refusal(Code.TOO_MANY_ENTRANTS, f"A run has at most {MAX_ENTRANTS} entrants.", "Start several runs.")
    setups = resolver.resolve_setups(version, order.entrants, order.limit)
    if not setups:
        next_step = NextStep("Name one.", f"fullbench run {version.benchmark} --entrant CLIENT:MODEL")
        raise Refusal(Code.NO_ENTRANTS, "A run needs an entrant.", next_step)
    _require_not_withdrawn(version, setups, order)
    _require_prices_for_caps(setups, order)
    _require_no_mixed_demo(version, setups)
    return setups


def find_resumable_run(version: Version, setups: Sequence[ResolvedSetup], order: Order) -> Run | None:
    """Returns the run that starting an order would resume, or None if the order would start a new run.

    Only the version's newest run with exactly these setups can be resumed. That run must have ungraded attempts, and
    must match the order's number of repetitions if the order gives a number.
    """
    identities = {setup.facts.identity for setup in setups}
    for run in version.runs.reverse():
        if {entrant.setup.facts.identity for entrant in run.entrants.select_related("setup")} == identities:
            has_same_repetitions = order.repetitions in (None, run.repetitions)
            return run if has_same_repetitions and not run.is_fully_graded() else None
    return None


def _require_not_withdrawn(version: Version, setups: Sequence[ResolvedSetup], order: Order) -> None:
    if version.benchmark.can.use_any_model:
        return
    withdrawn = [setup for setup in setups if any(step.is_withdrawn for step in setup.steps)]
    # A run that has started may be finished, or the results of all its entrants would stay unranked.
    if withdrawn and not find_resumable_run(version, setups, order):
        message = f"{withdrawn[0].name} has been withdrawn from the catalogue, since it is no longer available."
        raise Refusal(Code.WITHDRAWN_MODEL, message, f"On offer: {', '.join(resolver.offered_names())}.")


def _require_prices_for_caps(setups: Sequence[ResolvedSetup], order: Order) -> None:
    for setup in setups:
        has_dollar_cap = order.budget or setup.facts.limit_microdollars
        if setup.is_paid and has_dollar_cap and not setup.is_priced:
            raise Refusal(Code.PRICE_UNKNOWN, f"{setup.name} has no price to cap.", "Add its prices in the admin.")


def _require_no_mixed_demo(version: Version, setups: Sequence[ResolvedSetup]) -> None:
    """Refuses to put scripted and real models on one version's leaderboard."""
    all_facts = [setup.facts for setup in Setup.objects.filter(entrant__run__version=version)]
    all_facts += [setup.facts for setup in setups]
    if len({facts.is_scripted for facts in all_facts if facts.agent}) > 1:
        next_step = NextStep("Run them apart, on a new version.", f"fullbench freeze {version.benchmark} --again")
        raise Refusal(Code.MIXED_DEMO, "Made-up models and real ones cannot share a version.", next_step)
