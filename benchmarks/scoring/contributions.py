"""Scores contributed entrants, and ranks them with a page's own. No headline task and no score changes."""

from collections.abc import Sequence
from datetime import date

from benchmarks.scoring import RULES, Rules, leaderboard, ranking
from benchmarks.scoring.inputs import ScoredEntrant, ScoredTask, cutoff_date
from benchmarks.scoring.results import Results, Row, Unranked
from benchmarks.scoring.tallies import Tally, has_higher_limit


def score(
    tasks: Sequence[ScoredTask], entrants: Sequence[ScoredEntrant], fresh_since: date | None, rules: Rules = RULES
) -> Results:
    """Scores entrants that are contributed to a page on that page's headline tasks, ignoring their training cutoffs."""
    return leaderboard.score(tasks, entrants, lambda *_: (fresh_since, {}), rules)


def cutoff_problem(cutoff: str | None, tasks: Sequence[ScoredTask], fresh_since: date | None) -> Unranked | None:
    """Returns why a model with this training cutoff cannot be ranked on a page: "no_cutoff" or "cutoff_too_recent".

    Returns None if every headline task of the page is fresh for the model.
    """
    if not cutoff:
        return "no_cutoff"
    oldest = min(task.public_date for task in tasks if leaderboard.is_headline_task(task, fresh_since))
    return None if oldest >= cutoff_date(cutoff) + leaderboard.FRESH_AFTER else "cutoff_too_recent"


def is_outspent(entrant: ScoredEntrant, rivals: Sequence[ScoredEntrant]) -> bool:
    """Returns True if a lower cost limit put an entrant at a disadvantage.

    That is so if over 10% of its attempts hit its cost limit, and any entrant in `rivals` had a higher limit or none.
    """
    has_lower_limit = any(has_higher_limit(rival, entrant) for rival in rivals)
    return has_lower_limit and Tally(entrant.attempts).often_hit_cost_limit()


def merge_results(
    results: Results,
    contributed_rows: Sequence[Row],
    tasks: Sequence[ScoredTask],
    entrants: Sequence[ScoredEntrant],
    rules: Rules = RULES,
) -> Results:
    """Adds contributed rows to a page's results, and recomputes the ranks, ties and pairs.

    `entrants` holds the page's entrants and the contributed ones. Give the rows in the order in which they were
    contributed. At an equal rank and score the page's own rows come first and then the earlier contributions, so
    that contributing again never moves anyone up.
    """
    headline = leaderboard.headline_refs(tasks, results.fresh_since)
    tallies = {entrant.id: Tally(entrant.attempts) for entrant in entrants}
    rows, pairs = ranking.rank_rows([*results.rows, *contributed_rows], tallies, headline, rules)
    return results.model_copy(update={"rows": rows, "pairs": pairs})
