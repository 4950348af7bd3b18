"""Has a recipe write a commit's harness, and splits the commit into hidden tests and a reference patch."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from benchmarks.tasks import inline_tests, upstream
from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.models import Lock, Preparation, Task
from benchmarks.tasks.preparation import safeguards
from fullbench.host import caches
from fullbench.host.git import Change
from fullbench.util.values import digest_of
from mining.git.linked_files import LinkedFiles
from mining.models import Source
from sandboxes.builds import indexes
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Environment, Harness, literal_patterns, path_matcher
from sandboxes.recipes.project_files import find_test_data
from sandboxes.recipes.protocol import FallbackCause, FileKind, Project, Recipe
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.factory import create_workbench
from sandboxes.workbench.git_trees import TreeStore


@dataclass(frozen=True)
class PreparedTask:
    """A commit with one choice of harness, ready to be validated."""

    recipe: Recipe
    project: Project
    bench: Workbench
    # The blueprint names no deciding tests yet, unless the task is pinned.
    blueprint: Blueprint
    test_files: list[str]
    # The source files that the reference patch changes.
    code_files: list[str]
    # Why each submodule or Git LFS file that the task lacks could not be fetched, by its path.
    left_out: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TaskPreparer:
    """Prepares one commit as a task, with any of the harnesses that the source's recipe can offer."""

    source: Source
    recipe: Recipe
    project: Project
    trees: TreeStore
    base_tree: str
    linked: LinkedFiles
    changes: list[Change]
    # The harness of an earlier preparation job.
    saved_harness: Harness | None
    # The blueprint of a fork's task, or of an import that brought its own.
    pinned_blueprint: Blueprint | None

    def prepare_default(self) -> PreparedTask:
        """Returns the task prepared with its default harness. Raises BuildFailed.

        The default is the harness that a fork or an import pinned, or else the one saved by an earlier preparation, or
        else the recipe's first choice.
        """
        if not self.pinned_blueprint:
            return self.prepare_with(self.saved_harness or self.default_harness())
        # This also adds the runner's settings to the tree store, since the repository does not have them as files.
        prepared = self.prepare_with(self.pinned_blueprint.harness)
        return replace(prepared, bench=self._workbench(self.pinned_blueprint.harness), blueprint=self.pinned_blueprint)

    def default_harness(self) -> Harness:
        """Returns the harness that a fork or an import pinned, or else the recipe's first choice. Raises BuildFailed.

        For the recipe's choice, the commit's dependencies are resolved and saved as a lock if no saved lock fits.
        """
        if self.pinned_blueprint:
            return self.pinned_blueprint.harness
        return self.recipe.harness(self.project, self._locked_environment(share_earlier=True))

    def prepare_without_unfetchable(self, failed: PreparedTask, build_log: str) -> PreparedTask | None:
        """Prepares a task again after a failed build, leaving out the packages that the build could not download.

        Returns None if `build_log` shows no such packages. The reduced environment is saved as a lock, so that later
        commits with the same dependencies reuse it.
        """
        environment = self.recipe.drop_unfetchable(failed.blueprint.harness.environment, build_log)
        if not environment:
            return None
        self.source.locks.update_or_create(
            declared=self._declared_digest(), as_of=self.project.date, defaults={"environment": environment.as_json()}
        )
        return self.prepare_with(self.recipe.harness(self.project, environment))

    def prepare_fallbacks(self, failed: PreparedTask, cause: FallbackCause) -> Iterator[PreparedTask]:
        """Yields the task prepared with each of the recipe's fallback harnesses, for use after a harness has failed.

        Last comes the task with dependencies resolved as of the commit's own date, if they differ from those that
        failed.
        """
        failed_environment = failed.blueprint.harness.environment
        yield from map(self.prepare_with, self.recipe.fallback_harnesses(self.project, failed_environment, cause))
        with suppress(BuildFailed):
            environment = self._locked_environment(share_earlier=False)
            if environment != failed_environment:
                yield self.prepare_with(self.recipe.harness(self.project, environment))

    def prepare_with(self, harness: Harness) -> PreparedTask:
        """Returns the commit prepared as a task with this harness, extended to protect the tests' data and helpers.

        The commit's changes to protected files become the hidden tests, and its other changes the reference patch.
        """
        separated = inline_tests.separate_tests(self.project, self.recipe)
        test_data = find_test_data(separated, [change.path for change in self.changes], self.recipe.classify)
        harness = harness.model_copy(update={"protected": harness.protected + literal_patterns(test_data)})
        if not self.pinned_blueprint:
            harness = harness.model_copy(update={"protected": harness.protected + self._submodule_patterns()})
            harness = safeguards.add_safeguards(harness, self.recipe, self.project, self.changes)

        is_protected = path_matcher(harness.protected)
        is_base_only = path_matcher(self.recipe.base_only_paths)
        # A change to a base-only path is left in the reference, from which grading drops it as from any patch.
        hidden = [change for change in self.changes if is_protected(change.path) and not is_base_only(change.path)]
        reference = [change for change in self.changes if change not in hidden]
        for path, content in self.recipe.runner_settings(self.project).items():
            hidden.append(self.trees.add_file(path, content))
        return PreparedTask(
            recipe=self.recipe,
            project=self.project,
            bench=self._workbench(harness),
            blueprint=Blueprint(
                base_tree=self.base_tree,
                hidden=tuple(hidden),
                reference=tuple(reference),
                harness=harness,
                linked_paths=self.linked.fetched_paths,
            ),
            test_files=list(self.project.tests),
            code_files=[change.path for change in reference if self.recipe.classify(change.path) != FileKind.OTHER],
            left_out=self.linked.left_out,
        )

    def _submodule_patterns(self) -> tuple[str, ...]:
        """Returns patterns that protect the submodules. A fix cannot edit them, and they may hold the tests' data."""
        folder = self.source.parsed_settings.folder
        return literal_patterns(path.removeprefix(f"{folder}/") for path in self.linked.submodules)

    def _workbench(self, harness: Harness) -> Workbench:
        return create_workbench(self.trees, self.base_tree, harness, self.source.repository)

    def _declared_digest(self) -> str:
        return digest_of(self.recipe.declared_dependencies(self.project))

    def _locked_environment(self, share_earlier: bool) -> Environment:
        """Returns the environment of the commit's dependencies as of its date, from a saved lock if there is one.

        If there is no lock, the dependencies are resolved and a lock is saved. With `share_earlier`, the latest lock of
        the same dependencies from an earlier date is accepted too.
        """
        declared = self._declared_digest()
        date = self.project.date
        locks = self.source.locks.filter(declared=declared)
        locks = locks.filter(as_of__lte=date) if share_earlier else locks.filter(as_of=date)
        with caches.locked(caches.folder("resolving") / declared):
            lock = locks.order_by("as_of").last()
            if lock is None:
                resolved = {"environment": self.recipe.resolve_environment(self.project).as_json()}
                lock, _ = Lock.objects.get_or_create(
                    source=self.source, declared=declared, as_of=date, defaults=resolved
                )
        return Environment.model_validate(lock.environment)


@contextmanager
def open_preparer(task: Task, blueprint: Blueprint | None = None) -> Iterator[TaskPreparer]:
    """Yields the preparer of a task's commit. Builds within the block use its source's package indexes.

    With a `blueprint`, the task is prepared as if it were pinned to that.
    """
    source = task.benchmark.source
    pinned = task.pinned_definition()
    blueprint = blueprint or (pinned.blueprint if pinned else None)
    with (
        upstream.open_trees(source, task.commit, blueprint.linked_paths if blueprint else None) as commit_trees,
        indexes.use_indexes(source.indexes()),
    ):
        trees, project = commit_trees.store, commit_trees.project
        changes = trees.changes(commit_trees.base, commit_trees.solved)
        preparation = Preparation.objects.filter(task=task).exclude(harness_digest="").first()
        recipe = source.recipe_for_commit(task.commit)
        yield TaskPreparer(
            source=source,
            recipe=recipe,
            project=project,
            trees=trees,
            base_tree=commit_trees.base,
            linked=commit_trees.linked,
            changes=inline_tests.remove_test_changes(changes, recipe, project, trees),
            saved_harness=preparation.harness() if preparation else None,
            pinned_blueprint=blueprint,
        )
