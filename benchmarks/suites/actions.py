"""The actions that create a suite, add and drop its members, and delete it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from django.db import IntegrityError, transaction
from django.db.models import ProtectedError
from django.utils import timezone

from benchmarks.creation import create, private_benchmarks
from benchmarks.kinds import PRIVATE_KINDS, Kind
from benchmarks.models import Benchmark
from benchmarks.runs.models import Run
from benchmarks.runs.versions.freezer import DEFAULT_AGENT_MINUTES
from benchmarks.suites import repository_lists
from benchmarks.suites.models import Membership, Suite
from benchmarks.suites.repository_lists import Entry
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.util.text import format_count
from fullbench.workspaces.models import Member, Role
from mining import dates, sources
from sandboxes.recipes.protocol import Recipe


@dataclass(frozen=True)
class Candidates:
    """What a list of entries names: benchmarks that exist, and repositories that need one."""

    benchmarks: list[Benchmark]
    recipes_by_repository: dict[str, Recipe]
    # Why each other repository cannot be a member. They hold up none of the rest.
    problems: dict[str, str]
    is_private: bool


def find_candidates(member: Member, entries: list[Entry], allows_paths: bool = False) -> Candidates:
    """Resolves typed addresses, paths and benchmarks' names, and reads each new repository to choose its recipe.

    Refuses an entry that is none of those, and a mix of public and private ones. It saves nothing, and may be slow.
    """
    member.require(Role.OWNER, member.workspace_id)
    if not entries:
        raise Refusal(Code.USAGE, "No repository is named.", "Give addresses, paths or benchmarks' names.")
    resolved = repository_lists.resolve_each(entries, lambda typed: _resolve(member, typed, allows_paths))
    if len(resolved) > repository_lists.MAX_ENTRIES:
        raise _too_many()
    kinds = {each.is_private if isinstance(each, Benchmark) else each.startswith("/") for each in resolved}
    if len(kinds) > 1:
        raise _mixed()
    recipes = {}
    problems = {}
    for repository in (each for each in resolved if isinstance(each, str)):
        try:
            recipes[repository] = sources.choose_recipe(repository, "")
        except (Refusal, Fault) as error:
            problems[repository] = error.message if isinstance(error, Refusal) else str(error)
    benchmarks = [each for each in resolved if isinstance(each, Benchmark)]
    if not benchmarks and not recipes:
        raise Refusal(Code.BAD_REPOSITORY, f"None of them can be a member. {' '.join(list(problems.values())[:3])}")
    return Candidates(benchmarks, recipes, problems, is_private=kinds.pop())


@transaction.atomic
def create_suite(
    member: Member,
    name: str,
    candidates: Candidates,
    since: date | None = None,
    until: date | None = None,
    most_per_repository: int | None = None,
    agent_minutes: int = DEFAULT_AGENT_MINUTES,
) -> Suite:
    """Creates a suite, with a new benchmark for each repository that has none. Nothing is mined yet."""
    member.require(Role.OWNER, member.workspace_id)
    name = create.parse_name(name)
    if Benchmark.objects.of(member).filter(name=name).exists():
        raise Refusal(Code.NAME_TAKEN, f"{name} is already the name of a benchmark.", "Choose another name.")
    try:
        with transaction.atomic():
            suite = Suite.objects.create(
                workspace=member.workspace,
                name=name,
                is_private=candidates.is_private,
                most_per_repository=most_per_repository,
                agent_minutes=agent_minutes,
            )
    except IntegrityError:
        step = f"Choose another name, or add to it with `fullbench suite add {name}`."
        raise Refusal(Code.NAME_TAKEN, f"There is already a suite named {name}.", step) from None
    add_members(member, suite, candidates, since, until)
    return suite


@transaction.atomic
def add_members(
    member: Member, suite: Suite, candidates: Candidates, since: date | None = None, until: date | None = None
) -> None:
    """Adds benchmarks to a suite. A new one gets the window that is given, or else that of the suite's first member."""
    member.require(Role.OWNER, suite.workspace_id)
    suite.lock()
    if candidates.is_private != suite.is_private:
        raise _mixed()
    first = suite.memberships.first()
    if first and not since and not until:
        since, until = first.benchmark.source.since, first.benchmark.source.until
    since = since or dates.default_window_start(until)
    benchmarks = list(candidates.benchmarks)
    for repository, recipe in candidates.recipes_by_repository.items():
        name = create.default_name(member, repository)
        benchmarks.append(create.create_benchmark(member, name, repository, recipe, since, until))
    keys = set(suite.memberships.values_list("key", flat=True))
    for benchmark in benchmarks:
        # A benchmark's own name is private to its workspace.
        key = create.unused_name(benchmark.source.repository.rpartition("/")[2], keys)
        keys.add(key)
        suite.memberships.update_or_create(
            benchmark=benchmark, defaults={"dropped_at": None}, create_defaults={"key": key}
        )
    if len(suite.current_members()) > repository_lists.MAX_ENTRIES:
        raise _too_many()


