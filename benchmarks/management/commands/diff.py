"""`fullbench diff`, which compares two versions, or two sets of tasks."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import imports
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
            help=f"a benchmark and two versions' numbers; or two of: {imports.LOCATION_HELP}",
        )
        imports.add_registry_options(parser, with_any_runner=False)

    def act(self, **options: Any) -> base.JsonFields:
        old, new = _load_digests(options["sides"], options["registry"])
        common = old.keys() & new.keys()
        changes = {
            "added": sorted(new.keys() - common),
            "removed": sorted(old.keys() - common),
            "changed": sorted(name for name in common if old[name] != new[name]),
        }
        unchanged = len(common) - len(changes["changed"])
        self.terminal.table(["", ""], [(change, name) for change, names in changes.items() for name in names])
        counts = ", ".join(f"{len(names):,} {change}" for change, names in changes.items())
        self.terminal.say(f"{counts}, {unchanged:,} unchanged.")
        return {**changes, "unchanged": unchanged, "old": old, "new": new}


def _load_digests(sides: list[str], registry: str) -> list[dict[str, str]]:
    """Returns two dictionaries from task name to task digest: for the old set of tasks, and then for the new set.

    `sides` is either the locations of two sets of tasks, or a benchmark's name and two version numbers.
    """
    member = local_member()
    if len(sides) == 2:
        return [datasets.task_digests(member, location, registry) for location in sides]
    numbers = [side.lower().removeprefix("v") for side in sides[1:]]
    if len(numbers) != 2 or not all(number.isdecimal() and 0 < int(number[:10]) < 10**9 for number in numbers):
        raise Refusal(Code.USAGE, "Give a benchmark and two versions' numbers, or two sets of tasks.")
    benchmark = Benchmark.objects.of(member).named(sides[0])
    return [_version_digests(Version.objects.numbered(benchmark, int(number))) for number in numbers]


def _version_digests(version: Version) -> dict[str, str]:
    return {ref: f"sha256:{digest}" for ref, digest in version.tasks.values_list("ref", "revision__digest")}
