"""A Python project's dependencies: what it declares, the versions that this resolves to, and how they are installed."""

import shlex
from collections.abc import Iterator, Sequence
from importlib.resources import files

from packaging.utils import canonicalize_name

from fullbench.util.values import Value
from sandboxes import images
from sandboxes.builds import environments, errors
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Environment
from sandboxes.recipes.protocol import Loss, Project
from sandboxes.recipes.python import declarations, django_projects, entry_points, interpreters, layout, requirements
from sandboxes.recipes.python.declarations import Declarations

UV_TOOLCHAIN = "uv=0.12.21"

# It locks the first of tests.1.in, tests.2.in and so on that can be resolved, and likewise for the build tools.
# An existing output file is uv's list of preferred versions, which is how a project's lock is honoured.
_RESOLVE = """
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
_INSTALL = """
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
_INSTALL_PROJECT = """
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


class Declared(Value):
    python: str
    name: str
    tests: tuple[str, ...]
    # Tried when `tests` cannot be resolved.
    fallback: tuple[str, ...]
    build: tuple[str, ...]
    preferred: tuple[str, ...]
    # What the base tree declares and the fix does not: a package that was dropped, or a range that has moved.
    base_runtime: tuple[str, ...]
    base_tests: tuple[str, ...]
    # The build tools that only the fix declares.
    fix_build: tuple[str, ...]
    # The project's console scripts that the change's tests name.
    scripts: tuple[str, ...]


def declared(project: Project) -> Declared:
    """Returns what the trees on both sides of the change need, since one environment serves them both."""
    found, base = declarations.read_declarations(project.after), declarations.read_declarations(project.before)
    day = project.date.date()
    for_both = ",".join(filter(None, (found.requires_python, base.requires_python)))
    python = interpreters.choose_version(for_both, found.classifiers, day)
    python = python or interpreters.choose_version(found.requires_python, found.classifiers, day)
    if python is None:
        raise BuildFailed(f"The project needs Python {found.requires_python}; 3.8 to 3.14 are on offer.")
    runner = ["pytest", "pytest-django"] if django_projects.settings_module(project.after) else ["pytest"]
    imported = layout.imported_by_tests(project)
    tests = found.flatten([*found.runtime, *found.for_tests(imported), *runner])
    base_runtime = base.flatten(base.runtime)
    # The base tree is what gets installed, so its build tools come first.
    build = found.flatten(_build_tools(base))
    locked = found.flatten(found.locked)
    used = entry_points.named_by_tests(project, entry_points.declared(project.after))
    return Declared(
        python=python,
        name=found.name,
        tests=tests,
        fallback=found.flatten([*found.runtime, *runner]),
        build=build,
        preferred=(*locked, *_for_other_packages(base.flatten(base.locked), locked)),
        base_runtime=_not_in(base_runtime, tests),
        base_tests=_not_in(base.flatten(base.for_tests(imported)), (*tests, *base_runtime)),
        fix_build=_not_in(found.flatten(_build_tools(found)), build),
        scripts=tuple(name for group, name in used if group == entry_points.COMMANDS and name[0].isalnum()),
    )


def resolve(project: Project) -> Environment:
    wanted = declared(project)
    return _resolved(project, wanted, wanted.python, [*_within_base_ranges(wanted), *_within_fix_ranges(wanted)])


def alternatives(project: Project, tried: Environment, loss: Loss) -> Iterator[Environment]:
    """Yields other environments in which the commit's tests may be able to judge it."""
    wanted, found = declared(project), declarations.read_declarations(project.after)
    pythons = []
    if loss != "unbuilt":
        pythons = interpreters.alternative_versions(project, found.requires_python, found.classifiers, wanted.python)
    choices = [*_within_base_ranges(wanted), *_within_fix_ranges(wanted)]
    tries = [(python, choices) for python in pythons]
    if wanted.base_runtime or wanted.base_tests:
        # The fix may need, or its bug may show only with, a version that the base tree did not allow.
        tries.insert(0, (wanted.python, _within_fix_ranges(wanted)))
    for python, lists in tries:
        try:
            other = _resolved(project, wanted, python, lists)
        except BuildFailed:
            continue
        # A private benchmark adds its indexes to each lock, which keeps its builds apart in the cache.
        other = other.model_copy(update={"lock": tried.lock | other.lock})
        if other != tried:
            yield other


