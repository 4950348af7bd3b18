"""The page that lists a person's benchmarks by workspace, with the invitations that they can answer."""

from collections import defaultdict

from django.db.models import Count, Max
from django.http import HttpResponse

from benchmarks.models import Benchmark
from fullbench.web.forms import RowForm
from fullbench.web.pages import Context, SignedInPage, action
from fullbench.workspaces import invitations
from fullbench.workspaces.models import Invitation


class BenchmarkListPage(SignedInPage):
    template = "benchmarks/benchmark_list.html"

    def context(self) -> Context:
        visible = Benchmark.objects.visible_to(self.user).order_by("-pk")
        by_workspace = defaultdict(list)
        for benchmark in visible.annotate(version=Max("versions__number"), runs=Count("versions__runs")):
            by_workspace[benchmark.workspace_id].append(benchmark)
        memberships = self.user.memberships.select_related("workspace").order_by("-workspace__kind", "pk")
        memberships = memberships.prefetch_related("workspace__suites")
        return {
            "workspaces": [(member, by_workspace.get(member.workspace_id)) for member in memberships],
            "has_benchmarks": bool(by_workspace),
            "invitations": Invitation.objects.to(self.user).select_related("workspace", "created_by"),
        }

    @action(None, RowForm)
    def accept(self, data: Context) -> HttpResponse:
        workspace = invitations.answer(self.user, data["row"], accepts=True)
        return self.done(f"You have joined {workspace}.")

    @action(None, RowForm)
    def decline(self, data: Context) -> HttpResponse:
        invitations.answer(self.user, data["row"], accepts=False)
        return self.done("The invitation is declined.")
