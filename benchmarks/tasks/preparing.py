"""Splitting a commit into hidden tests and a reference patch, and fixing how it is built and tested."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.tasks import upstream
from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.models import Lock, Task
from fullbench import caches
from fullbench.values import digest_of
from mining.models import Source
from sandboxes import trees
from sandboxes.harness import Environment, matcher
from sandboxes.recipes import recipe_named
from sandboxes.recipes.protocol import Project, Recipe
from sandboxes.workbench import Workbench


@dataclass(frozen=True)
class Prepared:
    recipe: Recipe
    project: Project
    bench: Workbench
    # It names no tests yet.
    blueprint: Blueprint
    test_files: list[str]
    code_files: list[str]


@contextmanager
def prepare(task: Task) -> Iterator[Prepared]:
    """Raises BuildFailed."""
    source, commit = task.benchmark.source, task.commit
    recipe = recipe_named(source.recipe)
    with upstream.reading(source.repository, commit) as (mirror, project), trees.borrowing([mirror.objects]) as holder:
        harness = recipe.harness(project, _environment(source, recipe, project))
        changes, is_hidden = mirror.changes(commit.parent, commit.sha), matcher(harness.protected)
        settings = [holder.add_file(path, content) for path, content in recipe.runner_settings(project).items()]
        blueprint = Blueprint(
            base_tree=mirror.text("rev-parse", f"{commit.parent}^{{tree}}"),
            hidden=(*(change for change in changes if is_hidden(change.path)), *settings),
            reference=tuple(change for change in changes if not is_hidden(change.path)),
            harness=harness,
        )
        bench = Workbench(holder, blueprint.base_tree, harness)
        bench.prepare()
        code = [change.path for change in blueprint.reference if recipe.classify(change.path) == "code"]
        yield Prepared(recipe, project, bench, blueprint, commit.test_files, code)


def _environment(source: Source, recipe: Recipe, project: Project) -> Environment:
    """Commits that declare the same dependencies share one resolution of them."""
    declared = digest_of(recipe.declared(project))
    with caches.locked(caches.folder("resolving") / declared):
        lock = source.locks.filter(declared=declared).order_by("pk").first()
        if lock is None:
            resolved = {"environment": recipe.resolve(project).as_json()}
            lock, _ = Lock.objects.get_or_create(
                source=source, declared=declared, as_of=project.date, defaults=resolved
            )
    return Environment.model_validate(lock.environment)
