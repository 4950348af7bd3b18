"""Fixtures for the tests of moderation."""

import pytest
from django.contrib.auth.models import Group
from django.test import Client

from benchmarks.runs.models import Entrant
from fullbench.workspaces.models import User
from publishing.community import contributions
from tests.support import published


@pytest.fixture
def moderator(db):
    """A member of staff in the Moderators group. Its `client` is signed in."""
    user = User.objects.create_user("moderator@example.org", is_staff=True)
    user.groups.add(Group.objects.get(name="Moderators"))
    user.client = Client()
    user.client.force_login(user)
    return user


@pytest.fixture
def contribution(people, publication):
    """The outsider's contribution to the publication, with a training cutoff that lets it be ranked."""
    published.profile(people.outsider, "guest")
    fork = published.forked(people.outsider, publication)
    Entrant.objects.filter(run__version=fork).update(cutoff="2026-01-30")
    return contributions.contribute(people.outsider, fork)
