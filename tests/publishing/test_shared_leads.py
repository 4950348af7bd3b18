"""A contributor whose score equals the leader's shares the lead, however often they try."""

import re
from dataclasses import replace

import pytest

from benchmarks.runs.models import Attempt
from publishing import upgrading
from publishing.actions import publications
from publishing.community import contributions
from publishing.models import Publication
from publishing.public.editions import Edition
from publishing.signing import documents
from publishing.snapshot import contributed_entrants
from tests.publishing.test_contributions import OPUS, fork, guest
from tests.support import worlds

__all__ = ["fork", "guest"]

HOST = worlds.ENTRANTS[1]


@pytest.fixture
def publication(world, creator):
    """One of its two entrants solves everything, and the other nothing."""
    world.run.attempts().update(outcome="failed")
    world.run.attempts().filter(entrant__setup__data__name=HOST).update(outcome="passed")
    return publications.publish(creator, world.version, "calc", "Ours", "")


@pytest.fixture
def contribution(fork, guest, creator, world):
    Attempt.objects.filter(entrant__run__version=fork).update(outcome="passed")
    return contributions.set_ranked(creator, world.benchmark, contributions.contribute(guest, fork).ref, True)


@pytest.mark.parametrize("digit", "0cf")
def test_no_digest_puts_a_guest_before_an_equal_host_or_an_earlier_guest(contribution, publication, digit):
    [first] = documents.load_all_attached(publication)
    both = [replace(first, digest="d" * 64), replace(first, digest=digit * 64)]
    board = contributed_entrants.merged_board(documents.load_snapshot(publication), both)
    assert [line.row.id[:4] for line in board.lines[:3]] == ["code", "dddd", digit * 4]
    assert board.conclusion.startswith("3 entrants share the highest score, 100.0%")


def test_the_page_the_list_and_the_badge_say_that_they_share_it(contribution, client):
    for path in ("/b/calc", "/b"):
        assert f"{HOST} and {OPUS} (by @guest) share the highest score" in client.get(path).text
    assert "Sharing first place" in client.get("/b/calc").text
    badge = client.get("/b/calc/badge.svg").text
    assert "gpt-6.2-sol and claude-opus-5-5 (by @guest) share 100.0%" in badge
    assert int(re.search(r'width="(\d+)"', badge)[1]) <= 400


def test_an_upgrade_words_an_older_publication_s_outline_afresh(contribution, client):
    Publication.objects.update(conclusion="A guest has the highest score.", entrant_names="")
    upgrading.catch_up()
    assert "share the highest score" in client.get("/b?q=claude-opus").text


def test_each_ranked_pair_has_a_head_to_head(contribution, publication, client):
    pairs = Edition.of(publication.page).board.results.pairs
    assert len(pairs) == 3
    for pair in pairs:
        assert client.get(f"/b/calc/vs/{pair.a}/{pair.b}").status_code == 200


def test_a_cost_in_dollars_is_not_called_tokens(publication, client):
    page = client.get("/b/calc").text
    assert "Model cost for each solved task" in page
    assert "In tokens" not in page
