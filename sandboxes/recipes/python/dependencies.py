"""Locks a Python project's dependencies with uv, and writes the scripts that install them and the project."""

import operator
import shlex
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import Field

from fullbench.util.values import Value
from sandboxes import images
from sandboxes.builds import environments
from sandboxes.builds.errors import BuildFailed, raise_if_transient
from sandboxes.harness import Environment
from sandboxes.recipes import new_dependencies
from sandboxes.recipes.cargo import crates
from sandboxes.recipes.project_files import read_resource
from sandboxes.recipes.protocol import FallbackCause, Project
from sandboxes.recipes.python import (
    django_projects,
    entry_points,
    interpreters,
    layout,
    requirements,
    runtime,
    rust_extensions,
)
from sandboxes.recipes.python.declarations import Declarations, read_declarations
from sandboxes.recipes.python.rust_extensions import DeclaredCrates

UV_TOOLCHAIN = "uv=0.12.21"

# Locks the first of tests.1.in, tests.2.in and so on that can be resolved, and likewise for the build tools.
# uv takes an existing output file as its list of preferred versions, which is how a project's lock is honoured.
_RESOLVE_SCRIPT = """
compile() {
    for wanted in /fullbench/$1.*.in; do
        cat /fullbench/preferred.txt >/out/$1.txt
        if uv pip compile -q $wanted -o /out/$1.txt --python /opt/python/bin/python --no-header --no-annotate \\
            --exclude-newer "$(cat /fullbench/date)" $2 2>/tmp/said; then return; fi
        cat /tmp/said >>/out/failures.txt
    done
    cat /out/failures.txt >&2
    return 1
}
compile tests "--excludes /fullbench/itself.txt"
compile build
"""
# The work tree comes last on the path, so that nothing in it can shadow the runner or the standard library.
# Before Python 3.12, a comprehension in a .pth file cannot see what its line imports.
_INSTALL_SCRIPT = """
export PYC_INVALIDATION_MODE=UNCHECKED_HASH
uv venv -q --allow-existing --python /opt/python/bin/python /opt/env
uv pip install -q --python /opt/env/bin/python --no-deps --compile-bytecode --link-mode copy -r /fullbench/tests.txt
uv pip install -q --python /opt/env/bin/python --no-deps --compile-bytecode --link-mode copy -r /fullbench/build.txt \\
    --target /opt/builder
packages=$(echo /opt/env/lib/python3*/site-packages)
cat >$packages/zz_project.pth <<END
import os, site; list(map(site.addsitedir, filter(None, ("/opt/project${packages#/opt/env}", os.getenv("BUILDER")))))
/work/src
/work
END
"""
# A backend with no `build_editable` builds a wheel instead, from a copy so that the tree gets no build folder.
_INSTALL_PROJECT_SCRIPT = """
install() {
    BUILDER=/opt/builder PATH=$PATH:/opt/builder/bin PYTHONDONTWRITEBYTECODE=1 /opt/uv/bin/uv pip install --offline \\
        --no-cache --no-config --no-deps --no-build-isolation --python /opt/env/bin/python --prefix /opt/project "$@"
}
if install -e .; then
    copied=
elif cp -a /work /tmp/source && install /tmp/source; then
    copied=--modules
else
    exit $status_without_install
fi
"""


class DeclaredDependencies(Value):
    """The requirements of the trees before and after a commit. Stored locks are found by its digest."""

    python: str
    # The project's own package name.
    name: str
    # What the fixed tree needs to run its tests.
    tests: tuple[str, ...]
    # Tried when `tests` cannot be resolved.
    fallback: tuple[str, ...]
    build: tuple[str, ...]
    # The versions in the project's lock file.
    preferred: tuple[str, ...]
    # What the base tree declares and the fix does not: a package that was dropped, or a range that has moved.
    base_runtime: tuple[str, ...]
    base_tests: tuple[str, ...]
    # The build tools that only the fix declares.
    fix_build: tuple[str, ...]
    # The project's console scripts that the commit's tests mention.
    scripts: tuple[str, ...]
    crates: DeclaredCrates | None = Field(default=None, exclude_if=operator.not_)


def read_declared(project: Project) -> DeclaredDependencies:
    """Returns what the trees before and after the commit require, since one environment serves both."""
    fix = read_declarations(project.after)
    base = read_declarations(project.before)
    python = _choose_python(project, base, fix)
    runner = ["pytest", "pytest-django"] if django_projects.settings_module(project.after) else ["pytest"]
    imported = layout.imported_by_tests(project)
    runtime_lines = [*fix.runtime, *_added_optional(project, base, fix)]
    tests = fix.normalize([*runtime_lines, *fix.test_requirements(imported), *runner])
    base_runtime = base.normalize(base.runtime)
    # The base tree is what gets installed, so its build tools come first.
    build = fix.normalize(_build_tools(base))
    locked = fix.normalize(fix.locked)
    used_points = entry_points.mentioned_by_tests(project, entry_points.read_entry_points(project.after))
    return DeclaredDependencies(
        python=python,
        name=fix.name,
        tests=tests,
        fallback=fix.normalize([*runtime_lines, *runner]),
        build=build,
        preferred=(*locked, *_without_packages(base.normalize(base.locked), locked)),
        base_runtime=_without_lines(base_runtime, tests),
        base_tests=_without_lines(base.normalize(base.test_requirements(imported)), (*tests, *base_runtime)),
        fix_build=_without_lines(fix.normalize(_build_tools(fix)), build),
        scripts=tuple(
            name for group, name in used_points if group == entry_points.CONSOLE_SCRIPTS and name[0].isalnum()
        ),
        crates=rust_extensions.read_declared(project),
    )


