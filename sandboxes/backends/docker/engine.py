"""Reaching the engine, as the `docker` command would, and saying what is wrong with it."""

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

OWNER = "fullbench.owner"
# How long the engine may be silent when it owes an answer.
SECONDS = 120

_ERRORS = (DockerException, HTTPError, OSError)
_START = "Start Docker Desktop, or the docker service. For an engine elsewhere, set DOCKER_HOST or choose its context."
_FORWARD = "Forward its socket (ssh -NL ~/engine:/var/run/docker.sock HOST), and set DOCKER_HOST=unix://$HOME/engine."
# By a phrase in the SDK's error, the first that fits.
_TROUBLES = {
    "Permission denied": (
        "You have no permission to use the Docker engine's socket.",
        "Join the docker group (sudo usermod -aG docker $USER) and log in again, or run Docker rootless.",
    ),
    "No such file or directory": ("No Docker engine is running.", _START),
    "timed out": ("The Docker engine does not answer.", "Resume it if it is paused, or restart it."),
    "Connection refused": ("No Docker engine is running.", _START),
}


@dataclass(frozen=True)
class Facts:
    api_version: str
    architecture: str
    memory_mb: int
    # Docker Desktop may leave containers with no seccomp filter unless they ask for one.
    is_unconfined: bool


def examine() -> Facts:
    """Raises a Refusal that names the cure."""
    try:
        if (os.environ.get("DOCKER_HOST") or ContextAPI.kwargs_from_context().get("base_url", "")).startswith("ssh:"):
            raise Refusal(Code.NO_SANDBOX, "Fullbench does not reach a Docker engine over ssh://.", _FORWARD)
        with _client(DEFAULT_DOCKER_API_VERSION, 10) as api:
            version = api.version(api_version=False)["ApiVersion"]
        with _client(version, 10) as api:
            info = api.info()
    except (*_ERRORS, ValueError, KeyError) as error:
        known = (trouble for phrase, trouble in _TROUBLES.items() if phrase in str(error))
        other = (
            f"The Docker engine cannot be used. {_said(error)}",
            "Check DOCKER_HOST, and that `docker info` works.",
        )
        raise Refusal(Code.NO_SANDBOX, *next(known, other)) from error
    if info.get("OSType") != "linux":
        raise Refusal(Code.NO_SANDBOX, "The Docker engine does not run Linux containers.", "Switch it to them.")
    if not (info.get("MemoryLimit") and info.get("PidsLimit")):
        cure = "Turn on the memory and pids cgroup controllers. A rootless engine needs cgroup v2 and systemd."
        raise Refusal(Code.NO_SANDBOX, "The Docker engine cannot limit memory and processes.", cure)
    is_unconfined = any("profile=unconfined" in option for option in info.get("SecurityOptions") or ())
    return Facts(version, images.architecture_of(info["Architecture"]), info["MemTotal"] // MB, is_unconfined)


@cache
def facts() -> Facts:
    try:
        return examine()
    except Refusal as refusal:
        raise SandboxFault(refusal.message) from refusal


def connect() -> Api:
    with faults():
        api = _client(facts().api_version, SECONDS)
        api.ping()
    return api


@contextmanager
def faults() -> Iterator[None]:
    """Whatever goes wrong between us and the engine is never the doing of what runs in a sandbox."""
    try:
        yield
    except _ERRORS as error:
        what = "The Docker engine does not answer" if isinstance(error, Unreachable) else "Docker failed"
        raise SandboxFault(f"{what}. {_said(error)}") from error


@contextmanager
def waiting(api: Api, seconds: int) -> Iterator[None]:
    """For calls that may take longer than most, or must not."""
    usual, api.timeout = api.timeout, seconds
    try:
        yield
    finally:
        api.timeout = usual


def owner() -> str:
    """Marks what belongs to this cache folder on this machine, since others may use the same engine."""
    return digest_of([socket.gethostname(), os.getuid(), str(settings.CACHE_DIR)])[:16]


def _client(version: str, seconds: int) -> Api:
    api = docker.from_env(version=version, timeout=seconds).api
    # Or REQUESTS_CA_BUNDLE would take the place of the engine's own authority.
    api.trust_env = False
    return api


def _said(error: BaseException) -> str:
    if isinstance(error, APIError) and error.explanation:
        return one_line(error.explanation)[:500]
    # The SDK's errors wrap one another, and the innermost says it most plainly.
    while inner := error.__cause__ or error.__context__:
        error = inner
    return f"{one_line(getattr(error, 'strerror', None) or str(error))[:300].rstrip('.')}."
