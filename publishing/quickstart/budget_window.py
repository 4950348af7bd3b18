"""The latest window whose run fits a budget."""

from datetime import date

from benchmarks.cli import runs
from benchmarks.runs.launch import estimates
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Version
from benchmarks.runs.versions import freezer
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, format_dollars
from fullbench.workspaces.models import Member

# A pilot is a small sample, so some of the budget is kept back.
_MARGIN = 0.85


def proposal(terminal: Terminal, member: Member, version: Version, order: Order, confirmed: bool) -> date | None:
    """The day on which to start the window instead, if the whole of it does not fit. It may run a pilot first."""
    if not order.budget or estimates.estimate_run(member, version, order).resumes:
        return None
    runs.pilot(terminal, member, version, order, confirmed)
    estimate = estimates.estimate_run(member, version, order)
    room = (order.budget - estimate.spent_microdollars) * _MARGIN
    if not estimate.expected_microdollars or estimate.expected_microdollars <= room:
        return None
    each = estimate.expected_microdollars / estimate.tasks
    days = [moment.date() for moment in version.tasks.values_list("task__commit__committed_at", flat=True)]
    sizes = {day: sum(other >= day for other in days) for day in sorted(days)}
    allowed = {day: size for day, size in sizes.items() if size >= freezer.MIN_TASKS}
    if not (since := next((day for day, size in allowed.items() if size * each <= room), None)):
        least = order.budget + round((min(allowed.values()) * each - room) / _MARGIN)
        message = f"A task costs about {format_dollars(round(each))}, so no window fits {format_dollars(order.budget)}."
        raise Refusal(Code.BUDGET_TOO_SMALL, message, f"The smallest needs a budget of about {format_dollars(least)}.")
    terminal.announce(
        f"All {estimate.tasks} tasks would cost about {format_dollars(estimate.expected_microdollars)}. The window from "
        f"{since} has {format_count(sizes[since], 'task')}, at about {format_dollars(round(sizes[since] * each))}, which fits."
    )
    if not confirmed:
        terminal.confirm("Use that window?")
    return since
