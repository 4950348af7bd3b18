"""Making a private benchmark of tasks from elsewhere. Each becomes a commit, and is validated like one."""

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
from benchmarks.exchange.exports.task_writer import slug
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
from mining.models import IMPORTED_RECIPE, Commit, IneligibleReason, Source
from mining.source_settings import SourceSettings
from sandboxes.workbench import git_trees
from sandboxes.workbench.git_trees import TreeStore

_TRIES = 3


@dataclass(frozen=True)
class ImportResult:
    external_task: ExternalTask
    # None if it could not be made.
    task: Task | None
    needs: tuple[str, ...] = ()
    # Why our side could not make it, in any of its tries.
    error: str = ""


def get_or_create_benchmark(member: Member, dataset: Dataset, name: str = "") -> Benchmark:
    member.require(Role.OWNER, member.workspace_id)
    if refusal := next(filter(None, (task.refusal for task in dataset.tasks)), None):
        raise refusal
    ours, wanted = Benchmark.objects.of(member), name.strip().lower() or slug(dataset.name)[:50]
    if not name and ours.filter(name=wanted).exclude(kind=Kind.IMPORTED).exists():
        wanted += "-imported"
    if not (benchmark := ours.filter(name=wanted).first()):
        place = Path(settings.DATA_DIR, "imports", secrets.token_hex(8))
        # Its window is closed, so it is never mined.
        window = {"since": date(1970, 1, 1), "until": date(2999, 1, 1), "has_more": False}
        source = Source(
            workspace=member.workspace,
            repository=str(place),
            is_private=True,
            recipe=IMPORTED_RECIPE,
            settings=SourceSettings().as_json(),
            **window,
        )
        benchmark = create.save_benchmark(member, wanted, source, Kind.IMPORTED)
    elif benchmark.kind != Kind.IMPORTED:
        raise Refusal(Code.NAME_TAKEN, f"{benchmark} was mined, so it takes no imports.", "Choose another name.")
    if dataset.reference:
        benchmark.reference = dataset.reference.model_dump(mode="json", exclude_none=True)
        benchmark.save(update_fields=["reference"])
    return benchmark


def import_tasks(
    member: Member, benchmark: Benchmark, dataset: Dataset, progress: Callable[[int, int], object]
) -> list[ImportResult]:
    """One that is there with the same digest is left as it is. With another, it takes the old one's place."""
    member.require(Role.OWNER, benchmark.workspace_id)
    arrivals: list[ImportResult] = []
    for incoming in dataset.tasks:
        progress(len(arrivals), len(dataset.tasks))
        same = benchmark.tasks.filter(commit__label=incoming.name, commit__digest=incoming.digest).first()
        arrival = ImportResult(incoming, same) if same else _arrival(benchmark, incoming)
        arrivals.append(arrival)
        if arrival.error:
            # A failure of ours is no reason to drop the task that an earlier import made.
            continue
        with transaction.atomic():
            alike = benchmark.source.commits.filter(label__iexact=incoming.name)
            alike.update(reason=IneligibleReason.UNSELECTED)
            alike.filter(task=arrival.task).exclude(task=None).update(reason="")
    return arrivals


def new_tasks(benchmark: Benchmark, dataset: Dataset) -> list[ExternalTask]:
    """Returns the dataset's tasks that the benchmark does not hold as they are."""
    held = set(benchmark.tasks.values_list("commit__label", "commit__digest"))
    return [each for each in dataset.tasks if (each.name, each.digest) not in held]


def _arrival(benchmark: Benchmark, incoming: ExternalTask) -> ImportResult:
    """Makes the task. A failure of ours, such as a registry's 502 during its build, is tried again."""
    for _ in range(_TRIES):
        try:
            with cache_users.attributed_to(git_objects.cache_user(benchmark.source)):
                return ImportResult(incoming, _made(benchmark, incoming))
        except UnmetNeeds as needs:
            return ImportResult(incoming, None, needs.args)
        except Unavailable:
            raise
        except Fault as fault:
            error = str(fault)
    return ImportResult(incoming, None, error=error)


def _made(benchmark: Benchmark, incoming: ExternalTask) -> Task:
    with git_trees.open_tree_store([]) as trees:
        made = incoming.make(trees)
        parent, sha = _committed(benchmark.source, trees, incoming, made)
        changed = [change.path for change in trees.changes(made.base, made.solved)]
    facts = {"label": incoming.name, "digest": incoming.digest, "recipe": made.recipe, "message": incoming.name}
    commit = Commit(
        source=benchmark.source,
        sha=sha,
        parent=parent,
        committed_at=made.date,
        public_date=made.date.date(),
        public_date_origin="imported",
        test_files=made.test_files,
        **facts,
    )
    rules = benchmark.source.recipe_for_commit(commit)
    commit.code_files = [path for path in changed if rules.classify(path) == "code" and path not in made.test_files]
    pin = made.blueprint and storage.put(canonical_json(Definition(statement=made.statement, blueprint=made.blueprint)))
    with transaction.atomic():
        benchmark.lock()
        if raced := benchmark.tasks.filter(commit__sha=sha).first():
            return raced
        commit.save()
        task = benchmark.tasks.create(commit=commit)
        # It is part of the task as its makers defined it, so it is not checked for leaks.
        task.spec = task.specs.create(
            text=made.statement, origin=Spec.Origin.IMPORTED, is_thin=False, approved_at=timezone.now()
        )
        task.save(update_fields=["spec"])
        if pin:
            benchmark.pins.create(sha=sha, digest=pin)
    return task


def _committed(source: Source, trees: TreeStore, incoming: ExternalTask, made: BuiltTask) -> tuple[str, str]:
    """Its two commits, in a repository whose one branch reaches those of every task."""
    place = Path(source.repository)
    place.parent.mkdir(mode=0o700, exist_ok=True)
    with caches.locked(place.parent / "writing"):
        store = Repository(place) if (place / "info/attributes").exists() else _created(place)
        store.add_pack(trees.pack([made.base, made.solved]))

        def commit(tree: str, *parents: str) -> str:
            who = f"Fullbench <fullbench@fullbench.invalid> {max(0, int(made.date.timestamp()))} +0000"
            lines = [
                f"tree {tree}",
                *(f"parent {each}" for each in parents),
                f"author {who}",
                f"committer {who}",
                "",
                incoming.name,
                incoming.digest,
                "",
            ]
            return store.text("hash-object", "-w", "-t", "commit", "--stdin", stdin="\n".join(lines).encode())

        sha = commit(made.solved, parent := commit(made.base))
        if version := re.search(r"\d+(\.\d+)*", made.version):
            # A recipe takes the first digits in a tag for the version.
            letters = digest_of(parent)[:16].translate(str.maketrans("0123456789", "ghijklmnop"))
            store.run("update-ref", f"refs/tags/{letters}-v{version[0]}", parent)
        before = store.text("for-each-ref", "--format=%(objectname)", mirrors.HEAD).split()
        store.run("update-ref", mirrors.HEAD, commit(made.solved, *before, sha))
    return parent, sha


def _created(place: Path) -> Repository:
    caches.remove_tree(place)
    return Repository.create(place)
