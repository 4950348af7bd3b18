"""The ranks and the conclusion of an evaluation's report."""

from datetime import UTC, datetime

import pytest

from benchmarks.evaluations.run_records import Observed, RunRecord, SetupRecord
from benchmarks.reports.evaluation_report import EvaluationReport
from benchmarks.scoring.inputs import ScoredAttempt

OUTCOMES = {"p": "passed", "f": "failed", "e": "provider_error", "?": "pending"}


def build_setup(name, letters, microdollars):
    attempts = [
        ScoredAttempt(task=str(index), arm="a", repetition=1, outcome=OUTCOMES[letter], microdollars=microdollars)
        for index, letter in enumerate(letters)
    ]
    return SetupRecord(
        name=name,
        about=(),
        is_control=name == "nothing",
        limit_microdollars=None,
        reused=0,
        observed=Observed(),
        attempts=attempts,
    )


def build_report(**outcomes):
    """Returns the report of setups given as one letter for each task. Each setup costs ten times the one before it."""
    setups = [build_setup(name, letters, 10**power) for power, (name, letters) in enumerate(outcomes.items(), 3)]
    record = RunRecord(
        uid="0" * 64,
        benchmark="b",
        name="e",
        run=1,
        started_at=datetime.now(UTC),
        demo=False,
        spent_microdollars=0,
        tasks=[attempt.task for attempt in setups[0].attempts],
        setups=setups,
    )
    return EvaluationReport(record)


def test_a_paired_difference_separates_two_setups_whose_intervals_overlap():
    report = build_report(B="p" * 12 + "f" * 18, A="p" * 20 + "f" * 10).as_json()
    first, second = report["setups"]
    assert first["interval"]["lower"] < second["interval"]["upper"]
    assert (first["rank"], second["rank"]) == (1, 2)
    assert report["pairs"][0]["ahead"] == "A"
    assert report["conclusion"].startswith("A works best: it scores 66.7% on 30 tasks")


@pytest.mark.parametrize(
    ("outcomes", "start", "end"),
    [
        (
            {"A": "ppff", "B": "pppf"},
            "B has the highest score, 75.0%",
            "against A the comparison is unresolved; of these, A cost least for each solve.",
        ),
        ({"A": "ff", "B": "ff"}, "A shares the highest score, 0.0%", "against B the comparison is unresolved."),
        ({"A": "pf", "B": "pe"}, "A, the only setup that can be compared, scores 50.0%", ")."),
        ({"A": "p?", "B": "f?"}, "No setup can be compared yet.", ""),
    ],
)
def test_the_conclusion_claims_no_more_than_the_evidence(outcomes, start, end):
    conclusion = build_report(**outcomes).conclusion
    assert conclusion.startswith(start)
    assert conclusion.endswith(end)


def test_a_control_has_a_score_and_no_interval():
    agent, control = build_report(A="pf", nothing="ff").lines
    assert agent.interval is not None
    assert control.score == 0
    assert control.interval is None
