"""A version's leaderboard, as the terminal prints it."""

import pytest

from benchmarks.cli import reports
from benchmarks.reports.leaderboards import Leaderboard
from benchmarks.runs.results import version_scores
from fullbench.cli.terminal import Terminal
from tests.support import worlds


@pytest.fixture
def version(world, people):
    """A version with two tied entrants, and a control that passed every attempt."""
    worlds.add_run(people.primary_owner, world.version, 3, ["reference"]).attempts().update(outcome="passed")
    return world.version


def test_a_control_has_a_score_and_no_interval(version):
    standings = version_scores.load_standings(version)
    lines = {line.label: line for line in Leaderboard(standings.results, standings.entrants).lines}
    assert lines["reference"].score == 1_000_000
    assert lines["reference"].interval is None
    assert lines[worlds.ENTRANTS[0]].interval is not None


def test_the_terminal_marks_a_tie_in_the_ranks_and_words_it_at_most_once(version, capsys):
    reports.show_leaderboard(Terminal(as_json=False), version)
    output = capsys.readouterr().out
    rows = [line.split() for line in output.splitlines()]
    assert [row[0] for row in rows if row[1:2] and row[1] in worlds.ENTRANTS] == ["1=", "1="]
    assert ["–", "reference", "100.0%", "–", "12/12", "–", "–"] in rows
    assert output.lower().count("tied") <= 1
