"""What a person asks to have run, checked."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.runs.models import Run, Setup, Version
from benchmarks.runs.setups import credentials, resolver
from benchmarks.runs.setups.resolver import ResolvedSetup
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.workspaces.models import Workspace

REPETITIONS = range(3, 11)
ARMS = ("a", "b")
MAX_ENTRANTS = 20


@dataclass(frozen=True)
class Order:
    """Money is in microdollars."""

    entrants: Sequence[str]
    repetitions: int | None = None
    budget: int | None = None
    limit: int | None = None
    # An order that is sent again with the same one, as by a double click, starts nothing.
    idempotency_key: str = ""
    # The terms of the estimate that was confirmed. If they are no longer those, nothing starts.
    confirmed: str = ""


def order_to_resume(run: Run) -> Order:
    """The order that resumes it."""
    setups = [entrant.setup.facts for entrant in run.entrants.select_related("setup")]
    limits = [facts.chosen_limit or 0 for facts in setups if facts.agent]
    # A limit that only some of its entrants have is their key's, which holds without being asked for.
    limit = max(limits) if limits and all(limits) else None
    return Order([facts.name for facts in setups], run.repetitions, run.budget_microdollars, limit)


def resolve_order(version: Version, order: Order) -> list[ResolvedSetup]:
    if order.repetitions is not None and order.repetitions not in REPETITIONS:
        raise Refusal(Code.BAD_REPETITIONS, f"A run has 3 to 10 repetitions, not {order.repetitions}.", "3 is enough.")
    if len(order.entrants) > MAX_ENTRANTS:
        raise Refusal(Code.TOO_MANY_ENTRANTS, f"A run has at most {MAX_ENTRANTS} entrants.", "Start several runs.")
    found = resolver.resolve_setups(version, order.entrants, order.limit)
    if not found:
        raise Refusal(
            Code.NO_ENTRANTS,
            "A run needs an entrant.",
            NextStep("Name one.", f"fullbench run {version.benchmark} --entrant CLIENT:MODEL"),
        )
    # A run that has started may be finished, or the results of all its entrants would stay unranked.
    withdrawn = [each.facts.name for each in found if each.is_withdrawn and not version.benchmark.can.use_any_model]
    if withdrawn and not find_resumable_run(version, found, order):
        raise resolver.withdrawn(withdrawn[0])
    for each in found:
        if each.provider and (order.budget or each.facts.limit_microdollars) and not each.prices.can_be_capped:
            raise Refusal(Code.PRICE_UNKNOWN, f"{each.facts.name} has no price to cap.", "Add its prices in the admin.")
    earlier = [setup.facts for setup in Setup.objects.filter(entrant__run__version=version)]
    if len({facts.is_scripted for facts in [*earlier, *(each.facts for each in found)] if facts.agent}) > 1:
        raise Refusal(
            Code.MIXED_DEMO,
            "Made-up models and real ones cannot share a version.",
            NextStep("Run them apart, on a new version.", f"fullbench freeze {version.benchmark} --again"),
        )
    return found


def require_keys(workspace: Workspace, candidates: Sequence[ResolvedSetup]) -> None:
    for each in candidates:
        if each.provider:
            credentials.key_for(workspace, each.provider, each.key_is_stored)


def find_resumable_run(version: Version, candidates: Sequence[ResolvedSetup], order: Order) -> Run | None:
    """The newest run of the same setups, if it has attempts with no valid result."""
    wanted = {each.facts.identity for each in candidates}
    for run in version.runs.reverse():
        if {entrant.setup.facts.identity for entrant in run.entrants.select_related("setup")} == wanted:
            return run if order.repetitions in (None, run.repetitions) and not run.is_fully_graded() else None
    return None
