from contextlib import AbstractContextManager
from functools import cache

from django.conf import settings

from fullbench.refusal import Refusal
from sandboxes.backends.bubblewrap import Bubblewrap
from sandboxes.protocol import Backend, Plan, Sandbox

BACKENDS: dict[str, Backend] = {backend.name: backend for backend in [Bubblewrap()]}


@cache
def chosen() -> Backend:
    """The backend named by FULLBENCH_SANDBOX, or else the first that works. There is no unsandboxed mode."""
    if settings.SANDBOX and settings.SANDBOX not in BACKENDS:
        raise Refusal(
            "bad_setting", f"FULLBENCH_SANDBOX is {settings.SANDBOX!r}.", f"Use one of: {', '.join(BACKENDS)}."
        )
    problems = []
    for backend in [BACKENDS[settings.SANDBOX]] if settings.SANDBOX else BACKENDS.values():
        if not (problem := backend.problem()):
            return backend
        problems.append(problem)
    raise problems[0]


def open_sandbox(plan: Plan) -> AbstractContextManager[Sandbox]:
    return chosen().open(plan)
