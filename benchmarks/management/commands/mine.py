"""`fullbench mine`, which creates or updates a benchmark, and finds the commits that can become tasks.

For a private benchmark with settings, it also drafts the missing specs.
"""

from datetime import date
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import checkouts, suites, tasks
from benchmarks.creation import create, private_benchmarks, public_settings
from benchmarks.creation.private_benchmarks import BenchmarkFile
from benchmarks.kinds import PRIVATE_KINDS
from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from fullbench.cli import base
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member
from mining import dates, sources
from mining.models import Commit
from sandboxes.recipes import get_recipe

_REQUIRED_WITHOUT_SETTINGS = {"repository": "REPO", "name": "--name", "since": "--since"}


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
        kinds = parser.add_mutually_exclusive_group()
        kinds.add_argument("--private", action="store_true", help="make it private, and read it with your token")
        kinds.add_argument("--public", action="store_true", help="make it public, although it has a settings file")
        parser.add_argument("--settings-file", metavar="FILE", help="its settings; default: .fullbench/benchmark.yaml")

    def act(self, **options: Any) -> base.JsonFields:
        member = local_member()
        benchmark = self._create_or_update(member, options)
        tasks.mine(self.terminal, member, benchmark)
        if benchmark.source.has_private_settings:
            tasks.draft(self.terminal, member, benchmark)
            tasks.show_specs_summary(self.terminal, benchmark)
        has_forecast = benchmark.can.draft_specs and not benchmark.source.recipe_problem
        forecast = suites.show_forecast(self.terminal, [benchmark]) if has_forecast else {"forecast": None}
        self.terminal.next(steps.next_command(benchmark))
        source = benchmark.source
        return {
            "name": benchmark.name,
            "repository": source.repository,
            "recipe": source.recipe,
            "licence": source.licence or None,
            "private": benchmark.is_private,
            "proposed_settings": source.proposed_settings or None,
            "recipe_problem": source.recipe_problem or None,
            "has_more": source.has_more,
            **forecast,
            "commits": [_commit_fields(commit) for commit in source.window_commits()],
        }

    def _create_or_update(self, member: Member, options: dict[str, Any]) -> Benchmark:
        """Creates or updates the benchmark that the options describe, and returns it.

        Its window is updated, and so are its settings if a settings file is named or found in the checkout.
        """
        root = _find_checkout(options["repository"])
        if options["settings_file"]:
            settings_path: Path | None = Path(options["settings_file"]).expanduser()
        else:
            settings_path = checkouts.find_settings_file(root)
        names_public_one = options["settings_file"] and not options["private"] and _is_public(member, options["name"])
        if options["public"] or names_public_one:
            return _public_with_settings(member, root, settings_path, options)
        if settings_path or options["private"] or (options["repository"] and _has_settings(member, options["name"])):
            return self._with_settings(member, root, settings_path, options)
        return _without_settings(member, options)

    def _with_settings(
        self, member: Member, root: Path | None, settings_path: Path | None, options: dict[str, Any]
    ) -> Benchmark:
        """Creates or updates a private benchmark from the command's options and any YAML file at `settings_path`."""
        settings = checkouts.read_settings(member, settings_path) if settings_path else BenchmarkFile()
        settings = _apply_options(settings, root, options)
        repository = checkouts.resolve_repository(member, settings, root)
        since = _parse_optional_date(settings.since)
        until = _parse_optional_date(settings.until)
        benchmark = checkouts.find_private_benchmark(member, settings.name, repository)
        benchmark = benchmark or private_benchmarks.adopt_moved_checkout(member, settings.name, repository)
        if benchmark:
            sources.move_window(member, benchmark.source, since or benchmark.source.since, until)
            if settings_path:
                recipe = private_benchmarks.choose_recipe(member, repository, settings)
                private_benchmarks.change_settings(member, benchmark, recipe, settings)
            return benchmark

        if existing := checkouts.find_private_benchmark(member, "", repository):
            warning = f"This makes a second benchmark of it. {existing} keeps its tasks and verdicts."
            self.terminal.announce(warning, "yellow")
        since = since or dates.default_window_start(until)
        recipe = private_benchmarks.choose_recipe(member, repository, settings)
        return private_benchmarks.create_private(member, settings.name, repository, recipe, settings, since, until)


