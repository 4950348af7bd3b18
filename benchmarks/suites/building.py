"""Takes benchmarks from their repositories to frozen versions with nobody watching. One that fails holds up no other.

Nothing here remembers where it has got to. Each step looks at what is left to do, so a build can be stopped at any
moment and started again, by a command or by a worker.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from benchmarks.creation import private_benchmarks
from benchmarks.models import Benchmark
from benchmarks.runs.models import ControlCheck, Version, VersionTask
from benchmarks.runs.versions import freezer
from benchmarks.suites.models import Build, Suite
from benchmarks.tasks import states
from benchmarks.tasks.grades import Grade
from benchmarks.tasks.models import Draft, Spec, SpecState, Task, Validation, Validity
from benchmarks.tasks.specs import spec_actions
from benchmarks.tasks.specs.draft_requests import DraftRequest
from benchmarks.tasks.validation import validation_actions
from benchmarks.tasks.validation.common_cause import find_common_cause
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane, Postponed, RecordResult
from fullbench.jobs.models import Job, JobQuerySet, JobState
from fullbench.util.text import format_list
from fullbench.workspaces.models import Member, Role, Workspace
from mining.models import MiningRun

_RECHECK_DELAY = timedelta(seconds=10)


class Wait(NamedTuple):
    """The jobs that a build waits for, with what they are doing."""

    label: str
    jobs: JobQuerySet[Any]


@dataclass
class Builder:
    """Mines, drafts, validates, approves and freezes some benchmarks. It spends no money on the workspace's keys."""

    member: Member
    benchmarks: list[Benchmark]
    # What fails after this moment is not tried again.
    started_at: datetime
    agent_minutes: int
    rules: freezer.FreezeRules
    # What stopped each benchmark, by its id.
    problems: dict[int, str] = field(default_factory=dict)

    def advance(self) -> Wait | None:
        """Queues the next jobs and returns them, or returns None if nothing is left to do."""
        return (
            self.mine()
            or self._step("Drafting specs", Draft, "task__benchmark", self._draft)
            or self._step("Validating", Validation, "task__benchmark", self._validate)
            or self._step("Trying the controls", ControlCheck, "version__benchmark", self._freeze)
        )

    def mine(self) -> Wait | None:
        """Does only the first step of `advance`."""
        return self._step("Mining", MiningRun, "source__benchmark", self._mine)

    def _step(self, label: str, model: type[Job], path: str, queue: Callable[[Benchmark], None]) -> Wait | None:
        for benchmark in self.benchmarks:
            if benchmark.pk not in self.problems:
                try:
                    queue(benchmark)
                except Refusal as refusal:
                    if refusal.code == Code.ROLE_REQUIRED:
                        raise
                    self.problems[benchmark.pk] = refusal.message
        jobs = JobQuerySet[Any](model)
        unfinished = list(jobs.filter(**{f"{path}__in": self.benchmarks}).unfinished().values_list("pk", flat=True))
        return Wait(label, jobs.filter(pk__in=unfinished)) if unfinished else None

    def _mine(self, benchmark: Benchmark) -> None:
        if not benchmark.can.be_mined:
            return
        source = benchmark.source
        source.refresh_from_db()
        latest = source.runs.filter(only_checks=False).order_by("pk").last()
        if latest and latest.state in (JobState.QUEUED, JobState.RUNNING):
            return
        if not latest or (latest.finished_at or latest.created_at) < self.started_at:
            private_benchmarks.queue_mining(self.member, benchmark)
        elif latest.state != JobState.DONE:
            raise Refusal(Code.MINING_FAILED, latest.error or "Mining was stopped.")
        elif source.has_more:
            private_benchmarks.queue_mining(self.member, benchmark)

    def _draft(self, benchmark: Benchmark) -> None:
        undrafted = Task.objects.create_missing(benchmark).filter(spec=None, exclusion="")
        if tasks := [task for task in undrafted if self._may_try(task.draft)]:
            spec_actions.draft_specs(self.member, benchmark, DraftRequest(among=tasks))

    def _validate(self, benchmark: Benchmark) -> None:
        candidates = Task.objects.in_window(benchmark).filter(exclusion="", spec__leaks=[]).defer("validation__checks")
        hopeful = [task for task in candidates.reverse() if self._may_become_ready(task)][: self.rules.max_tasks]
        waiting = [task for task in hopeful if task.validity != Validity.VALID and self._may_try(task.validation)]
        if waiting and (cause := find_common_cause(benchmark)):
            raise Refusal(Code.BUILD_FAILED, f"{cause.sentence}. {cause.remedy}, in the benchmark's settings.")
        if waiting:
            validation_actions.validate_tasks(self.member, benchmark, waiting, is_all=True)
        validation_actions.revalidate_old_grading(benchmark, hopeful)

    def _freeze(self, benchmark: Benchmark) -> None:
        clean = states.in_spec_group(Task.objects.in_window(benchmark), SpecState.CLEAN)
        spec_actions.approve_specs(self.member, benchmark, [task for task in clean if _needs_no_reader(task)])
        _require_edits_approved(benchmark)
        latest = benchmark.versions.filter(evaluation="").order_by("pk").last()
        if latest and latest.refusal and latest.control_checks.filter(finished_at__gte=self.started_at).exists():
            raise Refusal(Code.NOT_FROZEN, latest.refusal)
        freezer.freeze_version(self.member, benchmark, self.agent_minutes, rules=self.rules)

    def _may_try(self, job: Job | None) -> bool:
        """Tells whether work is to be queued: it has no job, or one that is paused, or that ended before this build."""
        if job is None or job.state == JobState.PAUSED:
            return True
        return job.finished_at is not None and job.finished_at < self.started_at

    def _may_become_ready(self, task: Task) -> bool:
        if task.validity == Validity.VALID:
            return task.grade != Grade.UNFAIR and not (task.spec and task.spec.is_thin)
        return task.validity == Validity.PENDING or (task.validity == Validity.ERROR and self._may_try(task.validation))


