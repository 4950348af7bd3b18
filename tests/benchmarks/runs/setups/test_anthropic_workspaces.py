"""An Anthropic key that belongs to no single workspace is sent with the id of one."""

from dataclasses import replace

import httpx
import pytest
from django.urls import reverse

from benchmarks import credentials
from benchmarks.runs.execution import gateway_routes
from benchmarks.runs.models import Entrant
from benchmarks.runs.setups import resolver
from benchmarks.tasks.specs import drafters
from fullbench.errors import Refusal
from fullbench.workspaces import provider_keys
from sandboxes.gateway import server
from sandboxes.gateway.session import GatewaySession
from sandboxes.providers.table import PROVIDERS
from sandboxes.scripted import provider as scripted
from tests.benchmarks.runs.helpers import KEY, SONNET, only_attempts
from tests.support.versions import frozen

WORKSPACE_ID = "wrkspc_01MadeUp"
HEADER = {"anthropic-workspace-id": WORKSPACE_ID}


@pytest.fixture
def owner(people, own_secrets):
    # A test that commits empties every table behind it.
    return people.owner


def headers(member, stored=True, provider="anthropic"):
    return credentials.get_headers(member.workspace, PROVIDERS[provider], stored)


@pytest.mark.integration
def test_the_gateway_sends_the_id_with_the_key_of_an_entrant(owner):
    provider_keys.add_key(owner, "anthropic", KEY, anthropic_workspace=WORKSPACE_ID)
    [setup] = resolver.resolve_setups(frozen(owner.workspace), ["claude-code:claude-sonnet-5-5"], None)
    [route] = gateway_routes.paid_routes(Entrant(**setup.as_model_fields()), owner.workspace, None)
    with scripted.serve_provider([], KEY) as provider:
        provider.workspace_id = WORKSPACE_ID
        session = GatewaySession(replace(route, origin=provider.origin))
        with (
            server.serve_gateway(session) as socket,
            httpx.Client(transport=httpx.HTTPTransport(uds=str(socket))) as client,
        ):
            client.post("http://gateway/v1/messages", json={"model": route.model}, headers={"x-api-key": session.token})
    assert session.traffic.answered == 1


@pytest.mark.integration
@pytest.mark.slow
@pytest.mark.parametrize("is_stored", [True, False])
def test_a_key_of_no_single_workspace_qualifies_once_it_has_its_id(paid, is_stored):
    cli, provider = paid
    provider.workspace_id = WORKSPACE_ID
    only_attempts(cli, 1)
    if is_stored:
        cli.json("key", "anthropic", "--anthropic-workspace", WORKSPACE_ID, stdin=cli.env.pop("ANTHROPIC_API_KEY"))
    else:
        assert "set ANTHROPIC_WORKSPACE_ID" in cli.run(*SONNET).stdout
        cli.env["ANTHROPIC_WORKSPACE_ID"] = WORKSPACE_ID
    assert cli.json(*SONNET)["entrants"][0]["passed"] == 1


@pytest.mark.integration
@pytest.mark.slow
def test_the_command_line_adds_the_id_to_a_stored_key(at):
    cli = at("installed")
    cli.json("key", "anthropic", "--limit", 5, stdin=KEY)
    [key] = cli.json("key", "anthropic", "--anthropic-workspace", WORKSPACE_ID, stdin="\n")["keys"]
    assert key == {
        "provider": "anthropic",
        "last_four": "6789",
        "limit_microdollars": 5 * 10**6,
        "anthropic_workspace": WORKSPACE_ID,
    }


def test_the_page_stores_the_id_and_shows_it(owner, browse):
    browser = browse("owner")
    url = reverse("provider-keys", args=[owner.workspace_id])
    form = {"do": "add", "provider": "anthropic", "key": KEY}
    refused = browser.post(url, form | {"anthropic_workspace": "Default"})
    assert "starts with wrkspc_" in refused.context["refused"].errors["anthropic_workspace"][0]
    browser.post(url, form | {"anthropic_workspace": f" {WORKSPACE_ID}\n"})
    assert headers(owner) == HEADER
    assert WORKSPACE_ID in browser.get(url).text


def test_a_key_that_is_pasted_as_the_id_is_not_shown_again(owner, browse):
    browser = browse("owner")
    url = reverse("provider-keys", args=[owner.workspace_id])
    refused = browser.post(url, {"do": "add", "provider": "anthropic", "key": WORKSPACE_ID, "anthropic_workspace": KEY})
    assert KEY not in refused.text


def test_the_tool_stores_the_id(owner, call):
    stored = call("add_provider_key", who="owner", provider="anthropic", key=KEY, anthropic_workspace=WORKSPACE_ID)
    assert stored["anthropic_workspace"] == WORKSPACE_ID
    assert headers(owner) == HEADER


def test_an_id_goes_only_with_the_key_that_it_was_given_for(owner, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", WORKSPACE_ID)
    provider_keys.add_key(owner, "anthropic", KEY, anthropic_workspace="wrkspc_Old")
    provider_keys.add_key(owner, "anthropic", f"{KEY}0")
    assert headers(owner) == {}
    assert headers(owner, stored=False) == HEADER
    assert headers(owner, stored=False, provider="openai") == {}
    with pytest.raises(Refusal, match="Only an Anthropic key"):
        provider_keys.add_key(owner, "openai", KEY, anthropic_workspace=WORKSPACE_ID)


@pytest.mark.integration
@pytest.mark.parametrize("whose", ["the workspace's", "the operator's"])
def test_a_key_drafts_specs_with_its_id(owner, settings, whose):
    if whose == "the workspace's":
        provider_keys.add_key(owner, "anthropic", KEY, anthropic_workspace=WORKSPACE_ID)
    else:
        settings.DRAFT_MODEL = "anthropic:m"
        settings.DRAFT_KEY = KEY
        settings.DRAFT_ANTHROPIC_WORKSPACE = WORKSPACE_ID
    with scripted.serve_provider([], KEY) as provider:
        provider.workspace_id = WORKSPACE_ID
        settings.PROVIDER_URLS = settings.PROVIDER_URLS | {"anthropic": provider.origin}
        drafter = drafters.drafter_for(frozen(owner.workspace).benchmark.source)
        assert drafter.ask("Draft a spec.", {"message": "Fix sums"}, b"", lambda cost: None) == provider.final_message
