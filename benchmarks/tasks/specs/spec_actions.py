"""Actions on specs, and the drafting job."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.tasks import fork_pins, states, upstream
from benchmarks.tasks.models import Draft, Spec, Task
from benchmarks.tasks.specs import draft_costs, drafters, leaks, statement_text
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs import lanes, leases
from fullbench.jobs.kinds import Postponed, RecordResult
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.notices import notice
from fullbench.util.text import sanitize
from fullbench.workspaces.models import Member, Role
from mining.forges import api, linked_issues

MAX_SPEC_CHARACTERS = 50_000


def draft_specs(
    member: Member,
    benchmark: Benchmark,
    among: Sequence[Task] | None = None,
    may_spend: bool = False,
    budget: int | None = None,
) -> JobQuerySet[Draft]:
    """Queues a draft for each task that has no spec, and returns the jobs to wait for. A fork's are its page's.

    `may_spend` says that a person has confirmed the estimate for the workspace's key, under that budget.
    """
    member.require(Role.OWNER, benchmark.workspace_id)
    if not benchmark.can.draft_specs:
        fork_pins.require_mined(benchmark)
        fork_pins.reset_to_pins(benchmark)
        may_spend = False
    # A key that is stored later was in nobody's reckoning.
    may_spend &= bool((drafter := drafters.drafter_for(benchmark.source)) and drafter.uses_workspace_key)
    with transaction.atomic():
        benchmark.lock()
        undrafted = Task.objects.create_missing(benchmark).filter(spec=None, exclusion="")
        if among is None:
            tasks = list(states.in_spec_group(undrafted, "none"))
        else:
            tasks = list(undrafted.filter(pk__in=[task.pk for task in among]))
        for task in tasks:
            if not task.draft or task.draft.state == JobState.FAILED:
                task.draft = task.drafts.create(may_spend=may_spend)
                task.save(update_fields=["draft"])
        drafts = JobQuerySet[Draft](Draft).filter(pk__in=[task.draft_id for task in tasks])
        cap = draft_costs.spent_microdollars(benchmark) + (budget or draft_costs.DEFAULT_BUDGET_MICRODOLLARS)
        drafts.update(may_spend=may_spend, cap_microdollars=cap)
        leases.requeue(drafts.filter(state=JobState.PAUSED))
        lanes.wake("quick")
    return drafts


def run_draft(draft: Draft) -> RecordResult:
    task = draft.task
    spec = _checked(task, pinned.statement, Spec.Origin.PAGE) if (pinned := task.pinned()) else _drafted(draft)

    if task.benchmark.source.has_private_settings and spec.state == "clean":
        # It will never be public, so nobody need read it first.
        spec.approved_at = timezone.now()

    def record() -> None:
        spec.save()
        task.save(update_fields=["pull_request"])
        # A person may have written one meanwhile.
        Task.objects.filter(pk=draft.task_id, spec=None).update(spec=spec)

    return record


def _drafted(draft: Draft) -> Spec:
    task, commit, source = draft.task, draft.task.commit, draft.task.benchmark.source
    number = commit.pull_number if source.parsed_settings.unit == "pull_requests" else None
    linked = linked_issues.fetch_linked_texts(api.client_for_source(source), commit.sha, commit.message, number)
    if source.is_private and linked.wait:
        until = timezone.now() + timedelta(seconds=linked.wait)
        notice(said := f"{linked.problem} Drafting goes on at {until:%H:%M} UTC.")
        raise Postponed(said, until)
    task.pull_request = linked.pull_number or commit.pull_number
    caveats = [f"Drafted without looking for a linked issue. {linked.problem}"] if linked.problem else []
    try:
        spec = _from_model(draft, linked) or _from_upstream(task, linked.issue)
    except draft_costs.OperatorBudgetSpent:
        spec = _from_upstream(task, linked.issue)
        caveats.append("Drafted without a model, since the site's budget for drafting is spent for this month.")
    spec.caveat = " ".join(caveats)
    return spec


def _from_model(draft: Draft, linked: linked_issues.LinkedTexts) -> Spec | None:
    """Returns a model's draft, or None if there is no key that may pay for one."""
    task, source = draft.task, draft.task.benchmark.source
    drafter = drafters.drafter_for(source)
    if not drafter or (drafter.uses_workspace_key and not draft.may_spend):
        return None
    diff = upstream.diff(source, task.commit)
    text = drafter.draft(task.commit.message, diff, linked, draft_costs.reserve(draft, drafter))
    spec = _checked(task, text[:MAX_SPEC_CHARACTERS], Spec.Origin.MODEL)
    spec.drafted_by = f"{drafter.provider}:{drafter.model}"
    return spec


