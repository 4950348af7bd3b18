"""Stores external tasks in a private benchmark. Each becomes a commit, and is then validated like a mined one."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from benchmarks.creation import create
from benchmarks.exchange import layout
from benchmarks.exchange.imports.datasets import Dataset
from benchmarks.exchange.imports.external_tasks import BuiltTask, ExternalTask, UnmetNeeds
from benchmarks.kinds import Kind
from benchmarks.models import Benchmark
from benchmarks.tasks import git_objects
from benchmarks.tasks.definitions import Definition
from benchmarks.tasks.models import Spec, Task
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal, Unavailable
from fullbench.host import cache_users, caches, storage
from fullbench.host.git import Repository
from fullbench.util.values import canonical_json, digest_of
from fullbench.workspaces.models import Member, Role
from mining.git import mirrors
from mining.models import IMPORTED_RECIPE, Commit, IneligibleReason, PublicDateOrigin, Source
from mining.source_settings import SourceSettings
from sandboxes.recipes.protocol import FileKind
from sandboxes.workbench import git_trees
from sandboxes.workbench.git_trees import TreeStore

_MAX_TRIES = 3


@dataclass(frozen=True)
class ImportResult:
    """The result of importing one task: the stored task, the needs that Fullbench cannot meet, or Fullbench's error."""

    external_task: ExternalTask
    # None if it could not be built.
    task: Task | None
    needs: tuple[str, ...] = ()
    # The last fault on our side, if every try ended in one.
    error: str = ""


def get_or_create_benchmark(member: Member, dataset: Dataset, name: str = "") -> Benchmark:
    """Returns the imported benchmark that a dataset goes into, and creates it if the workspace has none of that name.

    By default it is named after the dataset. If the dataset has a reference setup, that is saved on the benchmark.
    Refuses if any of the tasks may not be imported, or if the name belongs to a benchmark that was not imported.
    """
    member.require(Role.OWNER, member.workspace_id)
    for task in dataset.tasks:
        if task.refusal:
            raise task.refusal
    benchmarks = Benchmark.objects.of(member)
    chosen_name = name.strip().lower() or layout.slug(dataset.name)[:50]
    if not name and benchmarks.filter(name=chosen_name).exclude(kind=Kind.IMPORTED).exists():
        chosen_name += "-imported"
    benchmark = benchmarks.filter(name=chosen_name).first()
    if not benchmark:
        benchmark = create.save_benchmark(member, chosen_name, _new_source(member), Kind.IMPORTED)
    elif benchmark.kind != Kind.IMPORTED:
        raise Refusal(Code.NAME_TAKEN, f"{benchmark} was mined, so it takes no imports.", "Choose another name.")
    if dataset.reference:
        benchmark.reference = dataset.reference.model_dump(mode="json", exclude_none=True)
        benchmark.save(update_fields=["reference"])
    return benchmark


def _new_source(member: Member) -> Source:
    """Returns an unsaved source for an imported benchmark, with a new repository path in the site's data folder.

    The source is marked as having nothing left to mine.
    """
    return Source(
        workspace=member.workspace,
        repository=str(Path(settings.DATA_DIR, "imports", secrets.token_hex(8))),
        is_private=True,
        recipe=IMPORTED_RECIPE,
        settings=SourceSettings().as_json(),
        since=date(1970, 1, 1),
        until=date(2999, 1, 1),
        has_more=False,
    )


def new_tasks(benchmark: Benchmark, dataset: Dataset) -> list[ExternalTask]:
    """Returns the dataset's tasks that the benchmark does not already hold with the same name and digest."""
    held = set(benchmark.tasks.values_list("commit__label", "commit__digest"))
    return [task for task in dataset.tasks if (task.name, task.digest) not in held]


def import_tasks(
    member: Member, benchmark: Benchmark, dataset: Dataset, progress: Callable[[int, int], object]
) -> list[ImportResult]:
    """Builds a dataset's tasks and saves them in a benchmark, without validating them, and returns each task's result.

    A task that the benchmark already has with the same name and digest is kept. A task with the same name and a new
    digest replaces the earlier task, which becomes ineligible even if the new task has needs that cannot be met.
    `progress` is called with the number of tasks done and the total.
    """
    member.require(Role.OWNER, benchmark.workspace_id)
    results: list[ImportResult] = []
    for external in dataset.tasks:
        progress(len(results), len(dataset.tasks))
        existing = benchmark.tasks.filter(commit__label=external.name, commit__digest=external.digest).first()
        result = ImportResult(external, existing) if existing else _import_with_retries(benchmark, external)
        results.append(result)
        # A failure of ours is no reason to drop the task that an earlier import made.
        if not result.error:
            _select_only(benchmark, external.name, result.task)
    return results


