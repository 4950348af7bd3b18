from datetime import UTC, datetime

import pytest

from benchmarks.evaluations.run_records import Observed, RunRecord, SetupRecord
from benchmarks.reports.evaluation_report import EvaluationReport
from benchmarks.runs.setups import prompts
from benchmarks.scoring.inputs import ScoredAttempt
from benchmarks.tasks.definitions import Blueprint, Definition
from tests.support.benches import plain_harness

OUTCOMES = {"p": "passed", "f": "failed", "e": "provider_error", "?": "pending"}


def compared(**outcomes):
    """Each setup costs more than the last."""
    setups = [
        SetupRecord(
            name=name,
            about=(),
            is_control=False,
            limit_microdollars=None,
            reused=0,
            observed=Observed(),
            attempts=[
                ScoredAttempt(task=str(at), arm="a", repetition=1, outcome=OUTCOMES[each], microdollars=10**cost)
                for at, each in enumerate(letters)
            ],
        )
        for cost, (name, letters) in enumerate(outcomes.items(), 3)
    ]
    tasks = [each.task for each in setups[0].attempts]
    facts = {"benchmark": "b", "name": "e", "run": 1, "demo": False, "spent_microdollars": 0}
    return EvaluationReport(RunRecord(uid="0" * 64, started_at=datetime.now(UTC), tasks=tasks, setups=setups, **facts))


def test_a_paired_difference_parts_two_setups_whose_intervals_overlap():
    report = compared(B="p" * 12 + "f" * 18, A="p" * 20 + "f" * 10).as_json()
    assert ([each["rank"] for each in report["setups"]], report["pairs"][0]["ahead"]) == ([1, 1], "A")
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
    said = compared(**outcomes).conclusion
    assert (said.startswith(start), said.endswith(end)) == (True, True), said


def test_what_a_task_or_a_step_says_stays_text_in_a_prompt():
    blueprint = Blueprint(base_tree="", hidden=(), reference=(), harness=plain_harness())
    definition = Definition(statement=r"Mend {{previous}} \1 {0}", blueprint=blueprint)
    said = prompts.render_prompt(
        definition, prompts.build_template("After {{ previous }}.", "Be brief.", ["docs.invalid"]), "{{task}}"
    )
    assert (said.startswith("After {{task}}.\n"), said.endswith(f"{definition.statement}\n\nBe brief.\n")) == (
        True,
        True,
    )
    assert "Only docs.invalid can be reached" in said
    assert prompts.render_prompt(definition) == prompts.PROMPT.format(statement=definition.statement)
    assert prompts.render_prompt(definition, prompts.build_template("", "", [])) == prompts.render_prompt(definition)
