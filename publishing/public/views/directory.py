"""The views that lead to pages: the home page, the search, creators, models, the site's feed and the sitemap."""

from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from django.core.paginator import Page as ResultPage
from django.core.paginator import Paginator
from django.db.models import Count, Q, QuerySet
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

_PUBLICATIONS_PER_PAGE = 30
_MAX_SEARCH_WORDS = 8
# The sitemap protocol allows no more in one file.
_MAX_SITEMAP_URLS = 50_000
_PATHS_CLOSED_TO_CRAWLERS = (
    "accounts/",
    "admin/",
    "benchmarks",
    "follow/",
    "sign-in",
    "suites",
    "unsubscribe/",
    "workspaces/",
)
_SEARCH_FIELDS = (
    "title",
    "entrant_names",
    "page__address",
    "page__description",
    "page__benchmark__source__repository",
    "page__workspace__creator__handle",
    "page__workspace__creator__name",
)


def public_view(view: View) -> View:
    """Decorates a read-only view that is the same for every visitor. Caches may keep it, but must revalidate."""
    return require_safe(cache_control(public=True, no_cache=True)(conditional_page(view)))


# The home page says who is signed in, so no shared cache may keep it.
@require_safe
@cache_control(private=True, no_cache=True)
@conditional_page
def home(request: HttpRequest) -> HttpResponse:
    return render(request, "publishing/home.html", {"publications": _newest_of_each_page()[:5]})


@public_view
def page_list(request: HttpRequest) -> HttpResponse:
    """Serves the list of live public pages, newest first.

    With `?q=`, a page is listed only if each of the first eight words is in its title, description, address,
    repository, entrants' names, or creator's handle or name.
    """
    search = one_line(request.GET.get("q", ""))[:200]
    publications = _newest_of_each_page()
    for word in search.split()[:_MAX_SEARCH_WORDS]:
        # People paste handles and clone URLs.
        term = word.removeprefix("@").removesuffix("/").removesuffix(".git")
        lookups = [(f"{field}__icontains", term) for field in _SEARCH_FIELDS]
        publications = publications.filter(Q(*lookups, _connector=Q.OR))
    return render(request, "publishing/page_list.html", {"search": search, "sheet": _paginate(request, publications)})


@public_view
def creator_detail(request: HttpRequest, handle: str) -> HttpResponse:
    """Serves a creator's public profile, with their live pages and contributions.

    An earlier handle redirects to the current handle. Answers 404 for a creator with no live page or contribution.
    """
    known_handle = Handle.objects.filter(name=handle.lower(), creator__in=Creator.objects.shown()).first()
    if not known_handle:
        raise Http404
    creator = known_handle.creator
    if creator.handle != handle:
        # The redirect is not permanent, since a creator can take an earlier handle again.
        return redirect(creator)
    publications = _newest_of_each_page().filter(page__workspace=creator.workspace_id)
    contributions = Contribution.objects.live().filter(version__benchmark__workspace=creator.workspace_id)
    context = {
        "creator": creator,
        "sheet": _paginate(request, publications),
        "contributions": contributions.select_related("publication__page").reverse()[:100],
    }
    return render(request, "publishing/creator.html", context)


@public_view
def model_list(request: HttpRequest) -> HttpResponse:
    """Lists the models on offer, each with its prices and the number of leaderboards that it is on."""
    appearances = Appearance.objects.filter(publication__in=Publication.objects.live().newest()).order_by()
    leaderboards = dict(appearances.values_list("model").annotate(Count("publication", distinct=True)))
    rows = [(entry, entry.prices(), leaderboards.get(entry.model, 0)) for entry in CatalogueEntry.objects.on_offer()]
    return render(request, "publishing/models.html", {"rows": rows})


@public_view
def model_detail(request: HttpRequest, name: str) -> HttpResponse:
    """Shows one model's score on each leaderboard, and how to enter it through each provider that offers it."""
    name = one_line(name).lower().rstrip("/")
    offers = []
    for entry in CatalogueEntry.objects.on_offer().filter(model=name):
        clients = [PUBLIC_CLIENTS[client] for client in entry.clients if client in PUBLIC_CLIENTS]
        offers.append((entry, entry.prices(), clients))
    lines = _newest_lines(name)
    if not offers and not lines:
        raise Http404
    return render(request, "publishing/model.html", {"name": name, "offers": offers, "lines": lines})


@public_view
def terms(request: HttpRequest) -> HttpResponse:
    return render(request, "publishing/terms.html", {"terms": creators.current_terms()})


@public_view
def site_feed(request: HttpRequest) -> HttpResponse:
    """Serves the site's RSS feed, which lists the 50 most recent publications on live pages."""
    origin = site.origin()
    publications = Publication.objects.live().for_listing()[:50]
    content = feeds.render_feed(
        title="Fullbench leaderboards",
        description="Each new version of a leaderboard of coding agents.",
        page_url=origin + reverse("pages"),
        feed_url=origin + reverse("feed"),
        items=[(publication, origin + publication.get_absolute_url()) for publication in publications],
    )
    return HttpResponse(content, feeds.CONTENT_TYPE)


@public_view
def sitemap(request: HttpRequest) -> HttpResponse:
    live = Publication.objects.live().for_listing()
    models = sorted({entry.model for entry in CatalogueEntry.objects.on_offer()})
    # Each path has the time of its last change, if that is known. The most useful come first, in case of the limit.
    urls: list[tuple[str, datetime | None]] = [(reverse(name), None) for name in ("home", "pages", "models")]
    urls += [(publication.page.get_absolute_url(), publication.published_at) for publication in live.newest()]
    urls += [(creator.get_absolute_url(), None) for creator in Creator.objects.shown()]
    urls += [(reverse("model", args=[model]), None) for model in models]
    urls += [(publication.get_absolute_url(), publication.published_at) for publication in live[:_MAX_SITEMAP_URLS]]
    context = {"origin": site.origin(), "urls": urls[:_MAX_SITEMAP_URLS]}
    return render(request, "publishing/sitemap.xml", context, "application/xml; charset=utf-8")


@public_view
def robots(request: HttpRequest) -> HttpResponse:
    rules = "".join(f"Disallow: /{path}\n" for path in _PATHS_CLOSED_TO_CRAWLERS)
    return HttpResponse(f"User-agent: *\n{rules}\nSitemap: {site.origin()}{reverse('sitemap')}\n", "text/plain")


def _newest_of_each_page() -> QuerySet[Publication]:
    return Publication.objects.live().newest().for_listing()


def _newest_lines(model: str) -> list[tuple[Publication, ModelLine]]:
    """Returns a model's leaderboard lines, each with its publication, the most recently published first.

    From each live page, only the newest version that includes the model is used.
    """
    appearances = Appearance.objects.filter(model=model, publication__in=Publication.objects.live())
    newest_by_page: dict[int, int] = {}
    lines = []
    for appearance in appearances.select_related("publication__page").order_by("-publication__number", "pk"):
        publication = appearance.publication
        newest_id = newest_by_page.setdefault(publication.page_id, publication.pk)
        if publication.pk == newest_id:
            lines.append((publication, ModelLine.model_validate(appearance.line)))
    return sorted(lines, key=lambda pair: pair[0].published_at, reverse=True)


def _paginate(request: HttpRequest, publications: QuerySet[Publication]) -> ResultPage[Publication]:
    return Paginator(publications, _PUBLICATIONS_PER_PAGE).get_page(request.GET.get("page"))
