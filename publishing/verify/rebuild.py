"""Rebuilds a published task from its definition and the public repository, and checks that the two agree."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from benchmarks.tasks import inline_tests, upstream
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
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.factory import create_workbench
from sandboxes.workbench.kernel import TestsDoNotBuild


class Unbuildable(Exception):
    """A task cannot be rebuilt on this machine at present. That is no evidence against the snapshot."""


@contextmanager
def open_workbench(source: Source, task: TaskFacts, definition: Definition) -> Iterator[Workbench]:
    """Yields a workbench that can grade a published task's patches.

    Raises `CheckFailed` if the published task does not match its commit in the repository, and `Unbuildable` if the
    task cannot be built on this machine.
    """
    blueprint = definition.blueprint
    harness = blueprint.harness
    _require_matching_definition(task, definition)
    recipe = source.effective_recipe if harness.recipe == source.recipe else RECIPES.get(harness.recipe)
    if not recipe or harness.environment.image not in images.IMAGES:
        raise Unbuildable("its recipe or image is unknown to this Fullbench")
    commit = _load_commit(source, task)
    with ExitStack() as stack:
        try:
            trees = stack.enter_context(upstream.open_trees(source, commit, blueprint.linked_paths))
        except Refusal as refusal:
            raise Unbuildable(f"its files cannot all be fetched ({refusal.message})") from refusal
        tree_store, project = trees.store, trees.project
        all_changes = tree_store.changes(trees.base, trees.solved)
        changes = set(inline_tests.remove_test_changes(all_changes, recipe, project, tree_store))
        has_same_tree = blueprint.base_tree == trees.base
        has_same_changes = set(blueprint.reference) <= changes <= {*blueprint.hidden, *blueprint.reference}
        if not (has_same_tree and has_same_changes):
            raise CheckFailed(f"The tree, fix or hidden tests of task {task.ref} are not those of its commit.")
        # The test runner's settings are the only hidden files that the commit does not hold as they are.
        runner_settings = recipe.runner_settings(project)
        generated = {tree_store.add_file(path, content) for path, content in runner_settings.items()}
        if not set(blueprint.hidden) <= changes | generated:
            raise Unbuildable("one of its hidden files is not in the repository")
        workbench = create_workbench(tree_store, blueprint.base_tree, harness, source.repository)
        try:
            workbench.prepare()
            yield workbench
        except (BuildFailed, TestsDoNotBuild) as error:
            raise Unbuildable(f"its environment does not build here ({likely_cause(str(error))})") from error


def _require_matching_definition(task: TaskFacts, definition: Definition) -> None:
    agrees = (
        task.statement == definition.statement
        and task.fail_to_pass == len(definition.blueprint.fail_to_pass)
        and task.pass_to_pass == len(definition.blueprint.pass_to_pass)
    )
    if not agrees:
        raise CheckFailed(f"Task {task.ref} does not agree with its definition.")


def _load_commit(source: Source, task: TaskFacts) -> Commit:
    """Reads a published task's commit from its repository, and returns it as an unsaved `Commit`.

    Raises `CheckFailed` if the commit has no parent or contradicts the task's public date, and `Unbuildable` if the
    repository lacks the commit.
    """
    try:
        mirror = mirrors.mirror_with_commit(source.repository, task.commit, source.history_since())
    except Refusal as refusal:
        raise Unbuildable("its commit is not in the repository") from refusal
    [entry] = history.read_commits(mirror, [task.commit])
    day, origin = selection.public_date(entry)
    if task.public_date_origin == postings.PUBLIC_DATE_ORIGIN and source.effective_recipe.has_mailing_lists:
        # A patch is posted after it is written. git knows only that it was no later than its commit.
        day = entry.committed_at.date()
    is_dated_too_late = task.public_date > day
    contradicts_its_origin = origin == task.public_date_origin and task.public_date != day
    if not entry.parents or is_dated_too_late or contradicts_its_origin:
        raise CheckFailed(f"Task {task.ref} is dated {task.public_date}, and its commit was public on {day}.")
    return Commit(sha=entry.sha, parent=entry.parents[0], committed_at=entry.committed_at)
