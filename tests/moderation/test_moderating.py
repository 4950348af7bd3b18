from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db import connection
from django.test import Client
from django.urls import reverse

from fullbench.ratelimits import allowances
from fullbench.workspaces.models import User
from moderation import appeals, takedowns
from moderation.models import Appeal, Decision, Report, Takedown
from publishing.actions import publications, visibility
from publishing.community import contributions
from tests.publishing.test_visibility import events, refusal
from tests.support import published, worlds
from tests.support.worlds import MARKUP

WHY = f"For these reasons. {MARKUP}"


@pytest.fixture
def moderator(db):
    user = User.objects.create_user("moderator@example.org", is_staff=True)
    user.groups.add(Group.objects.get(name="Moderators"))
    user.client = Client()
    user.client.force_login(user)
    return user


def report(client, **fields):
    return client.post("/b/calc/report", {"category": "spam", "description": MARKUP, **fields})


def decide(moderator, action, *rows, **fields):
    url = reverse(f"admin:{rows[0]._meta.app_label}_{rows[0]._meta.model_name}_changelist")
    form = {"action": action, "_selected_action": [row.pk for row in rows], "decided": "1", "why": WHY, **fields}
    return moderator.client.post(url, form, follow=True).text


def test_a_bad_report_keeps_its_text_and_the_sixth_in_an_hour_gets_429(publication, client):
    for bad in ({"category": "boring"}, {"email": "me@"}, {"description": "x" * 4001}, {"contribution": "0"}):
        assert "errorlist" in report(client, **bad).text
    assert [report(client, description=f"Report {each}").status_code for each in range(5)] == [302] * 5
    sixth = client.post(
        "/b/calc/report", {"category": "spam", "description": "Keep this."}, headers={"X-Forwarded-For": "203.0.113.9"}
    )
    assert (sixth.status_code, 3500 < int(sixth["Retry-After"]) <= 3600, "Keep this." in sixth.text) == (
        429,
        True,
        True,
    )
    assert (Report.objects.count(), report(Client(REMOTE_ADDR="198.51.100.7")).status_code) == (5, 302)


@pytest.mark.django_db(transaction=True)
def test_the_count_holds_across_connections_at_once():
    def take(_):
        try:
            return allowances.consume_or_delay("reports somewhere", 5)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(take, range(16))).count(0) == 5


def test_a_moderator_can_read_cases_and_change_nothing_and_nobody_can_edit_the_record(moderator, admin_user, rf):
    def allowed(user, what):
        request = rf.get("/")
        request.user = user
        return {
            model.__name__
            for model, page in admin.site._registry.items()
            if getattr(page, f"has_{what}_permission")(request)
        }

    cases = {"Report", "Takedown", "Appeal", "Decision", "Page", "Publication", "Contribution"}
    assert [allowed(moderator, what) for what in ("view", "add", "change", "delete")] == [cases, set(), set(), set()]
    assert not {*cases, "Entry", "LogEntry", "Attempt"} & (
        allowed(admin_user, "change") | allowed(admin_user, "delete")
    )


def test_staff_without_the_permission_cannot_decide(publication):
    staff = User.objects.create_user("staff@example.org", is_staff=True)
    assert refusal(takedowns.take_down_page, staff, publication.page, "spam", WHY).code == "role_required"