def _select_only(benchmark: Benchmark, name: str, task: Task | None) -> None:
    """Makes `task` the only eligible one among the benchmark's imported tasks that have this name.

    If `task` is None, all the tasks of that name become ineligible.
    """
    with transaction.atomic():
        namesakes = benchmark.source.commits.filter(label__iexact=name)
        namesakes.update(reason=IneligibleReason.UNSELECTED)
        namesakes.filter(task=task).exclude(task=None).update(reason="")


def _import_with_retries(benchmark: Benchmark, external: ExternalTask) -> ImportResult:
    """Imports one task and returns the result, trying up to three times after a fault such as an HTTP 502.

    Unmet needs and the last fault are reported in the result and not raised, except that Unavailable is raised at once.
    """
    for _ in range(_MAX_TRIES):
        try:
            with cache_users.attributed_to(git_objects.cache_user(benchmark.source)):
                return ImportResult(external, _import_task(benchmark, external))
        except UnmetNeeds as needs:
            return ImportResult(external, None, needs.args)
        except Unavailable:
            raise
        except Fault as fault:
            error = str(fault)
    return ImportResult(external, None, error=error)


def _import_task(benchmark: Benchmark, external: ExternalTask) -> Task:
    with git_trees.open_tree_store([]) as trees:
        built = external.build(trees)
        parent, sha = _write_commits(benchmark.source, trees, external, built)
        changed_paths = [change.path for change in trees.changes(built.base, built.solved)]
    commit = Commit(
        source=benchmark.source,
        sha=sha,
        parent=parent,
        committed_at=built.date,
        public_date=built.date.date(),
        public_date_origin=PublicDateOrigin.IMPORTED,
        test_files=built.test_files,
        label=external.name,
        digest=external.digest,
        recipe=built.recipe,
        message=external.name,
    )
    recipe = benchmark.source.recipe_for_commit(commit)
    commit.code_files = [
        path for path in changed_paths if recipe.classify(path) == FileKind.CODE and path not in built.test_files
    ]
    return _save_task(benchmark, commit, built)


def _save_task(benchmark: Benchmark, commit: Commit, built: BuiltTask) -> Task:
    """Saves an imported task with its commit and an approved spec, and returns the task.

    If the import supplies a blueprint, the task is pinned to it, so that validation must use that blueprint.
    """
    pinned_digest = ""
    if built.blueprint:
        pinned_digest = storage.put(canonical_json(Definition(statement=built.statement, blueprint=built.blueprint)))
    with transaction.atomic():
        benchmark.lock()
        # Another import may have saved the same task meanwhile.
        if existing := benchmark.tasks.filter(commit__sha=commit.sha).first():
            return existing
        commit.save()
        task = benchmark.tasks.create(commit=commit)
        # The statement is part of the task as its makers defined it, so it is not checked for leaks.
        task.spec = task.specs.create(
            text=built.statement, origin=Spec.Origin.IMPORTED, is_thin=False, approved_at=timezone.now()
        )
        task.save(update_fields=["spec"])
        if pinned_digest:
            benchmark.pins.create(sha=commit.sha, digest=pinned_digest)
    return task


def _write_commits(source: Source, trees: TreeStore, external: ExternalTask, built: BuiltTask) -> tuple[str, str]:
    """Commits an imported task's base tree and solved tree to the source's repository, and returns the two commit ids.

    It creates the repository if there is none, and tags the base commit with the project's version if that is known.
    The repository's one branch is a chain of merges that reaches the commits of every task.
    """
    path = Path(source.repository)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with caches.locked(path.parent / "writing"):
        repository = _open_or_create_repository(path)
        repository.add_pack(trees.pack([built.base, built.solved]))

        def commit(tree: str, *parents: str) -> str:
            signature = f"Fullbench <fullbench@fullbench.invalid> {max(0, int(built.date.timestamp()))} +0000"
            headers = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
            headers += [f"author {signature}", f"committer {signature}"]
            text = "\n".join([*headers, "", external.name, external.digest, ""])
            return repository.text("hash-object", "-w", "-t", "commit", "--stdin", stdin=text.encode())

        base_commit = commit(built.base)
        solved_commit = commit(built.solved, base_commit)
        if version := re.search(r"\d+(\.\d+)*", built.version):
            # A recipe takes the first digits in a tag for the version, so the part that makes the tag unique has none.
            letters = digest_of(base_commit)[:16].translate(str.maketrans("0123456789", "ghijklmnop"))
            repository.run("update-ref", f"refs/tags/{letters}-v{version[0]}", base_commit)
        old_heads = repository.text("for-each-ref", "--format=%(objectname)", mirrors.HEAD).split()
        repository.run("update-ref", mirrors.HEAD, commit(built.solved, *old_heads, solved_commit))
    return base_commit, solved_commit


def _open_or_create_repository(path: Path) -> Repository:
    if (path / "info/attributes").exists():
        return Repository(path)
    # An interrupted import may have left half a repository.
    caches.remove_tree(path)
    return Repository.create(path)
