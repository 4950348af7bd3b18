"""What a public page says about its tasks' grades."""

from datetime import date
from types import SimpleNamespace

import pytest

from benchmarks.scoring import RULES, leaderboard
from benchmarks.scoring.inputs import ScoredAttempt, ScoredEntrant
from publishing.public.render import grade_notes

EXCLUSIONS = [SimpleNamespace(code="unfair"), SimpleNamespace(code="invalid")]


def snapshot(grades, passes):
    """Returns the parts of a snapshot that the note reads. `passes` has the tasks that each entrant solves."""
    tasks = [SimpleNamespace(ref=str(at), public_date=date(2026, 1, 1), grade=grade) for at, grade in enumerate(grades)]
    entrants = [
        ScoredEntrant(
            id=name,
            name=name,
            setup=name,
            run=1,
            run_finished=True,
            attempts=tuple(
                ScoredAttempt(task=str(at), arm=arm, repetition=1, outcome="passed" if at in solved else "failed")
                for at in range(len(grades))
                for arm in "ab"
            ),
        )
        for name, solved in passes.items()
    ]
    results = leaderboard.score(tasks, entrants)
    return SimpleNamespace(tasks=tasks, entrants=entrants, results=results, scoring_rules=RULES)


@pytest.mark.parametrize(
    ("passes", "ending"),
    [
        ({"owl": range(60), "wren": ()}, "On the 20 sound tasks alone, the ranking holds."),
        ({"owl": range(20, 60), "wren": ()}, "the ranking does not hold: wren would go from rank 2 to 1."),
    ],
)
def test_the_note_counts_the_grades_and_checks_the_ranking_on_sound_tasks(passes, ending):
    note = grade_notes.describe_grades(snapshot(["sound"] * 20 + ["doubtful"] * 40, passes), EXCLUSIONS)
    assert note.startswith("Grades: 20 sound, 40 doubtful, and 1 left out as unfair.")
    assert note.endswith(ending)


def test_a_page_whose_tasks_were_never_audited_says_nothing():
    assert grade_notes.describe_grades(snapshot(["", ""], {"owl": (), "wren": ()}), EXCLUSIONS) == ""
