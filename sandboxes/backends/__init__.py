"""The backends that make sandboxes, and the choice between them. Start with `open_sandbox`.

To add a backend:

1. Write a class that implements `sandboxes.protocol.Backend`, in a package beside `bubblewrap/` and `docker/`.
2. Add its dotted path to BACKENDS.
3. Make tests/sandboxes/backends/test_contract.py pass, which runs on every backend in that table.

`fullbench doctor` then lists it, and proves that its sandboxes have no network before any of them is used.
This package may import `network`, `protocol` and `images`.
"""

import sys
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path

from django.conf import settings
from django.utils.module_loading import import_string

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal, Unavailable
from fullbench.util import env_vars
from sandboxes.protocol import Backend, Sandbox, SandboxPlan

# In order of preference. Each is imported only when it is asked for: one needs Linux, and the other is slow to load.
BACKENDS = {
    "bubblewrap": "sandboxes.backends.bubblewrap.backend.Bubblewrap",
    "docker": "sandboxes.backends.docker.backend.Docker",
}


def open_sandbox(plan: SandboxPlan) -> AbstractContextManager[Sandbox]:
    """Makes a sandbox with this machine's backend, for the length of a `with` block."""
    return current_backend().open(plan)


def architecture() -> str:
    """Returns the architecture of this machine's sandboxes: amd64 or arm64."""
    return current_backend().architecture()


@cache
def current_backend() -> Backend:
    """Returns the backend that FULLBENCH_SANDBOX names, or if that is unset, the first backend that works here.

    Raises Unavailable if the named backend does not work, or if none does: there is no unsandboxed mode. The choice
    is cached for the life of the process.
    """
    problems = {}
    for name in _allowed_backends():
        problem = backend_problem(name)
        if not problem:
            return get_backend(name)
        problems[name] = problem
    message = " ".join(problem.message for problem in problems.values())
    fixes = [f"For {name}: {problem.terminal_advice}" for name, problem in problems.items() if problem.terminal_advice]
    raise Unavailable(Code.NO_SANDBOX, message, "\n".join(fixes))


def _allowed_backends() -> list[str]:
    if not settings.SANDBOX:
        return list(BACKENDS)
    if settings.SANDBOX in BACKENDS:
        return [settings.SANDBOX]
    variable = env_vars.source_variable("FULLBENCH_SANDBOX")
    wrong = "names a file that holds no backend's name" if variable.endswith("_FILE") else f"is {settings.SANDBOX!r}"
    raise Refusal(Code.BAD_SETTING, f"{variable} {wrong}.", f"Use one of: {', '.join(BACKENDS)}.")


@cache
def get_backend(name: str) -> Backend:
    """Returns this process's one instance of the named backend, whether or not it works here."""
    backend: Backend = import_string(BACKENDS[name])()
    return backend


def backend_problem(name: str) -> Refusal | None:
    """Returns why the named backend cannot work on this machine, or None if it can."""
    if name == "bubblewrap" and sys.platform != "linux":
        return Refusal(Code.NO_SANDBOX, "bubblewrap needs Linux.")
    return get_backend(name).problem()


def clean_up_docker() -> None:
    """Removes Docker's copies of the entries that have left the cache, if this cache has ever been used with Docker."""
    cache_folder = Path(settings.CACHE_DIR)
    if not ((cache_folder / "volumes").exists() or any(cache_folder.glob("images/fullbench-*.lock"))):
        return
    # The Docker SDK is slow to load.
    from sandboxes.backends.docker import cleanup, engine

    # An engine that is down now is cleaned by a later call, or when it next makes a sandbox.
    with suppress(Fault, Refusal), engine.connect() as api, engine.errors_as_faults():
        cleanup.remove_leftovers(api)
