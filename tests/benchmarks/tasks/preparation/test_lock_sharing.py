"""Which commits share a resolved environment. The recipe here resolves nothing, and locks only the commit's date."""

from datetime import UTC, datetime

import pytest

from benchmarks.tasks.preparation.task_preparer import TaskPreparer
from mining.git.linked_files import LinkedFiles
from sandboxes.harness import Environment
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python.recipe import PythonRecipe


class DateLockingRecipe(PythonRecipe):
    def resolve_environment(self, project):
        lock = {"month": str(project.date.month)}
        return Environment(image="base", toolchains=(), build_toolchains=(), lock=lock, script="true")


@pytest.fixture
def locked_month(world):
    """Returns a function that prepares a commit of some month, and returns the month of the lock that it gets."""

    def prepare(month, requirements=b"six"):
        files = {"requirements.txt": requirements}
        preparer = TaskPreparer(
            source=world.benchmark.source,
            recipe=DateLockingRecipe(),
            project=Project(files, files, datetime(2026, month, 1, tzinfo=UTC)),
            trees=None,
            base_tree="",
            linked=LinkedFiles({}),
            changes=[],
            saved_harness=None,
            pinned_blueprint=None,
        )
        return int(preparer.default_harness().environment.lock["month"])

    return prepare


def test_a_later_commit_with_the_same_dependencies_shares_the_lock(locked_month):
    locked_month(3)
    assert locked_month(5) == 3


def test_a_commit_never_gets_a_lock_from_its_future(locked_month):
    locked_month(5)
    assert locked_month(3) == 3


def test_a_commit_with_other_dependencies_gets_its_own_lock(locked_month):
    locked_month(3)
    assert locked_month(5, b"idna") == 5
