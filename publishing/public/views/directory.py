"""The ways to find a page: by search, by its creator, by a model on it, by feed, and as a crawler."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import conditional_page, require_safe

from benchmarks.runs.catalogue import CatalogueEntry
from fullbench.host import site
from fullbench.util.text import one_line
from publishing.actions import creators
from publishing.actions.summaries import ModelLine
from publishing.models import Appearance, Contribution, Creator, Handle, Publication
from publishing.public.render import feeds
from sandboxes.clients import PUBLIC_CLIENTS

View = TypeVar("View", bound=Callable[..., HttpResponse])

# The most that the sitemap protocol allows in one file.
_MOST_URLS = 50_000
_UNCRAWLED = ("accounts/", "admin/", "benchmarks", "follow/", "sign-in", "unsubscribe/", "workspaces/")
_SEARCHED = (
    *("title", "entrant_names", "page__address", "page__description", "page__benchmark__source__repository"),
    *("page__benchmark__workspace__creator__handle", "page__benchmark__workspace__creator__name"),
)


def public(view: View) -> View:
    """The same for every visitor. Caches may keep a copy, but must ask first."""
    return require_safe(cache_control(public=True, no_cache=True)(conditional_page(view)))


@require_safe
@cache_control(private=True, no_cache=True)
@conditional_page
def home(request: HttpRequest) -> HttpResponse:
    """It says who is signed in, so no shared cache may keep it."""
    return render(request, "publishing/home.html", {"publications": Publication.objects.live().newest().listed()[:5]})


@public
def index(request: HttpRequest) -> HttpResponse:
    search, found = one_line(request.GET.get("q", ""))[:200], Publication.objects.live().newest().listed()
    for word in search.split()[:8]:
        word = word.removeprefix("@").removesuffix("/").removesuffix(".git")
        found = found.filter(Q(*((f"{field}__icontains", word) for field in _SEARCHED), _connector=Q.OR))
    return render(request, "publishing/index.html", {"search": search, "sheet": _sheet(request, found)})


@public
def creator(request: HttpRequest, handle: str) -> HttpResponse:
    """A profile is shown only while it has something published."""
    held = Handle.objects.filter(name=handle.lower(), creator__in=Creator.objects.shown()).first()
    if not held:
        raise Http404
    if held.creator.handle != handle:
        # Not for good, since a creator can take an earlier handle again.
        return redirect(held.creator)
    theirs = Publication.objects.live().newest().listed().filter(page__benchmark__workspace=held.creator.workspace_id)
    given = Contribution.objects.live().filter(version__benchmark__workspace=held.creator.workspace_id)
    contributions = given.select_related("publication__page").reverse()[:100]
    context = {"creator": held.creator, "sheet": _sheet(request, theirs), "contributions": contributions}
    return render(request, "publishing/creator.html", context)


@public
def models(request: HttpRequest) -> HttpResponse:
    newest = Appearance.objects.filter(publication__in=Publication.objects.live().newest()).order_by()
    boards = dict(newest.values_list("model").annotate(Count("publication", distinct=True)))
    rows = [(entry, entry.prices(), boards.get(entry.model, 0)) for entry in CatalogueEntry.objects.on_offer()]
    return render(request, "publishing/models.html", {"rows": rows})


@public
def model(request: HttpRequest, name: str) -> HttpResponse:
    name = one_line(name).lower().rstrip("/")
    entries = list(CatalogueEntry.objects.on_offer().filter(model=name))
    appearances = Appearance.objects.filter(model=name, publication__in=Publication.objects.live())
    # Of each page, the newest version that it entered.
    latest: dict[int, int] = {}
    lines = []
    for each in appearances.select_related("publication__page").order_by("-publication__number", "pk"):
        if latest.setdefault(each.publication.page_id, each.publication_id) == each.publication_id:
            lines.append((each.publication, ModelLine.model_validate(each.line)))
    if not entries and not lines:
        raise Http404
    lines.sort(key=lambda row: row[0].published_at, reverse=True)
    offers = [
        (each, each.prices(), [PUBLIC_CLIENTS[key] for key in each.clients if key in PUBLIC_CLIENTS])
        for each in entries
    ]
    return render(request, "publishing/model.html", {"name": name, "offers": offers, "lines": lines})


@public
def terms(request: HttpRequest) -> HttpResponse:
    return render(request, "publishing/terms.html", {"terms": creators.current_terms()})


@public
def feed(request: HttpRequest) -> HttpResponse:
    origin, about = site.origin(), "Each new version of a leaderboard of coding agents."
    items = ((each, origin + each.get_absolute_url()) for each in Publication.objects.live().listed()[:50])
    content = feeds.rss("Fullbench leaderboards", about, origin + reverse("pages"), origin + reverse("feed"), items)
    return HttpResponse(content, feeds.CONTENT_TYPE)


@public
def sitemap(request: HttpRequest) -> HttpResponse:
    live = Publication.objects.live().listed()
    urls = [
        *((reverse(name), None) for name in ("home", "pages", "models")),
        *((each.page.get_absolute_url(), each.published_at) for each in live.newest()),
        *((each.get_absolute_url(), None) for each in Creator.objects.shown()),
        *(
            (reverse("model", args=[name]), None)
            for name in sorted({e.model for e in CatalogueEntry.objects.on_offer()})
        ),
        *((each.get_absolute_url(), each.published_at) for each in live[:_MOST_URLS]),
    ]
    context = {"origin": site.origin(), "urls": urls[:_MOST_URLS]}
    return render(request, "publishing/sitemap.xml", context, "application/xml; charset=utf-8")


@public
def robots(request: HttpRequest) -> HttpResponse:
    closed = "".join(f"Disallow: /{path}\n" for path in _UNCRAWLED)
    return HttpResponse(f"User-agent: *\n{closed}\nSitemap: {site.origin()}{reverse('sitemap')}\n", "text/plain")


def _sheet(request: HttpRequest, rows: Any) -> Any:
    return Paginator(rows, 30).get_page(request.GET.get("page"))
