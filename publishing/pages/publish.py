"""What publishing adds to the creator's pages."""

from functools import cached_property
from typing import Any

from django import forms
from django.conf import settings
from django.http import Http404, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html

from benchmarks.creation import create
from benchmarks.pages.base import VersionPage
from benchmarks.pages.run_estimate import StartRunPage
from benchmarks.pages.versions import ResultsPage
from benchmarks.reports.figures import Leaderboard, LeaderboardLine
from benchmarks.runs.models import Entrant, Version
from benchmarks.runs.results import version_scores
from fullbench.error_codes import Code
from fullbench.web.forms import Form
from fullbench.web.pages import Context, SettingsPage, action
from fullbench.workspaces.models import Role
from publishing.actions import conditions, creators, publications, visibility
from publishing.community import contributions
from publishing.models import Contribution, Creator, Page, Publication
from publishing.public.render import leaderboards
from publishing.signing import documents


class ProfileForm(Form):
    handle = forms.CharField(
        required=False, help_text="Letters, digits and dashes. If you change it, the old one still leads to you."
    )
    name = forms.CharField(label="Display name")
    link = forms.CharField(required=False, help_text="Optional.", widget=forms.TextInput({"size": 50}))
    hears_of_models = forms.BooleanField(
        required=False, initial=True, label="Email the primary owner when a model is added"
    )
    agrees = forms.BooleanField(required=False, label="I agree to the creator terms")
    terms = forms.CharField(required=False)
    fields_by_code = {
        Code.BAD_HANDLE: "handle",
        Code.BAD_NAME: "name",
        Code.BAD_LINK: "link",
        Code.TERMS_REQUIRED: "agrees",
    }


class ProfilePage(SettingsPage):
    template = "publishing/profile.html"

    @cached_property
    def creator(self) -> Creator | None:
        return creators.find_profile(self.member.workspace)

    def context(self) -> Context:
        return {"terms": creators.current_terms(), "terms_digest": creators.terms_digest()}

    def form_options(self, name: str) -> Context:
        if creator := self.creator:
            return {
                "initial": {field: getattr(creator, field) for field in ("handle", "name", "link", "hears_of_models")}
            }
        return {"initial": {"name": self.member.workspace.name}}

    @action(Role.PRIMARY_OWNER, ProfileForm)
    def save(self, data: Context) -> HttpResponse:
        agrees_to = data["terms"] if data["agrees"] else ""
        creators.save_profile(
            self.member, data["handle"], data["name"], data["link"], agrees_to, data["hears_of_models"]
        )
        return self.done("The profile is saved.", self.return_url())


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
    template, step = "publishing/publish.html", "Publish"

    def find(self, **address: Any) -> None:
        super().find(**address)
        if self.benchmark.can.be_contributed:
            raise Http404

    @cached_property
    def standings(self) -> version_scores.Standings:
        return version_scores.load_standings(self.version)

    def context(self) -> Context:
        standings = self.standings
        board = Leaderboard(standings.results, standings.entrants) if standings.entrants else None
        shown = Contribution.objects.shown().filter(publication__version=self.version).select_related("publication")
        rows = [(each, _scores(each), contributions.why_unrankable(each)) for each in shown]
        return _panel_context(self) | {"board": board, "is_demo": standings.is_demo, "contributions": rows}

    def show(self, refused: tuple[str, Form] | None = None, **more: Any) -> HttpResponse:
        # Previewing and publishing share one form.
        typed = refused[1] if refused and isinstance(refused[1], PublishForm) else None
        return super().show(refused, form=typed or PublishForm(**self.form_options("publish")))

    def form_options(self, name: str) -> Context:
        page = Page.objects.filter(benchmark=self.benchmark).first()
        if declined := Publication.objects.filter(version=self.version, review=Publication.Review.DECLINED).first():
            return {"initial": documents.load_snapshot(declined).page.as_json()}
        taken = Page.objects.filter(address__startswith=self.benchmark.name[:3]).values_list("address", flat=True)
        usual = {
            "address": create.unused_name(self.benchmark.name, taken),
            "title": publications.default_title(self.benchmark),
        }
        return {"initial": {field: getattr(page, field) for field in PublishForm.base_fields} if page else usual}

    def obstacle(self, name: str) -> str:
        is_blocked = name == "publish" and not all(met for _, met in conditions.checklist(self.version, self.standings))
        return "Not every condition is met yet." if is_blocked else ""

    @action(Role.MEMBER, PublishForm)
    def preview(self, data: Context) -> HttpResponse:
        return HttpResponse(leaderboards.preview(publications.preview(self.member, self.version, **data)))

    @action(Role.PRIMARY_OWNER, PublishForm)
    def publish(self, data: Context) -> HttpResponse:
        publication = publications.publish(self.member, self.version, **data)
        return self.done(url="" if publication.review else publication.page.get_absolute_url())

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
        contribution = contributions.set_ranked(self.member, self.benchmark, data["row"], True)
        return self.done(f"@{contribution.handle}'s entrants are in the ranking.")

    @action(Role.PRIMARY_OWNER, ContributionForm)
    def unrank(self, data: Context) -> HttpResponse:
        contribution = contributions.set_ranked(self.member, self.benchmark, data["row"], False)
        return self.done(f"@{contribution.handle}'s entrants are back under Community runs.")


