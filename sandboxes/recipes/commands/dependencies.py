"""Builds the environment of a project that has its own `install` command or Dockerfile."""

import operator
import re
import shlex
from collections.abc import Mapping

from packaging.utils import canonicalize_name
from pydantic import Field

from fullbench.util.values import Value
from sandboxes import images
from sandboxes.builds import bundles, environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Environment, path_matcher
from sandboxes.recipes import dual_install
from sandboxes.recipes.commands.settings import Commands
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python import requirements
from sandboxes.recipes.python.dependencies import UV_TOOLCHAIN

# The files that the install command can see, by path.
Inputs = dict[str, bytes]

# Where the install command runs, among a copy of its inputs.
INSTALL_DIR = f"{environments.ENV_DIR}/tree"

_SECOND_BUNDLE = "second-inputs.b64"
_MAX_INPUT_BYTES = 16 * 2**20
_DEFAULT_INPUTS = """
    requirements*.txt requirements/*.txt constraints*.txt pyproject.toml setup.cfg *.lock package.json
    package-lock.json pnpm-lock.yaml pnpm-workspace.yaml go.mod go.sum Cargo.toml Gemfile pom.xml *.gradle *.gradle.kts
"""
# Makes a virtual environment, and a `pip` that installs into it.
_PYTHON_SET_UP = """
uv venv -q --allow-existing --python /opt/python/bin/python /opt/env
printf '/work/src\\n/work\\n' >"$(echo /opt/env/lib/python3*/site-packages)/zz_project.pth"
printf '#!/bin/sh\\nexec uv pip "$@"\\n' >/opt/builder/pip; chmod +x /opt/builder/pip
export VIRTUAL_ENV=/opt/env UV_PROJECT_ENVIRONMENT=/opt/env UV_LINK_MODE=copy
"""


class DeclaredDependencies(Value):
    """The commands and the files that an environment is built from. Stored locks are found by its digest."""

    commands: Commands
    inputs: dict[str, str]
    # The base tree's inputs, unless the fix only adds to them. They are left out of the JSON while they are empty.
    base_inputs: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)


def read_declared(commands: Commands, project: Project) -> DeclaredDependencies:
    """Returns what the environment is built from: the project's commands, and the files that installing reads.

    The files are those of the tree after the commit. The base tree's are included too if the commit removes or changes
    any of their lines.
    """
    base, fix = _read_inputs(commands, project)
    base_inputs = {} if _only_adds(base, fix) else bundles.pack_files(base)
    return DeclaredDependencies(commands=commands, inputs=bundles.pack_files(fix), base_inputs=base_inputs)


def resolve(commands: Commands, extra_lock_files: Mapping[str, str], project: Project) -> Environment:
    """Returns the environment to try first for a commit, which normally has the base tree's dependency versions.

    It has the versions from after the commit if the commit only adds lines to the files that installing reads, or if
    the base tree's Dockerfile image cannot be built.

    If the project has a Dockerfile, choosing between the two can build the base tree's image.
    """
    base, fix = _read_inputs(commands, project)
    if _only_adds(base, fix):
        return _environment(commands, extra_lock_files, fix, {})
    environment = _environment(commands, extra_lock_files, base, fix if _names(fix) - _names(base) else {})
    try:
        environments.ensure_image(environment)
    except BuildFailed:
        # Fallback harnesses come too late for a Dockerfile, which is built before there is a harness.
        return alternative_environment(commands, extra_lock_files, project, environment) or environment
    return environment


def alternative_environment(
    commands: Commands, extra_lock_files: Mapping[str, str], project: Project, tried: Environment
) -> Environment | None:
    """Returns an environment with the dependency versions from after the commit, to try in place of `tried`.

    Returns None if that environment equals `tried`, or if the commit only adds lines to the files that installing
    reads, since the first environment then has those versions already.
    """
    base, fix = _read_inputs(commands, project)
    if _only_adds(base, fix):
        return None
    environment = _environment(commands, extra_lock_files, fix, base if _names(base) - _names(fix) else {})
    return environment if environment != tried else None


