"""Whether the provider is to blame for a try that ran out of time. The clients' tests cover the other endings."""

import pytest

from sandboxes import agents
from sandboxes.gateway.traffic import Traffic
from sandboxes.protocol import CommandResult, StopReason
from sandboxes.providers.conditions import Condition

OUT_OF_TIME = CommandResult(137, b"", b"", 100, StopReason.TIME)
STALLED = Traffic(answered=1, last_condition=Condition.STALLED, last_error="It stalled.", ended_in_condition=True)


def test_time_that_ran_out_on_a_silent_provider_is_the_provider_s_fault():
    assert agents.provider_failure(STALLED, OUT_OF_TIME, 100) == "It stalled."


def test_an_agent_that_provoked_the_provider_is_not_excused():
    provoked = STALLED.model_copy(update={"provoked": "sent too many requests"})
    assert agents.provider_failure(provoked, OUT_OF_TIME, 100) == ""


@pytest.mark.parametrize(("lost_seconds", "is_excused"), [(10, False), (11, True)])
def test_running_out_of_time_is_excused_once_errors_took_over_a_tenth_of_it(lost_seconds, is_excused):
    traffic = Traffic(answered=1, lost_milliseconds=lost_seconds * 1000)
    assert bool(agents.provider_failure(traffic, OUT_OF_TIME, 100)) == is_excused
