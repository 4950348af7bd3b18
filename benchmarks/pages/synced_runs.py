"""The endpoint that receives runs from people's own machines, and the pages that list and show those runs."""

from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from benchmarks.evaluations.run_records import RunRecord
from benchmarks.evaluations.sync import receiver
from benchmarks.reports.evaluation_report import SELF_REPORTED_NOTICE, EvaluationReport
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.web.forms import RowForm
from fullbench.web.pages import Context, SettingsPage, action
from fullbench.workspaces import api_tokens
from fullbench.workspaces.models import Role


@csrf_exempt
@never_cache
@require_http_methods(["GET", "POST"])
def sync_endpoint(request: HttpRequest) -> JsonResponse:
    """Stores the results of an evaluation run that another machine posts, as a synced run of the token's workspace.

    The request needs a bearer API token with the write scope. The JSON answer names the workspace and, after a POST,
    gives the stored run's URL path. A GET stores nothing, and so only checks the token.
    """
    try:
        caller = api_tokens.authenticate(request.headers.get("Authorization", "").removeprefix("Bearer "))
        caller.require(["fullbench:write"])
        fields = {"workspace": caller.member.workspace.name, "workspace_id": caller.member.workspace_id}
        if request.method == "POST":
            fields["path"] = receiver.receive_run(caller.member, request.body).get_absolute_url()
    except Refusal as refusal:
        status = {Code.BAD_TOKEN: 401, Code.SCOPE_REQUIRED: 403}.get(refusal.code, 400)
        return JsonResponse({"error": {"code": refusal.code, "message": refusal.message}}, status=status)
    return JsonResponse(fields)


class SyncedRunListPage(SettingsPage):
    template = "evaluations/synced_runs.html"

    def context(self) -> Context:
        rows = self.member.workspace.synced_runs.defer("record").select_related("sent_by")
        return {"sheet": self.paginate(rows), "origin": site.origin()}

    @action(Role.OWNER, RowForm)
    def remove(self, data: Context) -> HttpResponse:
        receiver.delete_synced_run(self.member, data["row"])
        return self.done("It is removed from this server.")


class SyncedRunPage(SettingsPage):
    template = "evaluations/synced_run.html"

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.synced = receiver.get_synced_run(self.member, address["number"])

    def context(self) -> Context:
        board = EvaluationReport(RunRecord.model_validate_json(self.synced.record), is_self_reported=True)
        return {"synced": self.synced, "board": board, "notice": SELF_REPORTED_NOTICE}
