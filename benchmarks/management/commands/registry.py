"""`fullbench registry`, which lists a registry's entries, or imports and validates a sample of an entry's tasks."""

from contextlib import ExitStack
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import imports
from benchmarks.exchange import registries
from benchmarks.exchange.imports import datasets
from benchmarks.tasks.models import Validity
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.local import local_member


class Command(base.Command):
    help = "List a registry's entries, or validate a sample of one's tasks."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["list", "check"])
        parser.add_argument("entry", metavar="WHAT", nargs="?", help="for check, NAME@VERSION; for list, the registry")
        parser.add_argument("--sample", metavar="N", type=base.whole_number(1, 10**6), default=3, help="default: 3")
        imports.add_registry_options(parser)

    def act(self, **options: Any) -> base.JsonFields:
        if options["action"] == "list":
            return self._list(options["entry"] or options["registry"] or "registry.json")
        if not options["entry"]:
            raise Refusal(Code.USAGE, "Name the entry, as NAME@VERSION.", "`fullbench registry list` shows them.")
        member = local_member()
        registry = options["registry"] or "registry.json"
        entry = registries.find_entry(registry, options["entry"])
        with ExitStack() as stack:
            dataset = datasets.fetch_registry_entry(
                stack, member, entry, registry, options["any_runner"], options["sample"]
            )
            benchmark, tasks = imports.import_dataset(self.terminal, member, dataset, "")
        self.exit_status = int(any(task["state"] != Validity.VALID for task in tasks))
        return {"ok": not self.exit_status, "name": benchmark.name, "tasks": tasks}

    def _list(self, registry: str) -> base.JsonFields:
        entries = registries.load_entries(registry)
        rows = [
            (entry, len(entry.tasks), entry.fullbench_version or "any", entry.bench_version or "any")
            for entry in entries
        ]
        self.terminal.table(["Entry", "Tasks", "Fullbench", "BenchFlow"], rows)
        if not entries:
            self.terminal.say("It has no entries.")
        field_names = {"name", "version", "fullbench_version", "bench_version"}
        return {"entries": [entry.model_dump(include=field_names) | {"tasks": len(entry.tasks)} for entry in entries]}
