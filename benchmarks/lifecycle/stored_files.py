"""Lists the stored files that benchmarks refer to, for backups and for deletion."""

from collections.abc import Iterator
from typing import Any

from benchmarks.models import Benchmark
from benchmarks.runs.models import ProbeTry, Run, Try
from benchmarks.tasks.models import Pin, Preparation, Revision, SharedPack, Validation

# Each model that refers to stored files, the lookup from it to its benchmark, and its fields that hold digests.
_REFERENCES: list[tuple[Any, str, tuple[str, ...]]] = [
    (Try, "attempt__task__version__benchmark", ("transcript", "log", "patch")),
    (ProbeTry, "probe__task__version__benchmark", ("transcript", "log", "patch")),
    (Run, "version__benchmark", ("context_files",)),
    (Revision, "benchmark", ("digest", "packs")),
    (Validation, "task__benchmark", ("blueprint_digest", "packs")),
    (Preparation, "task__benchmark", ("harness_digest",)),
    (Pin, "benchmark", ("digest",)),
    (SharedPack, "source__benchmark", ("digest",)),
]


def referenced_digests(only: Benchmark | None = None, excluding: Benchmark | None = None) -> Iterator[str]:
    """Yields the digest of every stored file that any benchmark refers to.

    `only` narrows this to one benchmark's files, and `excluding` leaves out one benchmark's references.
    """
    for model, lookup, fields in _REFERENCES:
        rows = model.objects.all()
        if only:
            rows = rows.filter(**{lookup: only})
        if excluding:
            rows = rows.exclude(**{lookup: excluding})
        for row in rows.values_list(*fields).iterator():
            for value in row:
                if isinstance(value, list):
                    yield from value
                elif value:
                    yield value
