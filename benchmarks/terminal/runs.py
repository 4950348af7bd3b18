from benchmarks import figures
from benchmarks.figures import Line, dollars
from benchmarks.models import Benchmark
from benchmarks.runs import freezing, keys, reading, starting
from benchmarks.runs.models import Version
from benchmarks.runs.starting import Estimate, Order
from benchmarks.terminal.base import wait
from fullbench.cli.base import Fields
from fullbench.cli.terminal import Terminal
from fullbench.jobs.models import State
from fullbench.refusal import Refusal
from fullbench.text import count
from fullbench.workspaces.models import Member


def freeze(
    terminal: Terminal, member: Member, benchmark: Benchmark, minutes: int = freezing.AGENT_MINUTES, again: bool = False
) -> Version:
    version = freezing.freeze(member, benchmark, minutes, again)
    was_frozen = version.number is not None
    wait(terminal, "Trying the controls", freezing.checks(version))
    version.refresh_from_db()
    if version.number is None:
        raise Refusal("not_frozen", version.refusal, "Run `fullbench doctor`, or mine a wider window.")
    opening = f"Nothing has changed since version {version.number}" if was_frozen else f"Froze version {version.number}"
    terminal.say(f"{opening}: {count(version.tasks.count(), 'task')}, {len(version.exclusions):,} left out.")
    terminal.table(["", ""], [(exclusion["sha"][:10], exclusion["reason"]) for exclusion in version.exclusions])
    return version


def show_estimate(terminal: Terminal, estimate: Estimate) -> None:
    entrants = count(len(estimate.entrants), "entrant")
    whole = f"{entrants} × {estimate.tasks} tasks × 2 arms × {estimate.repetitions} repetitions"
    what = f"left in run {estimate.resumes}" if estimate.resumes else f"({whole})"
    terminal.announce(f"{count(estimate.attempts, 'attempt')} {what}: {', '.join(estimate.entrants)}.")
    expected, most = estimate.expected_microdollars, estimate.most_microdollars
    if most == 0 and expected == 0:
        terminal.announce("No provider is called, so it costs nothing.")
    else:
        likely = "unknown, with no earlier attempts to go by" if expected is None else f"about {dollars(expected)}"
        cap = "uncapped (see --budget and --limit)" if most is None else dollars(most)
        terminal.announce(f"Model cost, on your provider's bill: {likely}. The most it can be: {cap}.")
    terminal.announce(
        f"With {estimate.tasks} tasks, a score of 50% is about {estimate.interval_width / 1e4:.0f} points wide."
    )


def run(terminal: Terminal, member: Member, version: Version, order: Order, confirmed: bool) -> str:
    """Returns why the run is not whole, if it is not."""
    estimate = starting.estimate_run(member, version, order)
    for variable in estimate.missing_keys:
        keys.key_in(variable)
    show_estimate(terminal, estimate)
    if not confirmed:
        terminal.confirm("Start?")
    attempts = starting.start_run(member, version, order).attempts()
    wait(terminal, "Running", attempts)
    if attempts.filter(state=State.PAUSED).exists():
        return "The run is paused, since the next attempt might pass its budget. Run it again with a higher --budget."
    if lost := attempts.filter(state=State.FAILED).last():
        number = count(attempts.filter(state=State.FAILED).count(), "attempt")
        return f"{number} gave no result; run the same command to try again. The last error: {lost.error}"
    return ""


def report(terminal: Terminal, version: Version) -> Fields:
    standings = reading.standings(version)
    board = figures.Board(standings.results, standings.entrants)
    terminal.say(f"\n{version}", "bold")
    terminal.table(
        ["Rank", "Entrant", "Score", "95% interval", "Passed", "Per solve", "Time"], map(_cells, board.lines)
    )
    for line in board.lines:
        if line.notes:
            terminal.say(f"{line.row.name}: {'. '.join(line.notes)}.", "dim")
    terminal.say(
        f"{board.conclusion} {board.basis if standings.results.ranked else ''}" if board.lines else "No run yet."
    )
    if standings.is_demo:
        terminal.say(figures.DEMO_NOTICE, "yellow")
    results = standings.results.as_json()
    return {
        "version": version.number,
        "demo": standings.is_demo,
        "conclusion": board.conclusion,
        "entrants": [{**row.pop("counts"), **row} for row in results.pop("rows")],
        **results,
    }


def _cells(line: Line) -> list[str]:
    interval, counts = line.interval, line.row.counts
    score = [figures.percent(interval.score), figures.bounds(interval)] if interval else ["–", "–"]
    return [line.rank, line.row.name, *score, f"{counts.passed}/{counts.valid}", line.cost, line.time]
