"""Asking to follow a page, confirming, and unsubscribing."""

import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from fullbench.mail.models import Email
from fullbench.ratelimits.models import Allowance
from publishing.community import followers
from publishing.models import Follower
from tests.support.mail import link_in

pytestmark = pytest.mark.usefixtures("publication")


@pytest.fixture
def visitor():
    """A client that sends no CSRF token, like a visitor on a cached page."""
    return Client(enforce_csrf_checks=True)


@pytest.fixture
def links(visitor):
    """The confirm link and the unsubscribe link that were mailed to a visitor."""
    ask_to_follow(visitor)
    return re.findall(r"http://\S+", Email.objects.get().body)


def ask_to_follow(client, email="fan@example.org", **options):
    return client.post("/b/calc/follow", {"email": email}, **options)


def test_the_answer_never_shows_who_follows_and_a_confirmation_goes_at_most_hourly(visitor):
    first_answer = ask_to_follow(visitor, " A Fan <Fan@Example.org> ").content
    assert ask_to_follow(visitor).content == first_answer
    assert Email.objects.get().to == ["fan@example.org"]

    an_hour_ago = timezone.now().timestamp() - 3601
    Allowance.objects.update(uses=[an_hour_ago])
    assert ask_to_follow(visitor).content == first_answer
    first_link, second_link = (link_in(email.body) for email in Email.objects.order_by("pk"))
    assert second_link == first_link

    assert visitor.post(second_link).status_code == 200
    Allowance.objects.all().delete()
    assert ask_to_follow(visitor).content == first_answer
    assert Email.objects.count() == 2


def test_a_bad_address_is_shown_again_and_sends_nothing(client):
    assert 'value="fan@example"' in ask_to_follow(client, "fan@example").text
    assert "valid email" in ask_to_follow(client, "a@example.org\nBcc: b@example.org").text
    assert not Email.objects.exists()


def test_a_form_on_another_site_only_fills_in_the_address(client):
    assert 'value="fan@example.org"' in ask_to_follow(client, headers={"Sec-Fetch-Site": "cross-site"}).text
    assert not Email.objects.exists()


def test_the_eleventh_request_from_one_network_sends_nothing(client):
    responses = [ask_to_follow(client, f"fan{n}@example.org", REMOTE_ADDR=f"2001:db8::{n}") for n in range(11)]
    assert [response.status_code for response in responses] == [200] * 10 + [429]
    assert Email.objects.count() == 10


def test_opening_a_link_changes_nothing(visitor, links):
    for link in links:
        assert visitor.get(link).status_code == 200
    assert Follower.objects.get().confirmed_at is None


def test_a_wrong_token_changes_nothing(visitor, links):
    confirm, unsubscribe = links
    wrong_links = [
        confirm[:-1],
        f"{unsubscribe}0",
        confirm.replace("/follow/", "/unsubscribe/"),
        unsubscribe.replace("/unsubscribe/", "/follow/"),
    ]
    for link in wrong_links:
        assert visitor.post(link).status_code == 404, link
    assert Follower.objects.get().confirmed_at is None


def test_a_confirmation_link_expires_after_a_week(visitor, links):
    confirm, _ = links
    Follower.objects.update(asked_at=timezone.now() - timedelta(days=8))
    assert "That link does not work" in visitor.post(confirm).text
    assert Follower.objects.get().confirmed_at is None


def test_confirming_twice_says_that_it_is_confirmed(visitor, links):
    confirm, _ = links
    assert visitor.post(confirm).status_code == 200
    assert "You are following" in visitor.post(confirm).text
    assert "You are following" in visitor.get(confirm).text


def test_unsubscribing_deletes_the_address_and_works_once(visitor, links):
    confirm, unsubscribe = links
    visitor.post(confirm)
    assert visitor.post(unsubscribe).status_code == 200
    assert not Follower.objects.exists()
    assert visitor.post(unsubscribe).status_code == 404


def test_someone_who_never_confirmed_is_not_mailed_again_within_the_hour(client):
    ask_to_follow(client)
    followers.unsubscribe(Follower.objects.get())
    assert "ask again in an hour" in ask_to_follow(client).text
    assert Email.objects.count() == 1