def test_a_takedown_cannot_be_got_round_and_an_appeal_is_upheld_then_granted(
    publication, world, creator, moderator, client, browse, mirrors, mailoutbox
):
    for email, category in (("one@example.org", "spam"), ("two@example.org", "spam"), ("three@example.org", "privacy")):
        report(client, email=email, category=category)
    first, second, third = Report.objects.all()
    queue = moderator.client.get("/admin/moderation/report/").text
    assert ('href="/b/calc"' in queue, MARKUP in queue) == (True, False)
    assert "This field is required" in decide(moderator, "take_down_its_page", first)
    assert "names no contribution" in decide(moderator, "take_down_its_contribution", first, category="spam")
    assert decide(moderator, "take_down_its_page", first, second, category="spam").count("Done: ") == 2
    decide(moderator, "dismiss", third)
    assert "0 reports" in moderator.client.get("/admin/moderation/report/").text

    assert [client.get(f"/b/calc{part}").status_code for part in ("", "/follow", "/report", "/add-a-model")] == [
        410
    ] * 4
    assert not any(
        "calc" in client.get(path).text for path in ("/", "/b", "/b/feed.xml", "/sitemap.xml", "/models/gpt-6.2-sol")
    )
    visibility.withdraw(creator, world.benchmark)
    twin = worlds.build(creator, mirrors, "twin")
    twin.benchmark.source.repository, twin.benchmark.source.recipe = world.benchmark.source.repository, "node"
    twin.benchmark.source.save()
    again = [
        (visibility.put_back, world.benchmark),
        *((publications.publish, each.version, each.benchmark.name, "T") for each in (world, twin)),
    ]
    assert {refusal(action, creator, *args).code for action, *args in again} == {"taken_down"}

    takedown, owner = Takedown.objects.get(), browse("primary_owner")
    shown = browse("member").get(world.urls["version"]).text
    assert ("For these reasons." in shown, MARKUP in shown, "one@example.org" in shown) == (True, False, False)

    def appeal(text):
        return owner.post(world.urls["appeal"], {"do": "appeal", "row": takedown.pk, "text": text})

    assert "Too short.</textarea>" in appeal("Too short.").text
    assert appeal("It is not spam, and here is why.").status_code == 302
    assert "open already" in appeal("It is still not spam, honestly.").text
    decide(moderator, "uphold", Appeal.objects.get())
    appeal("Here is more that you should know.")
    decide(moderator, "restore", Appeal.objects.last())
    assert "was withdrawn" in client.get("/b/calc").text
    visibility.put_back(creator, world.benchmark)
    assert (client.get("/b/calc").status_code, appeals.against(world.benchmark)) == (200, [])

    assert events() == ["publication", "takedown", "withdrawal", "restoration", "publication"]
    kinds = [(each.by, each.kind, each.why) for each in Decision.objects.reverse()]
    assert kinds == [(moderator, kind, WHY) for kind in ("took_down", "dismissed", "upheld", "restored")]
    told = [each.to[0].partition("@")[0] for each in mailoutbox if each.to != [moderator.email]]
    assert told == ["primary_owner", "one", "two", "three", *["primary_owner", "one", "two"] * 2]


def test_one_contribution_is_taken_down_and_its_contributor_appeals(
    publication, people, moderator, client, browse, mailoutbox
):
    published.profile(people.outsider, "guest")
    fork = published.forked(people.outsider, publication)
    contribution = contributions.contribute(people.outsider, fork)
    report(client, contribution=contribution.ref, category="disputed")
    contributions.withdraw(people.outsider, fork)
    copy = contributions.contribute(people.outsider, published.forked(people.outsider, publication))
    decide(moderator, "take_down_its_contribution", Report.objects.get(), category="disputed")
    assert (client.get(copy.get_absolute_url()).status_code, "@guest" in client.get("/b/calc").text) == (410, False)
    assert mailoutbox[-1].to == ["outsider@example.org"]
    kept = f"/admin/publishing/publication/{publication.pk}/read"
    assert (
        moderator.client.get(f"{kept}/contributions/{contribution.ref}.json").json()["snapshot"]["kind"]
        == "contribution"
    )
    assert (
        refusal(contributions.contribute, people.outsider, published.forked(people.outsider, publication)).code
        == "taken_down"
    )
    takedown = Takedown.objects.get()
    assert (
        refusal(appeals.appeal, people.primary_owner, publication.page.benchmark, takedown.pk, "x" * 20).code
        == "not_taken_down"
    )
    appeals.appeal(people.outsider, fork.benchmark, takedown.pk, "The result is as it was measured.")
    decide(moderator, "restore", takedown)
    assert (client.get(copy.get_absolute_url()).status_code, Appeal.objects.get().state) == (200, "restored")