@transaction.atomic
def drop_members(member: Member, suite: Suite, names: Sequence[str]) -> list[Membership]:
    """Takes members out of a suite, and returns them. Their benchmarks stay. One that was run is disclosed."""
    member.require(Role.OWNER, suite.workspace_id)
    suite.lock()
    current = suite.current_members()
    dropped = list({_find_membership(suite, current, name): None for name in names})
    if len(dropped) == len(current):
        raise Refusal(Code.USAGE, "A suite needs a member.", "Add another first, or delete the suite.")
    for membership in dropped:
        if Run.objects.filter(version__benchmark=membership.benchmark).exists():
            suite.memberships.filter(pk=membership.pk).update(dropped_at=timezone.now())
        else:
            suite.memberships.filter(pk=membership.pk).delete()
    return dropped


def queue_mining(member: Member, suite: Suite) -> None:
    """Queues the mining of each member that has not been mined to the end, which is free."""
    for membership in suite.current_members():
        if membership.benchmark.can.be_mined and membership.benchmark.source.has_more:
            private_benchmarks.queue_mining(member, membership.benchmark)


def delete_suite(member: Member, suite: Suite) -> None:
    """Deletes a suite that was never published. Its members stay."""
    member.require(Role.PRIMARY_OWNER, suite.workspace_id)
    try:
        suite.delete()
    except ProtectedError:
        message = "A suite that has been published is never deleted, since its results must stay disclosed."
        raise Refusal(Code.PUBLIC_BENCHMARK, message, "You can withdraw its page.") from None


def find_suite(member: Member, name: str) -> Suite | None:
    """Returns the workspace's suite that has a typed name, or None if it has none."""
    return Suite.objects.of(member).filter(name=name.strip().lower()).first()


def find_suite_or_benchmark(member: Member, name: str) -> Suite | Benchmark:
    return find_suite(member, name) or Benchmark.objects.of(member).named(name)


def _resolve(member: Member, typed: str, allows_paths: bool) -> Benchmark | str:
    """Returns the benchmark that an entry names or, if its repository has none, that repository's canonical address."""
    benchmarks = Benchmark.objects.of(member)
    benchmark = benchmarks.filter(name=typed.strip().lower()).first()
    if not benchmark:
        repository = sources.resolve_repository(typed, allow_local=allows_paths)
        of_repository = benchmarks.filter(source__repository=repository)
        benchmark = (
            of_repository if repository.startswith("/") else of_repository.exclude(kind__in=PRIVATE_KINDS)
        ).first()
        if not benchmark:
            return repository
    if benchmark.kind == Kind.FORK:
        raise Refusal(Code.IS_A_FORK, f"{benchmark} is a fork of a page, so it cannot be in a suite.")
    return benchmark


def _find_membership(suite: Suite, current: list[Membership], typed: str) -> Membership:
    name = typed.strip().lower().rstrip("/").removesuffix(".git")
    for each in current:
        repository = each.benchmark.source.repository.lower()
        if name in (each.key, each.benchmark.name, repository) or ("/" in name and repository.endswith(f"/{name}")):
            return each
    raise Refusal(Code.NOT_FOUND, f"{suite} has no member {typed[:80]!r}.", "Name its benchmark or its repository.")


def _mixed() -> Refusal:
    message = "A suite's members are all public or all private, and these are of both kinds."
    return Refusal(Code.PRIVATE_BENCHMARK, message, "Make two suites. A local path is private.")


def _too_many() -> Refusal:
    return Refusal(Code.BAD_ARGUMENT, f"A suite has at most {format_count(repository_lists.MAX_ENTRIES, 'member')}.")
