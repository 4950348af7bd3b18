"""The server's side of syncing, which stores the runs that people's own machines send."""

from django.db import transaction
from pydantic import ValidationError

from benchmarks.evaluations.models import SyncedRun
from benchmarks.evaluations.run_records import RunRecord
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util import json_limits
from fullbench.workspaces.models import Member, Role

MAX_SYNCED_RUNS = 2000
# A record that fills a request has fewer, since each value of an attempt takes more than ten bytes.
_MAX_JSON_VALUES = 250_000


def receive_run(member: Member, body: bytes) -> SyncedRun:
    """Validates the JSON record of a run that another machine sent, and saves and returns it as a SyncedRun.

    A record of the same run from the same person replaces the earlier record. Refuses a malformed record, or a new run
    if the workspace already has MAX_SYNCED_RUNS.
    """
    json_limits.require_at_most(body, _MAX_JSON_VALUES)
    try:
        record = RunRecord.model_validate_json(body)
    except ValidationError as error:
        first_error = error.errors(include_input=False)[0]
        location = ".".join(map(str, first_error["loc"]))[:100] or "it"
        raise Refusal(Code.BAD_RECORD, f"That is not the record of a run: {location}: {first_error['msg']}.") from None
    with transaction.atomic():
        member.workspace.lock()
        if member.workspace.synced_runs.exclude(uid=record.uid).count() >= MAX_SYNCED_RUNS:
            raise Refusal(Code.TOO_MANY_RUNS, f"A workspace keeps {MAX_SYNCED_RUNS:,} synced runs.", "Remove some.")
        synced_run, _ = member.workspace.synced_runs.update_or_create(
            sent_by=member.user,
            uid=record.uid,
            defaults={"title": record.title[:200], "record": record.model_dump_json()},
        )
    return synced_run


def get_synced_run(member: Member, synced_run_id: int) -> SyncedRun:
    if synced_run := member.workspace.synced_runs.filter(pk=synced_run_id).select_related("sent_by").first():
        return synced_run
    raise Refusal(Code.NOT_FOUND, "This workspace has no such synced run.")


def delete_synced_run(member: Member, synced_run_id: int) -> None:
    member.require(Role.OWNER, member.workspace_id)
    get_synced_run(member, synced_run_id).delete()
