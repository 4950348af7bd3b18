"""The action that freezes a version, and the job that runs the controls on each of its tasks.

A freeze creates an unnumbered version with one control check for each task. The last check to end leaves out the tasks
on which a control got the wrong outcome, and gives the version its number.
"""

from dataclasses import dataclass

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
from fullbench.jobs.kinds import Lane, RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import format_count, format_list
from fullbench.util.values import canonical_json, digest_of
from fullbench.workspaces.models import Member, Role
from mining.dates import today
from mining.models import MiningState

DEFAULT_AGENT_MINUTES = 30
MAX_AGENT_MINUTES = 600
MIN_TASKS = 2
# The exclusion code of a task on which a control got the wrong outcome. Every other code is a `Standing`.
FAILED_CONTROL = "control"

# The advice and the command for each thing that a commit can be waiting for.
_NEXT_STEPS = {
    "draft": ("Draft the missing specs.", "fullbench draft {name}"),
    "approval": ("Approve the specs.", "fullbench approve {name} --all"),
    "edit": ("Edit each spec that says too little.", "fullbench spec {name} SHA --file FILE"),
    "validation": ("Validate the tasks.", "fullbench validate {name}"),
}


@dataclass(frozen=True)
class FreezeRules:
    """The ways in which a freeze may depart from taking every task once all are decided."""

    # Whatever is not ready is left out, and not waited for.
    takes_what_is_ready: bool = False
    # These two are a suite's, whose minimum of tasks is the whole suite's.
    max_tasks: int | None = None
    min_tasks: int = MIN_TASKS


EVERY_TASK = FreezeRules()


def freeze_version(
    member: Member,
    benchmark: Benchmark,
    agent_minutes: int = DEFAULT_AGENT_MINUTES,
    again: bool = False,
    rules: FreezeRules = EVERY_TASK,
) -> Version:
    """Freezes the benchmark's ready tasks, and returns a version that gets its number once its control checks end.

    If nothing has changed since the last freeze, it retries any failed control checks and returns that version, unless
    `again` asks for a new one. Refuses if the tasks are not ready to freeze. If some were validated under an earlier
    Fullbench release's grading, it queues free validations of them and refuses.
    """
    member.require(Role.PRIMARY_OWNER, benchmark.workspace_id)
    selection = _select_tasks_to_freeze(benchmark, rules)
    agent_minutes = benchmark.fork_minutes or agent_minutes
    revisions = [store_revision(task) for task in selection.ready]
    revision_digests = [revision.digest for revision in revisions]
    content = [revision_digests, selection.exclusions_as_json(), agent_minutes, str(benchmark.source.since)]
    content_digest = digest_of(content)
    with transaction.atomic():
        benchmark.lock()
        latest = benchmark.versions.filter(evaluation="").order_by("pk").last()
        if latest and latest.content_digest == content_digest:
            is_being_checked = not latest.number and not latest.refusal
            if is_being_checked or not again:
                _retry_failed_checks(latest)
                return latest
        outdated = validation_actions.revalidate_old_grading(benchmark, selection.ready)
        if not outdated:
            return _create_version(benchmark, selection, revisions, content_digest, agent_minutes, rules)
    # Raised outside the transaction, so that the new validations stay queued.
    tasks = format_count(outdated, "task")
    message = f"An earlier Fullbench validated {tasks}. A new version takes today's safer grading."
    raise Refusal(Code.VALIDATING_AGAIN, message, "They are being validated again, free. Freeze when that is done.")


def control_checks(version: Version) -> JobQuerySet[ControlCheck]:
    return JobQuerySet(ControlCheck).filter(version=version)


def task_definition(task: Task) -> Definition:
    """Returns a ready task's statement and blueprint, which are all that an attempt on it depends on."""
    assert task.spec
    return Definition(statement=task.spec.text, blueprint=task.blueprint())


