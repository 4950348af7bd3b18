"""Prints a version's leaderboard and an evaluation's report."""

from collections.abc import Sequence

from benchmarks.evaluations import run_records
from benchmarks.reports import figures
from benchmarks.reports.evaluation_report import EvaluationReport, ReportLine
from benchmarks.reports.leaderboards import Leaderboard, LeaderboardLine
from benchmarks.runs.models import Run, Version
from benchmarks.runs.results import version_scores
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal

_RESULT_HEADINGS = ("Score", "95% interval", "Passed", "Per solve", "Time")


def show_leaderboard(terminal: Terminal, version: Version) -> JsonFields:
    """Prints a version's leaderboard with its conclusion, and returns the fields for `--json`."""
    return {"version": version.number, **show_standings(terminal, str(version), version_scores.load_standings(version))}


def show_standings(terminal: Terminal, title: str, standings: version_scores.Standings) -> JsonFields:
    """Prints a leaderboard with its conclusion, and returns the fields for `--json`."""
    board = Leaderboard(standings.results, standings.entrants)
    terminal.say(f"\n{title}", "bold")
    rows = [(line.short_rank, line.label, *_result_cells(line)) for line in board.lines]
    terminal.table(["Rank", "Entrant", *_RESULT_HEADINGS], rows)
    _show_remarks(terminal, board.lines)
    terminal.say(f"\n{board.conclusion}" if board.lines else "No run yet.", "bold")
    # If no task is fresh, the conclusion has said all that the basis would.
    if standings.results.ranked and standings.results.fresh_since:
        terminal.say(board.basis)
    for sentence in (*map(str, board.matches), *board.calibration):
        terminal.say(sentence)
    if standings.is_demo:
        terminal.say(figures.DEMO_NOTICE, "yellow")

    results = standings.results.as_json()
    entrants = [{**row.pop("counts"), **row} for row in results.pop("rows")]
    return {
        "demo": standings.is_demo,
        "conclusion": board.conclusion,
        "entrants": entrants,
        **results,
    }


def show_evaluation_report(terminal: Terminal, run: Run) -> JsonFields:
    """Prints the report of an evaluation's run, and returns the fields for `--json`."""
    return show_record(terminal, run_records.build_record(run))


def show_record(terminal: Terminal, record: run_records.RunRecord) -> JsonFields:
    report = EvaluationReport(record)
    terminal.say(f"\n{report.record.title}", "bold")
    terminal.table(["Setup", *_RESULT_HEADINGS], [(line.label, *_result_cells(line)) for line in report.lines])
    _show_remarks(terminal, report.lines)
    if report.matches:
        terminal.say()
    pair_rows = [
        (
            f"{match.a} against {match.b}",
            match.points,
            figures.bounds(match.pair.difference),
            match.ahead or "unresolved",
        )
        for match in report.matches
    ]
    terminal.table(["Task by task", "Points", "95% interval", "Ahead"], pair_rows)
    terminal.say(f"\n{report.conclusion}", "bold")
    terminal.say(report.cost_summary)
    if report.record.demo:
        terminal.say(figures.DEMO_NOTICE, "yellow")
    return report.as_json()


def _result_cells(line: LeaderboardLine | ReportLine) -> list[str]:
    score = figures.NO_VALUE if line.score is None else figures.percent(line.score)
    interval = figures.bounds(line.interval) if line.interval else figures.NO_VALUE
    return [score, interval, f"{line.row.counts.passed}/{line.row.counts.valid}", line.cost, line.time]


def _show_remarks(terminal: Terminal, lines: Sequence[LeaderboardLine | ReportLine]) -> None:
    for line in lines:
        if line.remarks:
            terminal.say(f"{line.label}: {'. '.join(line.remarks)}.", "dim")
