"""Invitations, roles, keys and tokens."""

import re
from datetime import timedelta

import pytest
from allauth.account.models import EmailAddress
from django.core import mail
from django.utils import timezone

from fullbench.errors import Refusal
from fullbench.workspaces import api_tokens, invitations, provider_keys, teams
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import ApiToken, Invitation, Member


def roles(workspace):
    return {email.partition("@")[0]: role for email, role in workspace.members.values_list("user__email", "role")}


@pytest.mark.parametrize(
    "typed", [" Outsider@Example.org", "An Outsider <outsider@example.org>,", "mailto:outsider@example.org"]
)
def test_an_invitation_is_taken_once_by_whoever_has_verified_its_address(people, browse, typed):
    workspace, guest = people.owner.workspace, browse("outsider")
    browse("owner").post(workspace.get_absolute_url(), {"do": "invite", "email": typed, "role": "owner"})
    assert (mail.outbox[0].to, "/benchmarks" in mail.outbox[0].body) == (["outsider@example.org"], True)
    accept = {"do": "accept", "row": Invitation.objects.get().pk}
    address = EmailAddress.objects.create(user=people.outsider.user, email="outsider@example.org")
    assert guest.post("/benchmarks", accept).context["refused"].errors
    address.set_verified()
    assert (guest.post("/benchmarks", accept).status_code, roles(workspace)["outsider"]) == (302, "owner")
    teams.remove_member(people.owner, workspace.members.get(user=people.outsider.user).pk)
    assert guest.post("/benchmarks", accept).context["refused"].errors


def test_an_invitation_ends_with_age_or_with_its_sender_s_leaving(people):
    old = invitations.invite(people.primary_owner, "old@example.org", "member")
    Invitation.objects.filter(pk=old.pk).update(created_at=timezone.now() - timedelta(days=15))
    invitations.invite(people.owner, "accomplice@example.org", "owner")
    teams.remove_member(people.primary_owner, people.owner.pk)
    assert list(Invitation.objects.open()) == []


@pytest.mark.parametrize(
    ("email", "role", "code"),
    [
        ("a@b.org, c@d.org", "member", "bad_email"),
        ("member@example.org", "owner", "bad_email"),
        ("a@b.org", "primary_owner", "bad_role"),
    ],
)
def test_a_bad_invitation_is_refused(people, email, role, code):
    with pytest.raises(Refusal) as refused:
        invitations.invite(people.owner, email, role)
    assert (refused.value.code, mail.outbox) == (code, [])


def test_invitations_a_day_are_limited_and_a_personal_workspace_takes_none(people):
    for _ in range(invitations.MOST_A_DAY):
        invitations.invite(people.owner, "again@example.org", "member")
    with pytest.raises(Refusal, match="50 invitations a day"):
        invitations.invite(people.owner, "again@example.org", "member")
    teams.ensure_personal(people.member.user)
    with pytest.raises(Refusal, match="one person's"):
        invitations.invite(people.member.user.memberships.get(workspace__kind="personal"), "a@example.org", "member")


def test_a_workspace_always_has_exactly_one_primary_owner(people):
    first = people.primary_owner
    for act in (
        lambda: teams.remove_member(first, first.pk),
        lambda: teams.change_role(people.owner, first.pk, "member"),
    ):
        with pytest.raises(Refusal, match="always has its primary owner"):
            act()
    teams.hand_on(first, people.member.pk)
    # As from a second tab, which has not heard.
    with pytest.raises(Refusal, match="role of primary owner"):
        teams.hand_on(first, people.owner.pk)
    assert roles(first.workspace) == {"member": "primary_owner", "owner": "owner", "primary_owner": "owner"}


def test_the_local_workspace_s_primary_owner_stays(people):
    guest = Member.objects.create(workspace=local_member().workspace, user=people.owner.user, role="owner")
    with pytest.raises(Refusal, match="command line"):
        teams.hand_on(local_member(), guest.pk)


def test_a_token_is_shown_once_kept_hashed_and_never_outlives_its_scopes_or_its_person(people, browse):
    client, url = browse("member"), f"/workspaces/{people.member.workspace_id}/tokens"
    [token] = re.findall(
        r"fbt_\w{48}", client.post(url, {"do": "create", "name": "Mine", "scopes": "fullbench:read"}).text
    )
    assert (token in client.get(url).text, token in str(list(ApiToken.objects.values()))) == (False, False)
    assert api_tokens.authenticate(token).member == people.member
    with pytest.raises(Refusal, match="scope fullbench:write"):
        api_tokens.authenticate(token).require(["fullbench:write"])
    api_tokens.create_token(people.owner, "Not theirs", ["fullbench:read"])
    assert client.post(url, {"do": "revoke", "row": people.owner.tokens.get().pk}).context["refused"].errors
    teams.remove_member(people.owner, people.member.pk)
    with pytest.raises(Refusal, match="not known"):
        api_tokens.authenticate(token)


def test_a_key_is_never_in_a_page_and_only_our_own_pages_are_gone_back_to(people, browse):
    client, url = browse("owner"), f"/workspaces/{people.owner.workspace_id}/keys"
    fields = {"do": "add", "provider": "openai", "key": "made-up-key-0123456789", "limit": "lots"}
    refused = client.post(url, fields)
    assert ('value="lots"' in refused.text, "made-up-key" in refused.text) == (True, False)
    stored = client.post(f"{url}?next=//example.org/", fields | {"limit": "$2.50"}, follow=True)
    assert (stored.request["PATH_INFO"], "$2.50" in stored.text, "made-up-key" in stored.text) == (url, True, False)


