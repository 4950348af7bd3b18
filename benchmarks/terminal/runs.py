from dataclasses import replace

from benchmarks import figures
from benchmarks.figures import Line
from benchmarks.models import Benchmark
from benchmarks.runs import billing, budgets, estimating, freezing, orders, pilots, reading, starting
from benchmarks.runs.estimating import Estimate
from benchmarks.runs.models import Run, Version
from benchmarks.runs.orders import Order
from benchmarks.terminal.base import finish_free_validations, wait
from fullbench import registry
from fullbench.cli.base import Fields
from fullbench.cli.terminal import Terminal
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.jobs.models import State
from fullbench.refusal import Refusal
from fullbench.text import count, dollars, some
from fullbench.workspaces.models import Member


def freeze(
    terminal: Terminal, member: Member, benchmark: Benchmark, minutes: int = freezing.AGENT_MINUTES, again: bool = False
) -> Version:
    finish_free_validations(terminal, benchmark)
    try:
        version = freezing.freeze(member, benchmark, minutes, again)
    except Refusal as refusal:
        if refusal.code != Code.VALIDATING_AGAIN:
            raise
        finish_free_validations(terminal, benchmark)
        version = freezing.freeze(member, benchmark, minutes, again)
    was_frozen = version.number is not None
    wait(terminal, "Trying the controls", freezing.checks(version))
    version.refresh_from_db()
    if version.number is None:
        raise Refusal(Code.NOT_FROZEN, version.refusal, "Run `fullbench doctor`, or mine a wider window.")
    opening = f"Nothing has changed since version {version.number}" if was_frozen else f"Froze version {version.number}"
    terminal.say(f"{opening}: {count(version.tasks.count(), 'task')}, {len(version.exclusions):,} left out.")
    terminal.table(["", ""], [(exclusion["sha"][:10], exclusion["reason"]) for exclusion in version.exclusions])
    return version


def show_estimate(terminal: Terminal, estimate: Estimate) -> None:
    entrants = count(len(estimate.entrants), "entrant")
    whole = f"{entrants} × {estimate.tasks} tasks × 2 arms × {estimate.repetitions} repetitions"
    what = f"left in run {estimate.resumes}" if estimate.resumes else f"({whole})"
    terminal.announce(f"{count(estimate.attempts, 'attempt')} {what}: {', '.join(estimate.entrants)}.")
    for number in estimate.leaves_unfinished:
        terminal.announce(
            f"This starts afresh. Run {number} is unfinished, and goes on only with the entrants, limits and "
            "repetitions that it had.",
            "yellow",
        )
    if estimate.reruns:
        terminal.announce(f"Already measured: {some(list(estimate.reruns))}. The newer run counts; both are disclosed.")
    for sentence in estimate.cost_in_words:
        terminal.announce(sentence)
    if estimate.credits or estimate.balance:
        terminal.announce(f"Credits, for sandboxes: {estimate.credits:,} of the {estimate.balance:,} that you have.")
    if estimate.quota:
        terminal.announce(f"Quota: {estimate.quota:,} of the {estimate.quota_left:,} public attempts left this month.")
    terminal.announce(
        f"With {estimate.tasks} tasks, the interval at 50% is about {estimate.interval_width / 1e4:.0f} points wide, "
        "so a smaller gap between two entrants is likely to show as a tie."
    )


def pilot(terminal: Terminal, member: Member, version: Version, order: Order, confirmed: bool) -> int:
    """Finds what an attempt costs, for each entrant of which that is not known. Returns what it spent."""
    plan = pilots.plan_pilot(member, version, order)
    if not plan.field:
        return 0
    orders.require_keys(member.workspace, plan.field)
    terminal.announce(plan.in_words)
    if not confirmed:
        terminal.confirm("Start the pilot?")
    before = pilots.uncounted_spending(version)
    probes = pilots.start_pilot(member, version, replace(order, confirmed=plan.terms))
    wait(terminal, "Piloting", probes)
    spent = pilots.uncounted_spending(version) - before
    terminal.announce(f"The pilot cost {dollars(spent)}.")
    if failed := probes.exclude(state=State.DONE).first():
        raise Refusal(Code.PILOT_FAILED, f"The pilot of {failed.setup.facts.name} failed. {failed.error}")
    return spent


def run(terminal: Terminal, member: Member, version: Version, order: Order, confirmed: bool) -> str:
    """Returns why the run is not whole, if it is not."""
    estimate = estimating.estimate_run(member, version, order)
    if estimate.missing_keys:
        orders.require_keys(member.workspace, orders.field(version, order))
    show_estimate(terminal, estimate)
    for caution in registry.cautions_about(version, estimate.entrants):
        terminal.announce(caution, "yellow")
    ledger.require(member.workspace, estimate.credits)
    billing.require_quota(member.workspace, estimate.quota or 0)
    budgets.require_room(estimate.budget_microdollars, estimate.least_budget_microdollars)
    if not confirmed:
        terminal.confirm("Start?")
    return see_through(terminal, member, starting.start_run(member, version, order))


def see_through(terminal: Terminal, member: Member, started: Run) -> str:
    """Returns why the run is not whole, if it is not."""
    is_paid = started.entrants.exclude(key_variable="").exists()
    try:
        wait(terminal, "Qualifying", started.probes())
        if not started.probes().filter(state=State.PAUSED).exists():
            wait(terminal, "Running", started.attempts())
    except KeyboardInterrupt:
        # Or the next worker to start would go on spending.
        if is_paid:
            starting.pause_run(member, started)
        raise
    if is_paid and not started.version.evaluation:
        terminal.announce(f"Model cost of this run so far: {dollars(started.spent())}.")
    return _trouble(started)


def _trouble(run: Run) -> str:
    attempts = run.attempts()
    if why := run.why_paused():
        step = " Run it again with a higher --budget." if why == budgets.SPENT else ""
        return f"The run is paused. {why}{step}"
    if attempts.filter(state=State.CANCELLED).exists():
        return "The run was cancelled. Run the same command to resume it."
    if lost := attempts.filter(state=State.FAILED).last():
        number = count(attempts.filter(state=State.FAILED).count(), "attempt")
        return (
            f"{number} gave no result. The last error: {lost.error}\nOnce that is mended, the same command tries again."
        )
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
            terminal.say(f"{line.label}: {'. '.join(line.notes)}.", "dim")
    terminal.say(
        f"{board.conclusion} {board.basis if standings.results.ranked else ''}" if board.lines else "No run yet."
    )
    for sentence in (*map(str, board.matches), *board.calibration):
        terminal.say(sentence)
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
    return [line.rank, line.label, *score, f"{counts.passed}/{counts.valid}", line.cost, line.time]
