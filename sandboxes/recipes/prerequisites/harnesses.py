"""Adds a project's prerequisites to the environment and the harness that a recipe wrote."""

import shlex
from pathlib import PurePosixPath

from sandboxes.builds import toolchains
from sandboxes.harness import Environment, Harness, literal_patterns
from sandboxes.protocol import DEFAULT_PATH
from sandboxes.recipes import runner_files
from sandboxes.recipes.prerequisites import services
from sandboxes.recipes.prerequisites.settings import Prerequisites
from sandboxes.recipes.protocol import Project

# A set-up's scripts are protected. Its data, such as a schema, is not, since a right fix may need to change that.
_SCRIPT_SUFFIXES = ("", ".sh", ".bash", ".mk", ".py", ".js", ".cjs", ".mjs", ".rb", ".pl")


def with_packages(environment: Environment, packages: tuple[str, ...]) -> Environment:
    """Returns the environment with exactly these Debian packages added to its image."""
    return environment.model_copy(update={"packages": tuple(sorted(set(packages)))})


def with_prerequisites(harness: Harness, needs: Prerequisites, project: Project, compiles_tests: bool) -> Harness:
    """Returns the harness with the packages, the set-up step, the services and the variables that the tests need."""
    harness = harness.model_copy(update={"environment": with_packages(harness.environment, needs.packages)})
    if needs.setup:
        harness = _with_setup(harness, "\n".join(needs.setup), project, compiles_tests)
    if needs.services:
        harness = _with_services(harness, needs)
    return harness.model_copy(update={"variables": harness.variables | needs.variables})


def _with_setup(harness: Harness, setup: str, project: Project, compiles_tests: bool) -> Harness:
    """Returns the harness with a project's own commands in its set-up, which then runs again for every patch.

    They run after the recipe's own set-up, which installs the project, unless they may write code for it to compile.
    """
    steps = [_in_own_shell(harness.set_up), shlex.join(["bash", "-ec", setup])]
    used_files = runner_files.find_runner_files(setup, project)
    scripts = [path for path in used_files if PurePosixPath(path).suffix in _SCRIPT_SUFFIXES]
    changes = {
        "set_up": "\n".join(reversed(steps) if compiles_tests else steps),
        "set_up_inputs": ("*",),
        "protected": harness.protected + literal_patterns(scripts),
    }
    return harness.model_copy(update=changes)


def _with_services(harness: Harness, needs: Prerequisites) -> Harness:
    wanted = services.fill_defaults(needs.services)
    definition = services.define(wanted)
    # These come last, since their packages bring programs such as `openssl` that would hide the project's.
    folders = [f"{toolchains.mount_point(toolchain)}/bin" for toolchain in definition.toolchains]
    path = ":".join([harness.variables.get("PATH", DEFAULT_PATH), *folders])
    changes = {
        "services": definition,
        "set_up": f"{_in_own_shell(harness.set_up)}\n{services.save_script()}",
        "variables": services.variables(wanted) | harness.variables | {"PATH": path},
        "advice": f"{harness.advice}\n{services.advice(wanted)}".strip(),
    }
    return harness.model_copy(update=changes)


def _in_own_shell(script: str) -> str:
    """Returns a command that runs a script, so that an `exit` or a `cd` in it does not affect the next step."""
    return shlex.join(["sh", "-ec", script])
