"""Actions on specs, and the drafting job."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.tasks import drafting, drafting_costs, leaks, pinning, states, upstream, wording
from benchmarks.tasks.models import Draft, Spec, Task
from fullbench.error_codes import Code
from fullbench.jobs import lanes, leases
from fullbench.jobs.kinds import Postponed, Record
from fullbench.jobs.models import JobQuerySet, State
from fullbench.notices import notice
from fullbench.refusal import NextStep, Refusal
from fullbench.text import clean
from fullbench.workspaces.models import Member, Role
from mining import forge_apis, forges

MOST_CHARACTERS = 50_000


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
        pinning.require_mined(benchmark)
        pinning.undo_edits(benchmark)
        may_spend = False
    # A key that is stored later was in nobody's reckoning.
    may_spend &= bool((drafter := drafting.drafter_for(benchmark.source)) and drafter.is_workspaces)
    with transaction.atomic():
        benchmark.lock()
        undrafted = Task.objects.make_missing(benchmark).filter(spec=None, exclusion="")
        if among is None:
            tasks = list(states.in_spec_group(undrafted, "none"))
        else:
            tasks = list(undrafted.filter(pk__in=[task.pk for task in among]))
        for task in tasks:
            if not task.draft or task.draft.state == State.FAILED:
                task.draft = task.drafts.create(may_spend=may_spend)
                task.save(update_fields=["draft"])
        drafts = JobQuerySet[Draft](Draft).filter(pk__in=[task.draft_id for task in tasks])
        cap = drafting_costs.spent(benchmark) + (budget or drafting_costs.DEFAULT_BUDGET_MICRODOLLARS)
        drafts.update(may_spend=may_spend, cap_microdollars=cap)
        leases.requeue(drafts.filter(state=State.PAUSED))
        lanes.wake("quick")
    return drafts


def work(draft: Draft) -> Record:
    task = draft.task
    spec = _checked(task, pinned.statement, Spec.Origin.PAGE) if (pinned := task.pinned()) else _drafted(draft)

    if task.benchmark.source.is_tuned and spec.state == "clean":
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
    number = commit.pull_number if source.tuning.unit == "pull_requests" else None
    linked = forges.linked(forge_apis.of(source), commit.sha, commit.message, number)
    if source.is_private and linked.wait:
        until = timezone.now() + timedelta(seconds=linked.wait)
        notice(said := f"{linked.problem} Drafting goes on at {until:%H:%M} UTC.")
        raise Postponed(said, until)
    task.pull_request = linked.pull_number or commit.pull_number
    caveats = [f"Drafted without looking for a linked issue. {linked.problem}"] if linked.problem else []
    try:
        spec = _from_model(draft, linked) or _from_upstream(task, linked.issue)
    except drafting_costs.OperatorBudgetSpent:
        spec = _from_upstream(task, linked.issue)
        caveats.append("Drafted without a model, since the site's budget for drafting is spent for this month.")
    spec.caveat = " ".join(caveats)
    return spec


def _from_model(draft: Draft, linked: forges.Linked) -> Spec | None:
    """Returns a model's draft, or None if there is no key that may pay for one."""
    task, source = draft.task, draft.task.benchmark.source
    drafter = drafting.drafter_for(source)
    if not drafter or (drafter.is_workspaces and not draft.may_spend):
        return None
    diff = upstream.diff(source, task.commit)
    text = drafter.draft(task.commit.message, diff, linked, drafting_costs.reserve(draft, drafter))
    spec = _checked(task, text[:MOST_CHARACTERS], Spec.Origin.MODEL)
    spec.drafted_by = f"{drafter.provider}:{drafter.model}"
    return spec


def _from_upstream(task: Task, issue: str) -> Spec:
    """The issue's text, unless only the commit's message can be approved as it is."""
    texts = {Spec.Origin.ISSUE: issue} if issue else {}
    texts[Spec.Origin.COMMIT_MESSAGE] = task.commit.message
    drafts = [_checked(task, wording.from_message(text), origin) for origin, text in texts.items()]
    return next((spec for spec in drafts if spec.state == "clean"), drafts[0])


def edit_spec(member: Member, task: Task, text: str) -> Spec:
    """Replaces the spec, which withdraws its approval. Refuses if that is no longer the one in `task`."""
    member.require(Role.OWNER, task.benchmark.workspace_id)
    text = wording.tidy(clean(text))
    if not text:
        raise Refusal(Code.EMPTY_SPEC, "The spec is empty.", "Describe the behaviour that the change should bring.")
    if len(text) > MOST_CHARACTERS:
        raise Refusal(Code.SPEC_TOO_LONG, f"The spec is over {MOST_CHARACTERS:,} characters.", "Shorten it.")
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
    ours = Task.objects.of(benchmark)
    chosen = (
        states.in_spec_group(ours, "clean") if tasks is None else ours.filter(spec__in=[task.spec_id for task in tasks])
    )
    waiting = Spec.objects.filter(pk__in=chosen.values("spec"), leaks=[], is_thin=False, approved_at=None)
    return waiting.update(approved_at=Now())


def holding(benchmark: Benchmark, spec_ids: Collection[int]) -> list[Task]:
    """The tasks of those specs, so that only a text that was read can be approved."""
    tasks = list(Task.objects.of(benchmark).filter(spec__in=spec_ids))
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
    with upstream.reading(source, commit) as (_, project):
        notes = source.rules_for(commit).interface(project, commit.code_files, commit.test_files)
        notes = [clean(note) for note in notes]
        text = text if origin == Spec.Origin.PAGE else wording.with_notes(text, notes)
        secrets = leaks.Secrets(
            commit.sha,
            source.repository,
            commit.subject,
            project.before,
            project.after,
            commit.code_files,
            commit.test_files,
            task.pull_request,
        )
        found = leaks.find(text, secrets, allowed_lines=wording.note_lines(notes))
    return Spec(
        task=task, text=text, origin=origin, leaks=[leak.as_json() for leak in found], is_thin=wording.is_thin(text)
    )
