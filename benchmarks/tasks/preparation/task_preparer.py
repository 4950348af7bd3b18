"""Splitting a commit into hidden tests and a reference patch, and fixing how it is built and tested."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from benchmarks.tasks import upstream
from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.models import Lock, Preparation, Task
from benchmarks.tasks.preparation import safeguards
from fullbench.host import caches
from fullbench.host.git import Change
from fullbench.util.values import digest_of
from mining.models import Source
from sandboxes.builds import indexes
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Environment, Harness, literal_patterns, path_matcher
from sandboxes.recipes import project_files
from sandboxes.recipes.protocol import Loss, Project, Recipe
from sandboxes.workbench import git_trees
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.factory import create_workbench
from sandboxes.workbench.git_trees import TreeStore


@dataclass(frozen=True)
class Prepared:
    recipe: Recipe
    project: Project
    bench: Workbench
    # It names no tests yet, unless it is pinned.
    blueprint: Blueprint
    test_files: list[str]
    code_files: list[str]
    # Is told the name of each check as validation comes to it.
    show_check: Callable[[str], object]


@dataclass(frozen=True)
class Preparer:
    source: Source
    recipe: Recipe
    project: Project
    holder: TreeStore
    base: str
    changes: list[Change]
    # If the task was prepared ahead of time.
    fixed: Harness | None
    # If it is a fork's, or an import that brought its own.
    pinned: Blueprint | None
    show_check: Callable[[str], object]

    def usual(self) -> Prepared:
        """Raises BuildFailed."""
        if not self.pinned:
            return self.prepared_with(self.fixed or self.usual_harness())
        # That gives the holder the runner's settings, which the repository does not have as files.
        made = self.prepared_with(self.pinned.harness)
        return replace(made, bench=self._bench(self.pinned.harness), blueprint=self.pinned)

    def usual_harness(self) -> Harness:
        return self.pinned.harness if self.pinned else self.recipe.harness(self.project, self._environment(shared=True))

    def mended(self, unbuilt: Prepared, log: str) -> Prepared | None:
        """Without the dependencies that can no longer be fetched. Later commits share that."""
        if not (environment := self.recipe.mended(unbuilt.blueprint.harness.environment, log)):
            return None
        self.source.locks.update_or_create(
            declared=digest_of(self.recipe.declared(self.project)),
            as_of=self.project.date,
            defaults={"environment": environment.as_json()},
        )
        return self.prepared_with(self.recipe.harness(self.project, environment))

    def others(self, first: Prepared, loss: Loss) -> Iterator[Prepared]:
        """What else to try when the usual way is lost: the recipe's second tries, then dependencies of the very day."""
        environment = first.blueprint.harness.environment
        yield from map(self.prepared_with, self.recipe.second_tries(self.project, environment, loss))
        with suppress(BuildFailed):
            if (own := self._environment(shared=False)) != environment:
                yield self.prepared_with(self.recipe.harness(self.project, own))

    def prepared_with(self, harness: Harness) -> Prepared:
        recipe, project = self.recipe, self.project
        data = project_files.test_data(project, [change.path for change in self.changes], recipe.classify)
        harness = harness.model_copy(update={"protected": harness.protected + literal_patterns(data)})
        if not self.pinned:
            harness = safeguards.add_safeguards(harness, recipe, project, self.changes)
        # What stays as in the base tree is left in the reference, from which grading drops it as from any patch.
        is_protected, stays = path_matcher(harness.protected), path_matcher(recipe.from_base)
        hidden = [change for change in self.changes if is_protected(change.path) and not stays(change.path)]
        settings = [self.holder.add_file(path, content) for path, content in recipe.runner_settings(project).items()]
        blueprint = Blueprint(
            base_tree=self.base,
            hidden=(*hidden, *settings),
            reference=tuple(change for change in self.changes if change not in hidden),
            harness=harness,
        )
        code = [change.path for change in blueprint.reference if recipe.classify(change.path) != "other"]
        return Prepared(recipe, project, self._bench(harness), blueprint, list(project.tests), code, self.show_check)

    def _bench(self, harness: Harness) -> Workbench:
        return create_workbench(self.holder, self.base, harness, self.source.repository)

    def _environment(self, shared: bool) -> Environment:
        """A commit shares the latest resolution of its declared dependencies that is not from its future."""
        declared, date = digest_of(self.recipe.declared(self.project)), self.project.date
        locks = self.source.locks.filter(declared=declared)
        with caches.locked(caches.folder("resolving") / declared):
            lock = (locks.filter(as_of__lte=date) if shared else locks.filter(as_of=date)).order_by("as_of").last()
            if lock is None:
                resolved = {"environment": self.recipe.resolve(self.project).as_json()}
                lock, _ = Lock.objects.get_or_create(
                    source=self.source, declared=declared, as_of=date, defaults=resolved
                )
        return Environment.model_validate(lock.environment)


@contextmanager
def preparer(task: Task) -> Iterator[Preparer]:
    source, commit = task.benchmark.source, task.commit
    with (
        upstream.open_commit(source, commit) as (mirror, project),
        git_trees.open_tree_store([mirror.objects]) as holder,
        indexes.use_indexes(source.indexes()),
    ):
        base, solved = upstream.trees(mirror, source, commit)
        changes = mirror.changes(base, solved)
        earlier = Preparation.objects.filter(task=task).exclude(harness_digest="").first()
        fixed = earlier.harness() if earlier else None
        pinned = definition.blueprint if (definition := task.pinned()) else None
        show_check = task.show_check
        yield Preparer(
            source, source.recipe_for_commit(commit), project, holder, base, changes, fixed, pinned, show_check
        )
