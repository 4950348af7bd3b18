"""The action that freezes a version, and the job that tries the controls on its tasks."""

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.runs.models import ControlCheck, Version, VersionTask
from benchmarks.runs.setups import controls
from benchmarks.runs.versions import task_selection
from benchmarks.runs.versions.task_selection import Exclusion, TaskSelection
from benchmarks.tasks import git_objects
from benchmarks.tasks.definitions import Definition
from benchmarks.tasks.grading import grader
from benchmarks.tasks.models import Revision, Task
from benchmarks.tasks.validation import validation_actions
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import storage
from fullbench.jobs import lanes, leases
from fullbench.jobs.kinds import RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count, format_list
from fullbench.util.values import canonical_json, digest_of
from fullbench.workspaces.models import Member, Role
from mining.dates import today

DEFAULT_AGENT_MINUTES, MAX_AGENT_MINUTES = 30, 600
MIN_TASKS = 2

# The advice and the command for each thing that a commit can be waiting for.
_NEXT_STEPS = {
    "draft": ("Draft the missing specs.", "fullbench draft {name}"),
    "approval": ("Approve the specs.", "fullbench approve {name} --all"),
    "edit": ("Edit each spec that says too little.", "fullbench spec {name} SHA --file FILE"),
    "validation": ("Validate the tasks.", "fullbench validate {name}"),
}


def freeze_version(
    member: Member, benchmark: Benchmark, agent_minutes: int = DEFAULT_AGENT_MINUTES, again: bool = False
) -> Version:
    """A version that has its number once its `checks` are done. If nothing has changed, the one there is."""
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    source, found = benchmark.source, _settled(benchmark)
    agent_minutes = benchmark.fork_minutes or agent_minutes
    revisions = [store_revision(task) for task in found.ready]
    exclusions = [exclusion.as_json() for exclusion in found.left_out]
    content = digest_of([[each.digest for each in revisions], exclusions, agent_minutes, str(source.since)])
    with transaction.atomic():
        benchmark.lock()
        latest = benchmark.versions.filter(evaluation="").order_by("pk").last()
        if latest and latest.content_digest == content and not (again and (latest.number or latest.refusal)):
            if leases.requeue(control_checks(latest).filter(state__in=[JobState.FAILED, JobState.CANCELLED])):
                latest.refusal = ""
                latest.save(update_fields=["refusal"])
                lanes.wake("sandbox")
            return latest
        if not (renewed := validation_actions.revalidate_old_grading(benchmark, found.ready)):
            return _create(benchmark, found, revisions, content, agent_minutes)
    message = (
        f"An earlier Fullbench validated {format_count(renewed, 'task')}. A new version takes today's safer grading."
    )
    raise Refusal(Code.VALIDATING_AGAIN, message, "They are being validated again, free. Freeze when that is done.")


def _create(
    benchmark: Benchmark, found: TaskSelection, revisions: list[Revision], content: str, agent_minutes: int
) -> Version:
    source, exclusions = benchmark.source, [exclusion.as_json() for exclusion in found.left_out]
    late_exclusions, late_edits = task_selection.count_late_changes(benchmark)
    version = benchmark.versions.create(
        content_digest=content,
        agent_seconds=agent_minutes * 60,
        since=source.since,
        until=min(source.until or today(), source.mined_at.date() if source.mined_at else today()),
        commits=source.window_commits().count(),
        ineligible=source.window_commits().count_by_reason(),
        exclusions=exclusions,
        late_exclusions=late_exclusions,
        late_edits=late_edits,
    )
    entries = [
        build_version_task(version, task, revision) for task, revision in zip(found.ready, revisions, strict=True)
    ]
    VersionTask.objects.bulk_create(entries)
    ControlCheck.objects.bulk_create(ControlCheck(version=version, revision=e.revision, ref=e.ref) for e in entries)
    lanes.wake("sandbox")
    return version


def control_checks(version: Version) -> JobQuerySet[ControlCheck]:
    return JobQuerySet(ControlCheck).filter(version=version)