def store_revision(task: Task) -> Revision:
    """Puts a ready task's definition (its statement and blueprint) in the store, and returns its Revision row."""
    assert task.validation
    definition = task_definition(task)
    revision, _ = Revision.objects.get_or_create(
        benchmark=task.benchmark,
        digest=storage.put(canonical_json(definition)),
        defaults={
            "statement": definition.statement,
            "packs": task.validation.packs,
            "environment": digest_of(definition.blueprint.harness.environment),
        },
    )
    return revision


def build_version_task(version: Version, task: Task, revision: Revision) -> VersionTask:
    """Returns the unsaved row that puts a ready task's revision into a version."""
    assert task.spec
    assert task.validation
    commit = task.commit
    return VersionTask(
        version=version,
        revision=revision,
        ref=commit.label if 0 < len(commit.label) <= 64 else commit.sha[:12],
        imported_digest=commit.digest,
        public_date=commit.public_date,
        public_date_origin=commit.public_date_origin,
        task=task,
        spec_origin=task.spec.origin,
        strength=task.validation.strength,
        grade=task.grade,
    )


def run_control_check(check: ControlCheck) -> RecordResult:
    """Runs both controls on a task, and returns the function that records whether either got the wrong outcome."""
    revision = check.revision
    blueprint = revision.definition().blueprint
    with git_objects.open_source_workbench(revision.benchmark.source, blueprint, revision.packs) as bench:
        for name, expected_outcome in controls.CONTROLS.items():
            verdict = grader.grade_agent_run(bench, blueprint, controls.run_control(bench, blueprint, name))
            if verdict.outcome != expected_outcome:
                check.wrong = f"The control {name} {verdict.outcome}: {grader.REASON_DESCRIPTIONS[verdict.reason]}."

    def record() -> None:
        check.save(update_fields=["wrong"])
        number_version_if_checked(check)

    return record


def number_version_if_checked(check: ControlCheck) -> None:
    """Gives a version its number once its last control check has ended. Before that it does nothing.

    Tasks on which a control got the wrong outcome are removed from the version first. If a check could not be run, or
    too few tasks would be left, the version gets no number and its `refusal` says why. This is called in the
    transaction that ends each check.
    """
    check.version.benchmark.lock()
    version = Version.objects.get(pk=check.version_id)
    checks = control_checks(version)
    if version.number or checks.unfinished().exists():
        return
    problems = dict(checks.exclude(wrong="").values_list("ref", "wrong"))
    tasks_left = version.tasks.exclude(ref__in=problems).count()
    if failed := checks.filter(state=JobState.FAILED).first():
        version.refusal = f"The controls could not be run on {failed.ref}. {failed.error}"
    elif tasks_left < min(MIN_TASKS, version.tasks.count()):
        version.refusal = f"The controls leave {format_count(tasks_left, 'task')}. {' '.join(set(problems.values()))}"
    else:
        _leave_out_tasks(version, problems)
        version.number = (version.benchmark.versions.aggregate(last=Max("number"))["last"] or 0) + 1
        version.frozen_at = timezone.now()
    version.save()


def _select_tasks_to_freeze(benchmark: Benchmark, rules: FreezeRules) -> TaskSelection:
    """Returns the benchmark's tasks, sorted into those that a freeze takes and those that it leaves out.

    Refuses if mining is unfinished, if a commit is neither ready nor left out, or if too few tasks are ready.
    """
    if benchmark.source.state in (MiningState.QUEUED, MiningState.MINING) or benchmark.source.has_more:
        next_step = NextStep("Mine the rest of it.", benchmark.mine_again_command())
        raise Refusal(Code.MINING_UNFINISHED, "Mining has not finished the window.", next_step)
    selection = task_selection.select_tasks(benchmark)
    if rules.max_tasks:
        selection.keep_newest(rules.max_tasks)
    if rules.takes_what_is_ready:
        selection.leave_out_waiting()
    if selection.waiting:
        raise _commits_undecided(benchmark, selection.waiting)
    if len(selection.ready) < rules.min_tasks:
        needed = format_count(rules.min_tasks, "task")
        message = f"A version needs {needed}, and {benchmark} has {len(selection.ready)} ready."
        raise Refusal(Code.TOO_FEW_TASKS, message, _step_to_more_tasks(benchmark))
    return selection


