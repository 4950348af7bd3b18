"""What a failed attempt or probe does to the rest of its run, on rows alone."""

import pytest

from benchmarks.runs.execution import attempt_job, gateway_routes, probe_job
from benchmarks.runs.execution.agent_runner import ProviderFault
from benchmarks.runs.launch import launcher
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Attempt
from fullbench.jobs.kinds import Paused
from fullbench.workspaces import provider_keys
from tests.benchmarks.runs.helpers import PAID_ORDER
from tests.support.versions import frozen


@pytest.fixture
def run(owner, version):
    return launcher.start_run(owner, version, PAID_ORDER)


def test_a_rate_limited_key_holds_back_only_its_own_attempts(people):
    for member in (people.primary_owner, people.outsider):
        run = launcher.start_run(member, frozen(member.workspace), Order(["nothing", "reference"]))
        run.entrants.filter(setup__data__name="nothing").update(key_variable="OPENAI_API_KEY")
    limited = run.entrants.get(key_variable="OPENAI_API_KEY")
    attempt_job.back_off(limited, ProviderFault("Slow down.", retry_after=600))
    assert set(Attempt.objects.exclude(pk__in=Attempt.objects.due())) == set(limited.attempts.all())


def test_too_many_provider_errors_in_a_row_fail_the_waiting_attempts(run):
    attempt = run.attempts().first()
    for epoch in range(attempt_job.MAX_PROVIDER_ERRORS_IN_A_ROW):
        attempt.tries.create(epoch=epoch, loss="provider_error", attestation={})
    attempt_job.back_off(attempt.entrant, ProviderFault("It is overloaded.", retry_after=0))
    assert set(run.attempts().values_list("outcome", flat=True)) == {"provider_error"}


@pytest.mark.parametrize("loss", ["provider_error", "infra_error"])
def test_an_attempt_that_is_given_up_has_the_outcome_of_its_last_try(run, loss):
    attempt = run.attempts().first()
    attempt.tries.create(epoch=attempt.epoch, loss=loss, attestation={})
    attempt_job.give_up(attempt)
    assert attempt.outcome == loss


def test_an_entrant_that_does_not_qualify_loses_its_attempts_with_the_reason_and_the_command(run):
    probe = run.probes().get()
    probe.tries.create(epoch=probe.epoch, loss="provider_error")
    probe.error = "OpenAI rejected the key."
    probe.next_command = "fullbench key"
    probe_job.give_up(probe)
    assert set(run.attempts().values_list("outcome", flat=True)) == {"provider_error"}
    assert {attempt.terminal_error for attempt in run.attempts()} == {
        "codex:gpt-5.5 did not qualify. OpenAI rejected the key. Run `fullbench key`."
    }


def test_a_revoked_key_pauses_an_attempt(owner, run):
    provider_keys.revoke_key(owner, "openai")
    with pytest.raises(Paused, match="no key for OpenAI"):
        gateway_routes.paid_routes(run.entrants.get(), owner.workspace, None)
