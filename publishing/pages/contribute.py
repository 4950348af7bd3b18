"""The contributor's pages: Add a model, and Contribute."""

from functools import cached_property
from typing import Any

from django import forms
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.template.loader import render_to_string

from benchmarks.pages.base import VersionPage
from benchmarks.pages.benchmark_list import TeamChoicePage, TeamForm
from benchmarks.pages.versions import ResultsPage
from benchmarks.runs.results import version_scores
from fullbench.error_codes import Code
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from publishing.actions import creators
from publishing.community import contributions, fork_checks, forks
from publishing.models import Page, Publication
from publishing.public.editions import Edition
from publishing.public.views.page_parts import with_live_page
from publishing.signing import documents


class ForkForm(TeamForm):
    name = forms.CharField(required=False, help_text="Optional. Only your workspace sees it.")
    fields_by_code = {**TeamForm.fields_by_code, **dict.fromkeys([Code.BAD_NAME, Code.NAME_TAKEN], "name")}


class ForkPage(TeamChoicePage):
    template = "publishing/fork.html"
    publication: Publication

    def find(self, **address: Any) -> None:
        self.publication = forks.find_publication(address["address"], address.get("number"))

    def context(self) -> Context:
        edition = Edition(documents.load_snapshot(self.publication))
        oldest = min(task.public_date for task in edition.headline)
        return {"publication": self.publication, "snapshot": edition.snapshot, "oldest": oldest}

    @action(None, ForkForm)
    def fork(self, data: Context) -> HttpResponse:
        with transaction.atomic():
            self.enter_team(data)
            benchmark = forks.fork_page(self.member, self.publication, data["name"])
        return self.done(f"{benchmark} is a fork of {self.publication}.", benchmark.get_absolute_url())


@with_live_page
def fork_view(request: HttpRequest, page: Page, **address: Any) -> HttpResponseBase:
    """That a page is gone is said before anyone is asked to sign in."""
    return ForkPage.as_view()(request, address=page.address, **address)


class ContributePage(VersionPage):
    template, step = "publishing/contribute.html", "Contribute"

    def find(self, **address: Any) -> None:
        super().find(**address)
        if not self.benchmark.can.be_contributed:
            raise Http404

    @cached_property
    def facts(self) -> Context:
        return _facts(self, version_scores.load_standings(self.version))

    def context(self) -> Context:
        return self.facts

    def obstacle(self, name: str) -> str:
        is_blocked = self.facts["differences"] or self.facts["needs_profile"] or self.facts["obstacle"]
        return "Not every condition is met yet." if name == "contribute" and is_blocked else ""

    @action(Role.PRIMARY_OWNER)
    def contribute(self, data: Context) -> HttpResponse:
        contribution = contributions.contribute(self.member, self.version)
        return self.done(url=f"{contribution.publication.get_absolute_url()}#community")

    @action(Role.PRIMARY_OWNER)
    def withdraw(self, data: Context) -> HttpResponse:
        contributions.withdraw(self.member, self.version)
        return self.done("The contribution is withdrawn.")


def panel(page: ResultsPage) -> str:
    if not page.benchmark.can.be_contributed:
        return ""
    return render_to_string("publishing/_contribute_panel.html", {"page": page, **_facts(page, page.standings)})


def _facts(page: VersionPage, standings: version_scores.Standings) -> Context:
    version = page.version
    contribution = version.contributions.filter(withdrawn_at=None).first()
    publication = contribution.publication if contribution else fork_checks.target(version)
    return {
        "version": version,
        "publication": publication,
        "contribution": contribution,
        "is_live": publication.page.is_live(),
        "obstacle": fork_checks.obstacle(version.benchmark, publication),
        "outdated": fork_checks.outdated(version.benchmark, publication),
        "cure": fork_checks.CURE,
        "differences": [] if contribution else contributions.differences(version, standings, publication),
        "needs_profile": not creators.find_profile(page.member.workspace),
    }
