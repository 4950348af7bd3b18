"""Creates and renames benchmarks, and chooses their default names."""

import re
from collections.abc import Iterable
from datetime import date

from django.db import IntegrityError, transaction

from benchmarks.kinds import CAPABILITIES, Kind
from benchmarks.models import Benchmark
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.models import Member, Role, Workspace
from mining import sources
from mining.git import mirrors
from mining.models import Source
from mining.source_settings import SourceSettings
from sandboxes.recipes.protocol import Recipe

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,59}")


def create_benchmark(
    member: Member,
    name: str,
    repository: str,
    recipe: Recipe,
    since: date,
    until: date | None,
    settings: SourceSettings | None = None,
) -> Benchmark:
    """Creates a benchmark without queueing its mining. A benchmark of a local path is private.

    `settings` are a public benchmark's, from `public_settings.read_settings`.
    """
    source = sources.build_source(member, repository, recipe, since, until)
    source.settings = settings.without_defaults() if settings else {}
    kind = Kind.PRIVATE if source.is_private else Kind.PUBLIC
    return save_benchmark(member, name, source, kind)


def save_benchmark(member: Member, name: str, source: Source, kind: Kind) -> Benchmark:
    """Saves a new source, and creates and returns its benchmark. Every kind of benchmark is created this way.

    Refuses an invalid name, a duplicate of another benchmark in the workspace, and a public benchmark or a fork in a
    personal workspace.
    """
    name = _parse_free_name(member, name)
    is_team = member.workspace.kind == Workspace.Kind.TEAM
    if not is_team and not CAPABILITIES[kind].be_in_personal_workspace:
        raise Refusal(Code.TEAM_REQUIRED, "Only a team workspace can hold a public benchmark.", "Create one first.")
    try:
        with transaction.atomic():
            source.save()
            return Benchmark.objects.create(workspace=member.workspace, name=name, kind=kind, source=source)
    except IntegrityError as error:
        raise _duplicate_refusal(member, name, source) from error


def rename_benchmark(member: Member, benchmark: Benchmark, typed: str) -> None:
    """Changes the name by which the workspace knows a benchmark. The address of its page does not change."""
    member.require(Role.OWNER, benchmark.workspace_id)
    name = _parse_free_name(member, typed)
    try:
        with transaction.atomic():
            Benchmark.objects.filter(pk=benchmark.pk).update(name=name)
    except IntegrityError as error:
        raise _duplicate_refusal(member, name, benchmark.source) from error
    benchmark.name = name


def create_and_mine(
    member: Member,
    name: str,
    repository: str,
    recipe: Recipe,
    since: date,
    until: date | None,
    settings: SourceSettings | None = None,
) -> Benchmark:
    """Creates a benchmark and queues its mining. If `name` is empty, the benchmark is named after its repository."""
    name = name or default_name(member, repository)
    with transaction.atomic():
        benchmark = create_benchmark(member, name, repository, recipe, since, until, settings)
        sources.queue_mining(member, benchmark.source)
    return benchmark


def create_or_update(
    member: Member, name: str, repository: str, recipe: str, since: date, until: date | None
) -> Benchmark:
    """Creates the named benchmark, or sets its window of dates if it exists, and returns it. No mining is queued.

    Creating a benchmark also fetches its repository's mirror. Refuses if the name belongs to a benchmark of another
    repository or recipe.
    """
    benchmark = Benchmark.objects.of(member).filter(name=name.strip().lower()).first()
    if benchmark is None:
        chosen_recipe = sources.choose_recipe(repository, recipe)
        # A command can wait for the fetch, so it learns at once if the repository is too large.
        mirrors.fetch(repository, since if chosen_recipe.is_large else None)
        return create_benchmark(member, name, repository, chosen_recipe, since, until)
    source = benchmark.source
    if source.repository != repository or recipe.strip().lower() not in ("", source.recipe):
        raise _duplicate_refusal(member, benchmark.name, source)
    sources.move_window(member, source, since, until)
    return benchmark


def default_name(member: Member, repository: str) -> str:
    """Returns a benchmark name that is based on the repository's name and is unused in the member's workspace."""
    used_names = Benchmark.objects.of(member).values_list("name", flat=True)
    return unused_name(
        repository.rpartition("/")[2], [*used_names, *member.workspace.suites.values_list("name", flat=True)]
    )


def unused_name(wanted: str, names: Iterable[str]) -> str:
    """Returns a name like `wanted` that is not among `names`, and is valid both for a benchmark and for a page."""
    stem = re.sub(r"[^a-z0-9]+", "-", wanted.lower())[:30].strip("-")
    if len(stem) < 3:
        stem = f"{stem}-bench".strip("-")
    used_names = set(names)
    name = stem
    number = 1
    while name in used_names:
        number += 1
        name = f"{stem}-{number}"
    return name


def _duplicate_refusal(member: Member, name: str, source: Source) -> Refusal:
    """Returns the refusal for a new benchmark that duplicates an existing benchmark of the workspace.

    A duplicate has the same name, or the same repository and recipe.
    """
    benchmarks = Benchmark.objects.of(member)
    if same_name := benchmarks.filter(name=name).first():
        message = f"{name} is already the benchmark of {same_name.source}, with the {same_name.source.recipe} recipe."
        return Refusal(Code.NAME_TAKEN, message, "Choose another name.")
    same_source = benchmarks.filter(source__repository=source.repository, source__recipe=source.recipe).first()
    message = f"This workspace already has a benchmark of {source}."
    return Refusal(Code.ALREADY_EXISTS, message, f"It is named {same_source}.")


def _parse_free_name(member: Member, typed: str) -> str:
    name = parse_name(typed)
    if member.workspace.suites.filter(name=name).exists():
        raise Refusal(Code.NAME_TAKEN, f"{name} is already the name of a suite.", "Choose another name.")
    return name


def parse_name(typed: str) -> str:
    """Returns a typed name of a benchmark or a suite in its standard form, or refuses it."""
    name = typed.strip().lower()
    if not _NAME.fullmatch(name):
        message = f"{typed.strip()[:70]!r} cannot be a benchmark's name."
        raise Refusal(Code.BAD_NAME, message, "Use up to 60 letters, digits, dots and dashes.")
    return name
