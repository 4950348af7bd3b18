"""The gateway's routes that only a private benchmark has: Bedrock, Copilot and compatible endpoints."""

from contextlib import contextmanager
from urllib.parse import quote

import pytest

from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.providers import compatible, copilot
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import PROVIDERS, get_provider
from sandboxes.scripted import provider as scripted
from tests.sandboxes.gateway.helpers import connect

pytestmark = pytest.mark.integration

ARN = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc"
CHAT_ENDPOINT = compatible.endpoint_provider("chat", "http://127.0.0.1")


@contextmanager
def gateway_to(provider, model, key=scripted.KEY, only_public=False):
    """Yields a client that holds the attempt's token, the scripted provider behind the gateway, and the session."""
    with scripted.serve_provider([], key) as upstream:
        session = GatewaySession(Route(provider, upstream.origin, key, model, Prices(), only_public=only_public))
        with connect(session) as client:
            client.headers["authorization"] = f"Bearer {session.token}"
            yield client, upstream, session


def test_bedrock_is_held_to_the_model_in_its_path_and_to_the_client_s_own_tools():
    body = {"anthropic_version": "bedrock-2023-05-31", "messages": [], "tools": [{"type": "web_search_20260209"}]}
    with gateway_to(PROVIDERS["bedrock"], ARN) as (client, upstream, session):
        for model, status in ((quote(ARN, safe=""), 200), ("anthropic.other", 404), ("MODEL", 404)):
            assert client.post(f"/model/{model}/invoke-with-response-stream", json=body).status_code == status
    [request] = upstream.requests
    assert request["model"] == ARN
    assert request["tools"] == []
    assert session.traffic.answered == 1
    assert session.traffic.estimated == 0
    assert session.traffic.usage.output > 1


@pytest.mark.parametrize(
    ("model", "api"),
    [
        *((model, "responses") for model in ("gpt-5.5", "gpt-6.2-sol", "gpt-6-astra", "gpt-5.3-codex", "gpt-5.4-mini")),
        *((model, "chat") for model in ("gpt-5.4", "gpt-5-mini", "gpt-4.1", "gpt-35-turbo", "claude-sonnet-5.5")),
    ],
)
def test_copilot_is_asked_by_an_api_that_serves_the_model(model, api):
    assert copilot.copilot_api(model) == api
    provider = get_provider("copilot", wire=api)
    with gateway_to(provider, model) as (client, _, session):
        client.post(provider.routes[0], json={"model": model})
    assert session.traffic.answered == 1


def test_a_short_key_is_left_in_replies():
    with gateway_to(CHAT_ENDPOINT, "m", key="Done") as (client, _, _):
        assert "Done." in client.post("/v1/chat/completions", json={"model": "m", "stream": True}).text


def test_an_endpoint_is_asked_for_usage_and_gets_no_openrouter_fields():
    with gateway_to(CHAT_ENDPOINT, "m") as (client, upstream, _):
        client.post("/v1/chat/completions", json={"model": "m", "stream": True})
    [request] = upstream.requests
    assert request["stream_options"] == {"include_usage": True}
    assert "provider" not in request


def test_a_user_s_endpoint_is_checked_again_at_each_connection(settings):
    settings.PATIENCE_SECONDS = 0
    with gateway_to(CHAT_ENDPOINT, "m", only_public=True) as (client, upstream, _):
        assert client.post("/v1/chat/completions", json={"model": "m"}).status_code == 502
    assert upstream.requests == []
