"""Sorts the files that a commit changes into tests and code, and chooses the recipe that runs those tests."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mining.git.history import FileChange
from sandboxes.recipes.protocol import FileKind, Recipe

# Returns a changed file's content before the commit and after it. A missing file is empty.
ReadChange = Callable[[FileChange], tuple[bytes, bytes]]


class FileRoles(NamedTuple):
    """A commit's test files and code files, as one recipe sees them. A file that holds both is in both lists."""

    recipe: Recipe
    tests: list[str]
    code: list[str]


def assign_roles(files: Sequence[FileChange], recipes: Sequence[Recipe], read: ReadChange) -> FileRoles:
    """Returns a commit's tests and code according to the recipe of its tests, which is one of `recipes`.

    That is the recipe whose language most of the changed tests are written in. The first recipe wins a tie, and also a
    commit that changes only the tests' data.
    """
    candidates = [_roles(files, recipe, read) for recipe in recipes]
    return max(candidates, key=lambda roles: (_count_own_tests(roles) if roles.code else 0, roles is candidates[0]))


def _count_own_tests(roles: FileRoles) -> int:
    return sum(path.endswith(roles.recipe.suffixes) for path in roles.tests)


def _roles(files: Sequence[FileChange], recipe: Recipe, read: ReadChange) -> FileRoles:
    tests = []
    code = []
    for file in files:
        kind = recipe.classify(file.path)
        if kind == FileKind.TEST and not file.is_deleted:
            tests.append(file.path)
        if kind == FileKind.CODE and recipe.has_inline_tests and not file.is_deleted:
            before, after = read(file)
            code_change = recipe.without_test_changes(file.path, before, after)
            if code_change != after:
                tests.append(file.path)
            if code_change != before or code_change == after or file.old_path != file.path:
                code.append(file.path)
        elif kind == FileKind.CODE:
            code.append(file.path)
        elif file.old_path != file.path and recipe.classify(file.old_path) == FileKind.CODE:
            code.append(file.old_path)
    return FileRoles(recipe, tests, code)
