"""The tabs of a workspace's settings: members, API tokens and provider keys."""

import re

import pytest
from allauth.account.models import EmailAddress

from fullbench.workspaces import api_tokens, provider_keys, teams
from fullbench.workspaces.models import ApiToken, Invitation


@pytest.fixture
def tab(people):
    """A function that returns the URL of one of the team's settings tabs."""
    return lambda name: f"/workspaces/{people.owner.workspace_id}/{name}"


@pytest.mark.parametrize(
    "typed", [" Outsider@Example.org", "An Outsider <outsider@example.org>,", "mailto:outsider@example.org"]
)
def test_an_invitation_is_accepted_once_by_whoever_has_verified_its_address(people, browse, tab, mailoutbox, typed):
    browse("owner").post(tab("members"), {"do": "invite", "email": typed, "role": "owner"})
    assert mailoutbox[0].to == ["outsider@example.org"]
    assert "/benchmarks" in mailoutbox[0].body

    invitee = browse("outsider")
    accept = {"do": "accept", "row": Invitation.objects.get().pk}
    address = EmailAddress.objects.create(user=people.outsider.user, email="outsider@example.org")
    assert invitee.post("/benchmarks", accept).context["refused"].errors

    address.set_verified()
    assert invitee.post("/benchmarks", accept).status_code == 302
    new_member = people.owner.workspace.members.get(user=people.outsider.user)
    assert new_member.role == "owner"

    teams.remove_member(people.owner, new_member.pk)
    assert invitee.post("/benchmarks", accept).context["refused"].errors


@pytest.mark.parametrize(
    "typed",
    [
        "A <a@example.com>, B <b@example.com>",
        '"Last, First" <A@example.com>; b@example.com;',
        "a@example.com b@example.com, a@example.com",
    ],
)
def test_each_address_of_a_list_is_invited(browse, tab, mailoutbox, typed):
    browse("owner").post(tab("members"), {"do": "invite", "email": typed, "role": "member"})
    assert [message.to for message in mailoutbox] == [["a@example.com"], ["b@example.com"]]


def test_a_team_cannot_take_the_name_of_another_with_the_same_primary_owner(browse):
    response = browse("primary_owner").post("/workspaces/new", {"do": "create", "name": " team "})
    assert "You already own a team named Team" in response.text


def test_a_token_is_shown_once_and_stored_only_as_a_hash(people, browse, tab):
    client = browse("member")
    response = client.post(tab("tokens"), {"do": "create", "name": "Mine", "scopes": "fullbench:read"})
    [token] = re.findall(r"fbt_\w{48}", response.text)
    assert token not in client.get(tab("tokens")).text
    assert token not in str(list(ApiToken.objects.values()))
    caller = api_tokens.authenticate(token)
    assert caller.member == people.member
    assert caller.scopes == ("fullbench:read",)


def test_a_member_cannot_revoke_the_token_of_someone_else(people, browse, tab):
    api_tokens.create_token(people.owner, "Not theirs", ["fullbench:read"])
    response = browse("member").post(tab("tokens"), {"do": "revoke", "row": people.owner.tokens.get().pk})
    assert response.context["refused"].errors


def test_a_refused_form_keeps_what_was_typed_except_the_key(browse, tab):
    fields = {"do": "add", "provider": "openai", "key": "made-up-key-0123456789", "limit": "lots"}
    page = browse("owner").post(tab("keys"), fields).text
    assert 'value="lots"' in page
    assert "made-up-key" not in page


def test_a_stored_key_is_not_shown_and_storing_it_never_leads_to_another_site(browse, tab):
    fields = {"do": "add", "provider": "openai", "key": "made-up-key-0123456789", "limit": "$2.50"}
    response = browse("owner").post(f"{tab('keys')}?next=//example.org/", fields, follow=True)
    assert response.request["PATH_INFO"] == tab("keys")
    assert "$2.50" in response.text
    assert "made-up-key" not in response.text


def test_no_provider_is_chosen_by_default_and_replacing_a_key_must_be_confirmed(people, browse, tab):
    client = browse("owner")
    provider_keys.add_key(people.owner, "anthropic", "made-up-key-0000000001")
    assert '<option value="" selected>' in client.get(tab("keys")).text

    fields = {"do": "add", "provider": "anthropic", "key": "made-up-key-0000000002"}
    assert "is stored already" in client.post(tab("keys"), fields).text
    assert "GitHub token" in client.post(tab("keys"), fields | {"key": f"ghp_{'x' * 36}", "replace": "on"}).text
    assert provider_keys.find_key(people.owner.workspace, "anthropic").last_four == "0001"

    client.post(tab("keys"), fields | {"replace": "on"})
    assert provider_keys.find_key(people.owner.workspace, "anthropic").last_four == "0002"


def test_each_key_shows_and_changes_its_own_limit(people, browse, tab):
    client = browse("owner")
    provider_keys.add_key(people.owner, "anthropic", "made-up-key-0000000001", 5 * 10**6)
    provider_keys.add_key(people.owner, "openai", "made-up-key-0000000002", 2 * 10**6)
    page = " ".join(client.get(tab("keys")).text.split())
    limits = re.findall(r'name="provider" value="(\w+)"> <label.*?name="limit" value="(\d)', page)
    assert limits == [("anthropic", "5"), ("openai", "2")]

    assert 'value="lots"' in client.post(tab("keys"), {"do": "limit", "provider": "openai", "limit": "lots"}).text
    client.post(tab("keys"), {"do": "limit", "provider": "openai", "limit": "3"})
    assert [key.limit_microdollars for key in people.owner.workspace.keys.all()] == [5 * 10**6, 3 * 10**6]
