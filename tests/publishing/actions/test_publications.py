"""Publishing a version, and the conditions that it must meet."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.db import connection
from django.urls import get_resolver

from fullbench.errors import Refusal
from publishing.actions import addresses, publications
from publishing.models import Page, Publication
from publishing.signing import documents
from tests.publishing.helpers import logged_events, refusal_of
from tests.support import published, worlds
from tests.support.repos import ADDRESS, AUTHOR

TITLE = "Calc <script>alert(1)</script> × é"
BAD_PAGES = [
    ("ab", "T", "bad_address"),
    ("a--b", "T", "bad_address"),
    ("admin", "T", "address_reserved"),
    ("calc", " ", "bad_title"),
]


def publish_command(address="calc", title=TITLE):
    return "publish", "calc", "--address", address, "--title", title


def test_publishing_the_same_again_returns_the_same_publication(world, creator):
    first = publications.publish(creator, world.version, "calc", "Calc")
    assert publications.publish(creator, world.version, " CALC ", "Calc") == first
    assert logged_events() == ["publication"]


def test_a_publication_keeps_its_words_and_its_address(world, creator):
    publications.publish(creator, world.version, "calc", "Calc")
    assert refusal_of(publications.publish, creator, world.version, "calc", "Another").code == "already_published"
    assert refusal_of(publications.publish, creator, world.version, "elsewhere", "Calc").code == "address_fixed"


def test_a_version_with_no_ranked_entrant_is_refused(world, creator):
    assert refusal_of(publications.publish, creator, worlds.add_version(world), "calc", "Calc").code == "nobody_ranked"


def test_a_repository_that_is_no_longer_public_is_refused(world, creator):
    world.repo.path.rename(world.repo.path.with_name("hidden"))
    assert refusal_of(publications.publish, creator, world.version, "calc", "Calc").code == "repository_not_public"


def test_a_new_version_discloses_the_runs_of_earlier_ones(world, creator):
    second = worlds.add_version(world)
    worlds.add_run(creator, second, 3)
    snapshot = documents.load_snapshot(publications.publish(creator, second, "calc", "Calc"))
    assert [run.version for run in snapshot.runs] == [1, 2]


def test_a_snapshot_says_that_it_is_in_the_log(publication, client):
    assert client.get("/b/calc/snapshot.json").json()["snapshot"]["logged"] is True


@pytest.mark.slow
@pytest.mark.integration
def test_at_the_command_line_a_publication_never_changes_and_a_new_version_discloses_the_old_runs(at):
    cli = at("published")
    assert cli.json(*publish_command(" CALC "))["digest"] == cli.said["publish"]["digest"]
    assert cli.refusal(*publish_command(title="Another"))["code"] == "already_published"
    assert cli.refusal(*publish_command("elsewhere"))["code"] == "address_fixed"
    assert cli.json("freeze", "calc", "--again")["version"] == 2
    assert cli.refusal(*publish_command())["code"] == "nobody_ranked"
    cli.json("run", "calc", "--yes", "--entrant", "codex:scripted-owl")

    hidden = cli.repo.path.rename(cli.repo.path.with_name("hidden"))
    assert cli.refusal(*publish_command())["code"] == "repository_not_public"
    hidden.rename(cli.repo.path)
    second = Path(cli.json(*publish_command())["snapshot"])
    assert [run["version"] for run in json.loads(second.read_bytes())["snapshot"]["runs"]] == [1, 2]


@pytest.mark.integration
@pytest.mark.parametrize(("address", "title", "code"), BAD_PAGES)
def test_the_command_refuses_a_bad_address_or_title(at, address, title, code):
    assert at("frozen").refusal(*publish_command(address, title))["code"] == code


@pytest.mark.integration
@pytest.mark.parametrize("private_text", [AUTHOR, ADDRESS, "working directory", "tool_use", "def negate"])
def test_a_snapshot_holds_no_author_prompt_transcript_or_repository_file(signed, private_text):
    assert private_text not in signed.content.decode()


@pytest.mark.django_db(transaction=True)
def test_when_two_creators_race_for_an_address_one_wins_and_the_other_is_refused(
    world, creator, people, mirrors, monkeypatch
):
    published.profile(people.outsider, "rival")
    rival_version = worlds.build(people.outsider, mirrors, "other").version
    both_found_it_free = threading.Barrier(2)
    store = publications.store_publication

    def store_together(*arguments):
        both_found_it_free.wait(60)
        return store(*arguments)

    def publish(member, version):
        try:
            return publications.publish(member, version, "best", "Best").page.address
        except Refusal as refusal:
            return refusal.code
        finally:
            connection.close()

    monkeypatch.setattr(publications, "store_publication", store_together)
    with ThreadPoolExecutor(2) as pool:
        outcomes = sorted(pool.map(publish, [creator, people.outsider], [world.version, rival_version]))
    assert outcomes == ["address_taken", "best"]
    assert Publication.objects.count() == 1
    assert logged_events() == ["publication"]


def test_the_first_word_of_every_url_is_a_reserved_address():
    def routes(patterns):
        for pattern in patterns:
            if route := str(pattern.pattern):
                yield route
            else:
                yield from routes(getattr(pattern, "url_patterns", []))

    matches = [re.match(r"[a-z-]{3,}", route) for route in routes(get_resolver().url_patterns)]
    words = {match[0] for match in matches if match}
    assert len(words) > 8
    assert words <= addresses.RESERVED


def test_a_preview_stores_nothing_and_links_nowhere(world, browse):
    form = {"do": "preview", "address": "calc", "title": "My title", "description": "Some **words**"}
    text = browse("member").post(world.urls["publish"], form).text
    assert "My title" in text
    assert "<strong>words" in text
    assert "Disclosed runs" in text
    assert "This is a preview" in text
    assert 'href="/b/' not in text
    assert not Page.objects.exists()
