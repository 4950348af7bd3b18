"""Caching, addresses as people type them, and the search."""

import pytest
from django.utils import timezone

from tests.support.worlds import PAIR

pytestmark = pytest.mark.usefixtures("publication")


def test_a_page_is_the_same_for_a_visitor_who_is_signed_in(browse, client):
    signed_in = browse("primary_owner").get("/b/calc")
    assert signed_in.content == client.get("/b/calc").content
    assert signed_in["Vary"] == "Accept-Encoding"
    assert not signed_in.cookies


def test_a_cached_page_is_revalidated_with_one_query_and_a_change_shows_at_once(
    world, client, django_assert_num_queries
):
    revalidate = {"If-None-Match": client.get("/b/calc")["ETag"]}
    with django_assert_num_queries(1):
        assert client.get("/b/calc", headers=revalidate).status_code == 304
    world.benchmark.source.hidden_since = timezone.now()
    world.benchmark.source.save()
    assert "has not been public since" in client.get("/b/calc", headers=revalidate).text


def test_capitals_and_a_trailing_slash_are_redirected(client):
    assert client.get("/b/Calc/?x=1", follow=True).redirect_chain[-1] == ("/b/calc?x=1", 301)
    assert client.get("/b/CALC/badge.svg").url == "/b/calc/badge.svg"


def test_a_version_has_no_feed_of_its_own(client):
    assert client.get("/b/calc/v/1/feed.xml").status_code == 404


def test_a_head_to_head_takes_two_different_entrants_in_either_order(client):
    a, b = PAIR.split("/")
    assert client.get(f"/b/calc/vs/{b}/{a}").status_code == 200
    assert client.get(f"/b/calc/vs/{a}/{a}").status_code == 404
    assert client.get(f"/b/calc/vs/{a}/none").status_code == 404


def test_the_search_takes_what_people_paste(client):
    for search in ("CALC", " https://github.com/acme/calc.git ", "@acme", "gpt-6.2 calc", "\0"):
        assert '"/b/calc"' in client.get("/b", {"q": search}).text, search


def test_the_search_has_no_wildcards(client):
    assert "No leaderboard matches" in client.get("/b", {"q": "%", "page": "x"}).text
