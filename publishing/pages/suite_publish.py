"""The page on which a suite is published and withdrawn."""

from django.http import HttpResponse

from benchmarks.pages.base import SuitePage
from benchmarks.suites import results as suite_results
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from publishing.actions import conditions, creators, suite_publications, visibility
from publishing.models import Page
from publishing.pages.publish import PublishForm


class PublishSuitePage(SuitePage):
    template = "publishing/publish_suite.html"

    def context(self) -> Context:
        conditions.require_public(self.suite)
        standings = suite_results.load_results(self.suite).standings
        return {
            "public_page": Page.objects.of(self.suite).first(),
            "conditions": conditions.results_checklist(standings, self.member.workspace),
            "has_profile": creators.has_profile(self.member.workspace),
        }

    def form_options(self, name: str) -> Context:
        page = Page.objects.of(self.suite).first()
        if not page:
            return {"initial": {"address": self.suite.name}}
        return {"initial": {"address": page.address, "title": page.title, "description": page.description}}

    @action(Role.PRIMARY_OWNER, PublishForm)
    def publish(self, data: Context) -> HttpResponse:
        publication = suite_publications.publish_suite(
            self.member, self.suite, data["address"], data["title"], data["description"]
        )
        state = "is published" if publication.is_released else "awaits review by staff"
        return self.done(f"Version {publication.number} {state}.", self.suite.get_absolute_url())

    @action(Role.PRIMARY_OWNER)
    def withdraw(self, data: Context) -> HttpResponse:
        visibility.withdraw(self.member, self.suite)
        return self.done("The page is withdrawn. Its snapshots are kept.")

    @action(Role.PRIMARY_OWNER)
    def put_back(self, data: Context) -> HttpResponse:
        visibility.put_back(self.member, self.suite)
        return self.done("The page is back.")
