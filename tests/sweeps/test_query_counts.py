"""No page makes more queries as its data grows."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from fullbench.workspaces import api_tokens, invitations
from tests.support import worlds


def query_counts(client, urls):
    counts = {}
    for name, url in urls.items():
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        counts[name] = len(queries)
    return counts


@pytest.mark.integration
def test_no_page_makes_more_queries_when_there_is_more_data(world, people, mirrors, browse):
    client = browse("primary_owner")
    owner = people.primary_owner
    with_little_data = query_counts(client, world.urls)
    for number in range(5):
        invitations.invite(owner, f"{number}@example.org", "member")
        api_tokens.create_token(owner, "A token", ["fullbench:read"])
    large = worlds.build(owner, mirrors, "large", commits=5000, tasks=100, repetitions=5)
    assert large.run.attempts().count() == 2000
    assert query_counts(client, worlds.urls(large)) == with_little_data
