"""Scores an evaluation's record, counting only the cells that its stopping rule counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from itertools import combinations

from benchmarks.evaluations.run_records import RunRecord, SetupRecord
from benchmarks.runs.results.version_scores import have_all_ended
from benchmarks.scoring import leaderboard, stopping
from benchmarks.scoring.inputs import ScoredEntrant, ScoredTask
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Pair, Results, Row
from benchmarks.scoring.stopping import CellResult, Decision


@dataclass(frozen=True)
class EvaluationScores:
    """An evaluation's ranked rows and pairs."""

    results: Results
    # By their rows' ids, each with only the attempts that count.
    setups: dict[str, SetupRecord]
    # The ranked rows that could still be the best, the likeliest first.
    standing: list[Row]
    # The ids of the rows that were dropped while others went on.
    dropped_early: set[str]

    def pair(self, a: Row, b: Row) -> Pair | None:
        """Returns the comparison of two ranked rows, as a's lead over b."""
        found = next((pair for pair in self.results.pairs if {pair.a, pair.b} == {a.id, b.id}), None)
        return _starting_with(found, a.id) if found else None


def score_record(record: RunRecord) -> EvaluationScores:
    setups = {f"{index:03}": setup for index, setup in enumerate(record.setups)}
    if record.rule.stages == 1:
        results = _ranked_by_pairs(_score(setups, record.tasks, may_stop_early=False))
        behind = {pair.b for pair in results.pairs if pair.a == results.ranked[0].id and pair.ahead == pair.a}
        return EvaluationScores(results, setups, [row for row in results.ranked if row.id not in behind], set())
    cells = [
        CellResult(setup_id, attempt.task, stage, attempt.outcome == "passed" if attempt.is_valid else None)
        for setup_id, setup in setups.items()
        for attempt, stage in zip(setup.attempts, setup.stages, strict=True)
        if not setup.is_control
    ]
    decision = stopping.decide(cells, record.rule)
    setups = {setup_id: _counted_part(setup_id, setup, decision) for setup_id, setup in setups.items()}
    attempted = {attempt.task for setup in setups.values() for attempt in setup.attempts}
    results = _with_decision(_score(setups, tuple(task for task in record.tasks if task in attempted), True), decision)
    last_stage = record.rule.stages - 1 if decision.stopped_after is None else decision.stopped_after
    dropped_early = {setup_id for setup_id, stage in decision.dropped.items() if stage < last_stage}
    return EvaluationScores(results, setups, [row for row in results.ranked if row.rank == 1], dropped_early)


def _score(setups: Mapping[str, SetupRecord], refs: tuple[str, ...], may_stop_early: bool) -> Results:
    tasks = [ScoredTask(ref=ref, public_date=date.min) for ref in refs]
    entrants = [
        ScoredEntrant(
            id=setup_id,
            name=setup.name,
            setup=setup_id,
            run=1,
            run_finished=have_all_ended(setup.attempts),
            is_control=setup.is_control,
            limit_microdollars=setup.limit_microdollars,
            attempts=setup.attempts,
        )
        for setup_id, setup in setups.items()
    ]
    # No model has seen private code, so no task is set aside for its date.
    return leaderboard.score(tasks, entrants, lambda *_: (None, {}), may_stop_early=may_stop_early)


def _ranked_by_pairs(results: Results) -> Results:
    """Returns the results with ranks that agree with the conclusion: one more than the number of setups ahead."""
    ranks = {
        row.id: 1 + sum(row.id in (pair.a, pair.b) and pair.ahead not in (None, row.id) for pair in results.pairs)
        for row in results.ranked
    }
    rows = []
    for row in results.rows:
        if row.id in ranks:
            ties = tuple(other for other, rank in ranks.items() if other != row.id and rank == ranks[row.id])
            row = row.model_copy(update={"rank": ranks[row.id], "tied_with": ties})
        rows.append(row)
    return results.model_copy(update={"rows": tuple(rows)})


def _counted_part(setup_id: str, setup: SetupRecord, decision: Decision) -> SetupRecord:
    counted = [pair for pair in zip(setup.attempts, setup.stages, strict=True) if decision.needs(setup_id, pair[1])]
    attempts, stages = zip(*counted, strict=True) if counted else ((), ())
    return setup.model_copy(update={"attempts": attempts, "stages": stages})


def _with_decision(results: Results, decision: Decision) -> Results:
    """Returns the results with the stopping rule's own comparisons, which allow for its looks, and ranks from those."""
    ranked_ids = {row.id for row in results.ranked}
    pairs = {key: pair for key, pair in decision.pairs.items() if ranked_ids.issuperset(key)}
    losers = {pair.b if pair.ahead == pair.a else pair.a for pair in pairs.values() if pair.ahead}

    def lasted(row: Row) -> float:
        return decision.dropped[row.id] if row.id in losers else float("inf")

    ranked = []
    for row in sorted(results.ranked, key=lambda row: (-lasted(row), -(row.headline.score if row.headline else 0))):
        rank = 1 + sum(lasted(other) > lasted(row) for other in results.ranked)
        ties = tuple(other.id for other in results.ranked if other.id != row.id and lasted(other) == lasted(row))
        ranked.append(row.model_copy(update={"rank": rank, "tied_with": ties}))
    ordered = [(a.id, pairs.get((min(a.id, b.id), max(a.id, b.id)))) for a, b in combinations(ranked, 2)]
    return results.model_copy(
        update={
            "rows": (*ranked, *(row for row in results.rows if not row.rank)),
            "pairs": tuple(_starting_with(pair, first) for first, pair in ordered if pair),
        }
    )


def _starting_with(pair: Pair, first: str) -> Pair:
    if pair.a == first:
        return pair
    lead = pair.difference
    return pair.model_copy(
        update={
            "a": pair.b,
            "b": pair.a,
            "difference": Interval(score=-lead.score, lower=-lead.upper, upper=-lead.lower),
        }
    )
