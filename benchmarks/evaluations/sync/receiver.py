"""Taking in the runs that people's own machines send."""

from django.db import transaction
from pydantic import ValidationError

from benchmarks.evaluations.models import SyncedRun
from benchmarks.evaluations.run_records import RunRecord
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util import json_limits
from fullbench.workspaces.models import Member, Role

MOST_SYNCED_RUNS = 2000
# A record that fills a request has fewer, since each value of an attempt takes more than ten bytes.
_MOST_VALUES = 250_000


def receive_run(member: Member, body: bytes) -> SyncedRun:
    """One that comes again takes the place of the last."""
    json_limits.require_at_most(body, _MOST_VALUES)
    try:
        record = RunRecord.model_validate_json(body)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"]))[:100] or "it"
        raise Refusal(Code.BAD_RECORD, f"That is not the record of a run: {where}: {first['msg']}.") from None
    with transaction.atomic():
        member.workspace.lock()
        if member.workspace.synced_runs.exclude(uid=record.uid).count() >= MOST_SYNCED_RUNS:
            raise Refusal(Code.TOO_MANY_RUNS, f"A workspace keeps {MOST_SYNCED_RUNS:,} synced runs.", "Remove some.")
        stored = {"title": record.title[:200], "record": record.model_dump_json()}
        return member.workspace.synced_runs.update_or_create(sent_by=member.user, uid=record.uid, defaults=stored)[0]


def get_synced_run(member: Member, number: int) -> SyncedRun:
    if found := member.workspace.synced_runs.filter(pk=number).select_related("sent_by").first():
        return found
    raise Refusal(Code.NOT_FOUND, "This workspace has no such synced run.")


def delete_synced_run(member: Member, number: int) -> None:
    member.require(Role.OWNER, member.workspace_id)
    get_synced_run(member, number).delete()
