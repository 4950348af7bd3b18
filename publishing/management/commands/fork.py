"""`fullbench fork` copies a published page's tasks into a new benchmark."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import tasks
from benchmarks.lifecycle import steps
from fullbench.cli import base
from fullbench.workspaces.local import local_member
from publishing.community import forks


class Command(base.Command):
    help = "Copy another workspace's page on this site, to run your own entrants on its tasks."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("page", metavar="ADDRESS", help="or its URL, which may name a version")
        parser.add_argument("--name", default="", help="what to call the benchmark; default: the address")

    def act(self, **options: Any) -> base.JsonFields:
        publication = forks.find_publication(options["page"])
        member = local_member()
        benchmark = forks.fork_page(member, publication, options["name"])
        tasks.mine(self.terminal, member, benchmark)
        self.terminal.next(steps.next_command(benchmark))
        return {"name": benchmark.name, "address": benchmark.fork_of, "version": publication.number}
