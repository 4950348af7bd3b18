"""The table of everything under a page's address. The site's URLs and the static export are both made from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render import badges, cards, downloads, feeds, front_page, head_to_head, suite_page, task_page

HTML = "text/html; charset=utf-8"


@dataclass(frozen=True)
class Part:
    """One HTML page, image or file under a page's address."""

    route: str
    # Takes the edition, the links and the route's parameters. Raises Http404 if they name nothing.
    render: Callable[..., str | bytes]
    content_type: str = HTML
    # Whether each version has its own, under /v/NUMBER.
    is_per_version: bool = True

    def content(self, edition: Edition, links: Links, *args: str | None) -> bytes:
        rendered = self.render(edition, links, *args)
        return rendered.encode() if isinstance(rendered, str) else rendered


# The keys are the names of the URLs.
PARTS = {
    "page": Part("", front_page.render_front_page),
    "page-tasks": Part("/tasks", front_page.render_all_tasks),
    "page-task": Part("/tasks/<slug:ref>", task_page.render_task),
    "page-pairs": Part("/vs", front_page.render_all_pairs),
    "page-pair": Part("/vs/<slug:a>/<slug:b>", head_to_head.render_pair),
    "page-exclusions": Part("/exclusions", front_page.render_all_exclusions),
    "page-member": Part("/members/<slug:member>", suite_page.render_member),
    "member": Part("/members/<slug:member>.json", suite_page.read_member_snapshot, "application/json"),
    "embed": Part("/embed", front_page.render_embed),
    "badge": Part("/badge.svg", badges.render_badge, "image/svg+xml"),
    "card": Part("/card.png", cards.render_page_card, "image/png"),
    "pair-card": Part("/vs/<slug:a>/<slug:b>/card.png", cards.render_pair_card, "image/png"),
    "snapshot": Part("/snapshot.json", downloads.read_snapshot, "application/json"),
    "contribution": Part("/contributions/<slug:ref>.json", downloads.read_contribution, "application/json"),
    "blob": Part("/blobs/<slug:digest>", downloads.read_blob, "text/plain; charset=utf-8"),
    "results": Part("/results.csv", downloads.render_results_csv, "text/csv; charset=utf-8"),
    "page-feed": Part("/feed.xml", feeds.render_page_feed, feeds.CONTENT_TYPE, is_per_version=False),
}


def linked_parts(edition: Edition, number: int | None) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yields every HTML page, image and file that one version of a public page links to.

    Each item is the part's key in `PARTS`, and the parameters that fill in its route.
    """
    for name, part in PARTS.items():
        has_parameters = "<" in part.route
        if not has_parameters and (part.is_per_version or not number):
            yield name, ()
    for task in edition.tasks:
        if not edition.is_removed(task):
            yield "page-task", (task.ref,)
    for name in edition.served_members:
        yield "page-member", (name,)
        yield "member", (name,)
    for pair in edition.board.results.pairs:
        yield "page-pair", (pair.a, pair.b)
        yield "pair-card", (pair.a, pair.b)
    for contribution in edition.attached:
        yield "contribution", (contribution.ref,)
    for digest in sorted(edition.blobs):
        yield "blob", (digest,)
