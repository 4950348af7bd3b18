"""The page on which a creator previews, publishes and withdraws a version, and ranks its contributions."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import Http404, HttpResponse

from benchmarks.creation import create
from benchmarks.pages.base import VersionPage
from benchmarks.reports.leaderboards import Leaderboard
from fullbench.error_codes import Code
from fullbench.web.forms import Form
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from publishing.actions import conditions, creators, publications, visibility
from publishing.community import contributions
from publishing.models import Contribution, Page, Publication
from publishing.public.render import front_page
from publishing.signing import documents
from publishing.snapshot import sample_size


class PublishForm(Form):
    address = forms.CharField(help_text="The page will be at /b/ and this. It stays with the benchmark.")
    title = forms.CharField(widget=forms.TextInput({"size": 60}))
    description = forms.CharField(
        required=False, help_text="Optional, in Markdown. Images become links.", widget=forms.Textarea({"rows": 5})
    )
    fields_by_code = {
        **dict.fromkeys([Code.BAD_ADDRESS, Code.ADDRESS_RESERVED, Code.ADDRESS_TAKEN, Code.ADDRESS_FIXED], "address"),
        Code.BAD_TITLE: "title",
        Code.BAD_DESCRIPTION: "description",
    }


class ContributionForm(Form):
    row = forms.SlugField(widget=forms.HiddenInput)


class PublishPage(VersionPage):
    template = "publishing/publish.html"
    step = "Publish"

    def find(self, **address: Any) -> None:
        super().find(**address)
        if self.benchmark.can.be_contributed:
            raise Http404

    def context(self) -> Context:
        standings = self.standings
        shown = Contribution.objects.shown().filter(publication__version=self.version).select_related("publication")
        return {
            **publication_context(self),
            "board": Leaderboard(standings.results, standings.entrants) if standings.entrants else None,
            "is_demo": standings.is_demo,
            "contribution_rows": [_contribution_row(contribution) for contribution in shown],
        }

    def show(self, refused: tuple[str, Form] | None = None, **more: Any) -> HttpResponse:
        # Previewing and publishing share one form, so it keeps what was typed for either.
        if refused and isinstance(refused[1], PublishForm):
            return super().show(refused, form=refused[1])
        return super().show(refused, form=PublishForm(**self.form_options("publish")))

    def form_options(self, name: str) -> Context:
        return {"initial": self._initial_page_fields()}

    def obstacle(self, name: str) -> str:
        if name != "publish":
            return ""
        checklist = conditions.checklist(self.version, self.standings)
        return "" if all(item.is_met for item in checklist) else "Not every condition is met yet."

    def _initial_page_fields(self) -> Context:
        """Returns the values that the Publish form's address, title and description start with.

        They come from this version's publication that staff declined, if there is one, or else from the benchmark's
        existing page. With neither, a default address and title are made up.
        """
        if declined := Publication.objects.filter(version=self.version, review=Publication.Review.DECLINED).first():
            return documents.load_snapshot(declined).page.as_json()
        if page := Page.objects.filter(benchmark=self.benchmark).first():
            return {"address": page.address, "title": page.title, "description": page.description}
        similar = Page.objects.filter(address__startswith=self.benchmark.name[:3]).values_list("address", flat=True)
        return {
            "address": create.unused_name(self.benchmark.name, similar),
            "title": publications.default_title(self.benchmark),
        }

    @action(Role.MEMBER, PublishForm)
    def preview(self, data: Context) -> HttpResponse:
        snapshot = publications.preview(self.member, self.version, **data)
        return HttpResponse(front_page.render_preview(snapshot))

    @action(Role.PRIMARY_OWNER, PublishForm)
    def publish(self, data: Context) -> HttpResponse:
        publication = publications.publish(self.member, self.version, **data)
        return self.done(url=publication.page.get_absolute_url() if publication.is_released else "")

    @action(Role.PRIMARY_OWNER)
    def withdraw(self, data: Context) -> HttpResponse:
        visibility.withdraw(self.member, self.benchmark)
        return self.done()

    @action(Role.PRIMARY_OWNER)
    def put_back(self, data: Context) -> HttpResponse:
        visibility.put_back(self.member, self.benchmark)
        return self.done("The page is live again.")

    @action(Role.PRIMARY_OWNER, ContributionForm)
    def rank(self, data: Context) -> HttpResponse:
        contribution = contributions.set_ranked(self.member, self.benchmark, data["row"], is_ranked=True)
        return self.done(f"@{contribution.handle}'s entrants are in the ranking.")

    @action(Role.PRIMARY_OWNER, ContributionForm)
    def unrank(self, data: Context) -> HttpResponse:
        contribution = contributions.set_ranked(self.member, self.benchmark, data["row"], is_ranked=False)
        return self.done(f"@{contribution.handle}'s entrants are back under Community runs.")


def publication_context(page: VersionPage) -> Context:
    """Returns the template context that holds a version's publication, if any, and its checklist for publishing."""
    return {
        "version": page.version,
        "publication": Publication.objects.filter(version=page.version).select_related("page").first(),
        "public_page": Page.objects.filter(benchmark=page.benchmark).first(),
        "is_live": Page.objects.live().filter(benchmark=page.benchmark).exists(),
        "contribution_count": Contribution.objects.shown().filter(publication__version=page.version).count(),
        "is_reviewed": settings.RELEASE_REVIEW,
        "conditions": conditions.checklist(page.version, page.standings),
        "is_small": not page.standings.is_demo and sample_size.is_small_sample(page.standings),
        "needs_profile": not creators.has_profile(page.member.workspace),
    }


def _contribution_row(contribution: Contribution) -> Context:
    snapshot = documents.load_snapshot(contribution.publication)
    return {
        "contribution": contribution,
        "lines": [line for line, _ in documents.load_attached(contribution).lines_with_reasons(snapshot)],
        "unrankable_reason": contributions.unrankable_reason(contribution),
    }
