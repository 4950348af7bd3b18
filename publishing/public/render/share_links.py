"""What people copy from a page to put elsewhere. A title stays text in each of those languages."""

import re
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from django.utils.html import escape
from django.utils.text import Truncator

from publishing.public.editions import Edition
from publishing.public.links import Links

_TEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_TEX |= {"{": r"\textbraceleft{}", "}": r"\textbraceright{}"} | {sign: f"\\{sign}" for sign in "#$%&_"}


@dataclass(frozen=True)
class Share:
    edition: Edition
    links: Links

    @property
    def url(self) -> str:
        return self.links.absolute(self.links.number, "page")

    @property
    def lasting_url(self) -> str:
        return self.links.absolute(self.edition.snapshot.version.number, "page")

    @property
    def networks(self) -> list[tuple[str, str]]:
        words = f"{self.edition.snapshot.page.title}: {self.edition.qualified(self.edition.board.conclusion)}"
        # X takes 280 characters and counts a link as 23. Bluesky takes 300, and counts all of it.
        for_x, for_bluesky = (Truncator(words).chars(most) for most in (255, max(298 - len(self.url), 20)))
        queries = {
            "X": ("https://x.com/intent/tweet", {"text": for_x, "url": self.url}),
            "LinkedIn": ("https://www.linkedin.com/sharing/share-offsite/", {"url": self.url}),
            "Bluesky": ("https://bsky.app/intent/compose", {"text": f"{for_bluesky} {self.url}"}),
        }
        return [(name, f"{url}?{urlencode(query, quote_via=quote)}") for name, (url, query) in queries.items()]

    @property
    def snippets(self) -> list[tuple[str, str]]:
        title, url = self.edition.snapshot.page.title, self.url
        badge, embed = (self.links.absolute(self.links.number, part) for part in ("badge", "embed"))
        height = 170 + 72 * min(len(self.edition.board.results.ranked), 5)
        plain = re.sub(r"[\\`*_\[\]<>&!~|$]", r"\\\g<0>", title)
        frame = f'<iframe src="{escape(embed)}" title="{escape(title)}" width="640" height="{height}"'
        return [
            ("Link", url),
            ("Badge, in Markdown", f"[![{plain}]({badge})]({url})"),
            ("Badge, in HTML", f'<a href="{escape(url)}"><img src="{escape(badge)}" alt="{escape(title)}"></a>'),
            ("Embed", f'{frame} style="border: 0; max-width: 100%" loading="lazy"></iframe>'),
        ]

    @property
    def citations(self) -> list[tuple[str, str]]:
        snapshot, publication = self.edition.snapshot, self.edition.publication
        name, title, number = snapshot.creator.name, snapshot.page.title, snapshot.version.number
        year, digest = snapshot.published_at[:4], publication.digest if publication else ""
        note = f"Version {number}, {snapshot.published_at[:10]}. Snapshot SHA-256 {digest}"
        fields = {"author": f"{{{_tex(name)}}}", "title": f"{{{_tex(title)}}}", "year": year, "note": note}
        rows = ",\n".join(f"  {field} = {{{value}}}" for field, value in (fields | {"url": self.lasting_url}).items())
        return [
            ("Citation", f"{name} ({year}). {title}. {note}. {self.lasting_url}"),
            ("BibTeX", f"@misc{{{snapshot.page.address}-v{number},\n{rows}\n}}"),
        ]


def _tex(text: str) -> str:
    return text.translate(str.maketrans(_TEX))
