"""Scores a leaderboard: which run of each setup counts, who is ranked, and on which tasks."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta

from benchmarks.scoring import RULES, Rules, ranking
from benchmarks.scoring.inputs import ScoredEntrant, ScoredTask, cutoff_date
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import OtherRun, Results, Row, Unranked
from benchmarks.scoring.tallies import Tally, has_higher_limit

# A task is fresh for a model if it became public at least this long after the model's training cutoff.
FRESH_AFTER = timedelta(days=30)
# A model with fewer fresh tasks than this cannot be compared with the others.
MIN_FRESH_TASKS = 30

# Takes the tasks and the rankable entrants. Returns the first public date of a headline task (None for all tasks), and
# the reason for each entrant that cannot be compared on those tasks.
Freshness = Callable[[Sequence[ScoredTask], Sequence[ScoredEntrant]], tuple[date | None, dict[str, Unranked | None]]]


def score(
    tasks: Sequence[ScoredTask],
    entrants: Sequence[ScoredEntrant],
    freshness: Freshness | None = None,
    rules: Rules = RULES,
    strata: Mapping[str, str] | None = None,
    may_stop_early: bool = False,
) -> Results:
    """Returns the leaderboard for these entrants, with one row for each setup.

    By default the headline tasks are those that are fresh for every ranked model. `freshness` replaces that rule.
    For a suite, `strata` has the member of each task, by its ref. With `may_stop_early`, an entrant owes a verdict only
    on the tasks that it has attempts at.
    """
    refs = [task.ref for task in tasks]
    tallies = {entrant.id: Tally(entrant.attempts, strata) for entrant in entrants}
    owed = {each.id: [attempt.task for attempt in each.attempts] if may_stop_early else refs for each in entrants}
    complete_ids = {
        each.id for each in entrants if each.run_finished and not tallies[each.id].lost_too_many(owed[each.id])
    }
    histories = _runs_by_setup(entrants, complete_ids)
    counted = [history[-1] for history in histories]

    rivals = [each for each in counted if each.id in complete_ids and not (each.is_control or each.has_own_agent)]
    unranked = {
        entrant.id: _unranked_reason(entrant, tallies[entrant.id], rivals, owed[entrant.id]) for entrant in counted
    }
    rankable = [entrant for entrant in counted if not unranked[entrant.id]]
    fresh_since, not_comparable = (freshness or _fresh_for_all)(tasks, rankable)
    unranked |= not_comparable
    headline = headline_refs(tasks, fresh_since)

    unplaced = []
    for history in histories:
        reason = unranked[history[-1].id]
        headline_score = None if reason else tallies[history[-1].id].interval(headline)
        unplaced.append(_unplaced_row(history, tallies, refs, headline_score, reason))
    unplaced.sort(key=lambda row: row.id)
    rows, pairs = ranking.rank_rows(unplaced, tallies, headline, rules)

    agent_rates = [tallies[entrant.id].rates for entrant in counted if not entrant.is_control]
    rates_by_task = {ref: {rates[ref] for rates in agent_rates if ref in rates} for ref in refs}
    return Results(
        fresh_since=fresh_since,
        headline_tasks=len(headline),
        all_tasks=len(refs),
        rows=rows,
        pairs=pairs,
        solved_by_all=tuple(ref for ref in refs if rates_by_task[ref] == {1}),
        solved_by_none=tuple(ref for ref in refs if rates_by_task[ref] == {0}),
    )


def is_headline_task(task: ScoredTask, fresh_since: date | None) -> bool:
    """Returns True if the task counts towards the headline score. With no `fresh_since`, every task does."""
    return not fresh_since or task.public_date >= fresh_since


def headline_refs(tasks: Sequence[ScoredTask], fresh_since: date | None) -> list[str]:
    """Returns the refs of the tasks that count towards the headline score."""
    return [task.ref for task in tasks if is_headline_task(task, fresh_since)]


def _runs_by_setup(entrants: Sequence[ScoredEntrant], complete_ids: set[str]) -> list[list[ScoredEntrant]]:
    """Groups entrants by setup, so that each group holds the runs of one setup.

    The last entrant in a group is the one that the leaderboard counts. It is the newest entrant whose id is in
    `complete_ids`, if there is any.
    """
    histories: dict[str, list[ScoredEntrant]] = {}
    # A run that lost too many attempts never displaces a complete one, or a rerun with a bad key would unrank anyone.
    for entrant in sorted(
        entrants, key=lambda entrant: (entrant.id in complete_ids, entrant.run_finished, entrant.run)
    ):
        histories.setdefault(entrant.setup, []).append(entrant)
    return list(histories.values())


def _unranked_reason(
    entrant: ScoredEntrant, tally: Tally, rivals: Sequence[ScoredEntrant], refs: list[str]
) -> Unranked | None:
    """Returns the first reason why an entrant cannot be ranked, or None. Its training cutoff is not checked here."""
    is_outspent = any(has_higher_limit(rival, entrant) for rival in rivals)
    reasons: dict[Unranked, object] = {
        "control": entrant.is_control,
        "unmeasured": not tally.valid,
        "unfinished": not entrant.run_finished,
        "by_owner": entrant.unranked_by_owner,
        "own_agent": entrant.has_own_agent,
        "irregular": entrant.irregularities,
        "attempts_lost": tally.lost_too_many(refs),
        "spending_limit": is_outspent and tally.often_hit_cost_limit(),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _fresh_for_all(
    tasks: Sequence[ScoredTask], entrants: Sequence[ScoredEntrant]
) -> tuple[date | None, dict[str, Unranked | None]]:
    """Returns the first day from which tasks are fresh for every comparable entrant, and why the rest are unranked.

    An entrant is comparable if it has a cutoff and at least MIN_FRESH_TASKS fresh tasks. The reasons are keyed by
    entrant id. If no entrant is comparable, the result is (None, {}), and all entrants are ranked on all tasks.
    """
    first_fresh_days = {}
    for entrant in entrants:
        if entrant.cutoff:
            day = cutoff_date(entrant.cutoff) + FRESH_AFTER
            if sum(task.public_date >= day for task in tasks) >= MIN_FRESH_TASKS:
                first_fresh_days[entrant.id] = day
    if not first_fresh_days:
        return None, {}
    not_comparable: dict[str, Unranked | None] = {
        entrant.id: "cutoff_too_recent" if entrant.cutoff else "no_cutoff"
        for entrant in entrants
        if entrant.id not in first_fresh_days
    }
    return max(first_fresh_days.values()), not_comparable


def _unplaced_row(
    history: Sequence[ScoredEntrant],
    tallies: Mapping[str, Tally],
    refs: list[str],
    headline: Interval | None,
    unranked: Unranked | None,
) -> Row:
    """Returns a setup's leaderboard row, with its rank and ties still to be filled in.

    `history` holds the setup's entrant from each run. The last entrant is scored, and the rest are listed as other
    runs.
    """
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
