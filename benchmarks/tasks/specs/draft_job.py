"""The job that writes a task's first spec.

The text comes from the definition that a fork or an import pinned, a model, the linked issue or the commit message.
"""

from datetime import timedelta

from django.utils import timezone

from benchmarks.tasks import upstream
from benchmarks.tasks.models import Draft, Spec, SpecState, Task
from benchmarks.tasks.specs import draft_costs, drafters, statement_text
from benchmarks.tasks.specs.spec_builder import build_spec
from fullbench.jobs.kinds import Postponed, RecordResult
from fullbench.util.notices import notice
from mining.forges import api
from mining.forges.linked_issues import LinkedTexts, fetch_linked_texts
from mining.source_settings import TaskUnit


def run_draft(draft: Draft) -> RecordResult:
    """Drafts a task's spec, and returns the function that saves it.

    A task that a fork or an import pinned gets its pinned statement. A clean spec is approved at once if the benchmark
    is private and its source has settings. If a person wrote a spec meanwhile, the task keeps that person's spec.
    """
    task = draft.task
    pinned = task.pinned_definition()
    spec = build_spec(task, pinned.statement, Spec.Origin.PAGE) if pinned else _write_spec(draft)
    if task.benchmark.source.has_private_settings and spec.state == SpecState.CLEAN:
        # It will never be public, so nobody needs to read it first.
        spec.approved_at = timezone.now()

    def record() -> None:
        spec.save()
        task.save(update_fields=["pull_request"])
        # A person may have written a spec meanwhile, which stays.
        Task.objects.filter(pk=draft.task_id, spec=None).update(spec=spec)

    return record


def _write_spec(draft: Draft) -> Spec:
    """Returns a task's first spec, which a model drafts if a provider key is available and may be used to pay.

    Otherwise the spec is made from the linked issue or the commit message.
    """
    task = draft.task
    linked = _fetch_linked_texts(task)
    task.pull_request = linked.pull_number or task.commit.pull_number
    caveats = []
    if linked.problem:
        caveats.append(f"Drafted without looking for a linked issue. {linked.problem}")
    try:
        spec = _spec_from_model(draft, linked)
    except draft_costs.OperatorBudgetSpent:
        spec = None
        caveats.append("Drafted without a model, since the site's budget for drafting is spent for this month.")
    spec = spec or _spec_from_upstream(task, linked.issue)
    spec.caveat = " ".join(caveats)
    return spec


def _fetch_linked_texts(task: Task) -> LinkedTexts:
    """Fetches from the forge the texts of the pull request and the issue that are linked to a task's commit.

    If the forge's rate limit is reached and the benchmark is private, it raises Postponed so that the job waits.
    """
    source = task.benchmark.source
    commit = task.commit
    pull_number = commit.pull_number if source.parsed_settings.unit == TaskUnit.PULL_REQUESTS else None
    linked = fetch_linked_texts(api.client_for_source(source), commit.sha, commit.message, pull_number)
    if task.benchmark.is_private and linked.wait:
        until = timezone.now() + timedelta(seconds=linked.wait)
        message = f"{linked.problem} Drafting goes on at {until:%H:%M} UTC."
        notice(message)
        raise Postponed(message, until)
    return linked


def _spec_from_model(draft: Draft, linked: LinkedTexts) -> Spec | None:
    """Has a model draft a task's spec, adds the request's cost to the draft job, and returns the unsaved Spec.

    Returns None if the source's code is private, if there is no provider key, or if the key is the workspace's and
    nobody has agreed to spend on it.
    """
    task = draft.task
    source = task.benchmark.source
    drafter = drafters.drafter_for(source)
    if not drafter or (drafter.uses_workspace_key and not draft.may_spend):
        return None
    diff = upstream.diff(source, task.commit)
    record_cost = draft_costs.reserve(draft, drafter)
    text = drafter.draft(task.commit.message, diff, linked, record_cost)
    spec = build_spec(task, text[: statement_text.MAX_SPEC_CHARACTERS], Spec.Origin.MODEL)
    spec.drafted_by = f"{drafter.provider}:{drafter.model}"
    return spec


def _spec_from_upstream(task: Task, issue: str) -> Spec:
    """Returns a spec made from the text of the task's linked issue or from its commit message.

    The commit message is used if there is no issue, or if it gives a clean spec and the issue does not.
    """
    texts = {Spec.Origin.ISSUE: issue} if issue else {}
    texts[Spec.Origin.COMMIT_MESSAGE] = task.commit.message
    specs = [build_spec(task, statement_text.strip_references(text), origin) for origin, text in texts.items()]
    return next((spec for spec in specs if spec.state == SpecState.CLEAN), specs[0])
