"""Loads what a benchmark's attempts show about each of its tasks, for `task_flags` to judge."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache

from benchmarks.models import Benchmark
from benchmarks.runs.models import GRADED_OUTCOMES, Attempt, Setup
from benchmarks.runs.results import task_flags
from benchmarks.runs.results.task_flags import Flag, GradedAttempt, TaskTexts
from benchmarks.tasks import git_objects
from benchmarks.tasks.models import Revision
from fullbench.host import storage
from sandboxes.harness import path_matcher
from sandboxes.recipes.project_files import read_text

_COLUMNS = ("pk", "task__task", "task__revision", "entrant__setup", "outcome", "verdict__failed_tests", "graded__patch")


def flags_by_task(benchmark: Benchmark) -> dict[int, list[Flag]]:
    """Returns the flags of each task that agents have attempted, by the task's id.

    Only the attempts on a task's newest revision count, since an edit of its spec may have mended it.
    """
    setups = Setup.objects.filter(entrant__run__version__benchmark=benchmark).distinct()
    agents = [setup.pk for setup in setups if setup.facts.agent]
    graded = Attempt.objects.filter(entrant__run__version__benchmark=benchmark, outcome__in=GRADED_OUTCOMES)
    rows = list(graded.filter(entrant__setup__in=agents, reused=None).order_by("pk").values_list(*_COLUMNS))
    newest_revisions = {task: revision for _, task, revision, *_ in rows if task}
    attempts: dict[int, list[GradedAttempt]] = defaultdict(list)
    patches: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for attempt_id, task, revision, setup, outcome, failed_tests, patch in rows:
        if newest_revisions.get(task) == revision:
            attempts[task].append(GradedAttempt(attempt_id, setup, outcome == "passed", failed_tests or ()))
            if outcome == "passed" and patch:
                patches[task].append((attempt_id, patch))
    revisions = benchmark.revisions.in_bulk(newest_revisions.values())
    flags = {}
    for task, task_attempts in attempts.items():
        revision = revisions[newest_revisions[task]]
        flags[task] = [
            *task_flags.same_test_fails(task_attempts, _fail_to_pass_count(revision.digest)),
            *task_flags.weaker_do_better(task_attempts, task_flags.rates_without(task, attempts)),
            *(_patch_flags(revision, tuple(patches[task])) if patches[task] else ()),
        ]
    return flags


@lru_cache(maxsize=4096)
def _fail_to_pass_count(digest: str) -> int:
    return len(Revision(digest=digest).definition().blueprint.fail_to_pass)


# Revisions and patches never change, and reading a task's trees takes a few git commands.
@lru_cache(maxsize=4096)
def _patch_flags(revision: Revision, patches: tuple[tuple[int, str], ...]) -> tuple[Flag, ...]:
    blueprint = revision.definition().blueprint
    is_test = path_matcher(blueprint.harness.protected)
    with git_objects.open_source_workbench(revision.benchmark.source, blueprint, revision.packs) as bench:
        trees = bench.trees
        reference, hidden = (
            trees.diff(bench.base, trees.with_changes(bench.base, changes))
            for changes in (blueprint.reference, blueprint.hidden)
        )
        paths = [change.path for change in (*blueprint.reference, *blueprint.hidden)]
        with trees.files(bench.base, only=paths) as before:
            known_text = "\n".join([revision.statement, *(read_text(before, path) for path in paths)])
    texts = TaskTexts(list(_added_lines(reference)), list(_added_lines(hidden)), known_text)
    lines = {attempt_id: list(_added_lines(storage.get(patch), skips=is_test)) for attempt_id, patch in patches}
    return tuple(task_flags.suspect_patches(lines, texts))


def _added_lines(patch: bytes, skips: Callable[[str], object] = lambda path: False) -> Iterator[str]:
    """Yields the lines that a patch adds, but not those in the files whose paths `skips` accepts."""
    for section in re.split(r"(?m)^diff --git ", patch.decode(errors="replace")):
        header, _, hunks = section.partition("\n@@")
        if not skips(header.rpartition("+++ b/")[2].strip()):
            yield from (line[1:] for line in hunks.split("\n") if line.startswith("+"))
