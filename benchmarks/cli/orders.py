"""The options with which `run` and `pilot` say what to run, and the estimate that both can stop at."""

import shlex
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import runs
from benchmarks.cli.base import dollars_argument
from benchmarks.runs.launch import estimates, orders, pilots
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Version
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.util.text import format_exact_dollars
from fullbench.workspaces.models import Member


def add_options(parser: CommandParser) -> None:
    parser.add_argument(
        "--entrant",
        metavar="CLIENT:MODEL",
        required=True,
        action="extend",
        nargs="+",
        help="such as codex:gpt-6.2-sol; `reference` and `nothing` are entrants too",
    )
    parser.add_argument("--repetitions", metavar="K", type=int, help="3 to 10; default: 3")
    parser.add_argument(
        "--budget",
        metavar="USD",
        type=dollars_argument,
        help="pause the run at this model cost; default: 100, or as much as --limit allows",
    )
    parser.add_argument(
        "--limit", metavar="USD", type=dollars_argument, help="end each attempt at this model cost; default: 20"
    )
    parser.add_argument("--dry-run", action="store_true", help="only show the estimate, and spend nothing")
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask")


def from_options(options: dict[str, Any]) -> Order:
    names = [name for given in options["entrant"] for name in given.split(",") if name.strip()]
    return Order(names, options["repetitions"], options["budget"], options["limit"])


def show_pilot(terminal: Terminal, member: Member, version: Version, order: Order) -> JsonFields:
    """Says what a pilot would take, and starts nothing."""
    pilot = pilots.plan_pilot(member, version, order)
    terminal.announce(pilot.in_words if pilot.field else "No entrant has a cost that a pilot could find.")
    return pilot.as_json()


def show_dry_run(terminal: Terminal, member: Member, version: Version, order: Order) -> JsonFields:
    """Says what the run would take, and starts nothing."""
    estimate = estimates.estimate_run(member, version, order)
    runs.show_estimate(terminal, estimate)
    if estimate.credits > estimate.balance or (estimate.quota or 0) > (estimate.quota_left or 0):
        terminal.announce("That is more than the workspace has, so the run would be refused.", "yellow")
    for variable in estimate.missing_keys:
        terminal.announce(f"To start it, set {variable}, or store a key with `fullbench key`.")
    scheduled = estimate.tasks * len(orders.ARMS) * estimate.repetitions
    unmeasured = {"scheduled": scheduled, "valid": 0, "passed": 0, "rank": None}
    entrants = [{"name": name, **unmeasured} for name in estimate.entrants]
    return {"version": version.number, "estimate": estimate.as_json(), "entrants": entrants}


def as_command(verb: str, version: Version, order: Order) -> str:
    """Returns the command that gives this order to `run` or `pilot`."""
    options = {
        "--repetitions": order.repetitions,
        "--budget": format_exact_dollars(order.budget),
        "--limit": format_exact_dollars(order.limit),
    }
    given = [word for name, value in options.items() if value for word in (name, str(value))]
    return shlex.join(["fullbench", verb, version.benchmark.name, "--entrant", *order.entrants, *given])
