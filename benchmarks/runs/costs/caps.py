"""What bounds a run's model cost, worked out before it starts. Runs and evaluations both confirm this."""

from collections.abc import Sequence

from benchmarks.runs.models import Run
from benchmarks.runs.setups.resolver import ResolvedSetup
from fullbench.util.text import format_dollars, format_list
from fullbench.util.values import Value

DEFAULT_BUDGET_MICRODOLLARS = 100 * 10**6
# Models that have no prices may use this many tokens each time that their run is started or resumed.
BUDGET_TOKENS = 200 * 10**6
# Enough for the dearest model's first few replies.
PROBE_MICRODOLLARS = 2 * 10**6
PROBE_TOKENS = 10**6


class Caps(Value):
    """Money is in microdollars. With no paid attempt to run there is no budget."""

    budget_microdollars: int | None
    is_default_budget: bool
    # What the budget has paid for already: the run so far, and any pilot.
    spent_microdollars: int
    # The most that the attempts can cost. None if a model has no prices.
    most_microdollars: int | None
    in_words: tuple[str, ...]


def caps_for(
    work: Sequence[tuple[ResolvedSetup, int]],
    budget: int | None,
    limit: int | None,
    run: Run | None,
    pilot_microdollars: int = 0,
) -> Caps:
    """Returns the caps on `work`, which is each setup with its number of attempts that are still to run.

    `budget` and `limit` are those that were asked for, and `run` is the unfinished run that would go on.
    """
    paid = [(each, attempts) for each, attempts in work if each.provider and attempts]
    budget = budget or (run.budget_microdollars if run else None)
    spent = (run.spent() if run else 0) + (pilot_microdollars if paid else 0)
    if not paid:
        return Caps(
            budget_microdollars=budget,
            is_default_budget=False,
            spent_microdollars=spent,
            most_microdollars=0,
            in_words=(),
        )
    at_the_limits = sum((each.facts.limit_microdollars or 0) * attempts for each, attempts in paid)
    is_default = budget is None
    if budget is None and limit:
        # Whoever gave this run a limit has bounded its bill. A limit on a key is only a safeguard, and lifts nothing.
        budget = spent + at_the_limits + PROBE_MICRODOLLARS * len(paid)
    elif budget is None:
        budget = (run.spent() if run else 0) + DEFAULT_BUDGET_MICRODOLLARS
    setups = [each for each, _ in paid]
    is_priced = all(each.is_priced for each in setups)
    return Caps(
        budget_microdollars=budget,
        is_default_budget=is_default,
        spent_microdollars=spent,
        most_microdollars=min(at_the_limits, max(0, budget - spent)) if is_priced else None,
        in_words=(*_limit_in_words(setups, limit), *_budget_in_words(setups, budget, is_default, spent)),
    )


def cost_in_words(expected: int | None, caps: Caps) -> list[str]:
    """Returns the sentences that tell a person what the providers will bill, and what stops that."""
    most = caps.most_microdollars
    if expected == 0 and most == 0:
        return ["It has no model cost."]
    if most is None:
        return ["Model cost, on your provider's bill: unknown, since a model has no prices.", *caps.in_words]
    likely = "unknown until a first run" if expected is None else f"about {format_dollars(expected)}"
    said = [
        f"Model cost, on your provider's bill: {likely}. The most that its attempts can cost: {format_dollars(most)}."
    ]
    if expected and expected > most:
        said.append("That is under the likely cost, so expect the run to pause.")
    return [*said, *caps.in_words]


def _limit_in_words(setups: Sequence[ResolvedSetup], asked: int | None) -> list[str]:
    """Says where each limit comes from, and whose it is if they differ."""
    names_by_limit: dict[str, list[str]] = {}
    for facts in (each.facts for each in setups):
        limits = [f"{facts.limit_tokens:,} tokens"] if facts.limit_tokens else []
        if facts.limit_microdollars:
            of_the_key = "" if facts.limit_microdollars == asked else " (the key's limit)"
            limits.insert(
                0,
                format_dollars(facts.limit_microdollars) + (" (the default)" if facts.is_default_limit else of_the_key),
            )
        names_by_limit.setdefault(" or ".join(limits), []).append(facts.name)
    each_with_its_names = [f"{limit} for {format_list(names, 3)}" for limit, names in names_by_limit.items()]
    said = "; at ".join(each_with_its_names if len(names_by_limit) > 1 else names_by_limit)
    return [f"Limit: an attempt is stopped and graded at {said}."]


def _budget_in_words(setups: Sequence[ResolvedSetup], budget: int, is_default: bool, spent: int) -> list[str]:
    said = []
    if any(each.is_priced for each in setups):
        amount = format_dollars(budget) + (" (the default)" if is_default else "")
        so_far = f" {format_dollars(spent)} of it is spent already." if spent else ""
        said.append(f"Budget: the run pauses at {amount}, with its pilot, probes and retries counted.{so_far}")
    if not all(each.is_priced for each in setups):
        said.append(f"Budget for models with no prices: the run pauses after {BUDGET_TOKENS:,} of their tokens.")
    return [*said, "A reply is counted when it ends, so each attempt under way can pass a cap by its last one."]
