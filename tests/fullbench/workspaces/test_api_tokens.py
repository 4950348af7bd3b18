"""An API token does no more than its scopes and its person may."""

import pytest

from fullbench.errors import Refusal
from fullbench.workspaces import api_tokens, teams


def test_a_token_acts_as_its_member_within_its_scopes(people):
    caller = api_tokens.authenticate(api_tokens.create_token(people.member, "Mine", ["fullbench:read"]))
    assert caller.member == people.member
    with pytest.raises(Refusal, match="scope fullbench:write"):
        caller.require(["fullbench:write"])


def test_a_token_ends_when_its_member_is_removed(people):
    token = api_tokens.create_token(people.member, "Mine", ["fullbench:read"])
    teams.remove_member(people.owner, people.member.pk)
    with pytest.raises(Refusal, match="not known"):
        api_tokens.authenticate(token)
