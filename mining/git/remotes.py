"""How git reaches a repository: at which address, signed in as whom, and what its failures mean."""

import base64
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from django.conf import settings

from fullbench.error_codes import Code
from fullbench.errors import Fault, NextStep, Refusal
from fullbench.hooks import Finding
from fullbench.host import http
from fullbench.host.processes import ProcessFailed
from fullbench.util import env_vars
from mining.access import Access

_IS_PRIVATE = "FULLBENCH_PRIVATE"
_NOT_THERE = re.compile(
    r"not found|could not read (Username|Password)|Authentication failed|does not appear to be a git repository"
    r"|returned error: 40[134]"
)


def place_of(repository: str) -> str:
    """Where it is really read from, by FULLBENCH_GIT_MIRRORS."""
    mappings = _mappings()
    prefix = max(filter(repository.startswith, mappings), key=len, default="")
    return mappings[prefix] + repository.removeprefix(prefix) if prefix else repository


def auth_environment(repository: str, access: Access) -> dict[str, str]:
    """git's variables. The token is in no file and no argument, and follows no redirect."""
    env = {_IS_PRIVATE: "1"} if access.workspace else {}
    if access.authority:
        env["GIT_SSL_CAINFO"] = str(http.ca_bundle_file(access.authority))
    if access.token:
        user = "x-access-token" if "github" in repository.split("/")[2] else "oauth2"
        header = "Authorization: Basic " + base64.b64encode(f"{user}:{access.token}".encode()).decode()
        for at, pair in enumerate(
            {f"http.{repository}.git.extraHeader": header, "http.followRedirects": "false"}.items()
        ):
            env |= {"GIT_CONFIG_COUNT": str(at + 1), f"GIT_CONFIG_KEY_{at}": pair[0], f"GIT_CONFIG_VALUE_{at}": pair[1]}
    return env


def arguments(repository: str, env: Mapping[str, str]) -> list[str]:
    """What names it to git. `env` has what `signed_in` gave."""
    place = place_of(repository)
    if place.startswith(("/", "file://")):
        # A fetch can leave the files' contents out only from an address.
        place = Path(place).as_uri() if place.startswith("/") else place
        # Whoever owns the folder, serving objects from it runs none of its hooks or settings.
        return ["--upload-pack=git -c safe.directory='*' -c uploadpack.allowFilter upload-pack", "--", place]
    # GitLab redirects an address that lacks this.
    return ["--", f"{place}.git" if _IS_PRIVATE in env and place == repository else place]


def translate_error(repository: str, error: ProcessFailed, env: Mapping[str, str]) -> Exception:
    if "couldn't find remote ref HEAD" in error.stderr:
        return Refusal(Code.EMPTY_REPOSITORY, f"{repository} has no commits on its default branch.", "Push some first.")
    if _IS_PRIVATE in env and (refusal := _why_shut_out(repository, error.stderr, "GIT_CONFIG_COUNT" in env)):
        return refusal
    if not _NOT_THERE.search(error.stderr):
        cause = re.sub(r"//[^/@\s]*@", "//", error.stderr)
        return Fault(f"{repository} could not be read. {cause}")
    if repository.startswith("/"):
        return Refusal(Code.NOT_A_REPOSITORY, f"{repository} is not a git repository.", "Name the top of a checkout.")
    mirrored = " (It was looked for in its mirror.)" if is_mirrored(repository) else ""
    return Refusal(
        Code.REPOSITORY_NOT_PUBLIC,
        f"{repository} is private, or does not exist.{mirrored}",
        "Check the address. For private code, make a private benchmark.",
    )


def is_mirrored(repository: str) -> bool:
    return place_of(repository) != repository


def examine() -> Iterator[Finding]:
    try:
        _mappings()
    except Refusal as refusal:
        yield Finding("settings", "git mirrors", False, refusal.message, refusal.terminal_advice)


def _mappings() -> dict[str, str]:
    pairs = [[side.strip() for side in pair.split("=", 1)] for pair in settings.GIT_MIRRORS]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise Refusal(
            Code.BAD_SETTING,
            f"{env_vars.source_variable('FULLBENCH_GIT_MIRRORS')} must hold PREFIX=REPLACEMENT pairs, with commas between.",
            "For example: https://github.com/=file:///srv/mirrors/",
        )
    return {prefix.lower(): replacement for prefix, replacement in pairs}


def _why_shut_out(repository: str, said: str, has_token: bool) -> Refusal | None:
    host = repository.split("/")[2].partition(":")[0]
    # git quotes the address, which may have that word in it.
    if re.search("(?i)certificate", re.sub(r"\b\w++://\S+", "", said)):
        step = "Give its certificate authority as `certificate` in the settings."
        return Refusal(Code.UNTRUSTED_CERTIFICATE, f"The certificate of {host} is not trusted.", step)
    if "returned error: 30" in said:
        return Refusal(Code.REPOSITORY_MOVED, f"{repository} has moved.", "Give its new address.")
    how = f"The token for {host} does not open it" if has_token else f"The workspace has no token for {host}"
    add_token = NextStep("Check the address, and add a token that may read it.", f"fullbench key {host}")
    return (
        Refusal(Code.NO_ACCESS, f"{repository} could not be read. {how}.", add_token)
        if _NOT_THERE.search(said)
        else None
    )
