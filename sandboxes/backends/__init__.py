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

# The first preferred. Each is imported only when it is asked for: one needs Linux, and the other is slow to load.
BACKENDS = {
    "bubblewrap": "sandboxes.backends.bubblewrap.backend.Bubblewrap",
    "docker": "sandboxes.backends.docker.backend.Docker",
}


@cache
def get_backend(name: str) -> Backend:
    backend: Backend = import_string(BACKENDS[name])()
    return backend


def backend_problem(name: str) -> Refusal | None:
    if name == "bubblewrap" and sys.platform != "linux":
        return Refusal(Code.NO_SANDBOX, "bubblewrap needs Linux.")
    return get_backend(name).problem()


@cache
def current_backend() -> Backend:
    """The backend named by FULLBENCH_SANDBOX, or else the first that works. There is no unsandboxed mode."""
    if settings.SANDBOX and settings.SANDBOX not in BACKENDS:
        given = env_vars.source_variable("FULLBENCH_SANDBOX")
        wrong = "names a file that holds no backend's name" if given.endswith("_FILE") else f"is {settings.SANDBOX!r}"
        raise Refusal(Code.BAD_SETTING, f"{given} {wrong}.", f"Use one of: {', '.join(BACKENDS)}.")
    problems = {}
    for name in [settings.SANDBOX] if settings.SANDBOX else BACKENDS:
        if not (problem := backend_problem(name)):
            return get_backend(name)
        problems[name] = problem
    cures = [f"For {name}: {problem.terminal_advice}" for name, problem in problems.items() if problem.terminal_advice]
    raise Unavailable(Code.NO_SANDBOX, " ".join(problem.message for problem in problems.values()), "\n".join(cures))


def clean_up_docker() -> None:
    """Removes Docker's copies of the entries that have left the cache, if this cache has ever been used with it."""
    cache_folder = Path(settings.CACHE_DIR)
    if not ((cache_folder / "volumes").exists() or any(cache_folder.glob("images/fullbench-*.lock"))):
        return
    # The Docker SDK is slow to load.
    from sandboxes.backends.docker import cleanup, engine

    # An engine that is away is cleared by a later call, or when it next makes a sandbox.
    with suppress(Fault, Refusal), engine.connect() as api, engine.faults():
        cleanup.clear(api)


def architecture() -> str:
    return current_backend().architecture()


def open_sandbox(plan: SandboxPlan) -> AbstractContextManager[Sandbox]:
    return current_backend().open(plan)
