"""What a project's own `install` command, or its Dockerfile, is given and builds."""

import shlex
from collections.abc import Mapping

from fullbench.values import Value
from sandboxes import bundles, environments, images
from sandboxes.builds import BuildFailed
from sandboxes.harness import Environment, matcher
from sandboxes.recipes.commands.settings import Commands
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python.dependencies import UV

_MOST_INPUT_BYTES = 16 * 2**20
_INPUTS = """
    requirements*.txt requirements/*.txt constraints*.txt pyproject.toml setup.cfg *.lock package.json
    package-lock.json pnpm-lock.yaml pnpm-workspace.yaml go.mod go.sum Cargo.toml Gemfile pom.xml *.gradle *.gradle.kts
"""
TREE = f"{environments.ENV}/tree"
_WITH_PYTHON = """
uv venv -q --allow-existing --python /opt/python/bin/python /opt/env
printf '/work/src\\n/work\\n' >"$(echo /opt/env/lib/python3*/site-packages)/zz_project.pth"
printf '#!/bin/sh\\nexec uv pip "$@"\\n' >/opt/builder/pip; chmod +x /opt/builder/pip
export VIRTUAL_ENV=/opt/env UV_PROJECT_ENVIRONMENT=/opt/env UV_LINK_MODE=copy
"""


class Declared(Value):
    commands: Commands
    inputs: dict[str, str]


def declared(commands: Commands, project: Project) -> Declared:
    is_input = matcher(commands.inputs or tuple(_INPUTS.split()))
    # A change's own code and tests must not be in what the agent is given.
    paths = [path for path in project.after if is_input(path) and path not in (*project.code, *project.tests)]
    inputs = {path: project.after[path] for path in paths}
    inputs |= {path: project.before[path] for path in project.code if is_input(path) and path in project.before}
    if sum(map(len, inputs.values())) > _MOST_INPUT_BYTES:
        raise BuildFailed(f"error: the files that `inputs` names are over {_MOST_INPUT_BYTES // 2**20} MiB.")
    return Declared(commands=commands, inputs=bundles.of(inputs))


def resolve(commands: Commands, scope: Mapping[str, str], project: Project) -> Environment:
    given, has_python = commands, "python" in commands.toolchains
    install = f"PATH=/opt/env/bin:/opt/builder:$PATH bash -ec {shlex.quote(given.install)}"
    steps = [_WITH_PYTHON * has_python, f"mkdir {TREE}; cd {TREE}", bundles.UNPACK, install, bundles.REMOVE]
    return Environment(
        image=images.BASE.name,
        toolchains=tuple(f"{name}={version}" for name, version in sorted(given.toolchains.items())),
        build_toolchains=(UV,) if has_python and "uv" not in given.toolchains else (),
        lock={**declared(commands, project).inputs, **scope},
        script="true" if given.dockerfile else "\n".join(steps),
        dockerfile=given.dockerfile,
    )
