"""Runs that people's own machines have sent: where they are sent, and where they are read."""

from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from benchmarks.comparisons import SELF_REPORTED, Comparison
from benchmarks.evaluations import receiving
from benchmarks.evaluations.records import Record
from fullbench import site
from fullbench.error_codes import Code
from fullbench.refusal import Refusal
from fullbench.web.forms import Numbered
from fullbench.web.pages import Context, SettingsPage, action
from fullbench.workspaces import tokens
from fullbench.workspaces.models import Role


@csrf_exempt
@never_cache
@require_http_methods(["GET", "POST"])
def sync(request: HttpRequest) -> JsonResponse:
    """A GET only tries the token."""
    try:
        caller = tokens.caller_for(request.headers.get("Authorization", "").removeprefix("Bearer "))
        caller.require(["fullbench:write"])
        sent = (
            {"path": receiving.receive(caller.member, request.body).get_absolute_url()}
            if request.method == "POST"
            else {}
        )
    except Refusal as refusal:
        status = {Code.BAD_TOKEN: 401, Code.SCOPE_REQUIRED: 403}.get(refusal.code, 400)
        return JsonResponse({"error": {"code": refusal.code, "message": refusal.message}}, status=status)
    return JsonResponse({"workspace": caller.member.workspace.name, "workspace_id": caller.member.workspace_id, **sent})


class SyncedRuns(SettingsPage):
    template = "evaluations/synced_runs.html"

    def context(self) -> Context:
        rows = self.member.workspace.synced_runs.defer("record").select_related("sent_by")
        return {"sheet": self.sheet(rows), "origin": site.origin()}

    @action(Role.OWNER, Numbered)
    def remove(self, data: Context) -> HttpResponse:
        receiving.remove(self.member, data["row"])
        return self.done("It is removed from this server.")


class SyncedReport(SettingsPage):
    template = "evaluations/synced_run.html"

    def find(self, **address: Any) -> None:
        super().find(**address)
        self.synced = receiving.numbered(self.member, address["number"])

    def context(self) -> Context:
        board = Comparison(Record.model_validate_json(self.synced.record), is_self_reported=True)
        return {"synced": self.synced, "board": board, "notice": SELF_REPORTED}
