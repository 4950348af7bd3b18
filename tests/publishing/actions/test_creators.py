"""A workspace's creator profile and its handles."""

from publishing.actions import creators, publications
from tests.publishing.helpers import refusal_of
from tests.support import published


def test_an_old_handle_redirects_to_the_new_one(publication, creator, client):
    creators.save_profile(creator, " @New-Name ", "Acme", "")
    assert client.get("/b/by/acme").url == "/b/by/new-name"
    assert client.get("/b/by/New-Name").url == "/b/by/new-name"
    assert "/b/calc" in client.get("/b/by/new-name").text


def test_a_handle_is_never_freed_but_its_creator_can_take_it_again(creator, people):
    creators.save_profile(creator, "new-name", "Acme", "")
    assert refusal_of(published.profile, people.outsider, "acme").code == "bad_handle"
    assert creators.save_profile(creator, "acme", "Acme", "").handle == "acme"
    assert refusal_of(published.profile, people.outsider, "new-name").code == "bad_handle"


def test_an_email_address_is_not_a_link(people):
    assert refusal_of(published.profile, people.outsider, "silent", "S", "me@example.org").code == "bad_link"


def test_a_creator_with_nothing_published_has_no_public_profile(people, client):
    published.profile(people.outsider, "silent")
    assert client.get("/b/by/silent").status_code == 404


def test_publishing_without_a_profile_names_the_page_that_makes_one(world, people, settings):
    settings.MINIMUM_TASKS = 2
    refusal = refusal_of(publications.publish, people.primary_owner, world.version, "calc", "Calc")
    assert refusal.code == "human_action_required"
    assert refusal.url.endswith(world.urls["creator-profile"])
    assert refusal.terminal_advice.endswith(refusal.url)
    assert refusal.terminal_advice.count(refusal.url) == 1


def test_a_person_agrees_to_the_terms_that_they_were_shown(world, people, browse, admin_client):
    url = world.urls["creator-profile"]
    client = browse("primary_owner")
    form = {"do": "save", "handle": "acme", "name": "Acme", "terms": client.get(url).context["terms_digest"]}
    assert "must agree" in client.post(url, form).text

    assert "answer for them" in admin_client.get("/admin/publishing/terms/add/").text
    admin_client.post("/admin/publishing/terms/add/", {"text": "Be *kind*."})
    refused = client.post(url, form | {"agrees": "on"})
    assert "have just changed" in refused.text
    assert "Be <em>kind</em>." in refused.text

    client.post(url, form | {"agrees": "on", "terms": refused.context["terms_digest"]})
    assert creators.require_profile(people.primary_owner.workspace).agreed_to == "Be *kind*."
