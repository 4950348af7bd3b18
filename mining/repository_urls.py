"""Turns repository addresses, in the many forms that people paste them, into one canonical URL."""

import re
from collections.abc import Collection

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.remote_hosts import is_hostname

_ADDRESS = re.compile(r"(?:(?:https?://)?(?P<host>[^/.:@]*[.:@][^/]*|localhost)/)?(?P<path>[^?#]*)(?:[?#].*)?")
_PATH_SEGMENT = re.compile(r"(?!\.+$)[a-z0-9_.][a-z0-9_.-]*")
_MAX_ADDRESS_LENGTH = 400
_NOT_AN_ADDRESS = "That is not the address of a repository."


def canonical_url(pasted: str, allowed_hosts: Collection[str] | None) -> str:
    """Returns https://HOST/OWNER/NAME for a repository that is given as a URL, as git@HOST:PATH or as OWNER/NAME.

    If the list of allowed hosts is None, any host is allowed.
    """
    text = re.sub(r"^git@([^:/]+):/?", r"\1/", pasted.strip().lower())
    scheme = re.match(r"([a-z][a-z0-9+.-]*)(?:://|::)", text)
    if scheme and scheme[1] not in ("http", "https"):
        raise _bad_repository(f"Repositories are read over HTTPS, not {scheme[1]}.")
    if len(text) > _MAX_ADDRESS_LENGTH or text.startswith("/"):
        raise _bad_repository(_NOT_AN_ADDRESS)
    address = _ADDRESS.fullmatch(text)
    if not address:
        raise _bad_repository(_NOT_AN_ADDRESS)
    host = (address["host"] or "github.com").removeprefix("www.")
    if "@" in host or ":" in host:
        # The message does not repeat the address, since it may hold a password.
        raise _bad_repository("The address may not hold a user name, a password or a port.")
    if allowed_hosts is not None:
        require_allowed_host(host, allowed_hosts)
    segments = _repository_segments(host, address["path"])
    if len(segments) < 2 or not all(map(_PATH_SEGMENT.fullmatch, segments)):
        raise _bad_repository(f"{pasted.strip()[:100]!r} is not the address of a repository.")
    return f"https://{host}/{'/'.join(segments)}"


def canonical_private_url(pasted: str) -> str:
    """Returns the canonical URL of a private repository, which may be on any host and port, or be given as ssh://."""
    text = re.sub(r"(?i)^ssh://(?:[^@/]*@)?([^:/]+)(?::\d+)?/", r"\1/", pasted.strip())
    with_port = re.match(r"(?i)(?:https?://)?[^/:@]+(:\d{1,5})/", text)
    port = with_port[1] if with_port else ""
    url = canonical_url(text.replace(port, "", 1), None)
    host, _, path = url.removeprefix("https://").partition("/")
    if not is_hostname(host):
        raise _bad_repository(_NOT_AN_ADDRESS)
    return f"https://{host}{port}/{path}"


def canonical_remote_url(remote: str) -> str:
    """Returns the canonical URL of a checkout's remote, without any login that the remote holds."""
    scheme, separator, rest = remote.strip().rpartition("://")
    if not separator:
        return canonical_private_url(rest)
    authority, slash, path = rest.partition("/")
    return canonical_private_url(f"{scheme}://{authority.rpartition('@')[2]}{slash}{path}")


def require_allowed_host(host: str, allowed_hosts: Collection[str]) -> None:
    """Refuses a git host that the operator has not allowed."""
    if host not in allowed_hosts:
        # The sample's host ends in .invalid, and is not worth naming.
        listed = ", ".join(name for name in allowed_hosts if not name.endswith(".invalid"))
        raise Refusal(
            Code.HOST_NOT_ALLOWED,
            f"{host!r} is not among the allowed hosts: {listed}.",
            "The operator can allow more with FULLBENCH_GIT_HOSTS.",
        )


def _repository_segments(host: str, path: str) -> list[str]:
    """Returns the segments of a URL's path that name the repository, such as its owner and its name.

    A `.git` suffix is dropped, and so is a tail that points inside the repository, such as `/tree/main`.
    """
    # GitLab has subgroups, and puts /-/ before the pages of a repository.
    segments = re.split(r"/-/|(?<=\.git)/", path)[0].strip("/").split("/")
    for index in range(2, len(segments)):
        if host == "github.com" or segments[index] in ("tree", "blob"):
            del segments[index:]
            break
    segments[-1] = segments[-1].removesuffix(".git")
    return segments


def _bad_repository(message: str) -> Refusal:
    return Refusal(Code.BAD_REPOSITORY, message, "Give it as https://github.com/OWNER/REPOSITORY.")
