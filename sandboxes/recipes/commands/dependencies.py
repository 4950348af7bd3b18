"""What a project's own `install` command, or its Dockerfile, is given and builds."""

import operator
import re
import shlex
from collections.abc import Iterator, Mapping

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

Inputs = dict[str, bytes]

_SECOND = "second-inputs.b64"
_MOST_INPUT_BYTES = 16 * 2**20
_INPUTS = """
    requirements*.txt requirements/*.txt constraints*.txt pyproject.toml setup.cfg *.lock package.json
    package-lock.json pnpm-lock.yaml pnpm-workspace.yaml go.mod go.sum Cargo.toml Gemfile pom.xml *.gradle *.gradle.kts
"""
TREE = f"{environments.ENV_DIR}/tree"
_WITH_PYTHON = """
uv venv -q --allow-existing --python /opt/python/bin/python /opt/env
printf '/work/src\\n/work\\n' >"$(echo /opt/env/lib/python3*/site-packages)/zz_project.pth"
printf '#!/bin/sh\\nexec uv pip "$@"\\n' >/opt/builder/pip; chmod +x /opt/builder/pip
export VIRTUAL_ENV=/opt/env UV_PROJECT_ENVIRONMENT=/opt/env UV_LINK_MODE=copy
"""


class Declared(Value):
    commands: Commands
    inputs: dict[str, str]
    # The base tree's, unless the fix only adds to them. It is left out of the JSON while it is empty.
    base_inputs: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)


def declared(commands: Commands, project: Project) -> Declared:
    base, fix = _inputs(commands, project)
    return Declared(
        commands=commands,
        inputs=bundles.pack_files(fix),
        base_inputs=bundles.pack_files(base) if _lines(base) - _lines(fix) else {},
    )


def resolve(commands: Commands, scope: Mapping[str, str], project: Project) -> Environment:
    """Unless the fix only adds to the inputs, the base tree's versions are tried first."""
    base, fix = _inputs(commands, project)
    if not _lines(base) - _lines(fix):
        return _environment(commands, scope, fix, {})
    for_base = _environment(commands, scope, base, fix if _names(fix) - _names(base) else {})
    try:
        environments.ensure_image(for_base)
    except BuildFailed:
        # Other tries come too late for a Dockerfile, which is built before there is a harness.
        return next(alternatives(commands, scope, project, for_base), for_base)
    return for_base


def alternatives(
    commands: Commands, scope: Mapping[str, str], project: Project, tried: Environment
) -> Iterator[Environment]:
    """Yields the environment with the fix's versions, for a commit that cannot be judged with the base tree's."""
    base, fix = _inputs(commands, project)
    if _lines(base) - _lines(fix):
        other = _environment(commands, scope, fix, base if _names(base) - _names(fix) else {})
        if other != tried:
            yield other


def _inputs(commands: Commands, project: Project) -> tuple[Inputs, Inputs]:
    """Returns the files that installing may see, in the base tree and with the fix."""
    is_input = path_matcher(commands.inputs or tuple(_INPUTS.split()))
    base = {path: project.before[path] for path in project.before if is_input(path) and path not in project.tests}
    # A change's own code and tests must not be in what the agent is given.
    paths = [path for path in project.after if is_input(path) and path not in (*project.code, *project.tests)]
    fix = {path: project.after[path] for path in paths} | {path: base[path] for path in project.code if path in base}
    if max(sum(map(len, inputs.values())) for inputs in (base, fix)) > _MOST_INPUT_BYTES:
        raise BuildFailed(f"error: the files that `inputs` names are over {_MOST_INPUT_BYTES // 2**20} MiB.")
    return base, fix


def _lines(inputs: Inputs) -> set[bytes]:
    lines = (line.strip(b" \t,") for content in inputs.values() for line in content.splitlines())
    return {line for line in lines if line and not line.startswith(b"#")}


def _names(inputs: Inputs) -> set[bytes]:
    """Returns the words that may be names of packages, in any kind of manifest."""
    return {name for line in _lines(inputs) for name in re.findall(rb"(?<![\w.+/-])[A-Za-z][\w./-]*", line)}


def _environment(commands: Commands, scope: Mapping[str, str], main: Inputs, second: Inputs) -> Environment:
    """Returns the environment that is installed from the main inputs, with what only the second ones bring."""
    if commands.dockerfile:
        lock, script = bundles.pack_files(_with_requirements_of(main, second)), "true"
    else:
        lock, script = bundles.pack_files(main), _install_script(commands, bundles.FILE_NAME)
        if second:
            lock[_SECOND] = bundles.pack_files(second)[bundles.FILE_NAME]
            script = dual_install.script(script, _install_script(commands, _SECOND))
    needs_uv = "python" in commands.toolchains and "uv" not in commands.toolchains
    return Environment(
        image=images.BASE_IMAGE.name,
        toolchains=tuple(f"{name}={version}" for name, version in sorted(commands.toolchains.items())),
        build_toolchains=(UV_TOOLCHAIN,) if needs_uv else (),
        lock={**lock, **scope},
        script=script,
        dockerfile=commands.dockerfile,
    )


def _install_script(commands: Commands, bundle: str) -> str:
    unpack, remove = (
        step.replace(bundles.FILE_NAME, bundle) for step in (bundles.UNPACK_SCRIPT, bundles.REMOVE_SCRIPT)
    )
    install = f"PATH=/opt/env/bin:/opt/builder:$PATH bash -ec {shlex.quote(commands.install)}"
    python = _WITH_PYTHON if "python" in commands.toolchains else ""
    return "\n".join([python, f"mkdir {TREE}; cd {TREE}", unpack, install, remove])


def _with_requirements_of(main: Inputs, second: Inputs) -> Inputs:
    """Returns the main inputs, with the packages that only the second ones have in their requirements files.

    A Dockerfile can be followed only once, and these are the manifests that can be joined line by line.
    """
    joined = dict(main)
    for path in filter(path_matcher(("*requirements*.txt", "requirements/*.txt")), main.keys() & second.keys()):
        ours, theirs = (requirements.parse(read_text(each, path).splitlines()) for each in (main, second))
        names = {canonicalize_name(each.name) for each in ours}
        joined[path] += "".join(f"\n{each}" for each in theirs if canonicalize_name(each.name) not in names).encode()
    return joined
