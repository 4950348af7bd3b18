"""Connects to the Docker engine as the `docker` command would, and explains what is wrong with it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import docker
from django.conf import settings
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from requests.exceptions import ConnectionError as Unreachable
from urllib3.exceptions import HTTPError

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import one_line
from fullbench.util.values import digest_of
from sandboxes import images
from sandboxes.protocol import MB, SandboxFault

Api = docker.APIClient

OWNER_LABEL = "fullbench.owner"
# How long the engine may be silent when it owes an answer.
TIMEOUT_SECONDS = 120

_ERRORS = (DockerException, HTTPError, OSError)
_START_ADVICE = (
    "Start Docker Desktop, or the docker service. For an engine elsewhere, set DOCKER_HOST or choose its context."
)
_FORWARD_ADVICE = (
    "Forward its socket (ssh -NL ~/engine:/var/run/docker.sock HOST), and set DOCKER_HOST=unix://$HOME/engine."
)
# A message and its advice, by a phrase in the SDK's error. The first phrase that is found decides.
_KNOWN_PROBLEMS = {
    "Permission denied": (
        "You have no permission to use the Docker engine's socket.",
        "Join the docker group (sudo usermod -aG docker $USER) and log in again, or run Docker rootless.",
    ),
    "No such file or directory": ("No Docker engine is running.", _START_ADVICE),
    "timed out": ("The Docker engine does not answer.", "Resume it if it is paused, or restart it."),
    "Connection refused": ("No Docker engine is running.", _START_ADVICE),
}


@dataclass(frozen=True)
class EngineInfo:
    """The properties of a Docker engine that the backend depends on."""

    api_version: str
    architecture: str
    memory_mb: int
    # Docker Desktop may leave containers with no seccomp filter unless they ask for one.
    is_unconfined: bool


def inspect_engine() -> EngineInfo:
    """Returns the Docker engine's API version, architecture, memory and seccomp default, by asking the engine.

    Raises a Refusal, with the fix, if the engine cannot be reached or cannot run sandboxes.
    """
    try:
        if (os.environ.get("DOCKER_HOST") or ContextAPI.kwargs_from_context().get("base_url", "")).startswith("ssh:"):
            raise Refusal(Code.NO_SANDBOX, "Fullbench does not reach a Docker engine over ssh://.", _FORWARD_ADVICE)
        with _client(DEFAULT_DOCKER_API_VERSION, 10) as api:
            version = api.version(api_version=False)["ApiVersion"]
        with _client(version, 10) as api:
            info = api.info()
    except (*_ERRORS, ValueError, KeyError) as error:
        raise _connection_refusal(error) from error
    if info.get("OSType") != "linux":
        raise Refusal(Code.NO_SANDBOX, "The Docker engine does not run Linux containers.", "Switch it to them.")
    if not (info.get("MemoryLimit") and info.get("PidsLimit")):
        advice = "Turn on the memory and pids cgroup controllers. A rootless engine needs cgroup v2 and systemd."
        raise Refusal(Code.NO_SANDBOX, "The Docker engine cannot limit memory and processes.", advice)
    is_unconfined = any("profile=unconfined" in option for option in info.get("SecurityOptions") or ())
    return EngineInfo(version, images.debian_architecture(info["Architecture"]), info["MemTotal"] // MB, is_unconfined)


def _connection_refusal(error: Exception) -> Refusal:
    for phrase, (message, advice) in _KNOWN_PROBLEMS.items():
        if phrase in str(error):
            return Refusal(Code.NO_SANDBOX, message, advice)
    message = f"The Docker engine cannot be used. {_describe_error(error)}"
    return Refusal(Code.NO_SANDBOX, message, "Check DOCKER_HOST, and that `docker info` works.")


@cache
def engine_info() -> EngineInfo:
    """Returns the Docker engine's properties, read once per process. Raises SandboxFault if it cannot be used."""
    try:
        return inspect_engine()
    except Refusal as refusal:
        raise SandboxFault(refusal.message) from refusal


def connect() -> Api:
    """Returns an API client for the Docker engine, after pinging it. Raises SandboxFault if it does not answer."""
    with errors_as_faults():
        api = _client(engine_info().api_version, TIMEOUT_SECONDS)
        api.ping()
    return api


@contextmanager
def errors_as_faults() -> Iterator[None]:
    """Turns Docker SDK, HTTP and OS errors in the block into SandboxFault, as sandboxed code is never to blame."""
    try:
        yield
    except _ERRORS as error:
        summary = "The Docker engine does not answer" if isinstance(error, Unreachable) else "Docker failed"
        raise SandboxFault(f"{summary}. {_describe_error(error)}") from error


@contextmanager
def timeout(api: Api, seconds: int) -> Iterator[None]:
    """Sets the Docker API client's timeout to `seconds` for the calls in the block, and then restores it."""
    previous = api.timeout
    api.timeout = seconds
    try:
        yield
    finally:
        api.timeout = previous


def owner_id() -> str:
    """Returns the label value that marks Docker objects as belonging to this host, user and cache folder.

    The label is needed because others may share the Docker engine.
    """
    return digest_of([socket.gethostname(), os.getuid(), str(settings.CACHE_DIR)])[:16]


def _client(version: str, seconds: int) -> Api:
    api = docker.from_env(version=version, timeout=seconds).api
    # Otherwise REQUESTS_CA_BUNDLE would take the place of the engine's own authority.
    api.trust_env = False
    return api


def _describe_error(error: BaseException) -> str:
    if isinstance(error, APIError) and error.explanation:
        return one_line(error.explanation)[:500]
    # The SDK's errors wrap one another, and the innermost says it most plainly.
    while inner := error.__cause__ or error.__context__:
        error = inner
    return f"{one_line(getattr(error, 'strerror', None) or str(error))[:300].rstrip('.')}."
