"""Choosing the other interpreters on which a commit is tried, when its tests cannot judge it on the usual one."""

from collections.abc import Collection, Sequence

from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project

# Each try costs a build and a run or two of the commit's own tests, and a commit that is simply invalid pays for all.
MOST_OTHERS = 3


def to_try(supported: Sequence[str], named: Collection[str], tried: str) -> list[str]:
    """Returns, of the supported versions from oldest to newest, those that the change names and then the two ends.

    What differs between versions mostly came or went once, so it shows at one of the ends.
    """
    ends = [*supported[-1:], *supported[:1]]
    inner = [version for version in supported if version in named and version not in (*ends, tried)]
    chosen = [*inner[:1], *sorted(ends, key=lambda version: version not in named)]
    return [version for version in dict.fromkeys(chosen) if version != tried][:MOST_OTHERS]


def changed_lines(project: Project) -> str:
    """Returns the lines of code and tests that the change adds or removes."""
    lines: set[str] = set()
    for path in (*project.code, *project.tests):
        lines |= set(read_text(project.before, path).splitlines()) ^ set(read_text(project.after, path).splitlines())
    return "\n".join(sorted(lines))


def workflows(project: Project) -> str:
    """Returns the text of the project's settings for continuous integration, which name the versions that it tests."""
    places = (".github/workflows/", ".gitlab-ci.yml", ".travis.yml", ".circleci/")
    return "\n".join(read_text(project.after, path) for path in project.after if path.startswith(places))
