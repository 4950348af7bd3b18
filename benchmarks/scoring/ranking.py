"""Compares the ranked entrants with each other, to find their paired differences, ranks and ties."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

from benchmarks.scoring import Rules, intervals
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Pair, Row
from benchmarks.scoring.tallies import SIGNIFICANT, Tally


def rank_rows(
    rows: Sequence[Row], tallies: Mapping[str, Tally], tasks: Sequence[str], rules: Rules
) -> tuple[tuple[Row, ...], tuple[Pair, ...]]:
    """Fills in the rank and ties of each leaderboard row that has a headline score.

    Returns all the rows in leaderboard order, and the head-to-head comparison on `tasks` of each pair of ranked rows.
    Rows of the same rank and score keep the order in which they were given. Except under version 1 of the rules, a lead
    must also hold head to head, and calibration warnings are corrected for the number of entrants.
    """
    board = {row.id: row.headline for row in rows if row.headline}
    comparisons = comparisons_among(len(board), rules)

    def is_ahead(a: str, b: str) -> bool:
        pair = head_to_head(a, b, tallies, tasks, comparisons)
        return pair is not None and pair.ahead == a

    leads = separated_pairs(board)
    if rules != 1:
        # Among many equal entrants, two intervals can part by chance. The paired test allows for their number.
        leads = _transitive_closure({(a, b) for a, b in leads if is_ahead(a, b)})
        rows = _with_corrected_arm_tests(rows)
    placed = []
    for row in rows:
        if row.id in board:
            row = row.model_copy(update={"rank": rank(row.id, leads), "tied_with": ties(row.id, board, leads)})
        placed.append(row)
    placed.sort(key=_leaderboard_order)
    ranked_ids = [row.id for row in placed if row.rank]
    pairs = (head_to_head(a, b, tallies, tasks, comparisons) for a, b in combinations(ranked_ids, 2))
    return tuple(placed), tuple(pair for pair in pairs if pair)


def comparisons_among(ranked: int, rules: Rules) -> int:
    """Returns the number of comparisons for which each head-to-head interval is widened, given the ranked entrants.

    That is the number of pairs among `ranked` entrants, and at least 1. Under version 1 of the rules it is always 1.
    """
    return 1 if rules == 1 else max(1, math.comb(ranked, 2))


def head_to_head(a: str, b: str, tallies: Mapping[str, Tally], tasks: Sequence[str], comparisons: int) -> Pair | None:
    """Compares the entrants with the ids `a` and `b` task by task, and returns a's lead in pass rate and who is ahead.

    The lead's interval is widened to allow for `comparisons` comparisons, and neither is ahead if it includes zero.
    Returns None if there is no task on which both have a valid attempt.
    """
    differences = tallies[a].differences(tallies[b], tasks)
    interval = intervals.paired_difference(differences, comparisons)
    if not interval:
        return None
    ahead = None
    if interval.lower > 0:
        ahead = a
    elif interval.upper < 0:
        ahead = b
    return Pair(a=a, b=b, tasks=len(differences), difference=interval, ahead=ahead)


def separated_pairs(board: Mapping[str, Interval]) -> set[tuple[str, str]]:
    """Returns each (better, worse) pair of entrants where the first one's interval lies wholly above the other's."""
    return {(a, b) for a in board for b in board if board[a].lower > board[b].upper}


def rank(entrant_id: str, leads: set[tuple[str, str]]) -> int:
    """Returns an entrant's rank: 1 plus the number of entrants that are clearly better.

    `leads` holds (better, worse) pairs of ids. Ties are not transitive, so tied entrants are not grouped into one rank.
    """
    return 1 + sum(worse == entrant_id for _, worse in leads)


def ties(entrant_id: str, board: Mapping[str, Interval], leads: set[tuple[str, str]]) -> tuple[str, ...]:
    """Returns the entrants that are tied with the given entrant: neither clearly better nor clearly worse."""
    others = (other for other in board if other != entrant_id)
    return tuple(
        sorted(other for other in others if (entrant_id, other) not in leads and (other, entrant_id) not in leads)
    )


def _with_corrected_arm_tests(rows: Sequence[Row]) -> list[Row]:
    """Returns the leaderboard rows, with each calibration warning (`arms.differ`) corrected for multiple tests.

    This is a Bonferroni correction: each p-value is multiplied by the number of rows that are not controls.
    """
    tests = max(1, sum(row.unranked != "control" for row in rows))
    corrected = []
    for row in rows:
        arms = row.arms.model_copy(update={"differ": row.arms.sign_test * tests < SIGNIFICANT})
        corrected.append(row.model_copy(update={"arms": arms}))
    return corrected


def _transitive_closure(leads: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Returns the (better, worse) pairs of entrant ids, with (A, C) added wherever A leads B and B leads C.

    This ensures that an entrant always ranks above every entrant that it leads.
    """
    closed = set(leads)
    for middle in {worse for _, worse in leads}:
        above = [better for better, worse in closed if worse == middle]
        below = [worse for better, worse in closed if better == middle]
        closed.update((better, worse) for better in above for worse in below)
    return closed


def _leaderboard_order(row: Row) -> tuple[bool, bool, int, int]:
    """Returns a leaderboard row's sort key: ranked rows first and controls last, then by rank and highest score."""
    interval = row.headline or row.all_tasks
    score = interval.score if interval else -1
    return (row.rank is None, row.unranked == "control", row.rank or 0, -score)
