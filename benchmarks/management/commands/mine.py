from typing import Any

from django.core.management.base import CommandParser

from benchmarks import creating, steps
from benchmarks.terminal import tasks
from fullbench.cli import base
from fullbench.workspaces.local import local_member
from mining import dates, sources
from mining.models import Commit


class Command(base.Command):
    help = "Find the commits that can become tasks, creating the benchmark if it is new."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", metavar="REPO", help="a public repository, or a local path for a private one")
        parser.add_argument("--name", required=True, help="what to call the benchmark")
        parser.add_argument("--recipe", default="", help="default: the one that suits its files")
        parser.add_argument("--since", required=True, metavar="DATE", help="the window's first day")
        parser.add_argument("--until", metavar="DATE", help="its last day; default: leave it open")

    def act(self, **options: Any) -> base.Fields:
        member, repository = local_member(), sources.locate(options["repository"], allow_local=True)
        since, until = (dates.parse(options["since"]), dates.parse(options["until"]) if options["until"] else None)
        benchmark = creating.create_or_update(member, options["name"], repository, options["recipe"], since, until)
        tasks.mine(self.terminal, member, benchmark)
        self.terminal.next(steps.next_command(benchmark))
        source = benchmark.source
        return {
            "name": benchmark.name,
            "repository": source.repository,
            "recipe": source.recipe,
            "licence": source.licence or None,
            "private": source.is_private,
            "has_more": source.has_more,
            "commits": [_fields(commit) for commit in source.window_commits()],
        }


def _fields(commit: Commit) -> base.Fields:
    return {
        "sha": commit.sha,
        "subject": commit.subject,
        "public_date": commit.public_date.isoformat(),
        "public_date_origin": commit.public_date_origin,
        "eligible": not commit.reason,
        "reason": commit.reason or None,
        "test_files": commit.test_files,
        "code_files": commit.code_files,
    }
