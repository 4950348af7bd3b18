"""Pins a fork's tasks to the definitions that its page published, so that none is drafted or prepared again."""

from collections.abc import Mapping

from django.db.models import Q
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.tasks.models import NOT_ON_THE_PAGE, Pin, Preparation, Task
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, format_list
from mining.models import MiningState


def pin_tasks(benchmark: Benchmark, address: str, agent_seconds: int, digests: Mapping[str, str]) -> None:
    """Pins a fork's tasks to the definitions that the forked page published. Call this function in a transaction.

    It also saves the page's `address` and the agents' time limit on the benchmark. `digests` maps each commit id to its
    definition's digest, and replaces any earlier pins. A task whose digest changes loses its spec, preparation,
    validation and exclusion. A task that the page no longer has is excluded.
    """
    benchmark.lock()
    benchmark.fork_of = address
    benchmark.fork_minutes = agent_seconds // 60
    benchmark.save(update_fields=["fork_of", "fork_minutes"])
    old_digests = dict(benchmark.pins.values_list("sha", "digest"))
    benchmark.pins.all().delete()
    Pin.objects.bulk_create(Pin(benchmark=benchmark, sha=sha, digest=digest) for sha, digest in digests.items())

    changed = benchmark.tasks.filter(commit__sha__in=[sha for sha in digests if old_digests.get(sha) != digests[sha]])
    Preparation.objects.filter(task__in=changed).delete()
    changed.update(spec=None, draft=None, validation=None, grade="", exclusion="", excluded_at=None, excluded_by=None)
    dropped = benchmark.tasks.filter(commit__sha__in=old_digests.keys() - digests.keys())
    dropped.update(exclusion=NOT_ON_THE_PAGE, excluded_at=timezone.now())


def reset_to_pins(benchmark: Benchmark) -> None:
    """Undoes the edits made in a fork, so that its tasks match the forked page again.

    The page's tasks are included and all other tasks are excluded. A spec that differs from the page's statement is
    cleared, so that it will be drafted again.
    """
    is_pinned = Q(commit__sha__in=benchmark.pins.values("sha"))
    benchmark.tasks.filter(is_pinned).update(exclusion="", excluded_at=None, excluded_by=None)
    benchmark.tasks.filter(~is_pinned, exclusion="").update(exclusion=NOT_ON_THE_PAGE, excluded_at=timezone.now())
    for task in Task.objects.in_window(benchmark).exclude(spec=None):
        pinned = task.pinned_definition()
        if pinned and task.spec and task.spec.text != pinned.statement:
            # The edited spec's row is kept.
            Task.objects.filter(pk=task.pk).update(spec=None, draft=None, grade="")


def require_pins_mined(benchmark: Benchmark) -> None:
    """Refuses a fork whose mining has not finished, or did not find every commit that its page has."""
    source = benchmark.source
    if source.state in (MiningState.QUEUED, MiningState.MINING) or source.has_more:
        message = "A fork is prepared after mining, which has not finished."
        raise Refusal(Code.MINING_UNFINISHED, message, "Wait for it.")
    mined = source.window_commits().eligible().values("sha")
    missing = [sha[:10] for sha in benchmark.pins.exclude(sha__in=mined).values_list("sha", flat=True)]
    if missing:
        raise Refusal(
            Code.COMMITS_MISSING,
            f"Mining did not find {format_count(len(missing), 'commit')} that the page has: {format_list(missing)}.",
            "If the window was moved, fork the page again. Otherwise the repository's history has been rewritten.",
        )
