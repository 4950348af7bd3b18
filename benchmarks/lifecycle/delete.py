"""Deletes a benchmark, with every stored file and cache entry that nothing else uses."""

from django.db import transaction
from django.db.models import ProtectedError

from benchmarks.lifecycle import cache_cleanup, stop, stored_files
from benchmarks.models import Benchmark
from benchmarks.runs.models import DeletedRun, Probe, ProbeTry, Run, TranscriptPiece, Try
from benchmarks.runs.results import private_runs
from benchmarks.tasks.models import Validation
from benchmarks.tasks.specs import draft_costs
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.jobs.models import JobQuerySet
from fullbench.workspaces.models import Member, Role
from mining import dates


def reason_against_deleting(benchmark: Benchmark) -> str:
    """Returns why the benchmark cannot be deleted, or an empty string if it can."""
    if not benchmark.can.be_deleted_with_runs and Run.objects.filter(version__benchmark=benchmark).exists():
        return "A public benchmark that has runs is never deleted, since they must stay disclosed."
    return ""


def delete_benchmark(member: Member, benchmark: Benchmark) -> None:
    """Stops a benchmark's work, and deletes its database rows and the stored files that no other benchmark uses.

    Its cache entries are removed from this machine now, and from other machines later. Only the primary owner may do
    this. Refuses a public benchmark or a fork that has runs.
    """
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    with transaction.atomic():
        benchmark.lock()
        if reason := reason_against_deleting(benchmark):
            raise Refusal(Code.PUBLIC_BENCHMARK, reason)
        files = _delete_rows(member, benchmark)
    _delete_files(files)


def erase_workspace(owner: Member) -> None:
    """Deletes the benchmarks and synced runs of a workspace that is being deleted.

    If a signed document refers to a benchmark, the benchmark is kept, but its transcripts and grading logs are deleted.
    """
    for benchmark in Benchmark.objects.of(owner):
        stop.stop_work(owner, benchmark, stop.KINDS)
        try:
            with transaction.atomic():
                files = _delete_rows(owner, benchmark)
        except ProtectedError:
            files = _retire(Benchmark.objects.of(owner).get(pk=benchmark.pk))
        _delete_files(files)
    owner.workspace.synced_runs.all().delete()
    DeletedRun.objects.filter(workspace=owner.workspace).delete()


def _delete_rows(member: Member, benchmark: Benchmark) -> set[str]:
    """Stops a benchmark's work, releases its reserved credits, and deletes its database rows.

    It first records what must outlast the benchmark: its private runs, the operator's drafting costs, and the cache
    entries to remove. Returns the digests of the stored files that only this benchmark used, for the caller to delete.
    Call it in a transaction.
    """
    stop.stop_work(member, benchmark, stop.KINDS)
    ledger.release(member.workspace, JobQuerySet(Validation).filter(task__benchmark=benchmark), str(benchmark))
    ledger.release(member.workspace, JobQuerySet(Probe).filter(task__version__benchmark=benchmark), str(benchmark))
    files = set(stored_files.referenced_digests(only=benchmark))
    files -= set(stored_files.referenced_digests(excluding=benchmark))
    private_runs.record_deleted_runs(benchmark)
    draft_costs.archive_operator_costs(benchmark)
    cache_cleanup.record_deletion(benchmark, files)
    benchmark.source.delete()
    return files


@transaction.atomic
def _retire(benchmark: Benchmark) -> set[str]:
    """Stops the weekly mining of a published benchmark that outlives its workspace, and removes its private records.

    Those records are its attempts' and probes' transcripts and grading logs, and its probes' patches, none of which
    were published. Returns the digests of the stored files that nothing refers to any longer.
    """
    files_before = set(stored_files.referenced_digests(only=benchmark))
    source = benchmark.source
    source.until = source.until or dates.today()
    source.save(update_fields=["until"])
    TranscriptPiece.objects.filter(go__attempt__task__version__benchmark=benchmark).delete()
    Try.objects.filter(attempt__task__version__benchmark=benchmark).update(transcript="", log="")
    ProbeTry.objects.filter(probe__task__version__benchmark=benchmark).update(transcript="", log="", patch="")
    return files_before - set(stored_files.referenced_digests())


def _delete_files(digests: set[str]) -> None:
    for digest in digests:
        storage.delete(digest)
    cache_cleanup.erase_deleted()
