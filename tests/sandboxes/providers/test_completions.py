"""Asking a model one question, as a draft does, when the provider fails."""

import pytest

from fullbench.errors import Fault, Refusal
from sandboxes.providers import completions, conditions
from sandboxes.providers.table import PROVIDERS, PUBLIC_PROVIDERS, get_provider
from sandboxes.scripted import provider as scripted
from sandboxes.scripted.failures import FAILURES
from tests.sandboxes.gateway.helpers import KEY
from tests.sandboxes.providers.expected_conditions import CONDITIONS

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("provider", PUBLIC_PROVIDERS)
def test_only_a_failure_that_is_known_to_last_is_a_refusal_and_no_failure_has_a_cost(provider, settings):
    with scripted.serve_provider([], KEY) as upstream:
        settings.PROVIDER_URLS = settings.PROVIDER_URLS | {provider: upstream.origin}
        for name in (name for name in FAILURES if name.startswith((provider, "any"))):
            upstream.choose_failure = lambda request, turn, name=name: name
            billed = []
            with pytest.raises(Fault if CONDITIONS[name] in conditions.TRANSIENT else Refusal):
                completions.complete(
                    completions.Model(PROVIDERS[provider], "m", KEY), "Rules", "Data", on_billed=billed.append
                )
            assert [reply.usage.total for reply in billed] == [0]


def test_a_transient_failure_carries_the_wait_that_the_provider_asks_for(settings):
    with scripted.serve_provider([], KEY) as upstream:
        settings.PROVIDER_URLS = settings.PROVIDER_URLS | {"openai": upstream.origin}
        upstream.choose_failure = lambda request, turn: "openai_rate_limit"
        with pytest.raises(Fault, match="Rate limit reached") as raised:
            completions.complete(completions.Model(PROVIDERS["openai"], "m", KEY), "Rules", "Data")
    assert raised.value.retry_after == 2


@pytest.mark.parametrize("name", [*PROVIDERS, "compatible"])
def test_every_provider_that_can_run_an_agent_can_answer_a_question(name, settings):
    with scripted.serve_provider([], KEY) as upstream:
        settings.PROVIDER_URLS = {name: upstream.origin} if name not in ("azure", "compatible") else {}
        endpoint = {"azure": upstream.origin, "compatible": f"{upstream.origin}/v1"}.get(name, "")
        model = completions.Model(get_provider(name, endpoint, wire="chat"), "a.model:1", KEY)
        assert completions.complete(model, "Rules", "Data") == "Done."
    assert upstream.requests[0]["model"] == "a.model:1"
