"""Takes a commit's changes to tests out of its code files, for a language that keeps tests beside the code."""

from collections.abc import Iterable

from fullbench.host.git import DELETED, Change
from sandboxes.recipes.protocol import FileKind, Project, Recipe
from sandboxes.workbench.git_trees import TreeStore


def remove_test_changes(changes: Iterable[Change], recipe: Recipe, project: Project, trees: TreeStore) -> list[Change]:
    """Returns a commit's changes, with the tests inside each code file left as they were before the commit.

    A code file in which only tests change is left out. New contents are added to `trees`.
    """
    kept = []
    for change in changes:
        is_code = change.mode != DELETED and recipe.classify(change.path) == FileKind.CODE
        if not (recipe.has_inline_tests and is_code and change.path in project.after):
            kept.append(change)
            continue
        before = project.before.get(change.path, b"")
        after = project.after[change.path]
        content = recipe.without_test_changes(change.path, before, after)
        if content == after:
            kept.append(change)
        elif content != before:
            kept.append(change.model_copy(update={"blob": trees.add_file(change.path, content).blob}))
    return kept
