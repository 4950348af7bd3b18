"""What a version's results disclose about an entrant's tries."""

import pytest

from benchmarks.runs.models import Try
from benchmarks.runs.results import version_scores
from benchmarks.runs.setups import resolver
from sandboxes.gateway.traffic import Traffic


@pytest.mark.parametrize(
    ("traffic", "irregularities"),
    [
        ({"models": ["google/gemini-4-argon-20261013"], "upstreams": ["Google AI Studio"]}, ()),
        ({"models": ["google/gemini-4-argon-mini"]}, ("answered as google/gemini-4-argon-mini",)),
        ({"upstreams": ["Google"]}, ("routed to Google",)),
        ({"server_tools": ["url_citation"]}, ("used url_citation",)),
    ],
)
def test_another_model_route_or_tool_in_a_reply_is_an_irregularity(version, traffic, irregularities):
    [setup] = resolver.resolve_setups(version, ["opencode:google/gemini-4-argon"], None)
    assert version_scores.find_irregularities(setup.facts, [Traffic(**traffic)]) == irregularities


def test_a_try_that_was_cut_off_is_disclosed_once_its_attempt_is_claimed_again(world):
    attempt = world.run.attempts().earliest("pk")
    attempt.tries.create(epoch=2, attestation={"checks": {}})

    def count_restarts(epoch):
        world.run.attempts().filter(pk=attempt.pk).update(epoch=epoch)
        return sum(entrant.restarts for entrant in version_scores.load_entrants(world.version))

    assert count_restarts(epoch=2) == 0
    assert count_restarts(epoch=3) == 1


def test_a_try_whose_price_is_missing_has_no_cost():
    assert Try(microdollars=7, traffic={"is_priced": True}).cost == 7
    assert Try(microdollars=7, traffic={"is_priced": False}).cost is None
