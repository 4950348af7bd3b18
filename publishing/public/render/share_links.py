"""Builds what people copy from a page: share links, badge snippets and citations. Each escapes the page's title."""

import re
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from django.utils.html import escape
from django.utils.text import Truncator

from publishing.public.editions import Edition
from publishing.public.links import Links

MAX_EMBED_ROWS = 5

_TEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        **{character: f"\\{character}" for character in "#$%&_"},
    }
)


@dataclass(frozen=True)
class Share:
    """The social links, badge and embed snippets, and citations that a public page offers for sharing it.

    Each list holds (label, value) pairs.
    """

    edition: Edition
    links: Links

    @property
    def url(self) -> str:
        return self.links.absolute(self.links.number, "page")

    @property
    def permalink(self) -> str:
        """The URL that shows this version even after a newer one is published."""
        return self.links.absolute(self.edition.snapshot.version_number, "page")

    @property
    def networks(self) -> list[tuple[str, str]]:
        """A link for each social site, which opens a draft post about the result."""
        post = Truncator(f"{self.edition.snapshot.page.title}: {self.edition.summary}")
        # X takes 280 characters and counts a link as 23. Bluesky takes 300, and counts all of it.
        x_text = post.chars(255)
        bluesky_text = post.chars(max(298 - len(self.url), 20))
        return [
            ("X", _with_query("https://x.com/intent/tweet", text=x_text, url=self.url)),
            ("LinkedIn", _with_query("https://www.linkedin.com/sharing/share-offsite/", url=self.url)),
            ("Bluesky", _with_query("https://bsky.app/intent/compose", text=f"{bluesky_text} {self.url}")),
        ]

    @property
    def snippets(self) -> list[tuple[str, str]]:
        """The link, the badge and the embed, as text to paste into a README or a web page."""
        title = self.edition.snapshot.page.title
        url = self.url
        badge_url = self.links.absolute(self.links.number, "badge")
        embed_url = self.links.absolute(self.links.number, "embed")
        height = 170 + 72 * min(len(self.edition.board.results.ranked), MAX_EMBED_ROWS)
        iframe = (
            f'<iframe src="{escape(embed_url)}" title="{escape(title)}" width="640" height="{height}"'
            ' style="border: 0; max-width: 100%" loading="lazy"></iframe>'
        )
        return [
            ("Link", url),
            ("Badge, in Markdown", f"[![{_escape_markdown(title)}]({badge_url})]({url})"),
            ("Badge, in HTML", f'<a href="{escape(url)}"><img src="{escape(badge_url)}" alt="{escape(title)}"></a>'),
            ("Embed", iframe),
        ]

    @property
    def citations(self) -> list[tuple[str, str]]:
        """A citation of this version with its digest, in plain text and in BibTeX."""
        snapshot = self.edition.snapshot
        author = snapshot.creator.name
        title = snapshot.page.title
        year = snapshot.published_at[:4]
        digest = self.edition.publication.digest if self.edition.publication else ""
        note = f"Version {snapshot.version_number}, {snapshot.published_at[:10]}. Snapshot SHA-256 {digest}"
        # The second pair of braces stops BibTeX from splitting the name or changing the title's case.
        fields = {
            "author": "{" + author.translate(_TEX_ESCAPES) + "}",
            "title": "{" + title.translate(_TEX_ESCAPES) + "}",
            "year": year,
            "note": note,
            "url": self.permalink,
        }
        entries = ",\n".join(f"  {name} = {{{value}}}" for name, value in fields.items())
        return [
            ("Citation", f"{author} ({year}). {title}. {note}. {self.permalink}"),
            ("BibTeX", f"@misc{{{snapshot.address}-v{snapshot.version_number},\n{entries}\n}}"),
        ]


def _with_query(endpoint: str, **query: str) -> str:
    return f"{endpoint}?{urlencode(query, quote_via=quote)}"


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&!~|$]", r"\\\g<0>", text)
