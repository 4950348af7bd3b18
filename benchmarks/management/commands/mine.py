from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import checkouts, tasks
from benchmarks.creation import create, private_benchmarks
from benchmarks.creation.private_benchmarks import BenchmarkFile
from benchmarks.kinds import PRIVATE_KINDS
from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.tasks.states import TaskCounts
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member
from mining import dates, sources
from mining.models import Commit
from sandboxes.recipes import get_recipe

_NEEDED = {"repository": "REPO", "name": "--name", "since": "--since"}


class Command(base.Command):
    help = "Find the commits that can become tasks, creating the benchmark if it is new."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "repository",
            metavar="REPO",
            nargs="?",
            help="a public repository, or a local path for a private one; default: this checkout",
        )
        parser.add_argument("--name", help="what to call the benchmark")
        parser.add_argument("--recipe", default="", help="default: the one that suits its files")
        parser.add_argument("--since", metavar="DATE", help="the window's first day")
        parser.add_argument("--until", metavar="DATE", help="its last day; default: leave it open")
        parser.add_argument("--private", action="store_true", help="make it private, and read it with your token")
        parser.add_argument(
            "--settings-file", metavar="FILE", help="a private one's; default: .fullbench/benchmark.yaml"
        )

    def act(self, **options: Any) -> base.JsonFields:
        member, typed = local_member(), options["repository"]
        checkout = (
            checkouts.top()
            if not typed
            else Path(sources.resolve_repository(typed, allow_local=True))
            if sources.looks_like_path(typed.strip())
            else None
        )
        path = (
            Path(options["settings_file"]).expanduser()
            if options["settings_file"]
            else checkouts.settings_file(checkout)
        )
        is_tuned = (
            Benchmark.objects.of(member)
            .filter(name=(options["name"] or "").strip().lower(), kind__in=PRIVATE_KINDS)
            .exclude(source__settings={})
        )
        if path or options["private"] or (typed and is_tuned.exists()):
            benchmark = self._private(member, checkout, path, options)
        else:
            benchmark = self._plain(member, options)
        tasks.mine(self.terminal, member, benchmark)
        if benchmark.source.has_private_settings:
            tasks.draft(self.terminal, member, benchmark)
            self.terminal.say(f"Specs: {steps.specs_step(benchmark, TaskCounts(benchmark)).summary}.")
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

    def _plain(self, member: Member, options: dict[str, Any]) -> Benchmark:
        if lacking := [shown for key, shown in _NEEDED.items() if not options[key]]:
            step = "In a checkout, `fullbench init` writes a file that gives them."
            raise Refusal(Code.USAGE, f"The following arguments are required: {', '.join(lacking)}.", step)
        repository = sources.resolve_repository(options["repository"], allow_local=True)
        since, until = (
            dates.parse_date(options["since"]),
            dates.parse_date(options["until"]) if options["until"] else None,
        )
        return create.create_or_update(member, options["name"], repository, options["recipe"], since, until)

    def _private(self, member: Member, checkout: Path | None, path: Path | None, options: dict[str, Any]) -> Benchmark:
        """Flags take the place of the file's values."""
        given = checkouts.read_settings(member, path) if path else BenchmarkFile()
        flags = {key: options[key] for key in ("name", "since", "until") if options[key]}
        flags |= (
            {"repository": options["repository"]}
            if options["repository"] and not (checkout and given.repository)
            else {}
        )
        given = given.model_copy(
            update=flags
            | ({"recipe": get_recipe(options["recipe"]).name} if options["recipe"] and not given.commands else {})
        )
        repository, until = (
            checkouts.repository_of(member, given, checkout),
            dates.parse_date(given.until) if given.until else None,
        )
        benchmark = checkouts.mined_from(member, given.name, repository)
        benchmark = benchmark or private_benchmarks.adopt_moved_checkout(member, given.name, repository)
        if not benchmark and (other := checkouts.mined_from(member, "", repository)):
            self.terminal.announce(
                f"This makes a second benchmark of it. {other} keeps its tasks and verdicts.", "yellow"
            )
        since = (
            dates.parse_date(given.since)
            if given.since
            else benchmark.source.since
            if benchmark
            else dates.default_window_start(until)
        )
        if not benchmark:
            return private_benchmarks.create_private(
                member,
                given.name,
                repository,
                private_benchmarks.choose_recipe(member, repository, given),
                given,
                since,
                until,
            )
        sources.move_window(member, benchmark.source, since, until)
        if path:
            private_benchmarks.change_settings(
                member, benchmark, private_benchmarks.choose_recipe(member, repository, given), given
            )
        return benchmark


def _fields(commit: Commit) -> base.JsonFields:
    return {
        "sha": commit.sha,
        "subject": commit.subject,
        "pull_request": commit.pull_number,
        "public_date": commit.public_date.isoformat(),
        "public_date_origin": commit.public_date_origin,
        "eligible": not commit.reason,
        "reason": commit.reason or None,
        "test_files": commit.test_files,
        "code_files": commit.code_files,
    }
