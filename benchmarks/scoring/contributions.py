"""Other people's entrants on a leaderboard. They change neither its headline tasks nor anyone's score."""

from collections.abc import Sequence
from datetime import date

from benchmarks.scoring import RULES, Rules, leaderboard, ranking
from benchmarks.scoring.inputs import ScoredEntrant, ScoredTask, cutoff_date
from benchmarks.scoring.results import Results, Row, Unranked
from benchmarks.scoring.tallies import Tally, has_higher_limit


def score(
    tasks: Sequence[ScoredTask], guests: Sequence[ScoredEntrant], fresh_since: date | None, rules: Rules = RULES
) -> Results:
    """On the headline tasks of the leaderboard that they join, whatever their own cutoffs."""
    return leaderboard.score(tasks, guests, lambda *_: (fresh_since, {}), rules)


def staleness(cutoff: str | None, tasks: Sequence[ScoredTask], fresh_since: date | None) -> Unranked | None:
    """None if every headline task is fresh for a model with that cutoff."""
    if not cutoff:
        return "no_cutoff"
    oldest = min(task.public_date for task in tasks if not fresh_since or task.public_date >= fresh_since)
    return None if oldest >= cutoff_date(cutoff) + leaderboard.FRESH_AFTER else "cutoff_too_recent"


def is_outspent(guest: ScoredEntrant, hosts: Sequence[ScoredEntrant]) -> bool:
    return any(has_higher_limit(host, guest) for host in hosts) and Tally(guest.attempts).often_out_of_money()


def merge_results(
    results: Results,
    guests: Sequence[Row],
    tasks: Sequence[ScoredTask],
    entrants: Sequence[ScoredEntrant],
    rules: Rules = RULES,
) -> Results:
    """Adds the guests' rows, and works the ranks, ties and pairs out again. `entrants` has the hosts and the guests.

    Give the guests in the order in which they were contributed. At an equal rank and score the hosts come first and
    then the earlier guests, so that contributing again never moves anyone up.
    """
    since = results.fresh_since
    headline = [task.ref for task in tasks if not since or task.public_date >= since]
    tallies = {entrant.id: Tally(entrant.attempts) for entrant in entrants}
    rows, pairs = ranking.rank_rows([*results.rows, *guests], tallies, headline, rules)
    return results.model_copy(update={"rows": rows, "pairs": pairs})
