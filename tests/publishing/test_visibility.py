"""Who gets an address or a handle, and when a page is shown."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.urls import get_resolver

from fullbench.errors import Refusal
from moderation.models import Decision
from publishing import upgrading
from publishing.actions import addresses, creators, publications, visibility
from publishing.models import Appearance, LogEntry, Page, Publication
from publishing.signing import publication_log
from tests.support import published, worlds
from tests.support.crawling import Markup


def events():
    return [each["snapshot"]["event"] for each in publication_log.read_page(1)["entries"]]


def refusal(action, *args):
    with pytest.raises(Refusal) as caught:
        action(*args)
    return caught.value


@pytest.mark.django_db(transaction=True)
def test_of_two_creators_who_race_for_an_address_one_wins_and_the_other_is_told(
    world, creator, people, mirrors, monkeypatch
):
    published.profile(people.outsider, "rival")
    entries = [(creator, world.version), (people.outsider, worlds.build(people.outsider, mirrors, "other").version)]
    both_found_it_free, keep = threading.Barrier(2), publications._store_publication
    monkeypatch.setattr(publications, "_store_publication", lambda *args: (both_found_it_free.wait(60), keep(*args))[1])

    def publish(entry):
        try:
            return publications.publish(*entry, "best", "Best").page.address
        except Refusal as error:
            return error.code
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(publish, entries)) == ["address_taken", "best"]
    assert (Publication.objects.count(), events()) == (1, ["publication"])


def test_every_route_of_ours_is_a_reserved_address():
    def starts(patterns):
        for each in patterns:
            yield from [str(each.pattern)] if str(each.pattern) else starts(getattr(each, "url_patterns", []))

    words = {found[0] for start in starts(get_resolver().url_patterns) if (found := re.match(r"[a-z-]{3,}", start))}
    assert len(words) > 8
    assert words <= addresses.RESERVED


def test_an_old_handle_redirects_and_is_never_freed(publication, creator, people, client):
    creators.save_profile(creator, " @New-Name ", "Acme", "")
    assert client.get("/b/by/acme").url == client.get("/b/by/New-Name").url == "/b/by/new-name"
    assert "/b/calc" in client.get("/b/by/new-name").text
    assert refusal(published.profile, people.outsider, "acme").code == "bad_handle"
    assert creators.save_profile(creator, "acme", "Acme", "").handle == "acme"
    assert refusal(published.profile, people.outsider, "new-name").code == "bad_handle"
    assert refusal(published.profile, people.outsider, "silent", "S", "me@example.org").code == "bad_link"
    published.profile(people.outsider, "silent")
    assert client.get("/b/by/silent").status_code == 404


def test_a_person_agrees_to_the_terms_that_they_were_shown(world, people, browse, admin_client, settings):
    settings.MINIMUM_TASKS, url, client = 2, world.urls["creator-profile"], browse("primary_owner")
    needed = refusal(publications.publish, people.primary_owner, world.version, "calc", "Calc")
    assert (needed.code, needed.terminal_advice.endswith(url)) == ("human_action_required", True)
    form = {"do": "save", "handle": "acme", "name": "Acme", "terms": client.get(url).context["terms_digest"]}
    assert "must agree" in client.post(url, form).text
    assert "answer for them" in admin_client.get("/admin/publishing/terms/add/").text
    admin_client.post("/admin/publishing/terms/add/", {"text": "Be *kind*."})
    again = client.post(url, form | {"agrees": "on"})
    assert ("have just changed" in again.text, "Be <em>kind</em>." in again.text) == (True, True)
    client.post(url, form | {"agrees": "on", "terms": again.context["terms_digest"]})
    assert creators.require_profile(people.primary_owner.workspace).agreed_to == "Be *kind*."


def test_a_preview_keeps_nothing_and_links_nowhere(world, browse):
    form = {"do": "preview", "address": "calc", "title": "My title", "description": "Some **words**"}
    text = browse("member").post(world.urls["publish"], form).text
    assert [
        part for part in ("My title", "<strong>words", "Disclosed runs", "This is a preview") if part not in text
    ] == []
    assert ('href="/b/' in text, Page.objects.exists()) == (False, False)


def test_a_withdrawn_page_is_in_no_list_and_can_be_published_again(publication, world, creator, client, browse):
    lists = ["/", "/b", "/b?q=calc", "/b/feed.xml", "/sitemap.xml", "/b/by/acme", "/models/gpt-6.2-sol"]
    before = client.get("/b/calc/snapshot.json").content
    assert all("/b/calc" in client.get(path).text for path in lists)
    for _ in range(2):
        browse("primary_owner").post(world.urls["publish"], {"do": "withdraw"})
    assert not any("/b/calc" in client.get(path).text for path in lists)
    gone = client.get("/b/calc")
    assert (gone.status_code, publication.digest in gone.text, "alert" in gone.text) == (410, True, False)
    world.repo.path.rename(hidden := world.repo.path.with_name("hidden"))
    assert refusal(visibility.put_back, creator, world.benchmark).code == "repository_not_public"
    hidden.rename(world.repo.path)
    assert publications.publish(creator, world.version, "calc", publication.title, worlds.MARKUP) == publication
    assert client.get("/b/calc/snapshot.json").content == before
    assert events() == ["publication", "withdrawal", "publication"]


def test_under_release_review_nothing_shows_until_staff_release_it(
    world, creator, client, admin_client, settings, browse, mailoutbox
):
    settings.RELEASE_REVIEW = True

    def decide(action, publication, why):
        form = {"action": action, "_selected_action": publication.pk, "decided": "1", "why": why}
        return admin_client.post("/admin/publishing/publication/", form, follow=True).text

    first = publications.publish(creator, world.version, "calc", "Rude words")
    assert [client.get(f"/b/calc{part}").status_code for part in ("", "/v/1", "/snapshot.json", "/feed.xml")] == [
        404
    ] * 4
    assert ("calc" in client.get("/sitemap.xml").text, events()) == (False, [])
    kept = Markup(admin_client.get(under := f"/admin/publishing/publication/{first.pk}/read").text)
    read = [admin_client.get(link) for link in set(kept.links) if link.startswith(under)]
    assert ({each.status_code for each in read}, sum('class="diff' in each.text for each in read)) == ({200}, 2)
    assert "at least 10 characters" in decide("decline", first, "No")
    decide("decline", first, "The title is rude.")
    assert "The title is rude." in browse("member").get(world.urls["version"]).text
    assert 'value="Rude words"' in browse("member").get(world.urls["publish"]).text
    assert "is not waiting" in decide("release", first, "On second thoughts.")

    taken_back = publications.publish(creator, world.version, "another-address", "Too hasty")
    visibility.withdraw(creator, world.benchmark)
    assert not Publication.objects.filter(pk=taken_back.pk).exists()
    decide("release", publications.publish(creator, world.version, "calc", "Kind words"), "It reads well now.")
    assert ("Kind words" in client.get("/b/calc").text, events()) == (True, ["publication"])
    assert [(each.by.email, each.kind) for each in Decision.objects.reverse()] == [
        ("admin@example.org", kind) for kind in ("declined", "released")
    ]
    assert [each.to for each in mailoutbox] == [["primary_owner@example.org"]] * 2


def test_a_publication_from_before_the_log_gets_its_entry_once(publication, client):
    LogEntry.objects.all().delete()
    Appearance.objects.all().delete()
    Publication.objects.update(title="", conclusion="")
    upgrading.catch_up()
    upgrading.catch_up()
    assert (events(), Appearance.objects.count()) == (["publication"], 2)
    assert publication.conclusion in client.get("/b").text
