"""Who counts, on which tasks, and in what order."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta

from benchmarks.scoring import RULES, Rules, ranking
from benchmarks.scoring.inputs import ScoredEntrant, ScoredTask, cutoff_date
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import OtherRun, Results, Row, Unranked
from benchmarks.scoring.tallies import Tally, has_higher_limit

FRESH_AFTER = timedelta(days=30)
FEWEST_FRESH_TASKS = 30

# Given the tasks and the contenders: the day from which tasks are in the headline, and who is not comparable.
Freshness = Callable[[Sequence[ScoredTask], Sequence[ScoredEntrant]], tuple[date | None, dict[str, Unranked | None]]]


def score(
    tasks: Sequence[ScoredTask],
    entrants: Sequence[ScoredEntrant],
    freshness: Freshness | None = None,
    rules: Rules = RULES,
) -> Results:
    refs = [task.ref for task in tasks]
    tallies = {entrant.id: Tally(entrant.attempts) for entrant in entrants}
    runs: dict[str, list[ScoredEntrant]] = {}
    # A run that lost too many attempts displaces no whole one, or a rerun on a bad key would unrank anyone.
    whole = {each.id for each in entrants if each.run_finished and not tallies[each.id].lost_too_many(refs)}
    for entrant in sorted(entrants, key=lambda entrant: (entrant.id in whole, entrant.run_finished, entrant.run)):
        runs.setdefault(entrant.setup, []).append(entrant)
    counted = [history[-1] for history in runs.values()]

    rivals = [entrant for entrant in counted if entrant.id in whole and not entrant.is_control]
    unranked = {entrant.id: _bar(entrant, tallies[entrant.id], rivals, refs) for entrant in counted}
    contenders = [entrant for entrant in counted if not unranked[entrant.id]]
    fresh_since, too_recent = (freshness or _freshness)(tasks, contenders)
    unranked |= too_recent
    headline = [task.ref for task in tasks if not fresh_since or task.public_date >= fresh_since]
    headline_scores = {each.id: tallies[each.id].interval(headline) for each in contenders if not unranked[each.id]}

    unplaced = [
        _row(history, tallies, refs, headline_scores.get(history[-1].id), unranked[history[-1].id])
        for history in runs.values()
    ]
    unplaced.sort(key=lambda row: row.id)
    rows, pairs = ranking.rank_rows(unplaced, tallies, headline, rules)
    agents = [tallies[entrant.id].rates for entrant in counted if not entrant.is_control]
    seen = {ref: {rates[ref] for rates in agents if ref in rates} for ref in refs}
    return Results(
        fresh_since=fresh_since,
        headline_tasks=len(headline),
        all_tasks=len(refs),
        rows=rows,
        pairs=pairs,
        solved_by_all=tuple(ref for ref in refs if seen[ref] == {1}),
        solved_by_none=tuple(ref for ref in refs if seen[ref] == {0}),
    )


def _bar(entrant: ScoredEntrant, tally: Tally, rivals: Sequence[ScoredEntrant], refs: list[str]) -> Unranked | None:
    outspent = any(has_higher_limit(rival, entrant) for rival in rivals)
    bars: dict[Unranked, object] = {
        "control": entrant.is_control,
        "unmeasured": not tally.valid,
        "unfinished": not entrant.run_finished,
        "by_owner": entrant.unranked_by_owner,
        "irregular": entrant.irregularities,
        "attempts_lost": tally.lost_too_many(refs),
        "spending_limit": outspent and tally.often_out_of_money(),
    }
    return next((bar for bar, applies in bars.items() if applies), None)


def _freshness(
    tasks: Sequence[ScoredTask], contenders: Sequence[ScoredEntrant]
) -> tuple[date | None, dict[str, Unranked | None]]:
    """The day from which tasks are fresh for all who are comparable, and why the others are not."""
    starts = {entrant.id: cutoff_date(entrant.cutoff) + FRESH_AFTER for entrant in contenders if entrant.cutoff}
    comparable = {
        who: start
        for who, start in starts.items()
        if sum(task.public_date >= start for task in tasks) >= FEWEST_FRESH_TASKS
    }
    if not comparable:
        return None, {}
    others = [entrant for entrant in contenders if entrant.id not in comparable]
    return max(comparable.values()), {each.id: "cutoff_too_recent" if each.cutoff else "no_cutoff" for each in others}


def _row(
    history: Sequence[ScoredEntrant],
    tallies: Mapping[str, Tally],
    refs: list[str],
    headline: Interval | None,
    unranked: Unranked | None,
) -> Row:
    """Returns the row of a setup's counted run, which has no rank or ties yet."""
    *others, entrant = history
    tally = tallies[entrant.id]
    cost = tally.cost_per_solve()
    return Row(
        id=entrant.id,
        name=entrant.name,
        rank=None,
        unranked=unranked,
        tied_with=(),
        headline=headline,
        all_tasks=tally.interval(refs),
        counts=tally.counts(),
        microdollars_per_solve=cost if isinstance(cost, int) else None,
        cost_unavailable=None if isinstance(cost, int) else cost,
        median_milliseconds=tally.median_milliseconds(),
        arms=tally.arms(),
        reruns=sum(other.run < entrant.run for other in others),
        other_runs=tuple(
            OtherRun(
                id=other.id,
                finished=other.run_finished,
                counts=tallies[other.id].counts(),
                all_tasks=tallies[other.id].interval(refs),
            )
            for other in sorted(others, key=lambda other: other.run)
        ),
    )
