import re
from datetime import timedelta

from django.test import Client
from django.utils import timezone

from benchmarks.runs.catalogue import CatalogueEntry
from fullbench.jobs import kinds, leases
from fullbench.mail.models import Email
from fullbench.ratelimits.models import Allowance
from publishing.actions import creators, publications, visibility
from publishing.community import announcements, followers
from publishing.models import Announcement, Follower
from tests.support import published, worlds
from tests.support.mail import link_in, smtp_server


def work(model):
    while job := leases.claim(kinds.JOB_KINDS[model]):
        leases.run_job(kinds.JOB_KINDS[model], job)


def ask(client, email="fan@example.org", **more):
    return client.post("/b/calc/follow", {"email": email}, **more)


def confirmed(page, *emails):
    for email in emails:
        tokens = {"confirm_token": followers.new_token(), "unsubscribe_token": followers.new_token()}
        page.followers.create(email=email, asked_at=timezone.now(), confirmed_at=timezone.now(), **tokens)


def test_the_answer_is_the_same_whoever_follows_and_a_confirmation_goes_at_most_hourly(publication):
    client = Client(enforce_csrf_checks=True)
    first = ask(client, " A Fan <Fan@Example.org> ").content
    assert (ask(client).content, Email.objects.get().to) == (first, ["fan@example.org"])
    Allowance.objects.update(uses=[timezone.now().timestamp() - 3601])
    assert ask(client).content == first
    earlier, later = (link_in(each.body) for each in Email.objects.order_by("pk"))
    assert (earlier, client.post(later).status_code) == (later, 200)
    Allowance.objects.all().delete()
    assert (ask(client).content, Email.objects.count()) == (first, 2)


def test_a_bad_address_another_site_s_form_and_the_eleventh_request_send_nothing(publication, client):
    assert 'value="fan@example"' in ask(client, "fan@example").text
    assert "valid email" in ask(client, "a@example.org\nBcc: b@example.org").text
    assert 'value="fan@example.org"' in ask(client, headers={"Sec-Fetch-Site": "cross-site"}).text
    assert not Email.objects.exists()
    answers = [ask(client, f"fan{number}@example.org", REMOTE_ADDR=f"2001:db8::{number}") for number in range(11)]
    assert ([each.status_code for each in answers], Email.objects.count()) == ([200] * 10 + [429], 10)


def test_opening_a_link_does_nothing_and_a_forged_or_old_one_changes_nothing(publication):
    client = Client(enforce_csrf_checks=True)
    ask(client)
    confirm, leave = re.findall(r"http://\S+", Email.objects.get().body)
    assert [client.get(each).status_code for each in (confirm, leave)] == [200, 200]
    swapped = confirm.replace("/follow/", "/unsubscribe/"), leave.replace("/unsubscribe/", "/follow/")
    assert {client.post(each).status_code for each in (confirm[:-1], f"{leave}0", *swapped)} == {404}
    Follower.objects.update(asked_at=timezone.now() - timedelta(days=8))
    assert "That link does not work" in client.post(confirm).text
    assert Follower.objects.get().confirmed_at is None
    Follower.objects.update(asked_at=timezone.now())
    assert [client.post(each).status_code for each in (confirm, confirm, leave, leave)] == [200, 200, 200, 404]
    assert not Follower.objects.exists()


def test_a_version_is_announced_once_to_the_confirmed_and_what_waits_is_called_back(
    publication, creator, world, client
):
    confirmed(publication.page, "a@example.org", "b@example.org")
    ask(client, "unconfirmed@example.org")
    for _ in range(2):
        announcements.announce_version(publication)
        work(Announcement)
    first, second = Email.objects.filter(is_bulk=True).order_by("pk")
    assert (first.to, second.to) == (["a@example.org"], ["b@example.org"])
    client.post(first.headers["List-Unsubscribe"].strip("<>"), {"List-Unsubscribe": "One-Click"})
    assert list(Email.objects.filter(is_bulk=True)) == [second]
    visibility.withdraw(creator, world.benchmark)
    visibility.put_back(creator, world.benchmark)
    work(Announcement)
    assert not Email.objects.filter(is_bulk=True).exists()


