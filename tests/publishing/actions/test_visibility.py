"""When a page is shown: withdrawing it, putting it back, and review by staff."""

import pytest

from moderation.models import Decision
from publishing.actions import publications, visibility
from publishing.models import Publication
from tests.publishing.helpers import logged_events, refusal_of
from tests.support import worlds
from tests.support.crawling import Markup

LISTS = ["/", "/b", "/b?q=calc", "/b/feed.xml", "/sitemap.xml", "/b/by/acme", "/models/gpt-6.2-sol"]


def test_a_withdrawn_page_is_in_no_list(publication, world, client, browse):
    for path in LISTS:
        assert "/b/calc" in client.get(path).text, path
    for _ in range(2):
        browse("primary_owner").post(world.urls["publish"], {"do": "withdraw"})
    for path in LISTS:
        assert "/b/calc" not in client.get(path).text, path
    assert logged_events() == ["publication", "withdrawal"]


def test_a_withdrawn_page_shows_its_digest_and_none_of_its_words(publication, world, creator, client):
    visibility.withdraw(creator, world.benchmark)
    gone = client.get("/b/calc")
    assert gone.status_code == 410
    assert publication.digest in gone.text
    assert "alert" not in gone.text


def test_a_page_is_not_put_back_while_its_repository_is_not_public(publication, world, creator):
    visibility.withdraw(creator, world.benchmark)
    world.repo.path.rename(world.repo.path.with_name("hidden"))
    assert refusal_of(visibility.put_back, creator, world.benchmark).code == "repository_not_public"


def test_publishing_again_puts_a_withdrawn_page_back_as_it_was(publication, world, creator, client):
    before = client.get("/b/calc/snapshot.json").content
    visibility.withdraw(creator, world.benchmark)
    assert publications.publish(creator, world.version, "calc", publication.title, worlds.MARKUP) == publication
    assert client.get("/b/calc/snapshot.json").content == before
    assert logged_events() == ["publication", "withdrawal", "publication"]


class TestReleaseReview:
    @pytest.fixture
    def waiting(self, world, creator, settings):
        settings.RELEASE_REVIEW = True
        return publications.publish(creator, world.version, "calc", "Rude words")

    @pytest.fixture
    def decide(self, admin_client):
        """A function that takes an admin action on a publication, and returns the page that follows."""

        def post(action, publication, reason):
            form = {"action": action, "_selected_action": publication.pk, "decided": "1", "why": reason}
            return admin_client.post("/admin/publishing/publication/", form, follow=True).text

        return post

    def test_nothing_is_shown_or_logged_while_it_waits(self, waiting, client):
        for part in ("", "/v/1", "/snapshot.json", "/feed.xml"):
            assert client.get(f"/b/calc{part}").status_code == 404, part
        assert "calc" not in client.get("/sitemap.xml").text
        assert logged_events() == []

    def test_staff_can_read_all_of_it(self, waiting, admin_client):
        url = f"/admin/publishing/publication/{waiting.pk}/read"
        links = {link for link in Markup(admin_client.get(url).text).links if link.startswith(url)}
        responses = [admin_client.get(link) for link in links]
        assert {response.status_code for response in responses} == {200}
        assert sum('class="diff' in response.text for response in responses) == 2

    def test_a_declined_version_shows_the_reason_and_keeps_its_words_in_the_form(self, waiting, world, decide, browse):
        assert "at least 10 characters" in decide("decline", waiting, "No")
        decide("decline", waiting, "The title is rude.")
        assert "The title is rude." in browse("member").get(world.urls["version"]).text
        assert 'value="Rude words"' in browse("member").get(world.urls["publish"]).text
        assert "is not waiting" in decide("release", waiting, "On second thoughts.")

    def test_a_declined_version_can_be_sent_again_taken_back_and_released(
        self, waiting, world, creator, decide, client, mailoutbox
    ):
        decide("decline", waiting, "The title is rude.")
        taken_back = publications.publish(creator, world.version, "another-address", "Too hasty")
        visibility.withdraw(creator, world.benchmark)
        assert not Publication.objects.filter(pk=taken_back.pk).exists()

        decide("release", publications.publish(creator, world.version, "calc", "Kind words"), "It reads well now.")
        assert "Kind words" in client.get("/b/calc").text
        assert logged_events() == ["publication"]
        assert [decision.kind for decision in Decision.objects.reverse()] == ["declined", "released"]
        assert {decision.by.email for decision in Decision.objects.all()} == {"admin@example.org"}
        assert [email.to for email in mailoutbox] == [["primary_owner@example.org"]] * 2
