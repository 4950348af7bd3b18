"""Renders RSS feeds, with an item for each published version."""

from collections.abc import Iterable

from django.utils.feedgenerator import Rss201rev2Feed
from django.utils.html import escape

from fullbench.util.text import sanitize_xml
from publishing.actions.summaries import quotable_conclusion
from publishing.models import Publication
from publishing.public.editions import Edition
from publishing.public.links import Links

CONTENT_TYPE = "application/rss+xml; charset=utf-8"


def render_page_feed(edition: Edition, links: Links) -> str:
    """Returns the XML of a page's RSS feed, which has an item for each released version."""
    return render_feed(
        title=edition.snapshot.page.title,
        description=f"Each version of this leaderboard, on {edition.repository_name}.",
        page_url=links.absolute(None, "page"),
        feed_url=links.absolute(None, "page-feed"),
        items=[(publication, links.absolute(publication.number, "page")) for publication in edition.history],
    )


def render_feed(
    title: str, description: str, page_url: str, feed_url: str, items: Iterable[tuple[Publication, str]]
) -> str:
    """Returns the XML of an RSS feed that has an item for each (publication, URL) pair in `items`."""
    # Feed readers take descriptions as HTML, so those are escaped once more than XML needs.
    feed = Rss201rev2Feed(sanitize_xml(title), page_url, escape(description), language="en", feed_url=feed_url)
    for publication, url in items:
        feed.add_item(
            title=sanitize_xml(f"{publication.title}, version {publication.number}"),
            link=url,
            description=escape(sanitize_xml(quotable_conclusion(publication))),
            pubdate=publication.published_at,
            unique_id=f"sha256:{publication.digest}",
            unique_id_is_permalink=False,
        )
    return feed.writeString("utf-8")