def test_creators_with_a_live_page_hear_once_of_a_model_that_staff_add(
    publication, people, mirrors, admin_client, client
):
    def add(model):
        form = {"provider": "openai", "model": model, "clients": '["codex"]'}
        admin_client.post("/admin/runs/catalogueentry/add/", form)
        admin_client.post(f"/admin/runs/catalogueentry/{CatalogueEntry.objects.get(model=model).pk}/change/", form)
        work(Announcement)
        return list(Email.objects.filter(subject__endswith=model))

    published.profile(people.outsider, "no-page")
    [email] = add("gpt-7")
    assert (email.to, "/models/gpt-7" in email.body) == (["primary_owner@example.org"], True)
    client.post(email.headers["List-Unsubscribe"].strip("<>"))
    assert add("gpt-8") == []
    creators.save_profile(people.primary_owner, "", "Acme", "", hears_of_models=True)
    assert len(add("gpt-9")) == 1


def test_mail_waits_out_an_outage_and_one_bad_address_holds_up_no_other(publication, settings):
    publication.title = "Two\r\nBcc: spy@example.org\u2028lines =?utf-8?q?=0A?= é"
    publication.save()
    confirmed(publication.page, "550@example.org", "451@example.org", "fan@example.org")
    announcements.announce_version(publication)
    work(Announcement)
    with smtp_server() as server:
        settings.MAIL = {"EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": int(server.url.rpartition(":")[2])}
        server.stop()
        for _ in range(12):
            work(Email)
            Email.objects.update(not_before=None)
        assert list(Email.objects.order_by("pk").values_list("state", "faults")) == [
            ("queued", 12),
            ("queued", 0),
            ("queued", 0),
        ]
        server.start()
        work(Email)
        assert list(Email.objects.order_by("pk").values_list("state", flat=True)) == ["failed", "queued", "done"]
        Email.objects.update(not_before=None, created_at=timezone.now() - timedelta(days=6))
        work(Email)
    [message] = server.messages
    assert (message["Bcc"], Email.objects.unfinished().count()) == (None, 0)
    assert message["Subject"].strip() == "Two Bcc: spy@example.org lines = ?utf-8?q?=0A?= é: version 1 is out"
    assert message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    raw = dict(message.raw_items())["List-Unsubscribe"].strip()
    assert raw == f"<{message.get_content().split()[-1]}>"


def test_confirming_twice_says_that_it_is_confirmed(publication, client):
    ask(client)
    link = link_in(Email.objects.get().body)
    client.post(link)
    assert "You are following" in client.post(link).text
    assert "You are following" in client.get(link).text


def test_one_click_unsubscribe_from_a_message_that_came_over_smtp_and_following_again(
    publication, world, creator, client, settings
):
    with smtp_server() as server:
        settings.MAIL = {"EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": int(server.url.rpartition(":")[2])}
        ask(client)
        work(Email)
        client.post(link_in(server.messages[0].get_content()))
        worlds.add_run(creator, second := worlds.add_version(world), 3)
        publications.publish(creator, second, "calc", "Ours", "")
        work(Announcement)
        work(Email)
        announcement = server.messages[-1]
        assert "version 2 is out" in announcement["Subject"]

        # As RFC 8058 has a mail service do it: with the header's own body, and with no cookie.
        url, body = announcement["List-Unsubscribe"].strip("<> "), announcement["List-Unsubscribe-Post"]
        mail_service = Client(enforce_csrf_checks=True)
        assert mail_service.post(url, body, "application/x-www-form-urlencoded").status_code == 200
        assert not Follower.objects.exists()

        ask(client)
        work(Email)
    assert len(server.to("fan@example.org")) == 3


def test_someone_who_never_confirmed_is_not_mailed_again_within_the_hour_and_the_form_says_when(publication, client):
    ask(client)
    followers.unsubscribe(Follower.objects.get())
    assert "ask again in an hour" in ask(client).text
    assert Email.objects.count() == 1
