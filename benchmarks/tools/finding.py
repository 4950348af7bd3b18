"""What a tool's arguments name. Whatever is in another workspace is not found."""

from typing import Annotated

from pydantic import Field

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.tasks.models import Task
from fullbench.error_codes import Code
from fullbench.refusal import Refusal
from fullbench.tools.shapes import Id, Name
from fullbench.workspaces.tokens import Caller

Sha = Annotated[Name, Field(description="A commit's id, or its first digits.")]
Shas = Annotated[
    list[Name] | None, Field(min_length=1, max_length=500, description="Commits. Default: all that apply.")
]
VersionNumber = Annotated[Id | None, Field(description="Default: the newest.")]


def benchmark_of(caller: Caller, benchmark_id: int) -> Benchmark:
    if found := Benchmark.objects.of(caller.member).filter(pk=benchmark_id).first():
        return found
    step = "list_public_benchmarks has those that this token can reach."
    raise Refusal(Code.NOT_FOUND, f"This workspace has no benchmark {benchmark_id}.", step)


def version_of(caller: Caller, benchmark_id: int, number: int | None) -> Version:
    return Version.objects.numbered(benchmark_of(caller, benchmark_id), number)


def tasks_of(benchmark: Benchmark, shas: list[str] | None) -> list[Task] | None:
    return None if shas is None else [Task.objects.named(benchmark, sha) for sha in shas]
