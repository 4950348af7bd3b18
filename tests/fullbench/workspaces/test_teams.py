"""Roles in a workspace, and the mail that a change of them sends."""

import pytest

from fullbench.errors import Refusal
from fullbench.workspaces import teams
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member


def test_the_primary_owner_can_be_neither_removed_nor_demoted(people):
    with pytest.raises(Refusal, match="always has its primary owner"):
        teams.remove_member(people.primary_owner, people.primary_owner.pk)
    with pytest.raises(Refusal, match="always has its primary owner"):
        teams.change_role(people.owner, people.primary_owner.pk, "member")


def test_the_role_of_primary_owner_is_handed_on_only_once(people):
    teams.hand_on(people.primary_owner, people.member.pk)
    # The member still has its old role in memory, as a second browser tab would.
    with pytest.raises(Refusal, match="role of primary owner"):
        teams.hand_on(people.primary_owner, people.owner.pk)
    assert dict(people.owner.workspace.members.values_list("user__email", "role")) == {
        "member@example.org": "primary_owner",
        "owner@example.org": "owner",
        "primary_owner@example.org": "owner",
    }


def test_the_primary_owner_of_the_local_workspace_stays(people):
    colleague = Member.objects.create(workspace=local_member().workspace, user=people.owner.user, role="owner")
    with pytest.raises(Refusal, match="command line"):
        teams.hand_on(local_member(), colleague.pk)


def test_a_person_is_mailed_on_being_removed_or_made_the_primary_owner(people, mailoutbox):
    teams.remove_member(people.primary_owner, people.member.pk)
    teams.hand_on(people.primary_owner, people.owner.pk)
    removed, promoted = mailoutbox
    assert removed.to == [people.member.user.email]
    assert "has removed you" in removed.body
    assert promoted.to == [people.owner.user.email]
    assert "made you the primary owner" in promoted.body