def panel(page: ResultsPage) -> str:
    if not page.benchmark.can.be_published:
        return ""
    return render_to_string("publishing/_panel.html", {"page": page, **_panel_context(page)})


def ranking_that_stands(version: Version) -> str:
    """Says that what was signed keeps its ranking, if the owner has unranked or ranked an entrant since."""
    if publication := Publication.objects.filter(version=version).exclude(review=Publication.Review.DECLINED).first():
        signed, what = documents.load_snapshot(publication).entrants, "public page"
    elif contribution := version.contributions.shown().first():
        signed, what = documents.load_contribution(contribution).entrants, "contribution"
    else:
        return ""
    entered = Entrant.objects.filter(run__version=version).exclude(unranked_by_owner="")
    unranked_now = set(entered.values_list("setup__data__name", flat=True))
    if all(bool(each.unranked_by_owner) == (each.name in unranked_now) for each in signed):
        return ""
    return f"The {what} is signed, so it keeps the ranking that it had. It changes with the next version."


def ranking_notice(page: ResultsPage) -> str:
    if not (words := ranking_that_stands(page.version)):
        return ""
    url = reverse("versions", args=[page.benchmark.pk])
    return format_html('<p class="notice">{} <a href="{}">Freeze a new version</a></p>', words, url)


def warning(page: StartRunPage) -> str:
    """Said before money is spent on a version that could not be published."""
    has, needs = page.version.tasks.count(), settings.MINIMUM_TASKS
    if has >= needs or not page.benchmark.can.be_published:
        return ""
    words = (
        f"Publishing real models' results takes {needs:,} tasks, and this version has {has:,}. You can still run it."
    )
    return format_html('<p class="notice">{}</p>', words)


def _panel_context(page: ResultsPage | PublishPage) -> Context:
    return {
        "version": page.version,
        "publication": Publication.objects.filter(version=page.version).select_related("page").first(),
        "public_page": Page.objects.filter(benchmark=page.benchmark).first(),
        "is_live": Page.objects.live().filter(benchmark=page.benchmark).exists(),
        "contributed": Contribution.objects.shown().filter(publication__version=page.version).count(),
        "is_reviewed": settings.RELEASE_REVIEW,
        "conditions": conditions.checklist(page.version, page.standings),
        "is_small": not page.standings.is_demo and conditions.is_small_sample(page.standings),
        "needs_profile": not creators.has_profile(page.member.workspace),
    }


def _scores(contribution: Contribution) -> list[LeaderboardLine]:
    page = documents.load_snapshot(contribution.publication)
    return [line for line, _ in documents.load_attached(contribution).lines(page)]
