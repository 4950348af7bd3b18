"""The report form, which needs no account."""

from django.test import Client

from moderation.models import Report
from publishing.community import contributions
from tests.moderation.helpers import send_report


def test_a_bad_report_is_refused_and_the_sixth_in_an_hour_gets_429_and_keeps_its_text(publication, client):
    for bad_field in ({"category": "boring"}, {"email": "me@"}, {"description": "x" * 4001}, {"contribution": "0"}):
        assert "errorlist" in send_report(client, **bad_field).text
    for number in range(5):
        assert send_report(client, description=f"Report {number}").status_code == 302

    forged_address = {"X-Forwarded-For": "203.0.113.9"}
    sixth = client.post("/b/calc/report", {"category": "spam", "description": "Keep this."}, headers=forged_address)
    assert sixth.status_code == 429
    assert 3500 < int(sixth["Retry-After"]) <= 3600
    assert "Keep this." in sixth.text
    assert Report.objects.count() == 5
    assert send_report(Client(REMOTE_ADDR="198.51.100.7")).status_code == 302


def test_a_report_that_is_sent_twice_is_filed_once(publication, client):
    send_report(client)
    send_report(client)
    assert Report.objects.count() == 1


def test_a_report_of_a_contribution_that_was_just_withdrawn_says_so(contribution, people, client):
    contributions.withdraw(people.outsider, contribution.version)
    page = send_report(client, contribution=contribution.ref, description="Keep these words.").text
    assert "no longer on the page" in page
    assert contribution.ref not in page
    assert "Keep these words." in page
