"""Stops a benchmark's background work. Finished work is kept, and reserved credits are released."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from benchmarks.models import Benchmark
from benchmarks.runs.launch import launcher
from benchmarks.runs.models import Attempt, ControlCheck, Probe, Run
from benchmarks.tasks import audits
from benchmarks.tasks.models import Draft, Preparation, Validation
from benchmarks.tasks.validation import validation_actions
from fullbench.credits import ledger
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count
from fullbench.workspaces.models import Member, Role
from mining.models import MiningRun


@dataclass(frozen=True)
class Work:
    """One kind of background work that a person can stop, such as mining or validating."""

    # What one of its jobs is called.
    noun: str
    # Whoever may start it may stop it.
    role: Role
    jobs: Callable[[Benchmark], JobQuerySet[Any]]
    stop: Callable[[Member, Benchmark], object]


def work_in_progress(benchmark: Benchmark) -> dict[str, int]:
    """Returns how many jobs are waiting, running or paused, for each kind of work that has any."""
    sizes = {kind: work.jobs(benchmark).open().count() for kind, work in KINDS.items()}
    return {kind: size for kind, size in sizes.items() if size}


@transaction.atomic
def stop_work(member: Member, benchmark: Benchmark, kinds: Iterable[str]) -> dict[str, int]:
    """Cancels a benchmark's background jobs of the given kinds, such as "mining", and releases their credits.

    Running jobs stop within seconds. Returns the number of stopped jobs for each kind that had any. It needs an owner,
    and the primary owner for validating, freezing, piloting and running.
    """
    member.require(Role.OWNER, benchmark.workspace_id)
    benchmark.lock()
    wanted = set(kinds)
    stopped = {kind: size for kind, size in work_in_progress(benchmark).items() if kind in wanted}
    for kind in stopped:
        member.require(KINDS[kind].role, benchmark.workspace_id)
        KINDS[kind].stop(member, benchmark)
    return stopped


def describe_stopped(stopped: dict[str, int]) -> str:
    """Returns a message that says how many background jobs of each kind were stopped, given `stop_work`'s result."""
    if not stopped:
        return "None of that was under way."
    jobs = ", ".join(format_count(size, KINDS[kind].noun) for kind, size in stopped.items())
    return f"Stopped {jobs}. What had finished is kept, and any reserved credits are released."


def _mining_runs(benchmark: Benchmark) -> JobQuerySet[MiningRun]:
    return JobQuerySet[MiningRun](MiningRun).filter(source=benchmark.source_id, only_checks=False)


def _drafts(benchmark: Benchmark) -> JobQuerySet[Draft]:
    return JobQuerySet[Draft](Draft).filter(task__benchmark=benchmark)


def _preparations(benchmark: Benchmark) -> JobQuerySet[Preparation]:
    return JobQuerySet[Preparation](Preparation).filter(task__benchmark=benchmark)


def _validations(benchmark: Benchmark) -> JobQuerySet[Validation]:
    return JobQuerySet[Validation](Validation).filter(task__benchmark=benchmark)


def _control_checks(benchmark: Benchmark) -> JobQuerySet[ControlCheck]:
    return JobQuerySet[ControlCheck](ControlCheck).filter(version__benchmark=benchmark)


def _pilots(benchmark: Benchmark) -> JobQuerySet[Probe]:
    return JobQuerySet[Probe](Probe).filter(task__version__benchmark=benchmark, entrant=None)


def _attempts(benchmark: Benchmark) -> JobQuerySet[Attempt]:
    return JobQuerySet[Attempt](Attempt).filter(entrant__run__version__benchmark=benchmark)


def _stop_mining(member: Member, benchmark: Benchmark) -> None:
    _mining_runs(benchmark).cancel()


def _stop_drafting(member: Member, benchmark: Benchmark) -> None:
    _drafts(benchmark).cancel()
    benchmark.tasks.filter(draft__state=JobState.CANCELLED).update(draft=None)


def _stop_preparing(member: Member, benchmark: Benchmark) -> None:
    _preparations(benchmark).open().delete()


def _stop_validating(member: Member, benchmark: Benchmark) -> None:
    validation_actions.cancel_unfinished(benchmark, benchmark.tasks.all())


def _stop_auditing(member: Member, benchmark: Benchmark) -> None:
    audits.audit_jobs(benchmark).cancel()


def _stop_freezing(member: Member, benchmark: Benchmark) -> None:
    unfinished = benchmark.versions.filter(pk__in=_control_checks(benchmark).open().values("version"))
    unfinished.update(refusal="The freeze was stopped before the controls had been tried on every task.")
    _control_checks(benchmark).cancel()


def _stop_pilots(member: Member, benchmark: Benchmark) -> None:
    _pilots(benchmark).cancel()
    ledger.release(benchmark.workspace, _pilots(benchmark).filter(state=JobState.CANCELLED), f"{benchmark}, pilot")


def _stop_runs(member: Member, benchmark: Benchmark) -> None:
    for run in Run.objects.filter(version__benchmark=benchmark):
        launcher.cancel_run(member, run)


KINDS = {
    "mining": Work("mining job", Role.OWNER, _mining_runs, _stop_mining),
    "drafting": Work("draft", Role.OWNER, _drafts, _stop_drafting),
    "preparing": Work("preparation", Role.OWNER, _preparations, _stop_preparing),
    "validating": Work("validation", Role.PRIMARY_OWNER, _validations, _stop_validating),
    "auditing": Work("audit", Role.OWNER, audits.audit_jobs, _stop_auditing),
    "freezing": Work("control check", Role.PRIMARY_OWNER, _control_checks, _stop_freezing),
    "piloting": Work("pilot attempt", Role.PRIMARY_OWNER, _pilots, _stop_pilots),
    "running": Work("attempt", Role.PRIMARY_OWNER, _attempts, _stop_runs),
}
