"""Deleting a private benchmark, with every stored file that nothing else names."""

from pathlib import Path

from django.db import transaction

from benchmarks import stored
from benchmarks.models import Benchmark
from benchmarks.runs import private_runs, starting
from benchmarks.runs.models import Probe, Run
from benchmarks.tasks import objects
from benchmarks.tasks.models import Validation
from fullbench import caches, storage
from fullbench.credits import ledger
from fullbench.jobs.models import JobQuerySet
from fullbench.refusal import Refusal
from fullbench.workspaces.models import Member, Role
from mining import mirrors
from mining.access import Access
from mining.models import Source


def delete_benchmark(member: Member, benchmark: Benchmark) -> None:
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    source = benchmark.source
    if not source.is_private:
        raise Refusal("public_benchmark", "A public benchmark is never deleted, since its runs must stay disclosed.")
    with transaction.atomic():
        benchmark.lock()
        for run in Run.objects.filter(version__benchmark=benchmark):
            starting.cancel_run(member, run)
        ledger.release(member.workspace, JobQuerySet(Validation).filter(task__benchmark=benchmark), str(benchmark))
        ledger.release(member.workspace, JobQuerySet(Probe).filter(task__version__benchmark=benchmark), str(benchmark))
        files = set(stored.digests(of=benchmark)) - set(stored.digests(but_for=benchmark))
        private_runs.remember(benchmark)
        source.delete()
    for digest in files:
        storage.delete(digest)
        objects.forget(digest)
    if source.is_imported:
        caches.remove(Path(source.repository))
    alike = Source.objects.filter(repository=source.repository, is_private=True)
    if source.repository.startswith("/") and not alike.exists():
        mirrors.forget(source.repository)
    elif not source.repository.startswith("/") and not alike.filter(workspace=member.workspace).exists():
        mirrors.forget(source.repository, Access(member.workspace_id))
