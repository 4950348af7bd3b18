"""The limits on one attempt's requests."""

import pytest

from sandboxes.gateway.session import MAX_REQUESTS_PER_MINUTE, GatewaySession, Route
from sandboxes.providers.table import PROVIDERS
from tests.sandboxes.gateway.helpers import KEY, PRICES


def new_session(limit=None):
    return GatewaySession(Route(PROVIDERS["openai"], "", KEY, "m", PRICES, limit))


@pytest.mark.parametrize(("limit", "at_once"), [(None, 8), (100 * 10**6, 8), (20 * 10**6, 2), (5 * 10**6, 1)])
def test_requests_go_side_by_side_only_while_the_limit_has_room_for_them_all(limit, at_once):
    assert new_session(limit)._concurrency_limit == at_once


def test_a_flood_of_requests_is_refused_and_blamed_on_the_agent():
    session = new_session()
    assert all(session.admit("codex/1") for _ in range(MAX_REQUESTS_PER_MINUTE))
    assert session.traffic.provoked == ""
    assert not session.admit("codex/1")
    assert session.traffic.provoked == "sent too many requests"


def test_a_request_from_a_second_program_is_admitted_and_blamed_on_the_agent():
    session = new_session()
    session.admit("codex/1")
    assert session.admit("curl/8")
    assert session.traffic.provoked == "called the gateway itself"
