"""A case from its reports through a takedown to its appeals, and the mail that each person gets."""

import pytest

from moderation import appeals, takedowns
from moderation.models import Appeal, Decision, Report, Takedown
from publishing.actions import publications, visibility
from publishing.community import contributions
from tests.moderation.helpers import REASONS, decide, send_report
from tests.publishing.helpers import logged_events, refusal_of
from tests.support import published, worlds
from tests.support.worlds import MARKUP

pytestmark = pytest.mark.integration

REPORT_QUEUE = "/admin/moderation/report/"


@pytest.fixture
def three_reports(publication, moderator, client):
    """Two reports of the page as spam, and one about privacy."""
    for name, category in (("one", "spam"), ("two", "spam"), ("three", "privacy")):
        send_report(client, email=f"{name}@example.org", category=category)
    return list(Report.objects.all())


@pytest.fixture
def takedown(three_reports, moderator):
    """The page's takedown, for the two reports of spam. The third report is dismissed."""
    first, second, third = three_reports
    assert decide(moderator, "take_down_its_page", first, second, category="spam").count("Done: ") == 2
    decide(moderator, "dismiss", third)
    return Takedown.objects.get()


def subjects_sent_to(user, mailoutbox):
    return [message.subject.removeprefix("[Fullbench] ") for message in mailoutbox if message.to == [user.email]]


def test_the_queue_links_to_the_page_and_escapes_what_was_reported(three_reports, moderator):
    queue = moderator.client.get(REPORT_QUEUE).text
    assert 'href="/b/calc"' in queue
    assert MARKUP not in queue


def test_a_takedown_needs_a_category_and_something_to_take_down(three_reports, moderator):
    report = three_reports[0]
    assert "This field is required" in decide(moderator, "take_down_its_page", report)
    assert "names no contribution" in decide(moderator, "take_down_its_contribution", report, category="spam")


def test_a_page_that_is_taken_down_is_gone_from_the_site_and_the_queue(takedown, moderator, client):
    assert "0 reports" in moderator.client.get(REPORT_QUEUE).text
    for part in ("", "/follow", "/report", "/add-a-model"):
        assert client.get(f"/b/calc{part}").status_code == 410
    for listing in ("/", "/b", "/b/feed.xml", "/sitemap.xml", "/models/gpt-6.2-sol"):
        assert "calc" not in client.get(listing).text


def test_a_takedown_cannot_be_evaded_by_publishing_again(takedown, world, creator, mirrors):
    visibility.withdraw(creator, world.benchmark)
    twin = worlds.build(creator, mirrors, "twin")
    twin.benchmark.source.repository = world.benchmark.source.repository
    twin.benchmark.source.recipe = "node"
    twin.benchmark.source.save()
    assert refusal_of(visibility.put_back, creator, world.benchmark).code == "taken_down"
    assert refusal_of(publications.publish, creator, world.version, "calc", "T").code == "taken_down"
    assert refusal_of(publications.publish, creator, twin.version, "twin", "T").code == "taken_down"


def test_members_see_the_reasons_but_not_who_reported(takedown, world, browse):
    page = browse("member").get(world.urls["version"]).text
    assert "For these reasons." in page
    assert MARKUP not in page
    assert "one@example.org" not in page


def test_an_appeal_is_rejected_and_a_second_is_granted(takedown, world, creator, moderator, client, browse, mailoutbox):
    visibility.withdraw(creator, world.benchmark)
    owner = browse("primary_owner")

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
    assert client.get("/b/calc").status_code == 200
    assert appeals.active_takedowns(world.benchmark) == []

    assert logged_events() == ["publication", "takedown", "withdrawal", "restoration", "publication"]
    audit_trail = list(Decision.objects.reverse())
    assert [decision.kind for decision in audit_trail] == ["took_down", "dismissed", "upheld", "restored"]
    assert {decision.by for decision in audit_trail} == {moderator}
    assert {decision.why for decision in audit_trail} == {REASONS}
    recipients = [message.to[0].partition("@")[0] for message in mailoutbox if message.to != [moderator.email]]
    assert recipients == ["primary_owner", "one", "two", "three", *["primary_owner", "one", "two"] * 2]


def test_one_contribution_is_taken_down_with_its_copy_and_its_contributor_appeals(
    publication, people, moderator, client, mailoutbox
):
    contributor = people.outsider
    published.profile(contributor, "guest")
    fork = published.forked(contributor, publication)
    contribution = contributions.contribute(contributor, fork)
    send_report(client, contribution=contribution.ref, category="disputed")
    contributions.withdraw(contributor, fork)
    copy = contributions.contribute(contributor, published.forked(contributor, publication))

    decide(moderator, "take_down_its_contribution", Report.objects.get(), category="disputed")
    assert client.get(copy.get_absolute_url()).status_code == 410
    assert "@guest" not in client.get("/b/calc").text
    assert mailoutbox[-1].to == ["outsider@example.org"]
    staff_copy = f"/admin/publishing/publication/{publication.pk}/read/contributions/{contribution.ref}.json"
    assert moderator.client.get(staff_copy).json()["snapshot"]["kind"] == "contribution"
    another_fork = published.forked(contributor, publication)
    assert refusal_of(contributions.contribute, contributor, another_fork).code == "taken_down"

    takedown = Takedown.objects.get()
    refusal = refusal_of(appeals.file_appeal, people.primary_owner, publication.page.benchmark, takedown.pk, "x" * 20)
    assert refusal.code == "not_taken_down"
    appeals.file_appeal(contributor, fork.benchmark, takedown.pk, "The result is as it was measured.")
    decide(moderator, "restore", takedown)
    assert client.get(copy.get_absolute_url()).status_code == 200
    assert Appeal.objects.get().state == "restored"


def test_each_person_is_told_what_is_true_of_a_ranked_contribution(
    contribution, creator, people, world, moderator, browse, mailoutbox
):
    contributions.set_ranked(creator, world.benchmark, contribution.ref, True)
    takedown = takedowns.take_down(moderator, contribution.publication.page, contribution, "spam", REASONS)
    assert subjects_sent_to(creator.user, mailoutbox)[-1] == f"Staff have taken down {contribution}"

    page = browse("outsider").get(f"{contribution.version.get_absolute_url()}/contribute").text
    assert "You cannot contribute again" in page
    assert "you can contribute again" not in page

    contributions.withdraw(people.outsider, contribution.version)
    takedowns.restore(moderator, takedown, REASONS)
    assert subjects_sent_to(people.outsider.user, mailoutbox)[-1].endswith("which stays withdrawn")
    assert [subject for subject in subjects_sent_to(creator.user, mailoutbox) if "restored" in subject] == []


def test_moderators_are_mailed_about_a_report_and_an_appeal(publication, creator, moderator, client, mailoutbox):
    send_report(client)
    takedown = takedowns.take_down(moderator, publication.page, None, "spam", REASONS)
    appeals.file_appeal(creator, publication.page.benchmark, takedown.pk, "This is a mistake, for these reasons.")
    messages = [message for message in mailoutbox if message.to == [moderator.email]]
    assert [message.subject.split()[3] for message in messages] == ["Report", "Appeal"]
    for message in messages:
        link = message.body.split()[-1]
        assert moderator.client.get(link).status_code == 200
