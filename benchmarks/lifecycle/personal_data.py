"""Builds the sections of a person's data download that are about benchmarks."""

from typing import Any

from django.db.models import F

from benchmarks.models import Benchmark
from benchmarks.runs.models import Run
from benchmarks.tasks.models import Spec
from fullbench.workspaces.models import User, Workspace


def account_sections(user: User) -> dict[str, Any]:
    """Returns the specs that the person wrote, in the workspaces that they still belong to."""
    specs = Spec.objects.filter(created_by=user, task__benchmark__workspace__members__user=user).order_by("pk")
    task_fields = {"benchmark": F("task__benchmark__name"), "sha": F("task__commit__sha")}
    return {"specs_written": specs.values("text", "created_at", **task_fields)}


def workspace_sections(workspace: Workspace) -> dict[str, Any]:
    """Returns the benchmarks and the synced runs of a workspace whose primary owner asked for the download."""
    return {
        "benchmarks": [_benchmark_as_json(benchmark) for benchmark in workspace.benchmarks.select_related("source")],
        "added_agents": workspace.added_clients.values("name", "version", "created_at", manifest=F("pinned__manifest")),
        "synced_runs": workspace.synced_runs.values("title", "received_at", "record"),
    }


def _benchmark_as_json(benchmark: Benchmark) -> dict[str, Any]:
    source = benchmark.source
    tasks = benchmark.tasks.order_by("pk").values(
        "exclusion", sha=F("commit__sha"), statement=F("spec__text"), approved_at=F("spec__approved_at")
    )
    return {
        "name": benchmark.name,
        "repository": source.repository,
        "is_private": benchmark.is_private,
        "recipe": source.recipe,
        "settings": source.settings,
        "since": source.since,
        "until": source.until,
        "tasks": tasks,
        "evaluations": benchmark.evaluations.values("name", "text", "saved_at"),
        "runs": [_run_as_json(run) for run in Run.objects.filter(version__benchmark=benchmark).order_by("pk")],
    }


def _run_as_json(run: Run) -> dict[str, Any]:
    attempts = run.attempts().order_by("pk")
    name_fields = {"entrant_name": F("entrant__setup__data__name"), "task_ref": F("task__ref")}
    return {
        "version": run.version.number,
        "evaluation": run.version.evaluation,
        "number": run.number,
        "started_at": run.started_at,
        "spent_microdollars": run.spent(),
        "attempts": attempts.values("id", "arm", "repetition", "state", "outcome", **name_fields),
    }
