"""The summaries of a snapshot that lists and model pages show."""

from publishing.actions import publications, summaries
from publishing.models import Appearance, Publication
from tests.publishing.helpers import logged_events
from tests.support import worlds


def test_a_summary_from_the_first_release_is_refreshed_and_nothing_is_logged(publication, client):
    Publication.objects.update(conclusion="An older wording.", entrant_names="")
    summaries.refresh_outdated_summaries()
    summaries.refresh_outdated_summaries()
    assert publication.conclusion in client.get("/b?q=gpt-6.2-sol").text
    assert Appearance.objects.count() == 2
    assert logged_events() == ["publication"]


def test_the_search_finds_a_made_up_model(world, creator, client):
    second = worlds.add_version(world)
    worlds.add_run(creator, second, 3, ["codex:scripted-owl", "claude-code:scripted-owl"])
    publications.publish(creator, second, "demo", "A demonstration", "")
    assert 'href="/b/demo"' in client.get("/b?q=scripted-owl").text
