import re
from collections.abc import Iterable
from datetime import date
from itertools import count

from django.db import IntegrityError, transaction

from benchmarks.kinds import CAPABILITIES, Kind
from benchmarks.models import Benchmark
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.models import Member, Role, Workspace
from mining import sources
from mining.git import mirrors
from mining.models import Source
from sandboxes.recipes.protocol import Recipe


def create_benchmark(
    member: Member, name: str, repository: str, recipe: Recipe, since: date, until: date | None
) -> Benchmark:
    source = sources.build_source(member, repository, recipe, since, until)
    return save_benchmark(member, name, source, Kind.PRIVATE if source.is_private else Kind.PUBLIC)


def save_benchmark(member: Member, name: str, source: Source, kind: Kind) -> Benchmark:
    name = _well_named(name)
    if not CAPABILITIES[kind].be_in_personal_workspace and member.workspace.kind != Workspace.Kind.TEAM:
        raise Refusal(Code.TEAM_REQUIRED, "Only a team workspace can hold a public benchmark.", "Create one first.")
    try:
        with transaction.atomic():
            source.save()
            return Benchmark.objects.create(workspace=member.workspace, name=name, kind=kind, source=source)
    except IntegrityError as error:
        raise _duplicate_refusal(member, name, source) from error


def rename_benchmark(member: Member, benchmark: Benchmark, typed: str) -> None:
    member.require(Role.OWNER, benchmark.workspace_id)
    name = _well_named(typed)
    try:
        with transaction.atomic():
            Benchmark.objects.filter(pk=benchmark.pk).update(name=name)
    except IntegrityError as error:
        raise _duplicate_refusal(member, name, benchmark.source) from error
    benchmark.name = name


def create_and_mine(
    member: Member, name: str, repository: str, recipe: Recipe, since: date, until: date | None
) -> Benchmark:
    """Creates it and queues its mining. With no name, it is named after its repository."""
    name = name or default_name(member, repository)
    with transaction.atomic():
        benchmark = create_benchmark(member, name, repository, recipe, since, until)
        sources.queue_mining(member, benchmark.source)
    return benchmark


def create_or_update(
    member: Member, name: str, repository: str, recipe: str, since: date, until: date | None
) -> Benchmark:
    benchmark = Benchmark.objects.of(member).filter(name=name.strip().lower()).first()
    if benchmark is None:
        chosen = sources.choose_recipe(repository, recipe)
        # A command can wait for the history, and so learns at once if that is too large.
        mirrors.fetch(repository, since if chosen.is_large else None)
        return create_benchmark(member, name, repository, chosen, since, until)
    source = benchmark.source
    if source.repository != repository or recipe.strip().lower() not in ("", source.recipe):
        raise _duplicate_refusal(member, benchmark.name, source)
    sources.move_window(member, source, since, until)
    return benchmark


def default_name(member: Member, repository: str) -> str:
    return unused_name(repository.rpartition("/")[2], Benchmark.objects.of(member).values_list("name", flat=True))


def unused_name(wanted: str, names: Iterable[str]) -> str:
    """One that is good for a benchmark and for an address."""
    stem, used = re.sub(r"[^a-z0-9]+", "-", wanted.lower())[:30].strip("-"), set(names)
    stem = stem if len(stem) >= 3 else f"{stem}-bench".strip("-")
    return next(name for number in count(1) if (name := stem if number == 1 else f"{stem}-{number}") not in used)


def _duplicate_refusal(member: Member, name: str, source: Source) -> Refusal:
    ours = Benchmark.objects.of(member)
    if same := ours.filter(name=name).first():
        message = f"{name} is already the benchmark of {same.source}, with the {same.source.recipe} recipe."
        return Refusal(Code.NAME_TAKEN, message, "Choose another name.")
    twin = ours.filter(source__repository=source.repository, source__recipe=source.recipe).first()
    return Refusal(Code.ALREADY_EXISTS, f"This workspace already has a benchmark of {source}.", f"It is named {twin}.")


def _well_named(typed: str) -> str:
    name = typed.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,59}", name):
        step = "Use up to 60 letters, digits, dots and dashes."
        raise Refusal(Code.BAD_NAME, f"{typed.strip()[:70]!r} cannot be a benchmark's name.", step)
    return name
