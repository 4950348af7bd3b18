import csv
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import feedparser
import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image

from benchmarks.scoring import leaderboard
from publishing.models import Publication
from publishing.public import parts
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render import badges, detail_pages, downloads, fonts, leaderboards, plots
from publishing.public.render.share_links import Share
from publishing.signing import documents
from publishing.snapshot.formats import Snapshot
from publishing.templatetags.public import markdown
from tests.support.published import TITLE
from tests.support import published
from tests.support.crawling import Markup
from tests.support.worlds import MARKUP, PAIR

LINKS = Links("https://bench.example.org", "calc")


def badge_text(client, address):
    return ElementTree.fromstring(client.get(f"/b/{address}/badge.svg").content).get("aria-label")


def test_a_snapshot_of_format_1_is_drawn_for_good(monkeypatch):
    document = json.loads((Path(__file__).with_name("format-1") / "snapshot.json").read_bytes())
    snapshot = Snapshot.model_validate(document["snapshot"])
    publication = Publication(number=1, digest=document["signature"]["digest"], published_at=timezone.now())
    edition = Edition(snapshot, publication, [publication])
    monkeypatch.setattr("fullbench.host.storage.get", lambda digest: b"+A file that the fixture names.")
    drawn = {name: parts.PARTS[name].content(edition, LINKS, *args) for name, args in parts.linked(edition, None)}
    assert set(drawn) == set(parts.PARTS) - {"contribution"}
    assert edition.board.conclusion in drawn["page"].decode()
    quiet = [name for name, content in drawn.items() if b"no model" not in content]
    assert set(quiet) <= {"card", "pair-card", "snapshot", "blob", "results", "page-feed"}
    assert Image.open(io.BytesIO(drawn["card"])).getpixel((5, 625)) == (0xFC, 0xF3, 0xD9)


def test_no_text_of_anyone_s_becomes_markup_in_any_part(publication, client):
    edition, seen = Edition.of(publication.page), 0
    for name, args in parts.linked(edition, None):
        response = client.get(LINKS.to(name, *args), {"color": f'red"/>{MARKUP}'})
        kind, seen = response["Content-Type"], seen + 1
        assert (response.status_code, response["X-Content-Type-Options"]) == (200, "nosniff")
        if kind.startswith("text/html"):
            scripts = [attributes for tag, attributes in Markup(response.text).tags if tag == "script"]
            assert scripts in ([], [{"src": "/static/fullbench/public.js", "defer": None}])
            assert '"><b>' not in response.text
        elif "xml" in kind:
            assert not [
                each for each in ElementTree.fromstring(response.content).iter() if re.search(r"\bscript", each.tag)
            ]
        assert (response.get("X-Frame-Options") is None) == (name == "embed")
        assert ("frame-ancestors *" in response["Content-Security-Policy"]) == (name == "embed")
    assert seen >= 17
    assert not any(
        MARKUP in client.get(path).text for path in ("/", "/b", f"/b?q={MARKUP}", "/b/by/acme", "/models/gpt-6.2-sol")
    )


def test_what_is_copied_elsewhere_keeps_a_title_as_text(publication):
    share = Share(Edition.of(publication.page), LINKS)
    snippets, citations = dict(share.snippets), dict(share.citations)
    [paragraph] = [token for token in MarkdownIt().parse(snippets["Badge, in Markdown"]) if token.children]
    opening, image, _ = paragraph.children
    assert (opening.attrs["href"], "".join(each.content for each in image.children)) == (share.url, TITLE)
    assert Markup(snippets["Badge, in HTML"]).tags[1] == ("img", {"src": f"{share.url}/badge.svg", "alt": TITLE})
    assert [(tag, each["title"]) for tag, each in Markup(snippets["Embed"]).tags] == [("iframe", TITLE)]
    assert citations["BibTeX"].count("{") == citations["BibTeX"].count("}")
    assert publication.digest in citations["Citation"]


def test_that_tasks_may_have_been_seen_goes_wherever_the_result_does(publication, client):
    parts_of_page = (f"/b/calc{part}" for part in ("", "/embed", "/badge.svg", "/feed.xml"))
    assert all("in training" in client.get(path).text for path in ("/b", "/models/gpt-6.2-sol", *parts_of_page))


def test_an_unranked_entrant_is_compared_on_the_same_tasks_as_its_rival(creator, mirrors):
    snapshot = documents.load_snapshot(published.generate(creator, mirrors, "part", tasks=120, entrants=2))
    field = [
        each.model_copy(update={"cutoff": day})
        for each, day in zip(snapshot.entrants, ("2026-11", "2026-08"), strict=True)
    ]
    edition = Edition(
        snapshot.model_copy(update={"entrants": field, "results": leaderboard.score(snapshot.tasks, field)})
    )
    duel = detail_pages.duel(edition, field[0].id, field[1].id)
    assert (duel.match.pair.tasks, duel.unranked) == (63, [duel.a])
    assert duel.a.interval.score - duel.b.interval.score == pytest.approx(duel.match.pair.difference.score, abs=1)


def test_a_real_parser_reads_the_feeds(publication, client):
    for path in ("/b/feed.xml", "/b/calc/feed.xml"):
        feed = feedparser.parse(client.get(path).content, sanitize_html=False)
        [item] = feed.entries
        assert (feed.bozo, feed.version, item.id) == (False, "rss20", f"sha256:{publication.digest}")
        assert item.link.endswith("/b/calc/v/1")
        assert item.summary == f"{publication.conclusion} This is a small sample."


