"""A contributor whose score equals the leader's shares the lead, however often they try."""

import re
from dataclasses import replace

import pytest

from benchmarks.runs.models import Attempt
from publishing.actions import publications, summaries
from publishing.community import contributions
from publishing.models import Publication
from publishing.public.editions import load_edition
from publishing.signing import documents
from publishing.snapshot.contributed_entrants import merged_board
from tests.publishing.helpers import OPUS
from tests.support import worlds

LEADER = worlds.ENTRANTS[1]


@pytest.fixture
def publication(world, creator):
    """A page on which one entrant solves everything, and the other nothing."""
    world.run.attempts().update(outcome="failed")
    world.run.attempts().filter(entrant__setup__data__name=LEADER).update(outcome="passed")
    return publications.publish(creator, world.version, "calc", "Ours", "")


@pytest.fixture(autouse=True)
def perfect_contribution(fork, contributor, creator, world):
    Attempt.objects.filter(entrant__run__version=fork).update(outcome="passed")
    contribution = contributions.contribute(contributor, fork)
    contributions.set_ranked(creator, world.benchmark, contribution.ref, True)


@pytest.mark.parametrize("digit", "0cf")
def test_no_digest_moves_a_contribution_above_an_equal_entrant_that_came_before_it(publication, digit):
    [attached] = documents.load_all_attached(publication)
    earlier = replace(attached, digest="d" * 64)
    later = replace(attached, digest=digit * 64)
    board = merged_board(documents.load_snapshot(publication), [earlier, later])
    assert [line.row.id[:4] for line in board.lines[:3]] == ["code", "dddd", digit * 4]
    assert board.conclusion.startswith("3 entrants share the highest score, 100.0%")


def test_the_page_and_the_list_say_that_they_share_the_lead(client):
    for path in ("/b/calc", "/b"):
        assert f"{LEADER} and {OPUS} (by @guest) share the highest score" in client.get(path).text, path


def test_both_have_the_first_rank_and_neither_is_called_ahead(client):
    page = client.get("/b/calc").text
    assert page.count('<td class="rank">1=</td>') >= 2
    assert "it is ahead of" not in page


def test_the_badge_says_that_they_share_the_lead_and_is_not_too_wide(client):
    badge = client.get("/b/calc/badge.svg").text
    assert "gpt-6.2-sol and claude-opus-5-5 (by @guest) share 100.0%" in badge
    assert int(re.search(r'width="(\d+)"', badge)[1]) <= 400


def test_an_upgrade_rewords_the_summary_of_an_older_publication(client):
    Publication.objects.update(conclusion="A guest has the highest score.", entrant_names="")
    summaries.refresh_outdated_summaries()
    assert "share the highest score" in client.get("/b?q=claude-opus").text


def test_each_ranked_pair_has_a_head_to_head(publication, client):
    pairs = load_edition(publication.page).board.results.pairs
    assert len(pairs) == 3
    for pair in pairs:
        assert client.get(f"/b/calc/vs/{pair.a}/{pair.b}").status_code == 200
