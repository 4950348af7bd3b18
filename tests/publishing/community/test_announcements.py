"""Mail about a new version to followers, and about a new model to creators."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from benchmarks.runs.catalogue import CatalogueEntry
from fullbench.mail.models import Email
from publishing.actions import creators, publications, visibility
from publishing.community import followers
from publishing.models import Announcement, Follower
from tests.publishing.helpers import run_jobs
from tests.support import published, worlds
from tests.support.mail import link_in, smtp_server


@pytest.fixture
def mail_server(settings):
    with smtp_server() as server:
        settings.MAIL = {"EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": int(server.url.rpartition(":")[2])}
        yield server


def add_confirmed_followers(page, *emails):
    for email in emails:
        page.followers.create(
            email=email,
            asked_at=timezone.now(),
            confirmed_at=timezone.now(),
            confirm_token=followers.new_token(),
            unsubscribe_token=followers.new_token(),
        )


def announce(publication):
    visibility.announce_version(publication)
    run_jobs(Announcement)


def bulk_emails():
    return list(Email.objects.filter(is_bulk=True).order_by("pk"))


def email_values(field):
    return list(Email.objects.order_by("pk").values_list(field, flat=True))


def test_a_version_is_announced_once_and_only_to_confirmed_followers(publication, client):
    add_confirmed_followers(publication.page, "a@example.org", "b@example.org")
    client.post("/b/calc/follow", {"email": "unconfirmed@example.org"})
    announce(publication)
    announce(publication)
    assert [email.to for email in bulk_emails()] == [["a@example.org"], ["b@example.org"]]


def test_unsubscribing_cancels_the_mail_that_is_waiting(publication, client):
    add_confirmed_followers(publication.page, "a@example.org", "b@example.org")
    announce(publication)
    first, second = bulk_emails()
    client.post(first.headers["List-Unsubscribe"].strip("<>"), {"List-Unsubscribe": "One-Click"})
    assert bulk_emails() == [second]


def test_withdrawing_cancels_the_mail_and_putting_the_page_back_sends_none(publication, creator, world):
    add_confirmed_followers(publication.page, "a@example.org")
    announce(publication)
    visibility.withdraw(creator, world.benchmark)
    visibility.put_back(creator, world.benchmark)
    run_jobs(Announcement)
    assert bulk_emails() == []


def test_creators_with_a_live_page_hear_once_of_each_new_model_unless_they_unsubscribe(
    publication, people, admin_client, client
):
    def add_and_edit_model(model):
        form = {"provider": "openai", "model": model, "clients": '["codex"]'}
        admin_client.post("/admin/runs/catalogueentry/add/", form)
        admin_client.post(f"/admin/runs/catalogueentry/{CatalogueEntry.objects.get(model=model).pk}/change/", form)
        run_jobs(Announcement)
        return list(Email.objects.filter(subject__endswith=model))

    published.profile(people.outsider, "no-page")
    [email] = add_and_edit_model("gpt-7")
    assert email.to == ["primary_owner@example.org"]
    assert "/models/gpt-7" in email.body

    client.post(email.headers["List-Unsubscribe"].strip("<>"))
    assert add_and_edit_model("gpt-8") == []

    creators.save_profile(people.primary_owner, "", "Acme", "", hears_of_models=True)
    assert len(add_and_edit_model("gpt-9")) == 1


@pytest.mark.integration
def test_mail_waits_out_an_outage_and_one_bad_address_holds_up_no_other(publication, mail_server):
    # The test server answers these first two addresses with the SMTP codes in their names.
    add_confirmed_followers(publication.page, "550@example.org", "451@example.org", "fan@example.org")
    announce(publication)
    mail_server.stop()
    for _ in range(12):
        run_jobs(Email)
        Email.objects.update(not_before=None)
    assert email_values("state") == ["queued", "queued", "queued"]
    assert email_values("faults") == [12, 0, 0]

    mail_server.start()
    run_jobs(Email)
    assert email_values("state") == ["failed", "queued", "done"]

    Email.objects.update(not_before=None, created_at=timezone.now() - timedelta(days=6))
    run_jobs(Email)
    assert not Email.objects.unfinished().exists()
    assert len(mail_server.messages) == 1


@pytest.mark.integration
def test_a_title_adds_no_header_and_the_unsubscribe_header_matches_the_link(publication, mail_server):
    publication.title = "Two\r\nBcc: spy@example.org\u2028lines =?utf-8?q?=0A?= é"
    publication.save()
    add_confirmed_followers(publication.page, "fan@example.org")
    announce(publication)
    run_jobs(Email)
    [message] = mail_server.messages
    assert message["Bcc"] is None
    assert message["Subject"].strip() == "Two Bcc: spy@example.org lines = ?utf-8?q?=0A?= é: version 1 is out"
    assert message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    link_in_the_body = message.get_content().split()[-1]
    assert dict(message.raw_items())["List-Unsubscribe"].strip() == f"<{link_in_the_body}>"


@pytest.mark.integration
def test_a_follower_unsubscribes_with_one_click_and_can_follow_again(publication, world, creator, client, mail_server):
    client.post("/b/calc/follow", {"email": "fan@example.org"})
    run_jobs(Email)
    client.post(link_in(mail_server.messages[0].get_content()))
    second = worlds.add_version(world)
    worlds.add_run(creator, second, 3)
    publications.publish(creator, second, "calc", "Ours", "")
    run_jobs(Announcement)
    run_jobs(Email)
    announcement = mail_server.messages[-1]
    assert "version 2 is out" in announcement["Subject"]

    # Under RFC 8058, a mail service posts the header's own text, with no cookie.
    url = announcement["List-Unsubscribe"].strip("<> ")
    mail_service = Client(enforce_csrf_checks=True)
    response = mail_service.post(url, announcement["List-Unsubscribe-Post"], "application/x-www-form-urlencoded")
    assert response.status_code == 200
    assert not Follower.objects.exists()

    client.post("/b/calc/follow", {"email": "fan@example.org"})
    run_jobs(Email)
    assert len(mail_server.to("fan@example.org")) == 3