def _from_upstream(task: Task, issue: str) -> Spec:
    """The issue's text, unless only the commit's message can be approved as it is."""
    texts = {Spec.Origin.ISSUE: issue} if issue else {}
    texts[Spec.Origin.COMMIT_MESSAGE] = task.commit.message
    drafts = [_checked(task, statement_text.strip_references(text), origin) for origin, text in texts.items()]
    return next((spec for spec in drafts if spec.state == "clean"), drafts[0])


def edit_spec(member: Member, task: Task, text: str) -> Spec:
    """Replaces the spec, which withdraws its approval. Refuses if that is no longer the one in `task`."""
    member.require(Role.OWNER, task.benchmark.workspace_id)
    text = statement_text.normalize_whitespace(sanitize(text))
    if not text:
        raise Refusal(Code.EMPTY_SPEC, "The spec is empty.", "Describe the behaviour that the change should bring.")
    if len(text) > MAX_SPEC_CHARACTERS:
        raise Refusal(Code.SPEC_TOO_LONG, f"The spec is over {MAX_SPEC_CHARACTERS:,} characters.", "Shorten it.")
    spec = _checked(task, text, Spec.Origin.EDITED)
    if same := Spec.objects.filter(pk__in=Task.objects.filter(pk=task.pk).values("spec"), text=spec.text).first():
        task.spec = same
        return same
    with transaction.atomic():
        spec.created_by = member.user
        spec.save()
        if not Task.objects.filter(pk=task.pk, spec=task.spec).update(spec=spec):
            raise Refusal(Code.SPEC_CHANGED, "Someone changed this spec meanwhile.", "Read it again, then edit it.")
    task.spec = spec
    return spec


def approve_specs(member: Member, benchmark: Benchmark, tasks: Sequence[Task] | None = None) -> int:
    """Approves those tasks' specs, all or none; or, with no tasks given, every one that awaits approval."""
    member.require(Role.OWNER, benchmark.workspace_id)
    for task in tasks or ():
        _require_clean(task)
    ours = Task.objects.in_window(benchmark)
    chosen = (
        states.in_spec_group(ours, "clean") if tasks is None else ours.filter(spec__in=[task.spec_id for task in tasks])
    )
    waiting = Spec.objects.filter(pk__in=chosen.values("spec"), leaks=[], is_thin=False, approved_at=None)
    return waiting.update(approved_at=Now())


def tasks_with_specs(benchmark: Benchmark, spec_ids: Collection[int]) -> list[Task]:
    """The tasks of those specs, so that only a text that was read can be approved."""
    tasks = list(Task.objects.in_window(benchmark).filter(spec__in=spec_ids))
    if len(tasks) < len(set(spec_ids)):
        raise Refusal(
            Code.SPEC_CHANGED, "Someone changed one of those specs meanwhile.", "Read it, and choose it again."
        )
    return tasks


def _require_clean(task: Task) -> None:
    edit = NextStep("Replace it.", f"fullbench spec {task.benchmark} {task} --file FILE")
    if not task.spec:
        raise Refusal(
            Code.NO_SPEC, f"{task} has no spec yet.", NextStep("Draft one.", f"fullbench draft {task.benchmark}")
        )
    if task.spec.leaks:
        raise Refusal(Code.SPEC_LEAKS, f"The spec of {task} {task.spec.leaks[0]['message']}.", edit)
    if task.spec.is_thin:
        raise Refusal(Code.SPEC_TOO_THIN, f"The spec of {task} says too little to act on.", edit)


def _checked(task: Task, text: str, origin: Spec.Origin) -> Spec:
    source, commit = task.benchmark.source, task.commit
    with upstream.open_commit(source, commit) as (_, project):
        notes = source.recipe_for_commit(commit).interface(project, commit.code_files, commit.test_files)
        notes = [sanitize(note) for note in notes]
        text = text if origin == Spec.Origin.PAGE else statement_text.add_interface_notes(text, notes)
        secrets = leaks.Solution(
            commit.sha,
            source.repository,
            commit.subject,
            project.before,
            project.after,
            commit.code_files,
            commit.test_files,
            task.pull_request,
        )
        found = leaks.find_leaks(text, secrets, allowed_lines=statement_text.interface_note_lines(notes))
    return Spec(
        task=task,
        text=text,
        origin=origin,
        leaks=[leak.as_json() for leak in found],
        is_thin=statement_text.is_thin(text),
    )
