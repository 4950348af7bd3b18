from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, re_path, resolve, reverse
from django.utils.html import format_html

from fullbench.host import site, storage
from moderation import reviews, takedowns
from moderation.admin.base import Grounds, ReadOnly, decision
from publishing.actions import creators
from publishing.models import Contribution, Page, Publication, Terms
from publishing.public.editions import Edition
from publishing.public.links import StaffLinks
from publishing.public.parts import PARTS
from publishing.public.render import downloads
from publishing.signing import documents


@admin.register(Page)
class PageAdmin(ReadOnly):
    list_display = ["address", "title", "withdrawn_at", "taken_down_at"]
    exclude = ["stamp"]
    search_fields = ["address", "title"]
    actions = [decision("Take down", takedowns.take_down_page, Grounds)]


@admin.register(Contribution)
class ContributionAdmin(ReadOnly):
    list_display = ["__str__", "contributed_at", "is_ranked", "withdrawn_at", "taken_down_at", "read"]
    search_fields = ["handle", "digest", "publication__page__address"]
    ordering = ["-pk"]
    actions = [decision("Take down", takedowns.take_down_contribution, Grounds)]

    def read(self, contribution: Contribution) -> str:
        return format_html('<a href="{}#community">Read it</a>', kept_url(contribution.publication))


@admin.register(Publication)
class PublicationAdmin(ReadOnly):
    list_display = ["__str__", "title", "review", "published_at", "read"]
    list_filter = ["review"]
    list_select_related = ["page"]
    ordering = ["-pk"]
    actions = [decision("Release", reviews.release), decision("Decline", reviews.decline)]

    def read(self, publication: Publication) -> str:
        return format_html('<a href="{}">Read it</a>', kept_url(publication))

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self._part)
        return [re_path(r"^(?P<pk>\d{1,18})/read(?P<rest>/.*|)$", view, name="publication-part"), *super().get_urls()]

    def _part(self, request: HttpRequest, pk: str, rest: str) -> HttpResponse:
        """Staff can read what visitors cannot: a version under review, a page that is down, a contribution that is."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        publication = get_object_or_404(Publication, pk=pk)
        address, found = publication.page.address, resolve(publication.page.get_absolute_url() + rest)
        if not (part := PARTS.get(found.url_name or "")):
            raise Http404
        guests = list(
            map(
                documents.load_attached,
                publication.contributions.exclude(withdrawn_at__isnull=False, taken_down_at=None),
            )
        )
        edition = Edition(documents.load_snapshot(publication), publication, [publication], guests=guests)
        args = [value for name, value in found.kwargs.items() if name not in ("address", "number", "name")]
        try:
            content = part.content(edition, StaffLinks(site.origin(), address, under=kept_url(publication)), *args)
        except downloads.ContributionGone as gone:
            content = storage.get(gone.contribution.document)
        return HttpResponse(content, part.content_type)


def kept_url(publication: Publication) -> str:
    return reverse("admin:publication-part", args=[publication.pk, ""])


@admin.register(Terms)
class TermsAdmin(ReadOnly):
    """They are edited by adding new ones, which start as those in force."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return admin.ModelAdmin.has_add_permission(self, request)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"text": creators.current_terms()}
