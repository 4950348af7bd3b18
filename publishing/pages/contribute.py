"""The page on which a fork's version is contributed to its public page, or withdrawn from it."""

from functools import cached_property
from typing import Any

from django.http import Http404, HttpResponse

from benchmarks.pages.base import VersionPage
from fullbench.web.pages import Context, action
from fullbench.workspaces.models import Role
from publishing.actions import creators
from publishing.community import contributions, fork_checks


class ContributePage(VersionPage):
    template = "publishing/contribute.html"
    step = "Contribute"

    def find(self, **address: Any) -> None:
        super().find(**address)
        if not self.benchmark.can.be_contributed:
            raise Http404

    @cached_property
    def _status(self) -> Context:
        return contribution_context(self)

    def context(self) -> Context:
        return self._status

    def obstacle(self, name: str) -> str:
        is_blocked = self._status["differences"] or self._status["needs_profile"] or self._status["blocking_refusal"]
        return "Not every condition is met yet." if name == "contribute" and is_blocked else ""

    @action(Role.PRIMARY_OWNER)
    def contribute(self, data: Context) -> HttpResponse:
        contribution = contributions.contribute(self.member, self.version)
        return self.done(url=f"{contribution.publication.get_absolute_url()}#community")

    @action(Role.PRIMARY_OWNER)
    def withdraw(self, data: Context) -> HttpResponse:
        contributions.withdraw(self.member, self.version)
        return self.done("The contribution is withdrawn.")


def contribution_context(page: VersionPage) -> Context:
    """Returns the template context that describes the contribution of a fork's version to the forked page.

    If the version has not been contributed, the context lists what stands in the way, such as tasks that differ.
    """
    version = page.version
    contribution = version.contributions.filter(withdrawn_at=None).first()
    if contribution:
        publication = contribution.publication
        differences = []
    else:
        publication = fork_checks.target_publication(version)
        differences = fork_checks.find_differences(version, page.standings, publication)
    return {
        "version": version,
        "publication": publication,
        "contribution": contribution,
        "is_live": publication.page.is_live(),
        "blocking_refusal": fork_checks.blocking_refusal(version.benchmark, publication),
        "outdated_notice": fork_checks.outdated_notice(version.benchmark, publication),
        "differences": differences,
        "advice": fork_checks.advice_for(differences),
        "needs_profile": not creators.find_profile(page.member.workspace),
    }