def _read_inputs(commands: Commands, project: Project) -> tuple[Inputs, Inputs]:
    """Returns the files that the install command or Dockerfile may read: first the base tree's, then the fixed tree's.

    Raises BuildFailed if either set of files is too large.

    Both are dicts of contents by path. They leave out the commit's tests, and hold the commit's code files only as
    they were before it, so that the fix cannot reach the agent.
    """
    is_input = path_matcher(commands.inputs or tuple(_DEFAULT_INPUTS.split()))
    base = {path: project.before[path] for path in project.before if is_input(path) and path not in project.tests}
    # The commit's own code and tests must not be in what the agent is given.
    changed = {*project.code, *project.tests}
    fix = {path: project.after[path] for path in project.after if is_input(path) and path not in changed}
    fix |= {path: base[path] for path in project.code if path in base}
    for inputs in (base, fix):
        if sum(map(len, inputs.values())) > _MAX_INPUT_BYTES:
            raise BuildFailed(f"error: the files that `inputs` names are over {_MAX_INPUT_BYTES // 2**20} MiB.")
    return base, fix


def _only_adds(base: Inputs, fix: Inputs) -> bool:
    """Tells whether the fixed tree's install files keep every line of the base tree's.

    If so, the fixed tree's environment serves both trees.
    """
    return _lines(base) <= _lines(fix)


def _lines(inputs: Inputs) -> set[bytes]:
    lines = (line.strip(b" \t,") for content in inputs.values() for line in content.splitlines())
    return {line for line in lines if line and not line.startswith(b"#")}


def _names(inputs: Inputs) -> set[bytes]:
    """Returns every word in these install files that could be a package's name, whatever the files' format."""
    return {name for line in _lines(inputs) for name in re.findall(rb"(?<![\w.+/-])[A-Za-z][\w./-]*", line)}


def _environment(commands: Commands, extra_lock_files: Mapping[str, str], main: Inputs, second: Inputs) -> Environment:
    """Returns an environment installed from the files in `main`, plus the packages that only those in `second` name.

    `main` and `second` are the install files of the trees on either side of a commit. `second` may be empty.
    """
    if commands.dockerfile:
        lock = bundles.pack_files(_merge_requirements(main, second))
        script = "true"
    else:
        lock = bundles.pack_files(main)
        script = _install_script(commands, bundles.FILE_NAME)
        if second:
            lock[_SECOND_BUNDLE] = bundles.pack_files(second)[bundles.FILE_NAME]
            script = dual_install.combine_scripts(script, _install_script(commands, _SECOND_BUNDLE))
    needs_uv = "python" in commands.toolchains and "uv" not in commands.toolchains
    return Environment(
        image=images.BASE_IMAGE.name,
        toolchains=tuple(f"{name}={version}" for name, version in sorted(commands.toolchains.items())),
        build_toolchains=(UV_TOOLCHAIN,) if needs_uv else (),
        lock={**lock, **extra_lock_files},
        script=script,
        dockerfile=commands.dockerfile,
    )


def _install_script(commands: Commands, bundle: str) -> str:
    steps = [
        _PYTHON_SET_UP if "python" in commands.toolchains else "",
        f"mkdir {INSTALL_DIR}; cd {INSTALL_DIR}",
        bundles.UNPACK_SCRIPT.replace(bundles.FILE_NAME, bundle),
        f"PATH=/opt/env/bin:/opt/builder:$PATH bash -ec {shlex.quote(commands.install)}",
        bundles.REMOVE_SCRIPT.replace(bundles.FILE_NAME, bundle),
    ]
    return "\n".join(steps)


def _merge_requirements(main: Inputs, second: Inputs) -> Inputs:
    """Returns the files in `main`, with the packages that only `second` lists appended to each requirements file.

    This lets one Dockerfile build serve the trees before and after a commit. A Dockerfile can be built only once, and
    pip's requirements files are the only manifests that can be merged line by line.
    """
    merged = dict(main)
    for path in filter(path_matcher(("*requirements*.txt", "requirements/*.txt")), main.keys() & second.keys()):
        present = {canonicalize_name(line.name) for line in requirements.parse(read_text(main, path).splitlines())}
        for requirement in requirements.parse(read_text(second, path).splitlines()):
            if canonicalize_name(requirement.name) not in present:
                merged[path] += f"\n{requirement}".encode()
    return merged
