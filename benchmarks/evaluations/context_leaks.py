"""Finds the tasks that a context gives away, since today's agent files may describe an old change."""

from collections.abc import Sequence

from cachetools import LRUCache

from benchmarks.runs.setups.resolved import ResolvedSetup
from benchmarks.tasks import upstream
from benchmarks.tasks.models import Task
from benchmarks.tasks.specs import leaks, spec_builder
from benchmarks.tasks.specs.leaks import LeakKind
from fullbench.util.values import digest_of

# A context is not about one task, so diff syntax in it, or a link that no agent can follow, gives nothing away.
_KINDS = (LeakKind.REFERENCE, LeakKind.HIDDEN_TEST)
# By the repository, the commit and the digest of the texts.
_known: LRUCache[tuple[str, str, str], str] = LRUCache(50_000)


def find_leaks(setups: Sequence[ResolvedSetup], tasks: Sequence[Task]) -> dict[Task, str]:
    """Returns each task that any context gives away, with a phrase such as "AGENTS.md quotes the upstream fix"."""
    contexts = [step.context for setup in setups for step in setup.steps if step.context]
    texts = sorted(
        {(path, file.text) for each in contexts for path, file in each.files.items() if b"\0" not in file.data}
    )
    if not texts:
        return {}
    digest = digest_of(texts)
    found = {}
    for task in tasks:
        key = (task.benchmark.source.repository, task.commit.sha, digest)
        if (phrase := _known.get(key)) is None:
            phrase = _known[key] = _describe_first_leak(task, texts)
        if phrase:
            found[task] = phrase
    return found


def _describe_first_leak(task: Task, texts: Sequence[tuple[str, str]]) -> str:
    source = task.benchmark.source
    with upstream.open_commit(source, task.commit) as (_, project):
        solution = spec_builder.solution_of(task, project, source.recipe_for_commit(task.commit))
        for path, text in texts:
            # It would take the place of a file that the fix changes, so no patch could hold that change.
            if path in task.commit.code_files:
                return f"{path} is a file that the upstream fix changes"
            # The agent could read these lines in the task's own copy of the file.
            old_lines = {line.strip() for line in solution.before.get(path, b"").decode(errors="replace").split("\n")}
            for leak in leaks.find_leaks(text, solution, allowed_lines=old_lines):
                if leak.kind in _KINDS:
                    return f"{path} {leak.message}"
    return ""
