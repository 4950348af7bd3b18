"""Each person in a case is told what is true."""

import pytest

from benchmarks.runs.models import Entrant
from moderation import appeals, takedowns
from moderation.models import Report
from publishing.community import contributions
from tests.moderation.test_moderating import WHY, moderator, report
from tests.support import published

__all__ = ["moderator"]


@pytest.fixture
def contribution(people, publication):
    published.profile(people.outsider, "guest")
    fork = published.forked(people.outsider, publication)
    Entrant.objects.filter(run__version=fork).update(cutoff="2026-01-30")
    return contributions.contribute(people.outsider, fork)


def subjects(mailoutbox, person):
    return [message.subject.removeprefix("[Fullbench] ") for message in mailoutbox if message.to == [person.email]]


def test_the_takedown_of_a_ranked_contribution(contribution, creator, people, world, moderator, browse, mailoutbox):
    contributions.set_ranked(creator, world.benchmark, contribution.ref, True)
    takedown = takedowns.take_down(moderator, contribution.publication.page, contribution, "spam", WHY)
    assert subjects(mailoutbox, creator.user)[-1] == f"Staff have taken down {contribution}"

    page = browse("outsider").get(f"{contribution.version.get_absolute_url()}/contribute").text
    assert "You cannot contribute again" in page
    assert "you can contribute again" not in page

    contributions.withdraw(people.outsider, contribution.version)
    takedowns.restore(moderator, takedown, WHY)
    assert subjects(mailoutbox, people.outsider.user)[-1].endswith("which stays withdrawn")
    assert not [subject for subject in subjects(mailoutbox, creator.user) if "restored" in subject]


def test_moderators_are_mailed_about_a_report_and_an_appeal(publication, creator, moderator, client, mailoutbox):
    report(client)
    takedown = takedowns.take_down(moderator, publication.page, None, "spam", WHY)
    appeals.appeal(creator, publication.page.benchmark, takedown.pk, "This is a mistake, for these reasons.")
    to_staff = [message for message in mailoutbox if message.to == [moderator.email]]
    assert [message.subject.split()[3] for message in to_staff] == ["Report", "Appeal"]
    for message in to_staff:
        assert moderator.client.get(message.body.split()[-1]).status_code == 200


def test_a_report_that_is_sent_twice_is_one(publication, client):
    report(client)
    report(client)
    assert Report.objects.count() == 1


def test_a_report_of_a_contribution_that_was_just_withdrawn_says_so(contribution, people, client):
    contributions.withdraw(people.outsider, contribution.version)
    page = report(client, contribution=contribution.ref, description="Keep these words.").text
    assert "no longer on the page" in page
    assert contribution.ref not in page
    assert "Keep these words." in page
