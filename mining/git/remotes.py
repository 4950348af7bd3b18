"""How git reaches a remote repository: at which address, with which credentials, and what its errors mean."""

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

# A variable that marks the git environment of a private repository. Only this module reads it.
_PRIVATE_MARKER = "FULLBENCH_PRIVATE"
_NOT_FOUND_OR_DENIED = re.compile(
    r"not found|could not read (Username|Password)|Authentication failed|does not appear to be a git repository"
    r"|returned error: 40[134]"
)


def fetch_location(repository: str) -> str:
    """Returns the address or path that a repository is really fetched from, after FULLBENCH_GIT_MIRRORS."""
    replacements = _mirror_replacements()
    prefix = max(filter(repository.startswith, replacements), key=len, default="")
    return replacements[prefix] + repository.removeprefix(prefix) if prefix else repository


def is_redirected(repository: str) -> bool:
    """Tells whether FULLBENCH_GIT_MIRRORS has a repository fetched from somewhere else."""
    return fetch_location(repository) != repository


def auth_environment(repository: str, access: Access) -> dict[str, str]:
    """Returns the environment variables that give git the token and certificate authority in `access`.

    This keeps the token out of files and command lines. With a token, git is also told not to follow redirects.
    """
    env = {_PRIVATE_MARKER: "1"} if access.workspace else {}
    if access.authority:
        env["GIT_SSL_CAINFO"] = str(http.ca_bundle_file(access.authority))
    if access.token:
        header = f"Authorization: {authorization(repository, access.token)}"
        config = {f"http.{repository}.git.extraHeader": header, "http.followRedirects": "false"}
        env["GIT_CONFIG_COUNT"] = str(len(config))
        for index, (key, value) in enumerate(config.items()):
            env[f"GIT_CONFIG_KEY_{index}"] = key
            env[f"GIT_CONFIG_VALUE_{index}"] = value
    return env


def authorization(url: str, token: str) -> str:
    """Returns the value of the Authorization header that gives a forge's token to its git or LFS server."""
    user = "x-access-token" if "github" in url.split("/")[2] else "oauth2"
    return "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode()


def remote_arguments(repository: str, env: Mapping[str, str]) -> list[str]:
    """Returns the arguments that name a repository to `git fetch` or `ls-remote`, under its `auth_environment`."""
    location = fetch_location(repository)
    if location.startswith(("/", "file://")):
        # A fetch can leave out the files' contents only from a URL.
        url = Path(location).as_uri() if location.startswith("/") else location
        # Whoever owns the folder, serving objects from it runs none of its hooks or settings.
        return ["--upload-pack=git -c safe.directory='*' -c uploadpack.allowFilter upload-pack", "--", url]
    # GitLab redirects a URL that lacks the suffix.
    return ["--", f"{location}.git" if _PRIVATE_MARKER in env and location == repository else location]


def translate_error(repository: str, error: ProcessFailed, env: Mapping[str, str]) -> Exception:
    """Returns the refusal that explains a failed fetch, or a Fault if the cause may pass, as a network error does."""
    if "couldn't find remote ref HEAD" in error.stderr:
        return Refusal(Code.EMPTY_REPOSITORY, f"{repository} has no commits on its default branch.", "Push some first.")
    if _PRIVATE_MARKER in env:
        refusal = _private_access_refusal(repository, error.stderr, has_token="GIT_CONFIG_COUNT" in env)
        if refusal:
            return refusal
    if not _NOT_FOUND_OR_DENIED.search(error.stderr):
        without_logins = re.sub(r"//[^/@\s]*@", "//", error.stderr)
        return Fault(f"{repository} could not be read. {without_logins}")
    if repository.startswith("/"):
        return Refusal(Code.NOT_A_REPOSITORY, f"{repository} is not a git repository.", "Name the top of a checkout.")
    note = " (It was looked for in its mirror.)" if is_redirected(repository) else ""
    return Refusal(
        Code.REPOSITORY_NOT_PUBLIC,
        f"{repository} is private, or does not exist.{note}",
        "Check the address. For private code, make a private benchmark.",
    )


def check_mirror_setting() -> Iterator[Finding]:
    """Yields a finding for `fullbench doctor` if FULLBENCH_GIT_MIRRORS is malformed."""
    try:
        _mirror_replacements()
    except Refusal as refusal:
        yield Finding("settings", "git mirrors", False, refusal.message, refusal.terminal_advice)


def _mirror_replacements() -> dict[str, str]:
    """Returns the replacement for each URL prefix in FULLBENCH_GIT_MIRRORS."""
    pairs = [[side.strip() for side in pair.split("=", 1)] for pair in settings.GIT_MIRRORS]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        variable = env_vars.source_variable("FULLBENCH_GIT_MIRRORS")
        raise Refusal(
            Code.BAD_SETTING,
            f"{variable} must hold PREFIX=REPLACEMENT pairs, with commas between.",
            "For example: https://github.com/=file:///srv/mirrors/",
        )
    return {prefix.lower(): replacement for prefix, replacement in pairs}


def _private_access_refusal(repository: str, stderr: str, has_token: bool) -> Refusal | None:
    host = repository.split("/")[2].partition(":")[0]
    # git quotes the URL, which may itself have the word in it.
    if re.search("(?i)certificate", re.sub(r"\b\w++://\S+", "", stderr)):
        step = "Give its certificate authority as `certificate` in the settings."
        return Refusal(Code.UNTRUSTED_CERTIFICATE, f"The certificate of {host} is not trusted.", step)
    if "returned error: 30" in stderr:
        return Refusal(Code.REPOSITORY_MOVED, f"{repository} has moved.", "Give its new address.")
    if not _NOT_FOUND_OR_DENIED.search(stderr):
        return None
    cause = f"The token for {host} does not open it" if has_token else f"The workspace has no token for {host}"
    add_token = NextStep("Check the address, and add a token that may read it.", f"fullbench key {host}")
    return Refusal(Code.NO_ACCESS, f"{repository} could not be read. {cause}.", add_token)
