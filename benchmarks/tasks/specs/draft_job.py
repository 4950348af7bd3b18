"""The job that drafts a task's spec, or finishes a model's draft by tracing the deciding tests to it.

A draft comes from the definition that a fork or an import pinned, a model, the linked issue or the commit message.
"""

from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from benchmarks.tasks import upstream
from benchmarks.tasks.models import Draft, Spec, SpecState, Task
from benchmarks.tasks.specs import draft_costs, drafters, finishing, statement_text, tracing
from benchmarks.tasks.specs.drafters import Drafter, ModelChoice
from benchmarks.tasks.specs.spec_builder import build_spec
from fullbench.jobs.kinds import Postponed, RecordResult
from fullbench.util.notices import notice
from mining.forges import api
from mining.forges.linked_issues import LinkedTexts, fetch_linked_texts
from mining.source_settings import TaskUnit

# Sends instructions and data to a model, with the commit's diff, and returns its answer.
_Ask = Callable[[str, dict[str, object]], str]

_BUDGET_SPENT = "the site's budget for drafting is spent for this month"


def run_draft(draft: Draft) -> RecordResult:
    """Drafts or traces a task's spec, and returns the function that saves it.

    A task that a fork or an import pinned gets its pinned statement. If a person wrote a spec meanwhile, the task keeps
    that person's spec.
    """
    task = draft.task
    if pinned := task.pinned_definition():
        spec = build_spec(task, pinned.statement, Spec.Origin.PAGE)
    elif draft.is_trace and draft.replaces:
        spec = _trace_spec(draft, draft.replaces)
    else:
        spec = _write_spec(draft)
    finishing.approve_if_unread(spec)

    def record() -> None:
        if draft.is_trace and draft.replaces and spec.text.startswith(draft.replaces.text) and not spec.leaks:
            spec.approved_at = Spec.objects.get(pk=draft.replaces.pk).approved_at
        spec.save()
        task.save(update_fields=["pull_request"])
        # A person may have written a spec meanwhile, which stays.
        Task.objects.filter(pk=draft.task_id, spec=draft.replaces).update(spec=spec)
        finishing.finish_and_grade(task.pk)

    return record


def _write_spec(draft: Draft) -> Spec:
    """Returns a provisional spec, which a model drafts if a provider key is available and may be used to pay.

    Otherwise the spec is made from the linked issue or the commit message.
    """
    task = draft.task
    linked = _fetch_linked_texts(task)
    task.pull_request = linked.pull_number or task.commit.pull_number
    caveats = []
    if linked.problem:
        caveats.append(f"Drafted without looking for a linked issue. {linked.problem}")
    spec = None
    if drafter := _drafter_of(draft):
        texts = drafters.texts_to_send(message=task.commit.message, pull_request=linked.pull, issue=linked.issue)
        try:
            spec = _spec_from_model(task, drafter, _asker(draft, drafter)(drafters.INSTRUCTIONS, texts))
        except draft_costs.OperatorBudgetSpent:
            caveats.append(f"Drafted without a model, since {_BUDGET_SPENT}.")
    spec = spec or _spec_from_upstream(task, linked.issue)
    spec.caveat = " ".join(caveats)
    spec.is_provisional = True
    return spec


def _trace_spec(draft: Draft, provisional: Spec) -> Spec:
    """Returns a model's draft with the trace of its tests.

    If some test is asked for by no sentence, the model drafts again, unless a person has approved the text. A draft
    that leaks or is thin is not taken. If no trace can be had, every test goes on deciding, and a caveat says why.
    """
    task = draft.task
    evidence = task.evidence()
    drafter = _drafter_of(draft)
    spec = Spec(task=task, origin=Spec.Origin.MODEL, drafted_by=provisional.drafted_by, caveat=provisional.caveat)
    spec.text, spec.leaks, spec.is_thin = provisional.text, provisional.leaks, provisional.is_thin
    if not (evidence and task.validation and drafter):
        return spec
    ask = _asker(draft, drafter)
    tests = task.validation.blueprint().fail_to_pass
    spec.text = statement_text.add_demanded_notes(spec.text, evidence)
    try:
        spec.trace = tracing.trace_tests(ask, spec.text, tests)
        for _ in range(0 if provisional.approved_at else draft_costs.MAX_REDRAFTS):
            gaps = [test for test, sentence in spec.trace.items() if not sentence]
            if not gaps:
                break
            texts = drafters.texts_to_send(message=task.commit.message, earlier_draft=spec.text, tests="\n".join(gaps))
            redraft = _spec_from_model(task, drafter, ask(drafters.INSTRUCTIONS, texts))
            if redraft.state == SpecState.CLEAN:
                redraft.text = statement_text.add_demanded_notes(redraft.text, evidence)
                redraft.trace = tracing.trace_tests(ask, redraft.text, tests)
                redraft.caveat = spec.caveat
                spec = redraft
    except tracing.TraceUnusable as problem:
        spec.caveat = f"{spec.caveat} {problem}".strip()
    except draft_costs.OperatorBudgetSpent:
        spec.caveat = f"{spec.caveat} Tracing the tests was cut short, since {_BUDGET_SPENT}.".strip()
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


def _drafter_of(draft: Draft) -> Drafter | None:
    """Returns a job's model, or None if it has none, or if nobody has agreed to spend on the workspace's key."""
    choice = ModelChoice.model_validate(draft.model_choice) if draft.model_choice else None
    drafter = drafters.drafter_for(draft.task.benchmark.source, choice)
    return drafter if drafter and (draft.may_spend or not drafter.uses_workspace_key) else None


def _asker(draft: Draft, drafter: Drafter) -> _Ask:
    """Returns a function that asks the model about the job's commit, and adds each request's cost to the job."""
    diff = upstream.diff(draft.task.benchmark.source, draft.task.commit)
    return lambda instructions, data: drafter.ask(instructions, data, diff, draft_costs.reserve(draft, drafter))


def _spec_from_model(task: Task, drafter: Drafter, answer: str) -> Spec:
    spec = build_spec(task, answer[: statement_text.MAX_SPEC_CHARACTERS], Spec.Origin.MODEL)
    spec.drafted_by = drafter.label
    return spec


def _spec_from_upstream(task: Task, issue: str) -> Spec:
    """Returns a spec made from the text of the task's linked issue or from its commit message.

    The commit message is used if there is no issue, or if it gives a clean spec and the issue does not.
    """
    texts = {Spec.Origin.ISSUE: issue} if issue else {}
    texts[Spec.Origin.COMMIT_MESSAGE] = task.commit.message
    specs = [build_spec(task, statement_text.strip_references(text), origin) for origin, text in texts.items()]
    return next((spec for spec in specs if spec.state == SpecState.CLEAN), specs[0])
