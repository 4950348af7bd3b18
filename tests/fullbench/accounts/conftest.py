"""Fixtures for the tests of accounts."""

import pytest
from allauth.account.models import EmailAddress

from fullbench.workspaces.models import User
from tests.fullbench.accounts.helpers import PASSWORD


@pytest.fixture
def user(db):
    """An account with a password and a confirmed address."""
    user = User.objects.create_user("me@example.org", PASSWORD)
    EmailAddress.objects.create(user=user, email=user.email, verified=True, primary=True)
    return user
