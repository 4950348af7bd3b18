"""Who can be invited, and when an invitation ends."""

from datetime import timedelta

import pytest
from allauth.account.models import EmailAddress
from django.utils import timezone

from fullbench.errors import Refusal
from fullbench.workspaces import invitations, teams
from fullbench.workspaces.models import Invitation


@pytest.mark.parametrize(
    ("email", "role", "code"),
    [
        ("a@b.org, c@d.org", "member", "bad_email"),
        ("member@example.org", "owner", "bad_email"),
        ("a@b.org", "primary_owner", "bad_role"),
    ],
)
def test_a_bad_invitation_is_refused(people, mailoutbox, email, role, code):
    with pytest.raises(Refusal) as raised:
        invitations.invite(people.owner, email, role)
    assert raised.value.code == code
    assert mailoutbox == []


def test_a_list_with_a_bad_address_invites_nobody_and_one_invitation_takes_no_list(people):
    with pytest.raises(Refusal, match=r"'b\.example\.com' is not an email address"):
        invitations.invite_all(people.owner, "a@example.com, b.example.com", "member")
    with pytest.raises(Refusal, match="more than one address"):
        invitations.invite(people.owner, "A <a@example.com>, B <b@example.com>", "member")
    assert not Invitation.objects.exists()


def test_one_person_can_send_only_so_many_invitations_a_day(people):
    for _ in range(invitations.MAX_PER_DAY):
        invitations.invite(people.owner, "again@example.org", "member")
    with pytest.raises(Refusal, match="50 invitations a day"):
        invitations.invite(people.owner, "again@example.org", "member")


def test_nobody_can_be_invited_to_a_personal_workspace(people):
    teams.ensure_personal(people.member.user)
    owner = people.member.user.memberships.get(workspace__kind="personal")
    with pytest.raises(Refusal, match="one person's"):
        invitations.invite(owner, "a@example.org", "member")


def test_an_invitation_expires(people):
    invitations.invite(people.primary_owner, "old@example.org", "member")
    Invitation.objects.update(created_at=timezone.now() - timedelta(days=15))
    assert list(Invitation.objects.open()) == []


def test_an_invitation_ends_when_its_sender_is_removed(people):
    invitations.invite(people.owner, "accomplice@example.org", "owner")
    teams.remove_member(people.primary_owner, people.owner.pk)
    assert list(Invitation.objects.open()) == []


def test_a_demotion_ends_the_invitations_that_the_person_sent(people):
    invitations.invite(people.owner, "accomplice@example.org", "owner")
    from_someone_else = invitations.invite(people.primary_owner, "other@example.org", "member")
    teams.change_role(people.primary_owner, people.owner.pk, "member")
    assert list(Invitation.objects.open()) == [from_someone_else]


@pytest.mark.parametrize("is_verified_already", [True, False], ids=["verified before", "verified afterwards"])
def test_a_removed_person_cannot_return_by_an_invitation_to_their_other_address(people, is_verified_already):
    user = people.outsider.user
    first = invitations.invite(people.owner, user.email, "member")
    second = invitations.invite(people.owner, "second@example.org", "owner")
    EmailAddress.objects.create(user=user, email=user.email, verified=True)
    other_address = EmailAddress.objects.create(user=user, email=second.email, verified=is_verified_already)
    workspace = invitations.answer(user, first.pk, accepts=True)
    teams.remove_member(people.owner, workspace.members.get(user=user).pk)
    other_address.set_verified()
    with pytest.raises(Refusal, match="answered or withdrawn"):
        invitations.answer(user, second.pk, accepts=True)

    new_invitation = invitations.invite(people.owner, user.email, "member")
    invitations.answer(user, new_invitation.pk, accepts=True)
    assert workspace.members.get(user=user).role == "member"
