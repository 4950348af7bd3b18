"""Prints a version's leaderboard and an evaluation's report."""

from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from typing import Any

from benchmarks.evaluations import run_records
from benchmarks.reports import figures, plots, report_files, split_tasks
from benchmarks.reports.evaluation_report import EvaluationReport, ReportLine
from benchmarks.reports.leaderboards import Leaderboard, LeaderboardLine
from benchmarks.reports.report_files import Section
from benchmarks.runs.models import Run, Version
from benchmarks.runs.results import version_scores
from fullbench.cli import files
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
    rows = [(line.short_rank, line.label, *figures.result_cells(line)) for line in board.lines]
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


def add_file_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--markdown", metavar="FILE", type=files.disk_path, help="also write the report, for a pull request"
    )
    parser.add_argument(
        "--html", metavar="FILE", type=files.disk_path, help="also write it as a page that needs no server"
    )


def write_files(
    terminal: Terminal, options: Mapping[str, Any], title: str, sections: Sequence[Section], note: str = ""
) -> None:
    """Writes the reports to the files that `add_file_options` asks for."""
    for option, write in (("markdown", report_files.write_markdown), ("html", report_files.write_html)):
        if path := options.get(option):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(write(title, sections, note), encoding="utf-8")
            terminal.announce(f"Wrote {path}")


def section_of_run(run: Run) -> Section:
    report = EvaluationReport(run_records.build_record(run))
    return Section.of(report, split_tasks.find_splits(run, report.scores))._replace(notes=run.context_cautions or ())


def show_evaluation_report(terminal: Terminal, section: Section, options: Mapping[str, Any]) -> JsonFields:
    """Prints an evaluation's report, writes the files that `options` ask for, and returns the fields for `--json`."""
    fields = show_section(terminal, section)
    write_files(terminal, options, section.report.record.title, [section])
    return fields


def show_section(terminal: Terminal, section: Section) -> JsonFields:
    """Prints one run's report, with its answer first, and returns the fields for `--json`."""
    report = section.report
    terminal.say(f"\n{report.record.title}", "dim")
    terminal.say(section.conclusion, "bold")
    for sentence in filter(None, [section.trade_off, section.next_step and f"Next: {section.next_step}"]):
        terminal.say(sentence)
    for note in section.notes:
        terminal.say(note, "dim")
    if report.plot:
        terminal.say("\n".join(["", *plots.draw_as_text(report.plot)]))
        terminal.say(report_files.PLOT_CAPTION, "dim")
    terminal.say()
    rows = [
        (f"{section.letters.get(line.label, '')} {line.label}", *figures.result_cells(line)) for line in report.lines
    ]
    terminal.table(["Setup", *_RESULT_HEADINGS], rows)
    _show_remarks(terminal, report.lines)
    _show_details(terminal, section)
    terminal.say(f"\n{report.cost_summary}")
    if report.record.demo:
        terminal.say(figures.DEMO_NOTICE, "yellow")
    splits = [split.as_json() for split in section.splits]
    return report.as_json() | {"split_tasks": splits, "notes": list(section.notes)}


def _show_details(terminal: Terminal, section: Section) -> None:
    report = section.report
    # The one pair of two setups is in the conclusion.
    if len(report.matches) > 1:
        terminal.say()
        rows = [
            (
                f"{each.a} against {each.b}",
                each.points,
                figures.bounds(each.pair.difference),
                each.ahead or "unresolved",
            )
            for each in report.matches
        ]
        terminal.table(["Task by task", "Points", "95% interval", "Ahead"], rows)
    for line in report.lines:
        if line.conduct:
            terminal.say("\n  ".join([f"\n{line.label}", *line.conduct]))
    if section.splits:
        terminal.say()
        names = [side.setup for side in section.splits[0].sides]
        splits = [
            (split.ref, *(f"{side.passed}/{side.valid}, attempt {side.attempt.pk}" for side in split.sides))
            for split in section.splits
        ]
        terminal.table(["They split on", *names], splits)
        terminal.say(
            f"For a patch: fullbench attempts {report.record.benchmark} ID --show patch. --html has them side by side.",
            "dim",
        )


def _show_remarks(terminal: Terminal, lines: Sequence[LeaderboardLine | ReportLine]) -> None:
    for line in lines:
        if line.remarks:
            terminal.say(f"{line.label}: {'. '.join(line.remarks)}.", "dim")