def added_packages(project: Project) -> list[str]:
    """Returns the packages that the fix adds for its code to use, each with its version range. Crates count too."""
    base, fix = read_declarations(project.before), read_declarations(project.after)
    python = interpreters.choose_version(fix.requires_python, fix.classifiers, project.date.date()) or "3.12.0"

    def ranges(declared: Declarations, optional: Sequence[str] = ()) -> new_dependencies.Dependencies:
        parsed = requirements.parse(declared.normalize([*declared.runtime, *optional]))
        return {"": {canonicalize_name(each.name): str(each.specifier) for each in parsed if _applies(each, python)}}

    added = new_dependencies.find_added(ranges(base), ranges(fix, _added_optional(project, base, fix)))
    if rust_extensions.has_rust_extension(project):
        added += new_dependencies.find_added(*map(crates.read_dependencies, (project.before, project.after)))
    return added


def resolve(project: Project) -> Environment:
    """Locks a Python project's dependencies with uv in a sandbox, and returns the environment that installs them.

    Versions within the base tree's ranges are preferred to those within the ranges after the commit. Raises
    BuildFailed if nothing can be resolved.
    """
    declared = read_declared(project)
    return _lock(project, declared, declared.python, [*_within_base_ranges(declared), *_within_fix_ranges(declared)])


def alternative_environments(project: Project, tried: Environment, cause: FallbackCause) -> Iterator[Environment]:
    """Yields other environments to validate a commit in, after its tests could not judge it in `tried`.

    The first has the dependency versions from after the commit, if those differ. The rest have other Python versions,
    and are left out if the environment itself failed.
    """
    declared = read_declared(project)
    options = []
    if declared.base_runtime or declared.base_tests:
        # The fix may need, or its bug may show only with, a version that the base tree did not allow.
        options.append((declared.python, _within_fix_ranges(declared)))
    if cause != FallbackCause.ENVIRONMENT_FAILS:
        fix = read_declarations(project.after)
        all_lists = [*_within_base_ranges(declared), *_within_fix_ranges(declared)]
        for python in interpreters.alternative_versions(project, fix.requires_python, fix.classifiers, declared.python):
            options.append((python, all_lists))
    for python, requirement_lists in options:
        try:
            environment = _lock(project, declared, python, requirement_lists)
        except BuildFailed:
            continue
        # A private benchmark adds its indexes to each lock, which keeps its builds apart in the cache.
        environment = environment.model_copy(update={"lock": tried.lock | environment.lock})
        if environment != tried:
            yield environment


def set_up_script(has_extensions: bool) -> str:
    """Returns the shell script that installs the Python project itself from the work tree into /opt/project.

    A failed install fails the script only if `has_extensions` is true, since pure Python can be imported from the
    work tree.
    """
    links = read_resource(runtime.__name__, "work_tree_links.py")
    # Pure Python imports from the work tree even if it cannot be installed, so there the tests decide.
    status = f"status_without_install={int(has_extensions)}"
    return f"{status}{_INSTALL_PROJECT_SCRIPT}/opt/env/bin/python -I -S -B - $copied <<'END'\n{links}END\n"


def _added_optional(project: Project, base: Declarations, fix: Declarations) -> list[str]:
    """Returns the requirements that the fix adds to an extra or a group, and that its code imports."""
    imported = layout.newly_imported_by_code(project)
    return _without_packages(fix.optional_requirements(imported), [*base.optional_requirements(imported), *fix.runtime])


def _applies(requirement: Requirement, python: str) -> bool:
    """Tells whether a requirement's marker, if it has one, holds in a sandbox with this version of Python."""
    sandbox = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "extra": ""}
    versions = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    try:
        return not requirement.marker or requirement.marker.evaluate(sandbox | versions)
    except (ValueError, LookupError):
        return False


def _choose_python(project: Project, base: Declarations, fix: Declarations) -> str:
    """Returns a Python version that the project allows both before the commit (`base`) and after it (`fix`).

    If there is no such version, returns a version allowed after the commit. Raises BuildFailed if Fullbench offers none
    of those either.
    """
    both = ",".join(filter(None, (fix.requires_python, base.requires_python)))
    for requires_python in (both, fix.requires_python):
        if python := interpreters.choose_version(requires_python, fix.classifiers, project.date.date()):
            return python
    raise BuildFailed(f"The project needs Python {fix.requires_python}; 3.8 to 3.14 are on offer.")


