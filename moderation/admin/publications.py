"""The admin pages for published pages, their versions and contributions, and the creator terms."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, re_path, resolve, reverse
from django.utils.html import format_html

from fullbench.host import site, storage
from moderation import reviews, takedowns
from moderation.admin.base import ReadOnlyAdmin, TakedownForm, decision_action
from publishing.actions import creators
from publishing.models import Contribution, Page, Publication, Terms
from publishing.public.editions import Edition
from publishing.public.links import StaffLinks
from publishing.public.parts import PARTS
from publishing.public.render import downloads
from publishing.signing import documents


@admin.register(Page)
class PageAdmin(ReadOnlyAdmin):
    list_display = ["address", "title", "withdrawn_at", "taken_down_at"]
    exclude = ["stamp"]
    search_fields = ["address", "title"]
    actions = [decision_action("Take down", takedowns.take_down_page, TakedownForm)]


@admin.register(Contribution)
class ContributionAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "contributed_at", "is_ranked", "withdrawn_at", "taken_down_at", "read"]
    search_fields = ["handle", "digest", "publication__page__address"]
    ordering = ["-pk"]
    actions = [decision_action("Take down", takedowns.take_down_contribution, TakedownForm)]

    def read(self, contribution: Contribution) -> str:
        return format_html('<a href="{}#community">Read it</a>', staff_copy_url(contribution.publication))


@admin.register(Publication)
class PublicationAdmin(ReadOnlyAdmin):
    """The list of published versions, in which staff release or decline those that await review."""

    list_display = ["__str__", "title", "review", "published_at", "read"]
    list_filter = ["review"]
    list_select_related = ["page"]
    ordering = ["-pk"]
    actions = [decision_action("Release", reviews.release), decision_action("Decline", reviews.decline)]

    def read(self, publication: Publication) -> str:
        return format_html('<a href="{}">Read it</a>', staff_copy_url(publication))

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self._serve_staff_copy)
        return [re_path(r"^(?P<pk>\d{1,18})/read(?P<rest>/.*|)$", view, name="publication-part"), *super().get_urls()]

    def _serve_staff_copy(self, request: HttpRequest, pk: str, rest: str) -> HttpResponse:
        """Serves staff a publication's web page or download, even if the publication is under review or taken down.

        `rest` is the path that would follow the page's address in the public URL.
        """
        if not self.has_view_permission(request):
            raise PermissionDenied
        publication = get_object_or_404(Publication, pk=pk)
        match = resolve(publication.page.get_absolute_url() + rest)
        part = PARTS.get(match.url_name or "")
        if not part:
            raise Http404
        # What its contributor withdrew is left out, unless staff have also taken it down.
        contributions = publication.contributions.exclude(withdrawn_at__isnull=False, taken_down_at=None)
        attached = [documents.load_attached(contribution) for contribution in contributions]
        edition = Edition(documents.load_page_snapshot(publication), publication, [publication], attached=attached)
        links = StaffLinks(site.origin(), publication.page.address, under=staff_copy_url(publication))
        arguments = [value for name, value in match.kwargs.items() if name not in ("address", "number", "name")]
        try:
            content = part.content(edition, links, *arguments)
        except downloads.ContributionGone as gone:
            content = storage.get(gone.contribution.document)
        return HttpResponse(content, part.content_type)


def staff_copy_url(publication: Publication) -> str:
    """Returns the admin URL at which staff can read a publication, even while it is hidden from visitors."""
    return reverse("admin:publication-part", args=[publication.pk, ""])


@admin.register(Terms)
class TermsAdmin(ReadOnlyAdmin):
    """The admin page for the terms that creators accept before publishing.

    Staff change the terms by adding a new version, whose text starts as a copy of the current terms.
    """

    def has_add_permission(self, request: HttpRequest) -> bool:
        return admin.ModelAdmin.has_add_permission(self, request)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"text": creators.current_terms()}
