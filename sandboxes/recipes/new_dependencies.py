"""Finds the packages that a fix adds, and words the notes that tell an agent, who has no network, that it has them."""

from collections.abc import Mapping

from sandboxes.recipes.protocol import Project, Recipe

# What one tree's code depends on: for each manifest's path, the version or range of each package by its name.
Dependencies = Mapping[str, Mapping[str, str]]

_MAX_NOTES = 20
_MAX_NAME_LENGTH = 200


def find_added(before: Dependencies, after: Dependencies) -> list[str]:
    """Returns each package that a manifest has gained, as its name and its version.

    A new manifest may be one that was moved, so it gains only what no manifest had.
    """
    anywhere_before = {name for packages in before.values() for name in packages}
    added = {
        f"{name} {version}".strip()
        for path, packages in after.items()
        for name, version in packages.items()
        if name not in before.get(path, anywhere_before)
    }
    return sorted(added)


def write_notes(recipe: Recipe, project: Project) -> list[str]:
    """Returns a line of Markdown for each package that a commit adds to its code's dependencies."""
    # The text is the repository's, and must stay inside its code span.
    names = (" ".join(name.replace("`", "").split())[:_MAX_NAME_LENGTH] for name in recipe.added_dependencies(project))
    notes = [f"`{name}` is a new dependency. It is installed already; declare it if you use it." for name in names]
    return notes[:_MAX_NOTES]
