from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import exchange
from benchmarks.exchange.imports import datasets
from fullbench.cli import base
from fullbench.workspaces.local import local_member


class Command(base.Command):
    help = "Bring Harbor, BenchFlow or SWE-bench tasks into a private benchmark, and validate them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("place", metavar="FROM", help=exchange.PLACE)
        parser.add_argument("--name", default="", help="the benchmark, which is made if it is new; default: after FROM")
        exchange.add_registry_options(parser)

    def act(self, **options: Any) -> base.JsonFields:
        member = local_member()
        with datasets.open_dataset(member, options["place"], options["registry"], options["any_runner"]) as dataset:
            benchmark, tasks = exchange.bring_in(self.terminal, member, dataset, options["name"])
        if any(each["state"] == "valid" for each in tasks):
            self.terminal.next(f"fullbench evaluate --benchmark {benchmark} --setup TOOL:MODEL")
        else:
            self.exit_status = 1
        return {"name": benchmark.name, "tasks": tasks}
