"""Serves the parts of a page. Each is drawn once, and one small query a request tells whether it still stands."""

import gzip
import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from cachetools import LRUCache, cached
from csp.decorators import csp_replace
from django.db import connection
from django.http import Http404, HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.urls import is_valid_path
from django.utils.cache import get_conditional_response
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.common import no_append_slash
from django.views.decorators.http import require_safe

from fullbench.host import site
from publishing.models import Contribution, Page
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.parts import HTML, PARTS
from publishing.public.render import badges, downloads

# Caches may keep a copy but must ask first, so that a withdrawal shows at once.
ASK_FIRST = "public, no-cache"

_KEPT_BYTES = 128 * 2**20
# Whether a page is gone, and all that can change what it shows. Building it with the ORM would double a request.
_STATE = """
    SELECT COALESCE(page.taken_down_at, page.withdrawn_at) IS NOT NULL, page.stamp, source.hidden_since
    FROM publishing_page page
    JOIN benchmarks_benchmark benchmark ON benchmark.id = page.benchmark_id
    JOIN mining_source source ON source.id = benchmark.source_id
    WHERE page.address = %s
"""


@dataclass(frozen=True)
class _Drawn:
    content: bytes
    zipped: bytes | None
    tag: str


@require_safe
def part(request: HttpRequest, name: str, address: str, number: int | None = None, **named: str) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute(_STATE, [address])
        state = cursor.fetchone()
    if not state:
        return respelt(request)
    if state[0]:
        return gone(request, address, number)
    args = (badges.colour(request.GET.get("color", "")),) if name == "badge" else tuple(named.values())
    try:
        drawn, content_type = _draw(state, Links(site.origin(), address, number), name, args), PARTS[name].content_type
    except downloads.ContributionGone as error:
        return _gone(request, "contribution", error.contribution, error.contribution.digest)
    headers = {"ETag": drawn.tag, "Cache-Control": ASK_FIRST, "Vary": "Accept-Encoding"}
    if is_zipped := drawn.zipped and "gzip" in request.headers.get("Accept-Encoding", ""):
        headers["Content-Encoding"] = "gzip"
    if content_type != HTML:
        headers["Access-Control-Allow-Origin"] = "*"
    if name == "results":
        headers["Content-Disposition"] = f'attachment; filename="{address}-results.csv"'
    response = HttpResponse(drawn.zipped if is_zipped else drawn.content, content_type, headers=headers)
    return get_conditional_response(request, etag=drawn.tag, response=response) or response


_framable: Callable[..., Any] = csp_replace({"frame-ancestors": ["*"]})
embed = xframe_options_exempt(_framable(part))


@no_append_slash
@require_safe
def respelt(request: HttpRequest, **ignored: str) -> HttpResponse:
    """An address that was typed with capitals, or with a slash at its end."""
    path = request.path.rstrip("/").lower()
    if path == request.path or not is_valid_path(path):
        raise Http404
    query = request.META.get("QUERY_STRING")
    return HttpResponsePermanentRedirect(f"{path}?{query}" if query else path)


def with_live_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """For a form under a page's address. The view is given the page."""

    @wraps(view)
    def found(request: HttpRequest, address: str, **more: Any) -> HttpResponseBase:
        if page := Page.objects.live().filter(address=address).first():
            return view(request, page, **more)
        if not Page.objects.filter(address=address).exclude(withdrawn_at=None, taken_down_at=None).exists():
            raise Http404
        return gone(request, address)

    return found


def gone(request: HttpRequest, address: str, number: int | None = None) -> HttpResponse:
    page = Page.objects.get(address=address)
    released = page.publications.released()
    publication = (released.filter(number=number).first() if number else None) or released.last()
    return _gone(request, "page", page, publication.digest if publication else "")


def _gone(request: HttpRequest, what: str, row: Page | Contribution, digest: str) -> HttpResponse:
    how, when = ("taken down", row.taken_down_at) if row.taken_down_at else ("withdrawn", row.withdrawn_at)
    context = {"what": what, "how": how, "when": when, "digest": digest}
    response = render(request, "publishing/gone.html", context, status=410)
    response["Cache-Control"] = ASK_FIRST
    return response


# The state is there as part of the key. The condition makes threads that want the same thing wait for one to draw it.
@cached(
    LRUCache(_KEPT_BYTES, lambda drawn: len(drawn.content) + len(drawn.zipped or b"") + 1000),
    condition=threading.Condition(),
)
def _draw(state: object, links: Links, name: str, args: tuple[str | None, ...]) -> _Drawn:
    page = Page.objects.select_related("benchmark__source").get(address=links.address)
    if not (edition := Edition.of(page, links.number)):
        raise Http404
    content = PARTS[name].content(edition, links, *args)
    is_worth_zipping = len(content) > 1000 and PARTS[name].content_type != "image/png"
    zipped = gzip.compress(content, compresslevel=6, mtime=0) if is_worth_zipping else None
    # Weak, since it stands for both encodings.
    return _Drawn(content, zipped, f'W/"{hashlib.sha256(content).hexdigest()[:32]}"')