def suite_builder(member: Member, suite: Suite, started_at: datetime) -> Builder:
    """Returns the builder of a suite's members. One whose repository was gone is tried again."""
    benchmarks = [each.benchmark for each in suite.current_members() if not each.removal]
    rules = freezer.FreezeRules(takes_what_is_ready=True, max_tasks=suite.most_per_repository, min_tasks=1)
    return Builder(member, benchmarks, started_at, suite.agent_minutes, rules)


def record_problems(suite: Suite, builder: Builder) -> None:
    for benchmark in builder.benchmarks:
        suite.memberships.filter(benchmark=benchmark).update(problem=builder.problems.get(benchmark.pk, ""))


@transaction.atomic
def queue_build(member: Member, suite: Suite) -> Build:
    """Has the workers build a suite, unless they are doing so already. Validating may take credits."""
    member.require(Role.PRIMARY_OWNER, suite.workspace_id)
    suite.lock()
    lanes.wake(Lane.QUICK)
    return builds_of(suite).unfinished().first() or suite.builds.create()


def builds_of(suite: Suite) -> JobQuerySet[Build]:
    return JobQuerySet[Build](Build).filter(suite=suite)


def run_build(build: Build) -> RecordResult:
    builder = suite_builder(primary_owner_of(build.suite.workspace), build.suite, build.created_at)
    if wait := builder.advance():
        raise postponed(wait)
    return lambda: record_problems(build.suite, builder)


def postponed(wait: Wait) -> Postponed:
    """Returns the exception with which a job gives up its worker until these jobs may have ended."""
    return Postponed(f"{wait.label}: {wait.jobs.count():,} to go.", timezone.now() + _RECHECK_DELAY)


def primary_owner_of(workspace: Workspace) -> Member:
    """Returns the member on whose behalf workers build and refresh. Refuses if the workspace has been deleted."""
    if owner := workspace.members.filter(role=Role.PRIMARY_OWNER).first():
        return owner
    raise Refusal(Code.NOT_FOUND, "The workspace has been deleted.")


def count_awaiting_a_person(benchmarks: Iterable[Benchmark]) -> int:
    """Returns how many drafts leak, say too little or await approval, and so were left out."""
    standings = (states.Standing.SPEC_LEAKS, states.Standing.NEEDS_EDIT, states.Standing.NEEDS_APPROVAL)
    return sum(states.eligible_commits(benchmark).filter(standing__in=standings).count() for benchmark in benchmarks)


def _require_edits_approved(benchmark: Benchmark) -> None:
    """Refuses to make a version that would lose a task only because an edit of its spec is unfinished."""
    in_versions = VersionTask.objects.filter(version__in=Version.objects.frozen(benchmark)).values("task")
    edited = Task.objects.in_window(benchmark).filter(pk__in=in_versions, exclusion="", spec__origin=Spec.Origin.EDITED)
    if waiting := [str(task) for task in edited.filter(spec__approved_at=None)]:
        message = f"It gets no new version until the edited spec of {format_list(waiting)} is approved."
        step = NextStep("Approve it, or exclude the task.", f"fullbench approve {benchmark} {waiting[0]}")
        raise Refusal(Code.NOT_FROZEN, message, step)


def _needs_no_reader(task: Task) -> bool:
    """Tells whether a clean spec may be approved unread: its task is valid, and a model's draft has its trace."""
    if task.validity != Validity.VALID or not task.spec or task.spec.origin == Spec.Origin.EDITED:
        return False
    return task.spec.origin != Spec.Origin.MODEL or bool(task.spec.trace)