@pytest.mark.parametrize("is_known", [True, False], ids=["verified before", "verified afterwards"])
def test_removal_ends_the_person_s_other_invitations(people, is_known):
    guest = people.outsider.user
    first = invitations.invite(people.owner, guest.email, "member")
    second = invitations.invite(people.owner, "second@example.org", "owner")
    EmailAddress.objects.create(user=guest, email=guest.email, verified=True)
    other_address = EmailAddress.objects.create(user=guest, email=second.email, verified=is_known)
    workspace = invitations.answer(guest, first.pk, accepts=True)
    teams.remove_member(people.owner, workspace.members.get(user=guest).pk)
    other_address.set_verified()
    with pytest.raises(Refusal, match="answered or withdrawn"):
        invitations.answer(guest, second.pk, accepts=True)
    invitations.answer(guest, invitations.invite(people.owner, guest.email, "member").pk, accepts=True)
    assert roles(workspace)["outsider"] == "member"


def test_a_demotion_ends_the_invitations_that_the_person_sent(people):
    invitations.invite(people.owner, "accomplice@example.org", "owner")
    kept = invitations.invite(people.primary_owner, "other@example.org", "member")
    teams.change_role(people.primary_owner, people.owner.pk, "member")
    assert list(Invitation.objects.open()) == [kept]


@pytest.mark.parametrize(
    "typed",
    [
        "A <a@example.com>, B <b@example.com>",
        '"Last, First" <A@example.com>; b@example.com;',
        "a@example.com b@example.com, a@example.com",
    ],
)
def test_each_address_of_a_list_is_invited(people, browse, typed):
    browse("owner").post(people.owner.workspace.get_absolute_url(), {"do": "invite", "email": typed, "role": "member"})
    assert [message.to for message in mail.outbox] == [["a@example.com"], ["b@example.com"]]


def test_a_list_with_a_bad_address_invites_nobody_and_one_invitation_takes_no_list(people):
    with pytest.raises(Refusal, match=r"'b\.example\.com' is not an email address"):
        invitations.invite_all(people.owner, "a@example.com, b.example.com", "member")
    with pytest.raises(Refusal, match="more than one address"):
        invitations.invite(people.owner, "A <a@example.com>, B <b@example.com>", "member")
    assert not Invitation.objects.exists()


def test_a_team_cannot_take_the_name_of_one_that_its_maker_heads(people, browse):
    refused = browse("primary_owner").post("/workspaces/new", {"do": "create", "name": " team "})
    assert "You already head a team named Team" in refused.text


def test_a_person_is_mailed_on_being_removed_or_made_the_primary_owner(people):
    teams.remove_member(people.primary_owner, people.member.pk)
    teams.hand_on(people.primary_owner, people.owner.pk)
    removed, promoted = mail.outbox
    assert removed.to == [people.member.user.email]
    assert "has removed you" in removed.body
    assert promoted.to == [people.owner.user.email]
    assert "made you the primary owner" in promoted.body


def test_no_provider_is_chosen_by_default_and_replacing_a_key_is_asked_about(people, browse):
    client, url = browse("owner"), f"/workspaces/{people.owner.workspace_id}/keys"
    provider_keys.add_key(people.owner, "anthropic", "made-up-key-0000000001")
    assert '<option value="" selected>' in client.get(url).text
    fields = {"do": "add", "provider": "anthropic", "key": "made-up-key-0000000002"}
    assert "is stored already" in client.post(url, fields).text
    assert "GitHub token" in client.post(url, fields | {"key": f"ghp_{'x' * 36}", "replace": "on"}).text
    assert provider_keys.find_key(people.owner.workspace, "anthropic").last_four == "0001"
    client.post(url, fields | {"replace": "on"})
    assert provider_keys.find_key(people.owner.workspace, "anthropic").last_four == "0002"


def test_each_key_shows_and_changes_its_own_limit(people, browse):
    client, url = browse("owner"), f"/workspaces/{people.owner.workspace_id}/keys"
    provider_keys.add_key(people.owner, "anthropic", "made-up-key-0000000001", 5 * 10**6)
    provider_keys.add_key(people.owner, "openai", "made-up-key-0000000002", 2 * 10**6)
    shown = re.findall(r'name="provider" value="(\w+)"><label.*?name="limit" value="(\d)', client.get(url).text)
    assert shown == [("anthropic", "5"), ("openai", "2")]
    assert 'value="lots"' in client.post(url, {"do": "limit", "provider": "openai", "limit": "lots"}).text
    client.post(url, {"do": "limit", "provider": "openai", "limit": "3"})
    assert [key.limit_microdollars for key in people.owner.workspace.keys.all()] == [5 * 10**6, 3 * 10**6]


def test_the_admin_names_each_workspace_s_owner(people, admin_client):
    people.owner.workspace.ledger.create(kind="grant", amount=1)
    for path in ("credits/entry/add/", "credits/entry/", "workspaces/workspace/"):
        assert "Team (primary_owner@example.org, no. " in admin_client.get(f"/admin/{path}").text
