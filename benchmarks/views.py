"""The creator's pages."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from benchmarks import figures, steps
from benchmarks.models import Benchmark, BenchmarkQuerySet
from benchmarks.runs import reading
from benchmarks.runs.models import Version
from benchmarks.tasks.models import Task
from fullbench.workspaces.models import User

_TASKS_SHOWN = 200


def _visible(request: HttpRequest) -> BenchmarkQuerySet:
    assert isinstance(request.user, User)
    return Benchmark.objects.visible_to(request.user)


@require_safe
@never_cache
@login_required
def benchmarks(request: HttpRequest) -> HttpResponse:
    listed = [(benchmark, steps.all_steps(benchmark)) for benchmark in _visible(request).reverse()]
    is_live = any(step.state != "done" for _, progress in listed for step in progress)
    return render(request, "benchmarks/list.html", {"benchmarks": listed, "is_live": is_live})


@require_safe
@never_cache
@login_required
def benchmark(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(_visible(request), pk=pk)
    progress, tasks = steps.all_steps(found), Task.objects.of(found)
    context = {
        "benchmark": found,
        "steps": progress,
        "next_command": steps.next_command(found, progress),
        "is_live": any(step.state != "done" for step in progress),
        "is_working": any(step.state == "working" for step in progress),
        "tasks": tasks[:_TASKS_SHOWN],
        "task_count": tasks.count(),
    }
    if (version := Version.objects.frozen(found).last()) and (standings := reading.standings(version)).entrants:
        context |= {"is_demo": standings.is_demo, "board": figures.Board(standings.results, standings.entrants)}
    return render(request, "benchmarks/detail.html", context)
