"""Chooses other interpreter versions to validate a commit on, when its tests cannot judge it on the default one."""

from collections.abc import Collection, Sequence

from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project

# Each version costs a build and a run or two of the commit's tests, and a commit that is simply invalid pays for all.
MAX_ALTERNATIVES = 3

_CI_PATHS = (".github/workflows/", ".gitlab-ci.yml", ".travis.yml", ".circleci/")


def choose_alternatives(supported: Sequence[str], mentioned: Collection[str], tried: str) -> list[str]:
    """Returns up to MAX_ALTERNATIVES interpreter versions to validate a commit on, other than the version `tried`.

    They are a version that the commit mentions, and then the newest and the oldest of `supported`, which is in order
    from oldest to newest. A behaviour that differs between versions has usually changed only once, so the newest or the
    oldest shows it.
    """
    ends = [*supported[-1:], *supported[:1]]
    between = [version for version in supported if version in mentioned and version not in (*ends, tried)]
    ordered = [*between[:1], *sorted(ends, key=lambda version: version not in mentioned)]
    return [version for version in dict.fromkeys(ordered) if version != tried][:MAX_ALTERNATIVES]


def changed_lines(project: Project) -> str:
    """Returns the lines of code and tests that the commit adds or removes."""
    lines: set[str] = set()
    for path in (*project.code, *project.tests):
        before = set(read_text(project.before, path).splitlines())
        after = set(read_text(project.after, path).splitlines())
        lines |= before ^ after
    return "\n".join(sorted(lines))


def ci_settings(project: Project) -> str:
    """Returns the joined text of the project's CI files after the commit, to be searched for interpreter versions."""
    return "\n".join(read_text(project.after, path) for path in project.after if path.startswith(_CI_PATHS))
