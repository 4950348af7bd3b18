"""RSS: an item for each published version."""

from collections.abc import Iterable

from django.utils.feedgenerator import Rss201rev2Feed
from django.utils.html import escape

from fullbench.util.text import sanitize_xml
from publishing.actions.summaries import with_caveat
from publishing.models import Publication
from publishing.public.editions import Edition
from publishing.public.links import Links

CONTENT_TYPE = "application/rss+xml; charset=utf-8"


def of_page(edition: Edition, links: Links) -> str:
    items = ((each, links.absolute(each.number, "page")) for each in edition.history)
    about = f"Each version of this leaderboard, on {edition.repository_name}."
    urls = links.absolute(None, "page"), links.absolute(None, "page-feed")
    return rss(edition.snapshot.page.title, about, *urls, items)


def rss(title: str, about: str, url: str, own_url: str, items: Iterable[tuple[Publication, str]]) -> str:
    feed = Rss201rev2Feed(sanitize_xml(title), url, escape(about), language="en", feed_url=own_url)
    for each, link in items:
        # Readers take a description as HTML.
        summary = escape(sanitize_xml(with_caveat(each.conclusion, each.is_demo, each.is_small)))
        name = sanitize_xml(f"{each.title}, version {each.number}")
        identity = {"unique_id": f"sha256:{each.digest}", "unique_id_is_permalink": False}
        feed.add_item(name, link, summary, pubdate=each.published_at, **identity)  # type: ignore[arg-type]
    return feed.writeString("utf-8")