def set_up_script(is_compiled: bool) -> str:
    """Returns the script that installs the project itself from the work tree."""
    links = files(__package__).joinpath("work_tree_links.py").read_text(encoding="utf-8")
    # Pure Python imports from the work tree even if it cannot be installed, so there the tests decide.
    status = f"status_without_install={int(is_compiled)}"
    return f"{status}{_INSTALL_PROJECT}/opt/env/bin/python -I -S -B - $copied <<'END'\n{links}END\n"


def _within_base_ranges(wanted: Declared) -> list[list[str]]:
    """Returns lists of requirements under which the base tree has what it declares, the best first."""
    runtime = wanted.base_runtime
    if not runtime and not wanted.base_tests:
        return []
    dropped_for_tests = _for_other_packages(wanted.base_tests, wanted.tests)
    with_base_runtime = [*runtime, *_for_other_packages(wanted.tests, runtime)]
    return [
        [*wanted.tests, *runtime, *wanted.base_tests],
        [*wanted.tests, *runtime, *dropped_for_tests],
        [*with_base_runtime, *dropped_for_tests],
        with_base_runtime,
    ]


def _within_fix_ranges(wanted: Declared) -> list[list[str]]:
    """Returns lists of requirements under which the fix has what it declares, and the base tree all its packages."""
    dropped = _for_other_packages(wanted.base_runtime, wanted.tests)
    return [
        [*wanted.tests, *dropped, *_for_other_packages(wanted.base_tests, wanted.tests)],
        [*wanted.tests, *dropped],
        [*wanted.fallback, *_for_other_packages(wanted.base_runtime, wanted.fallback)],
    ]


def _resolved(project: Project, wanted: Declared, python: str, choices: Sequence[Sequence[str]]) -> Environment:
    """Locks the first of the choices that can be resolved. Raises BuildFailed."""
    lists: dict[str, Sequence[str]] = {
        "preferred.txt": wanted.preferred,
        "itself.txt": tuple(str(each) for each in requirements.parse([wanted.name])),
        "date": (project.date.isoformat(),),
    }
    for name, each in (("tests", choices), ("build", [[*wanted.build, *wanted.fix_build], wanted.build])):
        distinct = dict.fromkeys(tuple(sorted(lines)) for lines in each)
        lists |= {f"{name}.{number}.in": lines for number, lines in enumerate(distinct, 1)}
    given = {name: "".join(f"{line}\n" for line in lines) for name, lines in lists.items()}
    toolchain = f"python={python}"
    with environments.run_online_build(images.BASE_IMAGE.name, (toolchain, UV_TOOLCHAIN), given, _RESOLVE) as box:
        names = ("tests.txt", "build.txt", "failures.txt")
        lock = {name: (box.read(name, 2**20) or b"").decode(errors="replace") for name in names}
    # A lesser choice must not be locked only because the index failed for a moment.
    errors.raise_if_transient(lock.pop("failures.txt"))
    # A test may look for a console script beside the interpreter.
    links = (shlex.join(["ln", "-s", f"/opt/project/bin/{name}", "/opt/env/bin"]) for name in wanted.scripts)
    script = _INSTALL + "".join(f"{link} || true\n" for link in links)
    return Environment(
        image=images.BASE_IMAGE.name,
        toolchains=(toolchain,),
        build_toolchains=(UV_TOOLCHAIN,),
        lock=lock,
        script=script,
    )


def _build_tools(found: Declarations) -> list[str]:
    backends = _package_names(found.build)
    tools = list(found.build)
    tools += ["wheel"] if "setuptools" in backends else []
    tools += ["editables"] if backends & {"hatchling", "pdm-backend"} else []
    return tools


def _not_in(lines: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    return tuple(line for line in lines if line not in others)


def _for_other_packages(lines: Sequence[str], others: Sequence[str]) -> list[str]:
    """Returns the requirements whose packages are not among those of `others`."""
    taken = _package_names(others)
    return [line for line in lines if taken.isdisjoint(_package_names([line]))]


def _package_names(lines: Sequence[str]) -> set[str]:
    return {canonicalize_name(requirement.name) for requirement in requirements.parse(lines)}