def _settled(benchmark: Benchmark) -> TaskSelection:
    if benchmark.source.state in ("queued", "mining") or benchmark.source.has_more:
        raise Refusal(
            Code.MINING_UNFINISHED,
            "Mining has not finished the window.",
            NextStep("Mine the rest of it.", "fullbench mine"),
        )
    found = task_selection.select_tasks(benchmark)
    if found.waiting:
        lists = [
            f"  awaiting {what}: {format_list(list(map(str, tasks)), 20)}" for what, tasks in found.waiting.items()
        ]
        steps = [
            NextStep(advice, command.format(name=benchmark))
            for what, (advice, command) in _NEXT_STEPS.items()
            if what in found.waiting
        ]
        raise Refusal(
            Code.COMMITS_UNDECIDED,
            "\n".join(["Every eligible commit must be ready or left out, and these are neither:", *lists]),
            *steps,
            NextStep("Or exclude a commit.", f"fullbench exclude {benchmark} SHA --reason TEXT"),
        )
    if len(found.ready) < MIN_TASKS:
        raise Refusal(
            Code.TOO_FEW_TASKS,
            f"A version needs {MIN_TASKS} tasks, and {benchmark} has {len(found.ready)} ready.",
            NextStep("Mine a wider window.", "fullbench mine --since EARLIER_DATE"),
        )
    return found


def task_definition(task: Task) -> Definition:
    assert task.spec
    assert task.validation
    return Definition(statement=task.spec.text, blueprint=task.validation.blueprint())


def store_revision(task: Task) -> Revision:
    assert task.spec
    assert task.validation
    digest = storage.put(canonical_json(definition := task_definition(task)))
    environment = digest_of(definition.blueprint.harness.environment)
    stored = {"statement": task.spec.text, "packs": task.validation.packs, "environment": environment}
    return Revision.objects.get_or_create(benchmark=task.benchmark, digest=digest, defaults=stored)[0]


def build_version_task(version: Version, task: Task, revision: Revision) -> VersionTask:
    assert task.spec
    assert task.validation
    return VersionTask(
        version=version,
        revision=revision,
        ref=task.commit.label if 0 < len(task.commit.label) <= 64 else task.commit.sha[:12],
        imported_digest=task.commit.digest,
        public_date=task.commit.public_date,
        public_date_origin=task.commit.public_date_origin,
        task=task,
        spec_origin=task.spec.origin,
        strength=task.validation.strength,
    )


def run_control_check(check: ControlCheck) -> RecordResult:
    blueprint = check.revision.definition().blueprint
    with git_objects.open_source_workbench(check.revision.benchmark.source, blueprint, check.revision.packs) as bench:
        for name, expected in controls.CONTROLS.items():
            verdict = grader.grade_agent_run(bench, blueprint, controls.run_control(bench, blueprint, name))
            if verdict.outcome != expected:
                check.wrong = f"The control {name} {verdict.outcome}: {grader.REASON_DESCRIPTIONS[verdict.reason]}."

    def record() -> None:
        check.save(update_fields=["wrong"])
        number_version_if_checked(check)

    return record


def number_version_if_checked(check: ControlCheck) -> None:
    """Called in the transaction that ends each check. The last one gives the version its number."""
    check.version.benchmark.lock()
    version = Version.objects.get(pk=check.version_id)
    if version.number or control_checks(version).unfinished().exists():
        return
    wrong = dict(control_checks(version).exclude(wrong="").values_list("ref", "wrong"))
    left = version.tasks.exclude(ref__in=wrong).count()
    if failed := control_checks(version).filter(state=JobState.FAILED).first():
        version.refusal = f"The controls could not be run on {failed.ref}. {failed.error}"
    elif left < MIN_TASKS:
        version.refusal = f"The controls leave {format_count(left, 'task')}. {' '.join(set(wrong.values()))}"
    else:
        for entry in version.tasks.filter(ref__in=wrong).select_related("task__commit"):
            sha = entry.task.commit.sha if entry.task else entry.ref
            version.exclusions.append(Exclusion(sha=sha, code="control", reason=wrong[entry.ref]).as_json())
            entry.delete()
        version.number = (version.benchmark.versions.aggregate(last=Max("number"))["last"] or 0) + 1
        version.frozen_at = timezone.now()
    version.save()