def _public_with_settings(
    member: Member, root: Path | None, settings_path: Path | None, options: dict[str, Any]
) -> Benchmark:
    """Creates or updates a public benchmark from the command's options and any YAML file at `settings_path`."""
    settings = checkouts.read_public_settings(settings_path) if settings_path else BenchmarkFile()
    settings = _apply_options(settings, root, options)
    if not settings.name or not settings.repository or sources.looks_like_path(settings.repository):
        message = "A public benchmark needs a name, and the address of a public repository."
        raise Refusal(Code.USAGE, message, "Give REPO and --name, or `repository` and `name` in the settings file.")
    repository = sources.resolve_repository(settings.repository)
    since = _parse_optional_date(settings.since)
    until = _parse_optional_date(settings.until)
    name = settings.name.strip().lower()
    benchmarks = Benchmark.objects.of(member).exclude(kind__in=PRIVATE_KINDS)
    if benchmark := benchmarks.filter(name=name, source__repository=repository).first():
        if settings_path:
            public_settings.change_settings(member, benchmark, settings)
        if since or until:
            sources.move_window(member, benchmark.source, since or benchmark.source.since, until)
        return benchmark
    recipe = public_settings.choose_recipe(repository, settings)
    since = since or dates.default_window_start(until)
    return create.create_benchmark(member, name, repository, recipe, since, until, settings.parsed_settings)


def _is_public(member: Member, name: str | None) -> bool:
    """Returns whether the workspace has a public benchmark or a fork called `name`."""
    benchmarks = Benchmark.objects.of(member).filter(name=(name or "").strip().lower())
    return benchmarks.exclude(kind__in=PRIVATE_KINDS).exists()


def _without_settings(member: Member, options: dict[str, Any]) -> Benchmark:
    """Creates or updates a benchmark from the command's options alone, with no YAML settings."""
    missing = [label for key, label in _REQUIRED_WITHOUT_SETTINGS.items() if not options[key]]
    if missing:
        advice = "In a checkout, `fullbench init` writes a file that gives them."
        raise Refusal(Code.USAGE, f"The following arguments are required: {', '.join(missing)}.", advice)
    repository = sources.resolve_repository(options["repository"], allow_local=True)
    since = dates.parse_date(options["since"])
    until = _parse_optional_date(options["until"])
    return create.create_or_update(member, options["name"], repository, options["recipe"], since, until)


def _find_checkout(repository: str | None) -> Path | None:
    """Returns the path of the local git checkout that `repository` names, or by default of the current checkout.

    Returns None if `repository` is remote, or if it is not given and the working directory is not in a checkout.
    """
    if not repository:
        return checkouts.find_root()
    if sources.looks_like_path(repository.strip()):
        return Path(sources.resolve_repository(repository, allow_local=True))
    return None


def _has_settings(member: Member, name: str | None) -> bool:
    """Returns whether the workspace has a private benchmark called `name` that has YAML settings."""
    benchmarks = Benchmark.objects.of(member).filter(name=(name or "").strip().lower(), kind__in=PRIVATE_KINDS)
    return benchmarks.exclude(source__settings={}).exists()


def _apply_options(settings: BenchmarkFile, root: Path | None, options: dict[str, Any]) -> BenchmarkFile:
    """Returns a copy of benchmark.yaml's settings, overridden by the options given to `fullbench mine`.

    The options can override the name, the window, the repository and the recipe.
    """
    overrides = {key: options[key] for key in ("name", "since", "until") if options[key]}
    # A checkout that is named only says where the file is, if that file names a repository of its own.
    if options["repository"] and not (root and settings.repository):
        overrides["repository"] = options["repository"]
    if options["recipe"] and not settings.commands:
        overrides["recipe"] = get_recipe(options["recipe"]).name
    return settings.model_copy(update=overrides)


def _parse_optional_date(text: str | None) -> date | None:
    return dates.parse_date(text) if text else None


def _commit_fields(commit: Commit) -> base.JsonFields:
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