def _step_to_more_tasks(benchmark: Benchmark) -> NextStep:
    source = benchmark.source
    if source.window_starts_at_first_commit():
        advice = "Mine again when the repository has more commits."
        return NextStep(advice, benchmark.mine_command(f"--since {source.since}"))
    return NextStep("Mine a wider window.", benchmark.mine_command("--since EARLIER_DATE"))


def _commits_undecided(benchmark: Benchmark, waiting: dict[str, list[Task]]) -> Refusal:
    lines = ["Every eligible commit must be ready or left out, and these are neither:"]
    for awaited, tasks in waiting.items():
        lines.append(f"  awaiting {awaited}: {format_list([str(task) for task in tasks], 20)}")
    next_steps = [
        NextStep(advice, command.format(name=benchmark))
        for awaited, (advice, command) in _NEXT_STEPS.items()
        if awaited in waiting
    ]
    next_steps.append(NextStep("Or leave them all out.", f"fullbench freeze {benchmark} --ready"))
    next_steps.append(NextStep("Or exclude a commit.", f"fullbench exclude {benchmark} SHA --reason TEXT"))
    return Refusal(Code.COMMITS_UNDECIDED, "\n".join(lines), *next_steps)


def _retry_failed_checks(version: Version) -> None:
    if leases.requeue(control_checks(version).filter(state__in=[JobState.FAILED, JobState.CANCELLED])):
        version.refusal = ""
        version.save(update_fields=["refusal"])
        lanes.wake(Lane.SANDBOX)


def _create_version(
    benchmark: Benchmark,
    selection: TaskSelection,
    revisions: list[Revision],
    content_digest: str,
    agent_minutes: int,
    rules: FreezeRules,
) -> Version:
    source = benchmark.source
    mined_on = source.mined_at.date() if source.mined_at else today()
    late_exclusions, late_edits = task_selection.count_late_changes(benchmark)
    version = benchmark.versions.create(
        content_digest=content_digest,
        agent_seconds=agent_minutes * 60,
        since=source.since,
        until=min(source.until or today(), mined_on),
        settings={} if source.is_private else source.settings,
        commits=source.window_commits().count(),
        ineligible=source.window_commits().count_by_reason(),
        exclusions=selection.exclusions_as_json(),
        late_exclusions=late_exclusions,
        late_edits=late_edits,
    )
    version_tasks = VersionTask.objects.bulk_create(
        build_version_task(version, task, revision) for task, revision in zip(selection.ready, revisions, strict=True)
    )
    to_check = version_tasks
    if rules.takes_what_is_ready:
        # A refresh costs only its new tasks. One check is always run, since the last to end numbers the version.
        frozen = VersionTask.objects.filter(version__in=Version.objects.frozen(benchmark))
        checked = set(frozen.values_list("revision", flat=True))
        to_check = [task for task in version_tasks if task.revision_id not in checked] or version_tasks[-1:]
    ControlCheck.objects.bulk_create(
        ControlCheck(version=version, revision=task.revision, ref=task.ref) for task in to_check
    )
    lanes.wake(Lane.SANDBOX)
    return version


def _leave_out_tasks(version: Version, reasons_by_ref: dict[str, str]) -> None:
    """Removes tasks on which a control got the wrong outcome from a version, and adds them to its exclusions.

    The caller must save the version.
    """
    for version_task in version.tasks.filter(ref__in=reasons_by_ref).select_related("task__commit"):
        sha = version_task.task.commit.sha if version_task.task else version_task.ref
        exclusion = Exclusion(sha=sha, code=FAILED_CONTROL, reason=reasons_by_ref[version_task.ref])
        version.exclusions.append(exclusion.as_json())
        version_task.delete()
