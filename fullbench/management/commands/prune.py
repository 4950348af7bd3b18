"""`fullbench prune`: shrinks this machine's cache."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from fullbench.cli import base
from fullbench.operations.cleanup import cache_pruning
from fullbench.util.text import format_size


class Command(base.Command):
    help = "Trim this machine's cache. It is safe while work goes on, and workers do it themselves."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--to",
            metavar="GB",
            type=base.whole_number(0, 10**6),
            default=settings.CACHE_GB,
            help="default: %(default)s",
        )
        parser.add_argument("--dry-run", action="store_true", help="only say what would go")

    def act(self, **options: Any) -> base.JsonFields:
        max_bytes = options["to"] * cache_pruning.GB
        pruned = cache_pruning.prune(max_bytes, options["dry_run"])
        for entry in pruned.removed:
            self.terminal.say(f"  {entry}", "dim")
        verb = "That would free" if options["dry_run"] else "Freed"
        self.terminal.say(f"{verb} {format_size(pruned.freed_bytes)}, leaving {format_size(pruned.kept_bytes)}.")
        if pruned.kept_bytes > max_bytes:
            self.terminal.say("The rest is in use, or was in the last hour.")
        return asdict(pruned)
