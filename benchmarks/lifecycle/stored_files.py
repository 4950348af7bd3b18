"""Which stored files the rows of benchmarks name."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q

from benchmarks.models import Benchmark
from benchmarks.runs.models import ProbeTry, Try
from benchmarks.tasks.models import Pin, Preparation, Revision, SharedPack, Validation

# Each kind of row that names files: the way to its benchmark, and the fields that hold their digests.
_HOLDERS: list[tuple[Any, str, tuple[str, ...]]] = [
    (Try, "attempt__task__version__benchmark", ("transcript", "log", "patch")),
    (ProbeTry, "probe__task__version__benchmark", ("transcript", "log", "patch")),
    (Revision, "benchmark", ("digest", "packs")),
    (Validation, "task__benchmark", ("blueprint_digest", "packs")),
    (Preparation, "task__benchmark", ("harness_digest",)),
    (Pin, "benchmark", ("digest",)),
    (SharedPack, "source__benchmark", ("digest",)),
]


def referenced_digests(of: Benchmark | None = None, but_for: Benchmark | None = None) -> Iterator[str]:
    for model, path, fields in _HOLDERS:
        chosen = Q(**{path: of}) if of else ~Q(**{path: but_for}) if but_for else Q()
        for row in model.objects.filter(chosen).values_list(*fields).iterator():
            for value in filter(None, row):
                yield from value if isinstance(value, list) else [value]
