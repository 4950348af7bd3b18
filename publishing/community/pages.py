"""The contributor's pages: Add a model, and Contribute."""

from functools import cached_property
from typing import Any

from django import forms
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.template.loader import render_to_string

from benchmarks.pages.base import VersionPage
from benchmarks.pages.listing import TeamChoosing, TeamForm
from benchmarks.pages.versions import Results
from benchmarks.runs import reading
from fullbench.error_codes import Code
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from publishing import creators, documents
from publishing.community import contributing, forking, matching
from publishing.models import Page, Publication
from publishing.public.editions import Edition
from publishing.public.views import of_live_page


class ForkForm(TeamForm):
    name = forms.CharField(required=False, help_text="Optional. Only your workspace sees it.")
    fields_by_code = {**TeamForm.fields_by_code, **dict.fromkeys([Code.BAD_NAME, Code.NAME_TAKEN], "name")}


class AddModel(TeamChoosing):
    template = "publishing/fork.html"
    publication: Publication

    def find(self, **address: Any) -> None:
        self.publication = forking.published(address["address"], address.get("number"))

    def context(self) -> Context:
        edition = Edition(documents.snapshot_of(self.publication))
        oldest = min(task.public_date for task in edition.headline)
        return {"publication": self.publication, "snapshot": edition.snapshot, "oldest": oldest}

    @action(None, ForkForm)
    def fork(self, data: Context) -> HttpResponse:
        with transaction.atomic():
            self.enter_team(data)
            benchmark = forking.fork(self.member, self.publication, data["name"])
        return self.done(f"{benchmark} is a fork of {self.publication}.", benchmark.get_absolute_url())


@of_live_page
def add_model(request: HttpRequest, page: Page, **address: Any) -> HttpResponseBase:
    """That a page is gone is said before anyone is asked to sign in."""
    return AddModel.as_view()(request, address=page.address, **address)


class Contribute(VersionPage):
    template, step = "publishing/contribute.html", "Contribute"

    def find(self, **address: Any) -> None:
        super().find(**address)
        if not self.benchmark.can.be_contributed:
            raise Http404

    @cached_property
    def facts(self) -> Context:
        return _facts(self, reading.standings(self.version))

    def context(self) -> Context:
        return self.facts

    def obstacle(self, name: str) -> str:
        is_blocked = self.facts["differences"] or self.facts["needs_profile"] or self.facts["obstacle"]
        return "Not every condition is met yet." if name == "contribute" and is_blocked else ""

    @action(Role.PRIMARY_OWNER)
    def contribute(self, data: Context) -> HttpResponse:
        contribution = contributing.contribute(self.member, self.version)
        return self.done(url=f"{contribution.publication.get_absolute_url()}#community")

    @action(Role.PRIMARY_OWNER)
    def withdraw(self, data: Context) -> HttpResponse:
        contributing.withdraw(self.member, self.version)
        return self.done("The contribution is withdrawn.")


def panel(page: Results) -> str:
    if not page.benchmark.can.be_contributed:
        return ""
    return render_to_string("publishing/_contribute_panel.html", {"page": page, **_facts(page, page.standings)})


def _facts(page: VersionPage, standings: reading.Standings) -> Context:
    version = page.version
    contribution = version.contributions.filter(withdrawn_at=None).first()
    publication = contribution.publication if contribution else matching.target(version)
    return {
        "version": version,
        "publication": publication,
        "contribution": contribution,
        "is_live": publication.page.is_live(),
        "obstacle": matching.obstacle(version.benchmark, publication),
        "outdated": matching.outdated(version.benchmark, publication),
        "cure": matching.CURE,
        "differences": [] if contribution else contributing.differences(version, standings, publication),
        "needs_profile": not creators.find(page.member.workspace),
    }
