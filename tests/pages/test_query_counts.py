from django.db import connection
from django.test.utils import CaptureQueriesContext

from fullbench.workspaces import api_tokens, invitations
from tests.support import worlds


def counts(client, urls):
    found = {}
    for name, url in urls.items():
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        found[name] = len(queries)
    return found


def test_no_page_asks_more_of_the_database_when_there_is_more_in_it(world, people, mirrors, browse):
    client, owner = browse("primary_owner"), people.primary_owner
    small = counts(client, world.urls)
    for number in range(5):
        invitations.invite(owner, f"{number}@example.org", "member")
        api_tokens.create_token(owner, "A token", ["fullbench:read"])
    large = worlds.build(owner, mirrors, "large", commits=5000, tasks=100, repetitions=5)
    assert (large.run.attempts().count(), counts(client, worlds.urls(large))) == (2000, small)
