"""The attempt job: the agent has its go, and what it left is graded."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from django.db import Error, connection
from django.db.models.functions import Now

from benchmarks.runs import budgets, controls, keeping, keys, scripted
from benchmarks.runs.entrants import PROMPT
from benchmarks.runs.models import Attempt, Try
from benchmarks.runs.setups import AgentFacts
from benchmarks.tasks import grading, objects
from benchmarks.tasks.definitions import Definition
from benchmarks.tasks.grading import Verdict
from fullbench import storage
from fullbench.jobs.kinds import Record
from fullbench.jobs.models import State
from fullbench.refusal import Fault, Refusal
from fullbench.text import tail
from sandboxes import agents, backends, egress, images
from sandboxes.agents import AgentRun
from sandboxes.clients import CLIENTS
from sandboxes.gateway.metering import Prices
from sandboxes.gateway.providers import PROVIDERS, origin_of
from sandboxes.gateway.session import Route, Session, Traffic
from sandboxes.scripted import provider as scripted_provider
from sandboxes.workbench import Workbench


class ProviderFault(Fault):
    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class KeyRejected(Refusal):
    """A Refusal, since trying again would not help."""


def work(attempt: Attempt) -> Record:
    revision = attempt.task.revision
    definition = revision.definition()
    with objects.workbench(definition.blueprint, revision.packs) as bench:
        # If the agent finished and only the grading was lost, it gets no second go and no second bill.
        if go := attempt.tries.filter(loss="").exclude(patch="").first():
            verdict = grading.grade(bench, definition.blueprint, storage.get(go.patch))
        else:
            go, run = _have_a_go(attempt, bench, definition)
            verdict = grading.grade_left(bench, definition.blueprint, run)
    return lambda: _record(attempt, go, verdict)


def give_up(attempt: Attempt) -> None:
    last = attempt.tries.filter(epoch=attempt.epoch).first()
    attempt.outcome = "provider_error" if last and last.loss == "provider_error" else "infra_error"
    attempt.save(update_fields=["outcome"])
    if last and last.traffic and Traffic.model_validate(last.traffic).key_is_bad:
        # The rest would fare no better. Resuming the run gives them their turn.
        waiting = attempt.entrant.attempts.filter(state=State.QUEUED)
        waiting.update(state=State.FAILED, outcome=attempt.outcome, error=attempt.error, finished_at=Now())


def _record(attempt: Attempt, go: Try, verdict: Verdict) -> None:
    shown = verdict.model_copy(update={"failed_tests": verdict.failed_tests[:200], "log": tail(verdict.log, 4000)})
    attempt.outcome, attempt.verdict, attempt.graded = verdict.outcome, shown.as_json(), go
    attempt.save(update_fields=["outcome", "verdict", "graded"])


def _have_a_go(attempt: Attempt, bench: Workbench, definition: Definition) -> tuple[Try, AgentRun]:
    facts, attestation, backend = attempt.entrant.setup.facts, egress.require_closed(), backends.chosen()
    allowance = budgets.allowance(attempt)
    go = attempt.tries.create(
        epoch=attempt.epoch,
        backend=backend.name,
        image_digest=backend.image_digest(images.IMAGES[bench.harness.environment.image]),
        attestation=attestation.as_json(),
        loss="interrupted",
    )
    try:
        if facts.agent:
            with _route(attempt, facts.agent, bench, definition, allowance) as route:
                run = _run_agent(go, facts.agent, bench, definition, Session(route, partial(_save_spending, go)))
        else:
            run, go.microdollars = controls.run_control(bench, definition.blueprint, facts.name), 0
            _keep(go, run, [])
        if go.stopped == "spending" and allowance != facts.limit_microdollars:
            # The budget cut it short, which is no measure of the agent.
            go.loss = "budget"
            budgets.pause(attempt.entrant.run)
        go.loss = ""
    except (ProviderFault, KeyRejected):
        go.loss, go.stopped = "provider_error", ""
        raise
    except Fault:
        go.loss = "infra_error"
        raise
    finally:
        go.save()
        budgets.release(attempt)
    return go, run


@contextmanager
def _route(
    attempt: Attempt, agent: AgentFacts, bench: Workbench, definition: Definition, allowance: int | None
) -> Iterator[Route]:
    provider, prices = PROVIDERS[agent.provider], Prices.model_validate(attempt.entrant.prices)
    if agent.route != "scripted":
        origin = origin_of(provider)
        if (origin == provider.origin) != (agent.route == "official"):
            raise Refusal("setup_changed", f"This worker reaches {provider.title} by another route than the run's.")
        yield Route(provider, origin, keys.key_in(attempt.entrant.key_variable), agent.model, prices, allowance)
        return
    refs = sorted(attempt.task.version.tasks.values_list("ref", flat=True))
    rank = (refs.index(attempt.task.ref) + 0.5) / len(refs)
    name = f"{attempt.task.ref} {attempt.arm} {attempt.repetition}"
    script = scripted.commands(agent.model, rank, name, grading.reference_patch(bench, definition.blueprint))
    with scripted_provider.serving(script) as stand_in:
        yield Route(provider, stand_in.origin, stand_in.key, agent.model, prices, allowance)


def _run_agent(go: Try, agent: AgentFacts, bench: Workbench, definition: Definition, session: Session) -> AgentRun:
    client, prompt = CLIENTS[agent.client], PROMPT.format(statement=definition.statement)
    if client.version != agent.client_version:
        raise Refusal("setup_changed", f"This worker has {client.title} {client.version}, not {agent.client_version}.")
    try:
        run = agents.run_agent(bench, client, session, agent.effort, prompt, go.attempt.task.version.agent_seconds)
    finally:
        go.traffic, go.microdollars = session.traffic.as_json(), session.microdollars
    _keep(go, run, [session.token, session.route.key])
    traffic = session.traffic
    if traffic.key_is_bad:
        variable = go.attempt.entrant.key_variable
        raise KeyRejected("key_rejected", f"{session.route.provider.title} rejected the key in {variable}.")
    # Every client exits with 1 on any error, so only the gateway can tell whose fault it was.
    if not traffic.requests:
        raise Fault(f"{client.title} never reached the model. {tail(run.client.log, 1000)}")
    if not traffic.answered or (traffic.ended_in_condition and not run.client.ok):
        raise ProviderFault(traffic.last_error or "The provider never answered.", traffic.retry_after)
    return run


def _save_spending(go: Try, session: Session) -> None:
    """After each reply, from the gateway's thread, so that a killed worker's spending still counts."""
    with suppress(Error):
        Try.objects.filter(pk=go.pk).update(traffic=session.traffic.as_json(), microdollars=session.microdollars)
    connection.close()


def _keep(go: Try, run: AgentRun, secrets: list[str]) -> None:
    go.milliseconds = round(run.client.seconds * 1000)
    go.stopped = "spending" if run.client.stopped == "asked" else run.client.stopped or ""
    go.transcript, go.log = storage.put(run.client.stdout), storage.put(run.client.stderr)
    if run.capture.ok and run.client.stopped != "disk":
        go.patch_absent = keeping.why_not_kept(run.capture.stdout, secrets)
        go.patch = "" if go.patch_absent else storage.put(run.capture.stdout)
