"""No text of a creator's becomes markup, a script or a formula, in any part of a page."""

import csv
import io
import re
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from publishing.public import parts
from publishing.public.editions import Edition, load_edition
from publishing.public.render import downloads
from publishing.public.render.share_links import Share
from publishing.signing import documents
from publishing.templatetags.public import markdown
from tests.publishing.helpers import LINKS
from tests.support.crawling import Markup
from tests.support.published import TITLE
from tests.support.worlds import MARKUP

OUR_SCRIPT = {"src": "/static/fullbench/public.js", "defer": None}
MARKDOWN_PIECES = [*"<>[]()!*_`#|\n \"'&", "script", "img src=x", "javascript:x", "https://a.b/c", "//a.b"]


def test_no_part_of_a_page_runs_a_script_and_only_the_embed_can_be_framed(publication, client):
    linked_parts = list(parts.linked_parts(load_edition(publication.page), None))
    assert len(linked_parts) >= 17
    for name, args in linked_parts:
        response = client.get(LINKS.to(name, *args), {"color": f'red"/>{MARKUP}'})
        assert response.status_code == 200, name
        assert response["X-Content-Type-Options"] == "nosniff", name
        if response["Content-Type"].startswith("text/html"):
            scripts = [attributes for tag, attributes in Markup(response.text).tags if tag == "script"]
            assert scripts in ([], [OUR_SCRIPT]), name
            assert '"><b>' not in response.text, name
        elif "xml" in response["Content-Type"]:
            tags = [element.tag for element in ElementTree.fromstring(response.content).iter()]
            assert not [tag for tag in tags if re.search(r"\bscript", tag)], name
        can_be_framed = name == "embed"
        assert ("X-Frame-Options" not in response) == can_be_framed, name
        assert ("frame-ancestors *" in response["Content-Security-Policy"]) == can_be_framed, name


def test_the_lists_of_pages_escape_titles_names_and_searches(publication, client):
    for path in ("/", "/b", f"/b?q={MARKUP}", "/b/by/acme", "/models/gpt-6.2-sol"):
        assert MARKUP not in client.get(path).text, path


def test_snippets_keep_a_title_as_text(publication):
    share = Share(load_edition(publication.page), LINKS)
    snippets = dict(share.snippets)

    [paragraph] = [token for token in MarkdownIt().parse(snippets["Badge, in Markdown"]) if token.children]
    link, image, _ = paragraph.children
    assert link.attrs["href"] == share.url
    assert "".join(token.content for token in image.children) == TITLE

    assert Markup(snippets["Badge, in HTML"]).tags[1] == ("img", {"src": f"{share.url}/badge.svg", "alt": TITLE})

    [(tag, attributes)] = Markup(snippets["Embed"]).tags
    assert tag == "iframe"
    assert attributes["title"] == TITLE


def test_a_citation_has_balanced_braces_and_the_digest(publication):
    citations = dict(Share(load_edition(publication.page), LINKS).citations)
    assert citations["BibTeX"].count("{") == citations["BibTeX"].count("}")
    assert publication.digest in citations["Citation"]


def test_a_name_is_never_a_formula_in_the_csv(publication):
    snapshot = documents.load_snapshot(publication)
    first, second = snapshot.entrants
    renamed = first.model_copy(update={"name": ' =cmd|"/c",\n'})
    edition = Edition(snapshot.model_copy(update={"entrants": (renamed, second)}))
    rows = list(csv.DictReader(io.StringIO(downloads.render_results_csv(edition, LINKS))))
    assert len(rows) == 24
    assert rows[0]["entrant"] == '\' =cmd|"/c",\n'


@given(st.lists(st.sampled_from(MARKDOWN_PIECES), max_size=25))
def test_markdown_loads_nothing_and_runs_nothing(pieces):
    markup = Markup(markdown("".join(pieces)))
    assert markup.loads == []
    assert all(link.startswith("https://") for link in markup.links)
    assert not {"script", "img", "h1", "h2"} & {tag for tag, _ in markup.tags}


def test_markdown_turns_an_image_into_a_link():
    html = markdown("![a](https://a.b/x.png) [![b](https://a.b/y.png)](https://c.d)")
    assert Markup(html).links == ["https://a.b/x.png", "https://c.d"]
