"""Builds the in-memory projects that recipes are tested on."""

from datetime import UTC, datetime

from sandboxes.recipes.protocol import Project

DAY = datetime(2026, 3, 1, tzinfo=UTC)


def changed_project(before, after):
    """Returns a project whose commit writes the files `after` over the files `before`."""
    before, after = ({path: content.encode() for path, content in files.items()} for files in (before, after))
    return Project(before, before | after, DAY, tests=[path for path in after if "test" in path], code=["calc.py"])


def project(after, before=None):
    """Returns a project with exactly these files after its commit and before it."""
    sides = ({path: text.encode() for path, text in side.items()} for side in (before or {}, after))
    return Project(*sides, DAY)