def test_the_csv_has_a_row_for_each_attempt_and_no_formula(publication):
    snapshot = documents.load_snapshot(publication)
    first, second = snapshot.entrants
    hostile = snapshot.model_copy(update={"entrants": (first.model_copy(update={"name": ' =cmd|"/c",\n'}), second)})
    rows = list(csv.DictReader(io.StringIO(downloads.results(Edition(hostile), LINKS))))
    assert (len(rows), rows[0]["entrant"], rows[0]["cost_usd"]) == (24, '\' =cmd|"/c",\n', "0.040000")
    passed = sum(row["outcome"] == "passed" for row in rows)
    assert passed == sum(row.counts.passed for row in snapshot.results.rows)


@given(
    st.lists(
        st.sampled_from([*"<>[]()!*_`#|\n \"'&", "script", "img src=x", "javascript:x", "https://a.b/c", "//a.b"]),
        max_size=25,
    )
)
def test_markdown_loads_nothing_and_runs_nothing(pieces):
    markup = Markup(markdown("".join(pieces)))
    assert markup.loads == []
    assert all(link.startswith("https://") for link in markup.links)
    assert not {"script", "img", "h1", "h2"} & {tag for tag, _ in markup.tags}


def test_markdown_turns_an_image_into_a_link():
    assert Markup(markdown("![a](https://a.b/x.png) [![b](https://a.b/y.png)](https://c.d)")).links == [
        "https://a.b/x.png",
        "https://c.d",
    ]


@pytest.mark.parametrize(
    ("typed", "colour"),
    [
        ("red", "#ff0000"),
        (" #0A0 ", "#00aa00"),
        ("ff69b4", "#ff69b4"),
        ("BrightGreen", "#44cc11"),
        ("url(#x)", None),
        ("12", None),
    ],
)
def test_a_colour_is_a_name_or_a_hex_value(typed, colour):
    assert badges.colour(typed) == colour


def test_the_badge_names_the_leader_or_two_who_are_tied_and_how_many_more(creator, mirrors, client):
    for address, entrants, spread in (("clear", 2, 1.2), ("two", 2, 0), ("many", 5, 0)):
        published.generate(creator, mirrors, address, entrants=entrants, spread=spread)
    assert badge_text(client, "clear").startswith("clear: claude-fable-5-1 7")
    said = [
        (", tied with " in text, text.endswith(" and 3 more"))
        for text in (badge_text(client, each) for each in ("clear", "two", "many"))
    ]
    assert said == [(False, False), (True, False), (True, True)]
    assert [leaderboards.answers(Edition.of(each.page))[1][1][:9] for each in Publication.objects.order_by("pk")] == [
        "Yes",
        "Tied with",
        "Tied with",
    ]
    assert client.get("/b/many/embed").text.count('scope="row"') == 5


def test_a_large_leaderboard_stays_light_and_links_to_all_that_it_leaves_out(creator, mirrors, client):
    publication = published.generate(creator, mirrors, "large", tasks=60, entrants=20, spread=0.1)
    front = client.get("/b/large")
    assert len(front.content) < 100_000
    assert all(f'"/b/large/{part}"' in front.text for part in ("tasks", "vs", "exclusions"))
    sizes = [
        client.get(f"/b/large/{part}").text.count(mark)
        for part, mark in (("tasks", "/tasks/"), ("vs", "/vs/"), ("exclusions", "<li>"))
    ]
    assert sizes == [60, 190, 20]
    assert client.get("/b/large/embed").text.count('scope="row"') == 5

    plot = plots.cost_against_score(Edition.of(publication.page).board)
    by_cost = sorted(plot.dots, key=lambda dot: dot.line.row.microdollars_per_solve)
    places = [float(dot.x[:-1]) for dot in by_cost]
    assert (places == sorted(places), by_cost[0].is_efficient, plot.dots[0].is_efficient) == (True, True, True)
    assert all(0 <= float(dot.top[:-1]) < float(dot.y[:-1]) < float(dot.bottom[:-1]) <= 100 for dot in plot.dots)


def test_a_page_is_cacheable_and_the_same_for_all_yet_a_change_shows_at_once(
    publication, world, browse, client, django_assert_num_queries
):
    first = client.get("/b/calc")
    signed_in = browse("primary_owner").get("/b/calc")
    assert (signed_in.content, signed_in["Vary"], signed_in.cookies) == (first.content, "Accept-Encoding", {})
    with django_assert_num_queries(1):
        assert client.get("/b/calc", headers={"If-None-Match": first["ETag"]}).status_code == 304
    world.benchmark.source.hidden_since = timezone.now()
    world.benchmark.source.save()
    assert "has not been public since" in client.get("/b/calc", headers={"If-None-Match": first["ETag"]}).text


def test_addresses_and_searches_as_people_type_them(publication, client):
    assert client.get("/b/Calc/?x=1", follow=True).redirect_chain[-1] == ("/b/calc?x=1", 301)
    assert client.get("/b/CALC/badge.svg").url == "/b/calc/badge.svg"
    assert client.get("/b/calc/v/1/feed.xml").status_code == 404
    a, b = PAIR.split("/")
    assert [client.get(f"/b/calc/vs/{x}/{y}").status_code for x, y in ((b, a), (a, a), (a, "none"))] == [200, 404, 404]
    for search in ("CALC", " https://github.com/acme/calc.git ", "@acme", "gpt-6.2 calc", "\0"):
        assert '"/b/calc"' in client.get("/b", {"q": search}).text, search
    assert "No leaderboard matches" in client.get("/b", {"q": "%", "page": "x"}).text


def test_a_card_falls_back_on_the_address_for_a_script_that_its_font_lacks():
    assert (fonts.can_draw("× é Ελληνικά Русский"), fonts.can_draw("日本語")) == (True, False)
