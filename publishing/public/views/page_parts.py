"""Serves the parts of a page from a cache in memory.

Each part is rendered once. After that, one small query for each request tells whether the cached copy is still right.
"""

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
from publishing.public.editions import load_edition
from publishing.public.links import Links
from publishing.public.parts import HTML, PARTS
from publishing.public.render import badges, downloads, suite_page

# Caches may keep a copy but must revalidate it, so that a withdrawal shows at once.
_CACHE_CONTROL = "public, no-cache"
_MAX_CACHED_BYTES = 128 * 2**20
_MIN_BYTES_TO_COMPRESS = 1000

# Selects whether a page is gone, and everything that can change what it shows. This is SQL because building the query
# with the ORM would double the time of a request.
_PAGE_STATE_SQL = """
    SELECT COALESCE(page.taken_down_at, page.withdrawn_at) IS NOT NULL, page.stamp, source.hidden_since, (
        SELECT SUM(its_source.id)
        FROM suites_membership membership
        JOIN benchmarks_benchmark its_benchmark ON its_benchmark.id = membership.benchmark_id
        JOIN mining_source its_source ON its_source.id = its_benchmark.source_id
        WHERE membership.suite_id = page.suite_id AND its_source.hidden_since IS NOT NULL
    )
    FROM publishing_page page
    LEFT JOIN benchmarks_benchmark benchmark ON benchmark.id = page.benchmark_id
    LEFT JOIN mining_source source ON source.id = benchmark.source_id
    WHERE page.address = %s
"""


@dataclass(frozen=True)
class _RenderedPart:
    content: bytes
    gzipped: bytes | None
    etag: str

    def size_in_memory(self) -> int:
        return len(self.content) + len(self.gzipped or b"") + 1000


@require_safe
def serve_part(request: HttpRequest, name: str, address: str, number: int | None = None, **params: str) -> HttpResponse:
    """Serves an HTML view, image or file of the public page at `address`, from a cache in memory.

    `name` is a key of `PARTS`, and `number` is the version, by default the newest. Answers 410 if the page or the
    requested contribution is withdrawn or taken down, and 304 if the visitor's copy is current.
    """
    with connection.cursor() as cursor:
        cursor.execute(_PAGE_STATE_SQL, [address])
        state = cursor.fetchone()
    if not state:
        return redirect_to_canonical(request)
    is_gone = state[0]
    if is_gone:
        return _page_gone(request, address, number)
    args = (badges.parse_colour(request.GET.get("color", "")),) if name == "badge" else tuple(params.values())
    try:
        rendered = _render_part(state, Links(site.origin(), address, number), name, args)
    except downloads.ContributionGone as error:
        return _gone_response(request, "contribution", error.contribution, error.contribution.digest)
    except suite_page.MemberGone as error:
        context = {"reason": str(error), "address": address}
        return render(request, "publishing/member_gone.html", context, status=410)
    response = _part_response(request, name, rendered)
    if name == "results":
        response["Content-Disposition"] = f'attachment; filename="{address}-results.csv"'
    return get_conditional_response(request, etag=rendered.etag, response=response) or response


# The embed is the only part that other sites may put in a frame.
_allow_framing: Callable[..., Any] = csp_replace({"frame-ancestors": ["*"]})
serve_embed = xframe_options_exempt(_allow_framing(serve_part))


@no_append_slash
@require_safe
def redirect_to_canonical(request: HttpRequest, **ignored: str) -> HttpResponse:
    """Redirects a public URL that has capitals or a trailing slash to its lower-case form without the slash.

    Answers 404 if the URL is already in that form, or if that form matches no route.
    """
    path = request.path.rstrip("/").lower()
    if path == request.path or not is_valid_path(path):
        raise Http404
    query = request.META.get("QUERY_STRING")
    return HttpResponsePermanentRedirect(f"{path}?{query}" if query else path)


def with_live_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Decorates a view so that it receives the live `Page` in place of the URL's `address` parameter.

    The decorated view answers 410 if the page is withdrawn or taken down, and 404 if there is no released page.
    """

    @wraps(view)
    def wrapper(request: HttpRequest, address: str, **kwargs: Any) -> HttpResponseBase:
        if page := Page.objects.live().filter(address=address).first():
            return view(request, page, **kwargs)
        if Page.objects.filter(address=address).exclude(withdrawn_at=None, taken_down_at=None).exists():
            return _page_gone(request, address)
        raise Http404

    return wrapper


def _part_response(request: HttpRequest, name: str, rendered: _RenderedPart) -> HttpResponse:
    content_type = PARTS[name].content_type
    headers = {"ETag": rendered.etag, "Cache-Control": _CACHE_CONTROL, "Vary": "Accept-Encoding"}
    if content_type != HTML:
        headers["Access-Control-Allow-Origin"] = "*"
    if rendered.gzipped and "gzip" in request.headers.get("Accept-Encoding", ""):
        headers["Content-Encoding"] = "gzip"
        return HttpResponse(rendered.gzipped, content_type, headers=headers)
    return HttpResponse(rendered.content, content_type, headers=headers)


def _page_gone(request: HttpRequest, address: str, number: int | None = None) -> HttpResponse:
    page = Page.objects.get(address=address)
    released = page.publications.released()
    requested = released.filter(number=number).first() if number else None
    publication = requested or released.last()
    return _gone_response(request, "page", page, publication.digest if publication else "")


def _gone_response(request: HttpRequest, noun: str, subject: Page | Contribution, digest: str) -> HttpResponse:
    context = {
        "noun": noun,
        "removal": "taken down" if subject.taken_down_at else "withdrawn",
        "removed_at": subject.taken_down_at or subject.withdrawn_at,
        "digest": digest,
    }
    response = render(request, "publishing/gone.html", context, status=410)
    response["Cache-Control"] = _CACHE_CONTROL
    return response


# The condition makes threads that want the same part wait for one of them to render it.
@cached(LRUCache(_MAX_CACHED_BYTES, _RenderedPart.size_in_memory), condition=threading.Condition())
def _render_part(state: object, links: Links, name: str, args: tuple[str | None, ...]) -> _RenderedPart:
    """Renders and compresses one HTML page, image or file of a public page, and caches the result in memory.

    `state` is used only in the cache key, so that the part is rendered again after the page changes.
    """
    page = Page.objects.select_related("benchmark__source").get(address=links.address)
    edition = load_edition(page, links.number)
    if not edition:
        raise Http404
    content = PARTS[name].content(edition, links, *args)
    is_compressible = len(content) > _MIN_BYTES_TO_COMPRESS and PARTS[name].content_type != "image/png"
    gzipped = gzip.compress(content, compresslevel=6, mtime=0) if is_compressible else None
    # The ETag is weak, since it stands for both encodings.
    return _RenderedPart(content, gzipped, f'W/"{hashlib.sha256(content).hexdigest()[:32]}"')
