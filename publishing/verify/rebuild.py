"""Making a published task again, from its definition and the public repository."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.tasks import upstream
from benchmarks.tasks.definitions import Definition
from fullbench.errors import Refusal
from fullbench.util.text import likely_cause
from mining import selection
from mining.git import history, mirrors
from mining.kernel import postings
from mining.models import Commit, Source
from publishing.snapshot.formats import TaskFacts
from publishing.verify.signed_json import CheckFailed
from sandboxes import images
from sandboxes.builds.errors import BuildFailed
from sandboxes.recipes import RECIPES
from sandboxes.workbench import git_trees
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.factory import create_workbench
from sandboxes.workbench.kernel import TestsDoNotBuild


class Unbuildable(Exception):
    """Not here and now, which says nothing against the snapshot."""


@contextmanager
def workbench(source: Source, task: TaskFacts, definition: Definition) -> Iterator[Workbench]:
    blueprint, harness = definition.blueprint, definition.blueprint.harness
    stated = (task.statement, task.fail_to_pass, task.pass_to_pass)
    if stated != (definition.statement, len(blueprint.fail_to_pass), len(blueprint.pass_to_pass)):
        raise CheckFailed(f"Task {task.ref} does not agree with its definition.")
    if harness.recipe not in RECIPES or harness.environment.image not in images.IMAGES:
        raise Unbuildable("its recipe or image is unknown to this Fullbench")
    commit = _commit(source, task)
    with (
        upstream.open_commit(source, commit) as (mirror, project),
        git_trees.open_tree_store([mirror.objects]) as holder,
    ):
        changes = set(mirror.changes(commit.parent, commit.sha))
        is_same = blueprint.base_tree == mirror.text("rev-parse", f"{commit.parent}^{{tree}}")
        if not (is_same and set(blueprint.reference) <= changes <= {*blueprint.hidden, *blueprint.reference}):
            raise CheckFailed(f"The tree, fix or hidden tests of task {task.ref} are not those of its commit.")
        # The runner's settings are the only hidden files that the commit does not hold as they are.
        made = RECIPES[harness.recipe].runner_settings(project)
        if not set(blueprint.hidden) <= changes | {holder.add_file(*file) for file in made.items()}:
            raise Unbuildable("one of its hidden files is not in the repository")
        bench = create_workbench(holder, blueprint.base_tree, harness, source.repository)
        try:
            bench.prepare()
            yield bench
        except (BuildFailed, TestsDoNotBuild) as error:
            raise Unbuildable(f"its environment does not build here ({likely_cause(str(error))})") from error


def _commit(source: Source, task: TaskFacts) -> Commit:
    try:
        mirror = mirrors.mirror_with_commit(source.repository, task.commit, source.history_since())
    except Refusal as refusal:
        raise Unbuildable("its commit is not in the repository") from refusal
    [entry] = history.read_commits(mirror, [task.commit])
    day, origin = selection.public_date(entry)
    if task.public_date_origin == postings.PUBLIC_DATE_ORIGIN and source.effective_recipe.has_mailing_lists:
        # A patch is posted after it is written. git knows only that it was no later than its commit.
        day = entry.committed_at.date()
    if not entry.parents or task.public_date > day or (origin == task.public_date_origin and task.public_date != day):
        raise CheckFailed(f"Task {task.ref} is dated {task.public_date}, and its commit was public on {day}.")
    return Commit(sha=entry.sha, parent=entry.parents[0], committed_at=entry.committed_at)
