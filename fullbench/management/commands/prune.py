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
        done = cache_pruning.prune(options["to"] * cache_pruning.GB, options["dry_run"])
        for entry in done.removed:
            self.terminal.say(f"  {entry}", "dim")
        freed, kept = format_size(done.freed_bytes), format_size(done.kept_bytes)
        self.terminal.say(f"{'That would free' if options['dry_run'] else 'Freed'} {freed}, leaving {kept}.")
        if done.kept_bytes > options["to"] * cache_pruning.GB:
            self.terminal.say("The rest is in use, or was in the last hour.")
        return asdict(done)