def _within_base_ranges(declared: DeclaredDependencies) -> list[list[str]]:
    """Returns candidate lists of requirements to lock, best first, that keep to the base tree's version ranges.

    The result is empty if `declared` holds no separate requirements for the base tree.
    """
    if not declared.base_runtime and not declared.base_tests:
        return []
    dropped_for_tests = _without_packages(declared.base_tests, declared.tests)
    with_base_runtime = [*declared.base_runtime, *_without_packages(declared.tests, declared.base_runtime)]
    return [
        [*declared.tests, *declared.base_runtime, *declared.base_tests],
        [*declared.tests, *declared.base_runtime, *dropped_for_tests],
        [*with_base_runtime, *dropped_for_tests],
        with_base_runtime,
    ]


def _within_fix_ranges(declared: DeclaredDependencies) -> list[list[str]]:
    """Returns candidate lists of requirements to lock, best first, that keep to the version ranges after the commit.

    The lists also have the packages that the commit dropped, so that the base tree can still run.
    """
    dropped = _without_packages(declared.base_runtime, declared.tests)
    return [
        [*declared.tests, *dropped, *_without_packages(declared.base_tests, declared.tests)],
        [*declared.tests, *dropped],
        [*declared.fallback, *_without_packages(declared.base_runtime, declared.fallback)],
    ]


def _lock(
    project: Project, declared: DeclaredDependencies, python: str, requirement_lists: Sequence[Sequence[str]]
) -> Environment:
    """Returns an environment locked from the first of `requirement_lists` that uv can resolve.

    Raises BuildFailed if none can be resolved.
    """
    toolchain = f"python={python}"
    inputs = _resolver_inputs(project, declared, requirement_lists)
    with environments.run_online_build(
        images.BASE_IMAGE.name, (toolchain, UV_TOOLCHAIN), inputs, _RESOLVE_SCRIPT
    ) as sandbox:
        names = ("tests.txt", "build.txt", "failures.txt")
        lock = {name: (sandbox.read(name, 2**20) or b"").decode(errors="replace") for name in names}
    # A worse list must not be locked only because the index failed for a moment.
    raise_if_transient(lock.pop("failures.txt"))
    # A test may look for a console script beside the interpreter.
    links = (shlex.join(["ln", "-s", f"/opt/project/bin/{name}", "/opt/env/bin"]) for name in declared.scripts)
    environment = Environment(
        image=images.BASE_IMAGE.name,
        toolchains=(toolchain,),
        build_toolchains=(UV_TOOLCHAIN,),
        lock=lock,
        script=_INSTALL_SCRIPT + "".join(f"{link} || true\n" for link in links),
    )
    return rust_extensions.add_crates(environment, declared.crates, project) if declared.crates else environment


def _resolver_inputs(
    project: Project, declared: DeclaredDependencies, requirement_lists: Sequence[Sequence[str]]
) -> dict[str, str]:
    """Returns the input files, as texts by name, for the script that locks dependencies with uv.

    They hold the numbered candidate lists of test and build requirements, the preferred versions, the project's
    name, which is excluded from the tests' lock, and the commit's date.
    """
    files: dict[str, Sequence[str]] = {
        "preferred.txt": declared.preferred,
        "itself.txt": [str(requirement) for requirement in requirements.parse([declared.name])],
        "date": [project.date.isoformat()],
    }
    build_lists = [[*declared.build, *declared.fix_build], declared.build]
    for name, lists in (("tests", requirement_lists), ("build", build_lists)):
        distinct = dict.fromkeys(tuple(sorted(lines)) for lines in lists)
        files |= {f"{name}.{number}.in": lines for number, lines in enumerate(distinct, 1)}
    return {name: "".join(f"{line}\n" for line in lines) for name, lines in files.items()}


def _build_tools(declared: Declarations) -> list[str]:
    """Returns the project's build requirements, plus those that its packaging backend asks for only when it runs.

    These are `wheel` for setuptools, and `editables` for hatchling and pdm-backend.
    """
    tools = list(declared.build)
    backends = _package_names(tools)
    if "setuptools" in backends:
        tools.append("wheel")
    if backends & {"hatchling", "pdm-backend"}:
        tools.append("editables")
    return tools


def _without_lines(lines: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    return tuple(line for line in lines if line not in others)


def _without_packages(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    """Returns the requirement `lines`, leaving out each line whose package is also required in `others`."""
    taken = _package_names(others)
    return [line for line in lines if taken.isdisjoint(_package_names([line]))]


def _package_names(lines: Sequence[str]) -> set[str]:
    return {canonicalize_name(requirement.name) for requirement in requirements.parse(lines)}
