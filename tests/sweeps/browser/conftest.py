"""Fixtures for the tests that visit every page in a browser."""

import pytest
from allauth.account.models import EmailAddress

from fullbench.workspaces import api_tokens, invitations, provider_keys
from tests.sweeps.browser.accounts import PASSWORD


@pytest.fixture
def site(live_server, world, people, settings):
    """The URL of a live server, on which the primary owner can sign in and every list has something in it."""
    settings.STRIPE_KEY = settings.STRIPE_WEBHOOK_SECRET = "made-up"
    settings.ATTEMPT_CREDITS = settings.VALIDATION_CREDITS = 1
    settings.MINIMUM_TASKS = 2
    owner = people.primary_owner
    owner.user.set_password(PASSWORD)
    owner.user.save()
    EmailAddress.objects.create(user=owner.user, email=owner.user.email, verified=True, primary=True)
    provider_keys.add_key(owner, "anthropic", "made-up-key-0123456789", 5 * 10**6)
    api_tokens.create_token(owner, "A script", ["fullbench:read"])
    invitations.invite(owner, "new@example.org", "member")
    invitations.invite(people.outsider, owner.user.email, "owner")
    return live_server.url
