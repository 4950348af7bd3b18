"""Deleting a private benchmark, with every stored file and cache entry that nothing else uses."""

from django.db import transaction

from benchmarks import erasing, stored
from benchmarks.models import Benchmark
from benchmarks.runs import private_runs, starting
from benchmarks.runs.models import Probe, Run
from benchmarks.tasks.models import Validation
from fullbench import storage
from fullbench.credits import ledger
from fullbench.jobs.models import JobQuerySet
from fullbench.refusal import Refusal
from fullbench.workspaces.models import Member, Role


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
        erasing.record_deletion(benchmark, files)
        source.delete()
    for digest in files:
        storage.delete(digest)
    erasing.erase_deleted()
