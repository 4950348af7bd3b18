"""A Python project's dependencies: what it declares, the versions that this resolves to, and how they are installed."""

from collections.abc import Iterator

from packaging.utils import canonicalize_name

from fullbench.values import Value
from sandboxes import environments, images
from sandboxes.builds import BuildFailed
from sandboxes.harness import Environment
from sandboxes.recipes.protocol import Loss, Project
from sandboxes.recipes.python import declarations, django_projects, interpreters, layout, requirements

UV = "uv=0.12.21"

# An existing output file is uv's list of preferred versions, which is how a project's lock is honoured.
_RESOLVE = """
compile() {
    cat /fullbench/preferred.txt >/out/$2
    uv pip compile -q /fullbench/$1 -o /out/$2 --python /opt/python/bin/python --no-header --no-annotate \\
        --exclude-newer "$(cat /fullbench/date)" $3
}
excludes="--excludes /fullbench/itself.txt"
compile tests.in tests.txt "$excludes" || compile fallback.in tests.txt "$excludes"
compile build.in build.txt
"""
# The work tree comes last on the path, so that nothing in it can shadow the runner or the standard library.
_INSTALL = """
export PYC_INVALIDATION_MODE=UNCHECKED_HASH
uv venv -q --allow-existing --python /opt/python/bin/python /opt/env
uv pip install -q --python /opt/env/bin/python --no-deps --compile-bytecode --link-mode copy -r /fullbench/tests.txt
uv pip install -q --python /opt/env/bin/python --no-deps --compile-bytecode --link-mode copy -r /fullbench/build.txt \\
    --target /opt/builder
packages=$(echo /opt/env/lib/python3*/site-packages)
cat >$packages/zz_project.pth <<END
import os, site; [site.addsitedir(p) for p in ("/opt/project${packages#/opt/env}", os.getenv("BUILDER")) if p]
/work/src
/work
END
"""
_INSTALL_PROJECT = """
BUILDER=/opt/builder PATH=$PATH:/opt/builder/bin PYTHONDONTWRITEBYTECODE=1 /opt/uv/bin/uv pip install --offline \\
    --no-cache --no-config --no-deps --no-build-isolation --python /opt/env/bin/python --prefix /opt/project -e .
"""


class Declared(Value):
    python: str
    name: str
    tests: tuple[str, ...]
    # Tried when `tests` cannot be resolved.
    fallback: tuple[str, ...]
    build: tuple[str, ...]
    preferred: tuple[str, ...]


def declared(project: Project) -> Declared:
    found = declarations.read(project.after)
    python = interpreters.choose(found.requires_python, found.classifiers, project.date.date())
    if python is None:
        raise BuildFailed(f"The project needs Python {found.requires_python}; 3.8 to 3.14 are on offer.")
    # The base tree is what gets installed, so its build tools are needed as well.
    build = declarations.read(project.before).build
    backends = {canonicalize_name(requirement.name) for requirement in requirements.parse(build)}
    build += ["wheel"] if "setuptools" in backends else []
    build += ["editables"] if backends & {"hatchling", "pdm-backend"} else []
    runner = ["pytest", "pytest-django"] if django_projects.settings_module(project.after) else ["pytest"]
    return Declared(
        python=python,
        name=found.name,
        tests=found.flatten([*found.runtime, *found.for_tests(layout.imported_by_tests(project)), *runner]),
        fallback=found.flatten([*found.runtime, *runner]),
        build=found.flatten(build),
        preferred=found.flatten(found.locked),
    )


def resolve(project: Project) -> Environment:
    wanted = declared(project)
    lists = {
        "tests.in": wanted.tests,
        "fallback.in": wanted.fallback,
        "build.in": wanted.build,
        "preferred.txt": wanted.preferred,
        "itself.txt": tuple(str(each) for each in requirements.parse([wanted.name])),
        "date": (project.date.isoformat(),),
    }
    given = {name: "".join(f"{line}\n" for line in lines) for name, lines in lists.items()}
    python = f"python={wanted.python}"
    with environments.built_online(images.BASE.name, (python, UV), given, _RESOLVE) as box:
        lock = {name: (box.read(name, 2**20) or b"").decode(errors="replace") for name in ("tests.txt", "build.txt")}
    return Environment(image=images.BASE.name, toolchains=(python,), build_toolchains=(UV,), lock=lock, script=_INSTALL)


def alternatives(project: Project, tried: Environment, loss: Loss) -> Iterator[Environment]:
    """Yields other environments in which the commit's tests may be able to judge it."""
    return iter(())


def set_up_script(is_compiled: bool) -> str:
    """Returns the script that installs the project itself from the work tree."""
    # Pure Python imports from the work tree even if it cannot be installed, so there the tests decide.
    return _INSTALL_PROJECT if is_compiled else f"{_INSTALL_PROJECT.rstrip()} || true"
