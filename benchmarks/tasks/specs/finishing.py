"""Finishes a draft once its task's deciding tests are known, and keeps the task's grade up to date."""

from django.db import transaction
from django.utils import timezone

from benchmarks.tasks.evidence import Evidence
from benchmarks.tasks.models import Spec, SpecState, Task
from benchmarks.tasks.specs import statement_text
from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane


@transaction.atomic
def finish_and_grade(task_id: int) -> None:
    """Finishes a task's draft if that can be done now, and then grades the task.

    Call it after each change to the task's spec or evidence. Drafting and validation may end in either order, and the
    lock makes sure that the later one sees both.
    """
    task = Task.objects.select_for_update().get(pk=task_id)
    evidence = task.evidence()
    if evidence and task.spec and task.spec.is_provisional:
        if task.spec.origin == Spec.Origin.MODEL:
            _queue_trace(task)
        elif not task.spec.leaks:
            task.spec = _finished_from_tests(task.spec, evidence)
    assessment = task.assessment()
    task.grade = assessment.grade if assessment else ""
    task.save(update_fields=["spec", "draft", "grade"])


def approve_if_unread(spec: Spec) -> None:
    """Approves a clean spec that will never be public, and so needs no reader, unless a model wrote it.

    A model may have followed an instruction in the commit, so a person approves its text.
    """
    is_private = spec.task.benchmark.source.has_private_settings
    if is_private and spec.state == SpecState.CLEAN and spec.origin != Spec.Origin.MODEL:
        spec.approved_at = timezone.now()


def _finished_from_tests(draft: Spec, evidence: Evidence) -> Spec:
    """Saves and returns a spec that adds what the tests check to a draft.

    It keeps the draft's approval, since what is added comes from the repository itself and has passed the leak check.
    """
    text = statement_text.finish(draft.text, evidence)
    if len(text) > statement_text.MAX_SPEC_CHARACTERS:
        text = draft.text
    spec = Spec(
        task=draft.task,
        text=text,
        origin=draft.origin,
        caveat=draft.caveat,
        is_thin=draft.is_thin and not any(each.example or each.description for each in evidence.behaviours),
        approved_at=draft.approved_at,
    )
    approve_if_unread(spec)
    spec.save()
    return spec


def _queue_trace(task: Task) -> None:
    """Queues the job that traces a model's draft, under the consent and the budget of the job that drafted it."""
    drafting = task.draft
    if not drafting or drafting.is_trace or drafting.replaces_id == task.spec_id:
        return
    terms = ("may_spend", "cap_microdollars", "model_choice", "key_variable", "key_is_stored")
    task.draft = task.drafts.create(
        replaces=task.spec, is_trace=True, **{name: getattr(drafting, name) for name in terms}
    )
    lanes.wake(Lane.QUICK)
