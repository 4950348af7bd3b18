"""A page's badge and social cards."""

from xml.etree import ElementTree

import pytest

from publishing.public.render import badges, fonts
from tests.support import published


def badge_text(client, address):
    return ElementTree.fromstring(client.get(f"/b/{address}/badge.svg").content).get("aria-label")


@pytest.mark.parametrize(
    ("text", "colour"),
    [
        ("red", "#ff0000"),
        (" #0A0 ", "#00aa00"),
        ("ff69b4", "#ff69b4"),
        ("BrightGreen", "#44cc11"),
        ("url(#x)", None),
        ("12", None),
    ],
)
def test_a_colour_is_a_name_or_a_hex_value(text, colour):
    assert badges.parse_colour(text) == colour


def test_the_badge_names_a_clear_leader(creator, mirrors, client):
    publication = published.generate(creator, mirrors, "clear", entrants=2, spread=1.2)
    text = badge_text(client, "clear")
    assert text.startswith("clear: claude-fable-5-1 7")
    assert "tied" not in text
    assert "more" not in text
    assert "clear of every other" in publication.conclusion


def test_the_badge_names_two_that_are_tied(creator, mirrors, client):
    publication = published.generate(creator, mirrors, "two", entrants=2, spread=0)
    text = badge_text(client, "two")
    assert ", tied with " in text
    assert not text.endswith(" more")
    assert "tied with" in publication.conclusion


def test_the_badge_counts_the_rest_of_a_large_tie_and_the_embed_lists_them(creator, mirrors, client):
    publication = published.generate(creator, mirrors, "many", entrants=5, spread=0)
    text = badge_text(client, "many")
    assert ", tied with " in text
    assert text.endswith(" and 3 more")
    assert "tied with" in publication.conclusion
    assert client.get("/b/many/embed").text.count('scope="row"') == 5


def test_the_font_of_cards_knows_which_scripts_it_lacks():
    assert fonts.can_draw("× é Ελληνικά Русский")
    assert not fonts.can_draw("日本語")
