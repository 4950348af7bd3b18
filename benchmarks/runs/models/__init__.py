"""The tables of versions, runs and tries. Import them from here.

    Version ─ VersionTask, ControlCheck
       └─ Run ─ Entrant (a Setup) ─ Attempt ─ Try ─ TranscriptPiece
                   └─ Probe ─ ProbeTry
    Workspace ─ AddedClient

Of this app, they import only `catalogue.py` and `setup_facts.py`.
"""

from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.models.added_clients import AddedClient
from benchmarks.runs.models.runs import (
    GRADED_OUTCOMES,
    Attempt,
    AttemptOutcome,
    DeletedRun,
    Entrant,
    PricedSetup,
    Probe,
    Run,
    Setup,
    attempts_of,
    probes_of,
    spent_by,
)
from benchmarks.runs.models.tries import (
    STOPPED_BY_SPENDING,
    BaseTry,
    DiscardReason,
    Loss,
    ProbeTry,
    TranscriptPiece,
    Try,
)
from benchmarks.runs.models.versions import ControlCheck, Version, VersionTask

__all__ = [
    "GRADED_OUTCOMES",
    "STOPPED_BY_SPENDING",
    "AddedClient",
    "Attempt",
    "AttemptOutcome",
    "BaseTry",
    "CatalogueEntry",
    "ControlCheck",
    "DeletedRun",
    "DiscardReason",
    "Entrant",
    "Loss",
    "PricedSetup",
    "Probe",
    "ProbeTry",
    "Run",
    "Setup",
    "TranscriptPiece",
    "Try",
    "Version",
    "VersionTask",
    "attempts_of",
    "probes_of",
    "spent_by",
]
