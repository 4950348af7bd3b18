"""Finds the benchmark, version or tasks that a tool's arguments name. Nothing in another workspace is found."""

from typing import Annotated

from pydantic import Field

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.tasks.models import Task
from fullbench.agent_api.tool_types import Id, Name
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.api_tokens import Caller

Sha = Annotated[Name, Field(description="A commit's id, or its first digits.")]
Shas = Annotated[
    list[Name] | None, Field(min_length=1, max_length=500, description="Commits. Default: all that apply.")
]
VersionNumber = Annotated[Id | None, Field(description="Default: the newest.")]


def find_benchmark(caller: Caller, benchmark_id: int) -> Benchmark:
    if benchmark := Benchmark.objects.of(caller.member).filter(pk=benchmark_id).first():
        return benchmark
    step = "list_public_benchmarks has those that this token can reach."
    raise Refusal(Code.NOT_FOUND, f"This workspace has no benchmark {benchmark_id}.", step)


def find_version(caller: Caller, benchmark_id: int, number: int | None) -> Version:
    """Returns the frozen version that has this number, or by default the newest."""
    return Version.objects.numbered(find_benchmark(caller, benchmark_id), number)


def find_tasks(benchmark: Benchmark, shas: list[str] | None) -> list[Task] | None:
    """Returns the tasks of the named commits. Given None, it returns None, which actions take to mean all tasks."""
    return None if shas is None else [Task.objects.get_by_commit(benchmark, sha) for sha in shas]
