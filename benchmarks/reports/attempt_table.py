"""Lists attempts as CSV for a researcher, one row each, whether or not they are published."""

import csv
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from benchmarks.models import Benchmark
from benchmarks.runs.models import Attempt
from benchmarks.runs.results import attempt_records
from fullbench.util.csv_cells import format_cell, format_decimal
from fullbench.workspaces.models import Member
from sandboxes.gateway.traffic import Traffic
from sandboxes.providers.pricing import Usage

if TYPE_CHECKING:
    from _typeshed import SupportsWrite

_COLUMNS = (
    *("id", "benchmark", "repository", "version", "evaluation", "run", "entrant", "model_cutoff"),
    *("task", "commit", "public_date", "grade", "arm", "repetition", "outcome", "reason", "stopped"),
    *("started_at", "finished_at", "carried_from", "cost_usd", "seconds", "turns"),
    *(f"{kind}_tokens" for kind in Usage.model_fields),
)


def write_csv(member: Member, benchmarks: Iterable[Benchmark], file: "SupportsWrite[str]") -> None:
    """Writes a row for each attempt. One that reuses a verdict has the figures of the try that earned it."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for benchmark in benchmarks:
        attempts = attempt_records.list_attempts(member, benchmark).select_related(
            "task__task__commit", "reused__graded"
        )
        for attempt in attempts.defer("task__revision__statement", "reused__verdict").iterator():
            row = (attempt.pk, benchmark.name, benchmark.source.repository, *_place(attempt), *_result(attempt))
            writer.writerow(map(format_cell, row))


def _place(attempt: Attempt) -> tuple[object, ...]:
    entrant, task = attempt.entrant, attempt.task
    version = entrant.run.version
    return (
        *(version.number, version.evaluation, entrant.run.number, entrant.setup.data["name"], entrant.cutoff),
        *(task.ref, task.task.commit.sha if task.task else "", task.public_date, task.grade),
        *(attempt.arm, attempt.repetition),
    )


def _result(attempt: Attempt) -> tuple[object, ...]:
    original = attempt.reused or attempt
    try_ = original.graded
    traffic = Traffic.model_validate(try_.traffic) if try_ and try_.traffic else None
    return (
        attempt.outcome or attempt.state,
        (attempt.verdict or {}).get("reason"),
        try_ and try_.stopped,
        _format_time(try_.started_at if try_ else None),
        _format_time(original.finished_at),
        attempt.reused_id,
        format_decimal(try_.cost if try_ else None, places=6),
        format_decimal(try_.milliseconds if try_ else None, places=3),
        traffic and traffic.answered,
        *(getattr(traffic.usage, kind) if traffic else None for kind in Usage.model_fields),
    )


def _format_time(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else None
