"""Evaluations at the command line: the plan, the report, and sending results on."""

from benchmarks.evaluations import run_records
from benchmarks.evaluations.run_history import Summary
from benchmarks.evaluations.sync import sender
from benchmarks.reports import figures
from benchmarks.reports.evaluation_report import EvaluationReport, Standing
from benchmarks.runs.models import Run
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.errors import Refusal
from fullbench.workspaces.models import Member


def show_plan(terminal: Terminal, summary: Summary) -> None:
    for setup in summary.setups:
        terminal.say(f"{setup.name}  ({setup.cells - setup.reused:,} to run, {setup.reused:,} reused)", "bold")
        for line in (*setup.about, *setup.texts):
            terminal.say(f"  {line}", "dim")
    terminal.say()
    for sentence in summary.in_words:
        terminal.announce(sentence)
    for caution in summary.cautions:
        terminal.announce(caution, "yellow")


def report(terminal: Terminal, run: Run) -> JsonFields:
    comparison = EvaluationReport(run_records.build_record(run))
    terminal.say(f"\n{comparison.record.title}", "bold")
    terminal.table(["Setup", "Score", "95% interval", "Passed", "Per solve", "Time"], map(_cells, comparison.standings))
    for each in comparison.standings:
        if each.notes:
            terminal.say(f"{each.row.name}: {'. '.join(each.notes)}.", "dim")
    terminal.say()
    rows = [
        (f"{m.a} against {m.b}", m.points, figures.bounds(m.pair.difference), m.ahead or "unresolved")
        for m in comparison.matches
    ]
    terminal.table(["Task by task", "Points", "95% interval", "Ahead"], rows)
    terminal.say(f"\n{comparison.conclusion}", "bold")
    terminal.say(comparison.accounts)
    if comparison.record.demo:
        terminal.say(figures.DEMO_NOTICE, "yellow")
    return comparison.as_json()


def send_on(terminal: Terminal, member: Member) -> None:
    """After a run, which stands whether or not the server can be reached."""
    if not (login := sender.current()):
        return
    try:
        for run, url in sender.send(member, login):
            terminal.announce(f"Sent {run}: {url}")
    except Refusal as refusal:
        terminal.announce(f"The results are kept here, and were not sent. {refusal}", "yellow")


def _cells(standing: Standing) -> list[str]:
    interval, counts = standing.interval, standing.row.counts
    score = [figures.percent(interval.score), figures.bounds(interval)] if interval else ["–", "–"]
    return [standing.row.name, *score, f"{counts.passed}/{counts.valid}", standing.cost, standing.time]
