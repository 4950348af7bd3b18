"""Everything that is under a page's address. The site and the static export both draw from this table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render import badges, cards, detail_pages, downloads, feeds, leaderboards

HTML = "text/html; charset=utf-8"


@dataclass(frozen=True)
class Part:
    route: str
    # Takes the edition, the links and what the route names. Raises Http404.
    draw: Callable[..., str | bytes]
    content_type: str = HTML
    of_each_version: bool = True

    def content(self, edition: Edition, links: Links, *args: str | None) -> bytes:
        drawn = self.draw(edition, links, *args)
        return drawn.encode() if isinstance(drawn, str) else drawn


# By the names of their URLs.
PARTS = {
    "page": Part("", leaderboards.front),
    "page-tasks": Part("/tasks", leaderboards.tasks),
    "page-task": Part("/tasks/<slug:ref>", detail_pages.task),
    "page-pairs": Part("/vs", leaderboards.pairs),
    "page-pair": Part("/vs/<slug:a>/<slug:b>", detail_pages.pair),
    "page-exclusions": Part("/exclusions", leaderboards.exclusions),
    "embed": Part("/embed", leaderboards.embed),
    "badge": Part("/badge.svg", badges.badge, "image/svg+xml"),
    "card": Part("/card.png", cards.of_page, "image/png"),
    "pair-card": Part("/vs/<slug:a>/<slug:b>/card.png", cards.of_pair, "image/png"),
    "snapshot": Part("/snapshot.json", downloads.snapshot, "application/json"),
    "contribution": Part("/contributions/<slug:ref>.json", downloads.contribution, "application/json"),
    "blob": Part("/blobs/<slug:digest>", downloads.blob, "text/plain; charset=utf-8"),
    "results": Part("/results.csv", downloads.results, "text/csv; charset=utf-8"),
    "page-feed": Part("/feed.xml", feeds.of_page, feeds.CONTENT_TYPE, of_each_version=False),
}


def linked(edition: Edition, number: int | None) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each part that the edition's pages link to, with what its route names."""
    for name, part in PARTS.items():
        if "<" not in part.route and (part.of_each_version or not number):
            yield name, ()
    yield from (("page-task", (task.ref,)) for task in edition.snapshot.tasks)
    for pair in edition.board.results.pairs:
        yield from ((name, (pair.a, pair.b)) for name in ("page-pair", "pair-card"))
    yield from (("contribution", (guest.ref,)) for guest in edition.guests)
    yield from (("blob", (digest,)) for digest in sorted(edition.blobs))
