"""The actions that draft, edit and approve specs."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db import transaction
from django.db.models.functions import Now

from benchmarks import credentials
from benchmarks.models import Benchmark
from benchmarks.tasks import fork_pins, states
from benchmarks.tasks.models import Draft, Spec, SpecState, Task
from benchmarks.tasks.specs import draft_costs, finishing, statement_text
from benchmarks.tasks.specs.draft_requests import MISSING_SPECS, DraftRequest
from benchmarks.tasks.specs.spec_builder import build_spec
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs import lanes, leases
from fullbench.jobs.kinds import Lane
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.util.text import sanitize
from fullbench.workspaces.models import Member, Role

_OPEN_STATES = (JobState.QUEUED, JobState.RUNNING, JobState.PAUSED)


def draft_specs(
    member: Member,
    benchmark: Benchmark,
    request: DraftRequest = MISSING_SPECS,
    may_spend: bool = False,
    budget: int | None = None,
) -> JobQuerySet[Draft]:
    """Queues a drafting job for each task that the request covers, and returns the jobs to wait for.

    Paused drafting jobs are resumed. In a fork, edits to specs and exclusions are undone first, and the tasks get the
    specs of the forked page. `may_spend` says that a person has agreed to pay for drafting with the workspace's
    provider key, up to `budget` more microdollars, and to send the code to the model that the request names.
    """
    member.require(Role.OWNER, benchmark.workspace_id)
    if not benchmark.can.draft_specs:
        fork_pins.require_pins_mined(benchmark)
        fork_pins.reset_to_pins(benchmark)
    drafter = request.drafter(benchmark)
    if not (drafter and drafter.uses_workspace_key):
        # Nobody has confirmed the cost on a key that is stored after this.
        may_spend = False
    terms: dict[str, Any] = {"may_spend": may_spend, "model_choice": None, "key_variable": "", "key_is_stored": True}
    if drafter and request.model and may_spend:
        terms["model_choice"] = request.model.as_json()
        terms["key_variable"] = drafter.provider.key_variable
        terms["key_is_stored"] = credentials.is_stored(benchmark.workspace, drafter.provider)
    with transaction.atomic():
        benchmark.lock()
        tasks = list(Task.objects.create_missing(benchmark).filter(commit__in=request.commits(benchmark).values("pk")))
        for task in tasks:
            is_trace = bool(task.spec and drafter and task.spec.drafted_by == drafter.label and not request.again)
            job = task.draft
            if not (job and job.state in _OPEN_STATES and (job.replaces_id, job.is_trace) == (task.spec_id, is_trace)):
                JobQuerySet[Draft](Draft).filter(task=task).cancel()
                task.draft = task.drafts.create(replaces=task.spec, is_trace=is_trace, **terms)
                task.save(update_fields=["draft"])
        drafts = JobQuerySet[Draft](Draft).filter(pk__in=[task.draft_id for task in tasks])
        cap = draft_costs.spent_microdollars(benchmark) + (budget or draft_costs.DEFAULT_BUDGET_MICRODOLLARS)
        drafts.update(cap_microdollars=cap, **terms)
        leases.requeue(drafts.filter(state=JobState.PAUSED))
        lanes.wake(Lane.QUICK)
    return drafts


def waiting_traces(benchmark: Benchmark) -> JobQuerySet[Draft]:
    """Returns the jobs that are to trace a benchmark's drafts, and that this process has the keys for."""
    jobs = JobQuerySet[Draft](Draft)
    waiting = jobs.filter(credentials.keys_available_here(), task__benchmark=benchmark, is_trace=True).unfinished()
    return jobs.filter(pk__in=list(waiting.values_list("pk", flat=True)))


def edit_spec(member: Member, task: Task, text: str) -> Spec:
    """Replaces a task's spec with a new, unapproved Spec that is made from `text` and checked for leaks, and returns
    it.

    If the text is unchanged, the current spec is returned and keeps its approval. Refuses a text that is empty or too
    long, and refuses if someone has replaced `task.spec` meanwhile.
    """
    member.require(Role.OWNER, task.benchmark.workspace_id)
    text = statement_text.normalize_whitespace(sanitize(text))
    if not text:
        raise Refusal(Code.EMPTY_SPEC, "The spec is empty.", "Describe the behaviour that the change should bring.")
    if len(text) > statement_text.MAX_SPEC_CHARACTERS:
        message = f"The spec is over {statement_text.MAX_SPEC_CHARACTERS:,} characters."
        raise Refusal(Code.SPEC_TOO_LONG, message, "Shorten it.")
    spec = build_spec(task, text, Spec.Origin.EDITED)
    task_row = Task.objects.filter(pk=task.pk)
    if unchanged := Spec.objects.filter(pk__in=task_row.values("spec"), text=spec.text).first():
        task.spec = unchanged
        return unchanged
    with transaction.atomic():
        spec.created_by = member.user
        spec.save()
        if not task_row.filter(spec=task.spec).update(spec=spec):
            raise Refusal(Code.SPEC_CHANGED, "Someone changed this spec meanwhile.", "Read it again, then edit it.")
        finishing.finish_and_grade(task.pk)
    task.refresh_from_db(fields=["grade"])
    task.spec = spec
    return spec


def approve_specs(member: Member, benchmark: Benchmark, tasks: Sequence[Task] | None = None) -> int:
    """Approves the specs of the given tasks, and returns how many specs it approved.

    If one of them cannot be approved, it refuses and approves none. With no `tasks`, it approves every clean spec that
    awaits approval.
    """
    member.require(Role.OWNER, benchmark.workspace_id)
    in_window = Task.objects.in_window(benchmark)
    if tasks is None:
        chosen = states.in_spec_group(in_window, SpecState.CLEAN)
    else:
        for task in tasks:
            _require_approvable(task)
        chosen = in_window.filter(spec__in=[task.spec_id for task in tasks])
    specs = Spec.objects.filter(pk__in=chosen.values("spec"), leaks=[], is_thin=False, approved_at=None)
    return specs.update(approved_at=Now())


def tasks_with_specs(benchmark: Benchmark, spec_ids: Collection[int]) -> list[Task]:
    """Returns the tasks whose current specs have these ids.

    Refuses if one of the specs has been replaced meanwhile, so that nobody approves a text that they have not read.
    """
    tasks = list(Task.objects.in_window(benchmark).filter(spec__in=spec_ids))
    if len(tasks) < len(set(spec_ids)):
        message = "Someone changed one of those specs meanwhile."
        raise Refusal(Code.SPEC_CHANGED, message, "Read it, and choose it again.")
    return tasks


def _require_approvable(task: Task) -> None:
    if not task.spec:
        draft = NextStep("Draft one.", f"fullbench draft {task.benchmark}")
        raise Refusal(Code.NO_SPEC, f"{task} has no spec yet.", draft)
    edit = NextStep("Replace it.", f"fullbench spec {task.benchmark} {task} --file FILE")
    if task.spec.leaks:
        raise Refusal(Code.SPEC_LEAKS, f"The spec of {task} {task.spec.leaks[0]['message']}.", edit)
    if task.spec.is_thin:
        raise Refusal(Code.SPEC_TOO_THIN, f"The spec of {task} says too little to act on.", edit)
