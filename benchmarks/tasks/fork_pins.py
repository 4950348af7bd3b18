"""A fork's tasks are not drafted or worked out afresh: each is pinned to a definition that was published."""

from collections.abc import Mapping

from django.db.models import Q
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.tasks.models import NOT_ON_THE_PAGE, Pin, Preparation, Task
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, format_list


def pin_tasks(benchmark: Benchmark, address: str, agent_seconds: int, digests: Mapping[str, str]) -> None:
    """`digests` is by commit. A task whose pin changes starts afresh. Call it in a transaction."""
    benchmark.lock()
    benchmark.fork_of, benchmark.fork_minutes = address, agent_seconds // 60
    benchmark.save(update_fields=["fork_of", "fork_minutes"])
    before = dict(benchmark.pins.values_list("sha", "digest"))
    benchmark.pins.all().delete()
    Pin.objects.bulk_create(Pin(benchmark=benchmark, sha=sha, digest=digest) for sha, digest in digests.items())
    changed = benchmark.tasks.filter(commit__sha__in=[sha for sha in digests if before.get(sha) != digests[sha]])
    Preparation.objects.filter(task__in=changed).delete()
    changed.update(spec=None, draft=None, validation=None, exclusion="", excluded_at=None, excluded_by=None)
    dropped = benchmark.tasks.filter(commit__sha__in=before.keys() - digests.keys())
    dropped.update(exclusion=NOT_ON_THE_PAGE, excluded_at=timezone.now())


def reset_to_pins(benchmark: Benchmark) -> None:
    """The page's tasks are put back and all others left out. An edited spec is kept, and is to be drafted again."""
    is_pinned = Q(commit__sha__in=benchmark.pins.values("sha"))
    benchmark.tasks.filter(is_pinned).update(exclusion="", excluded_at=None, excluded_by=None)
    benchmark.tasks.filter(~is_pinned, exclusion="").update(exclusion=NOT_ON_THE_PAGE, excluded_at=timezone.now())
    for task in Task.objects.in_window(benchmark).exclude(spec=None):
        if task.spec and (pinned := task.pinned()) and task.spec.text != pinned.statement:
            Task.objects.filter(pk=task.pk).update(spec=None, draft=None)


def require_mined(benchmark: Benchmark) -> None:
    if benchmark.source.state in ("queued", "mining") or benchmark.source.has_more:
        raise Refusal(
            Code.MINING_UNFINISHED, "A fork is prepared after mining, which has not finished.", "Wait for it."
        )
    mined = benchmark.source.window_commits().eligible().values("sha")
    if missing := [sha[:10] for sha in benchmark.pins.exclude(sha__in=mined).values_list("sha", flat=True)]:
        raise Refusal(
            Code.COMMITS_MISSING,
            f"Mining did not find {format_count(len(missing), 'commit')} that the page has: {format_list(missing)}.",
            "If the window was moved, fork the page again. Otherwise the repository's history has been rewritten.",
        )
