"""The "Add a model" page, on which a signed-in visitor forks a public page."""

from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from benchmarks.pages.new_benchmark import TeamChoicePage, TeamForm
from fullbench.error_codes import Code
from fullbench.web.pages import Context, action
from publishing.community import forks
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
        oldest_date = min(task.public_date for task in edition.headline_tasks)
        return {"publication": self.publication, "snapshot": edition.snapshot, "oldest_date": oldest_date}

    @action(None, ForkForm)
    def fork(self, data: Context) -> HttpResponse:
        with transaction.atomic():
            self.load_or_create_team(data)
            benchmark = forks.fork_page(self.member, self.publication, data["name"])
        return self.done(f"{benchmark} is a fork of {self.publication}.", benchmark.get_absolute_url())


@with_live_page
def fork_view(request: HttpRequest, page: Page, **address: Any) -> HttpResponseBase:
    """Serves the signed-in "Add a model" form, with which a visitor forks a public page.

    If the public page is withdrawn or taken down, it answers 410 before anyone is asked to sign in.
    """
    return ForkPage.as_view()(request, address=page.address, **address)
