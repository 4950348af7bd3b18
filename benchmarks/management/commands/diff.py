from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import exchange
from benchmarks.exchange.imports import datasets
from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.local import local_member


class Command(base.Command):
    help = "Say which tasks were added, removed or changed between two versions."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "sides",
            metavar="WHAT",
            nargs="+",
            help=f"a benchmark and two versions' numbers; or two of: {exchange.PLACE}",
        )
        exchange.add_registry_options(parser, may_override=False)

    def act(self, **options: Any) -> base.JsonFields:
        member, sides = local_member(), options["sides"]
        numbers = [each.lower().removeprefix("v") for each in sides[1:]]
        if len(sides) == 3 and all(each.isdecimal() and 0 < int(each[:10]) < 10**9 for each in numbers):
            benchmark = Benchmark.objects.of(member).named(sides[0])
            versions = (Version.objects.numbered(benchmark, int(each)) for each in numbers)
            old, new = (
                {ref: f"sha256:{digest}" for ref, digest in each.tasks.values_list("ref", "revision__digest")}
                for each in versions
            )
        elif len(sides) == 2:
            old, new = (datasets.task_digests(member, each, options["registry"]) for each in sides)
        else:
            raise Refusal(Code.USAGE, "Give a benchmark and two versions' numbers, or two sets of tasks.")
        found = {
            "added": sorted(new.keys() - old),
            "removed": sorted(old.keys() - new),
            "changed": sorted(name for name in old.keys() & new if old[name] != new[name]),
        }
        self.terminal.table(["", ""], [(what, name) for what, names in found.items() for name in names])
        unchanged = len(old.keys() & new) - len(found["changed"])
        self.terminal.say(
            ", ".join([*(f"{len(names):,} {what}" for what, names in found.items()), f"{unchanged:,} unchanged."])
        )
        return {**found, "unchanged": unchanged, "old": old, "new": new}
