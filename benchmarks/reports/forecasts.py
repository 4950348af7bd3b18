"""Forecasts, after mining, what a benchmark or a suite could measure and what that would cost."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from django.conf import settings

from benchmarks.models import Benchmark
from benchmarks.runs.launch import orders
from benchmarks.runs.models import CatalogueEntry
from benchmarks.scoring import leaderboard, power
from benchmarks.scoring.inputs import cutoff_date
from benchmarks.tasks import states
from benchmarks.tasks.models import Validity
from fullbench.util.text import format_count, format_dollars, format_list
from fullbench.util.values import Value

# The share of eligible commits that usually become tasks.
_USUAL_YIELD = 0.7
# The model cost of an attempt, in microdollars, from a small model on a small task to a large one on a large task.
_ATTEMPT_COSTS = (100_000, 2_000_000)
_MAX_CUTOFFS_SHOWN = 4


class Forecast(Value):
    """The size of the result to expect. Only `tasks` that are not validated yet are a guess."""

    tasks: int
    # By the id of each model on offer that has a cutoff.
    fresh_tasks: dict[str, int]
    can_be_published: bool
    # It has too few tasks, or too few that are fresh for any model, so more repositories would help.
    needs_more: bool
    # The true gap that would be found four times in five, in parts per million. None with no tasks.
    detectable_gap: int | None
    attempts_per_entrant: int
    # The model cost of one entrant.
    least_microdollars: int
    most_microdollars: int
    in_words: tuple[str, ...]


def forecast(benchmarks: Sequence[Benchmark], most_per_repository: int | None = None) -> Forecast:
    chances = [chance for benchmark in benchmarks for chance in _task_chances(benchmark, most_per_repository)]
    tasks = round(sum(chance for _, chance in chances))
    fresh = {}
    for model, cutoff in CatalogueEntry.objects.on_offer().exclude(cutoff="").values_list("model", "cutoff"):
        first_day = cutoff_date(cutoff) + leaderboard.FRESH_AFTER
        fresh[model] = round(sum(chance for day, chance in chances if day >= first_day))
    attempts = tasks * len(orders.ARMS) * orders.default_repetitions(tasks)
    least, most = (attempts * cost for cost in _ATTEMPT_COSTS)
    is_public = not any(benchmark.is_private for benchmark in benchmarks)
    gap = power.detectable_difference(tasks, attempts // tasks) if tasks else None
    sentences = [f"Forecast: about {format_count(tasks, 'task')}." if tasks else "Forecast: probably no task."]
    if gap:
        sentences[0] += f" Two agents must differ by {gap / 1e4:.0f} points to be told apart four times in five."
        sentences += _describe_freshness(fresh) if is_public else []
        sentences.append(
            f"An entrant's {attempts:,} attempts may cost {format_dollars(least)} to {format_dollars(most)}, "
            f"at {' to '.join(map(format_dollars, _ATTEMPT_COSTS))} each."
        )
    is_enough = tasks >= settings.MINIMUM_TASKS
    if is_public:
        sentences.append(
            f"That is {'' if is_enough else 'not '}enough for a page, which needs {settings.MINIMUM_TASKS}."
        )
    return Forecast(
        tasks=tasks,
        fresh_tasks=fresh,
        can_be_published=is_public and is_enough,
        needs_more=not is_enough or (is_public and max(fresh.values(), default=tasks) < leaderboard.MIN_FRESH_TASKS),
        detectable_gap=gap,
        attempts_per_entrant=attempts,
        least_microdollars=least,
        most_microdollars=most,
        in_words=tuple(sentences),
    )


def _task_chances(benchmark: Benchmark, most: int | None) -> list[tuple[date, float]]:
    """Returns the public date of each commit that may become a task, newest first, with the chance that it does."""
    hopeful = states.eligible_commits(benchmark).exclude(standing__in=list(states.LEFT_OUT_STANDINGS)).reverse()
    chances = []
    room = float(most or "inf")
    for day, verdict in hopeful.values_list("public_date", "verdict"):
        chance = min(room, 1 if verdict == Validity.VALID else _USUAL_YIELD)
        chances.append((day, chance))
        room -= chance
    return chances


def _describe_freshness(fresh: dict[str, int]) -> list[str]:
    models_by_count = defaultdict(list)
    for model, count in fresh.items():
        models_by_count[count].append(model)
    if not models_by_count:
        return []
    counts = sorted(models_by_count)
    shown = counts if len(counts) <= _MAX_CUTOFFS_SHOWN else [*counts[: _MAX_CUTOFFS_SHOWN - 1], counts[-1]]
    parts = "; ".join(f"{count:,} ({format_list(models_by_count[count], 2)})" for count in shown)
    return [f"Fresh tasks for each model, of which a ranking needs {leaderboard.MIN_FRESH_TASKS}: {parts}."]
