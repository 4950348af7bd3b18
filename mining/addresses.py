"""Repository addresses as people paste them."""

import re
from collections.abc import Collection

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.remote_hosts import is_hostname

_FORM = re.compile(r"(?:(?:https?://)?(?P<host>[^/.:@]*[.:@][^/]*|localhost)/)?(?P<path>[^?#]*)(?:[?#].*)?")
_NAME = re.compile(r"(?!\.+$)[a-z0-9_.][a-z0-9_.-]*")
_EXAMPLE = "Give it as https://github.com/OWNER/REPOSITORY."


def canonical_private_url(pasted: str) -> str:
    """Of any host, which may have a port. A checkout's remote may be an ssh:// one."""
    text = re.sub(r"(?i)^ssh://(?:[^@/]*@)?([^:/]+)(?::\d+)?/", r"\1/", pasted.strip())
    port = re.match(r"(?i)(?:https?://)?[^/:@]+(:\d{1,5})/", text)
    url = canonical_url(text.replace(port[1], "", 1) if port else text, None)
    host, _, path = url.removeprefix("https://").partition("/")
    if not is_hostname(host):
        raise _refused("That is not the address of a repository.")
    return f"https://{host}{port[1] if port else ''}/{path}"


def canonical_remote_url(remote: str) -> str:
    """The address of a checkout's remote."""
    scheme, slashes, rest = remote.strip().rpartition("://")
    host, slash, path = rest.partition("/")
    return canonical_private_url(f"{scheme}{slashes}{host.rpartition('@')[2]}{slash}{path}" if slashes else rest)


def canonical_url(pasted: str, hosts: Collection[str] | None) -> str:
    text = re.sub(r"^git@([^:/]+):/?", r"\1/", pasted.strip().lower())
    scheme = re.match(r"([a-z][a-z0-9+.-]*)(?:://|::)", text)
    if scheme and scheme[1] not in ("http", "https"):
        raise _refused(f"Repositories are read over HTTPS, not {scheme[1]}.")
    if len(text) > 400 or text.startswith("/") or not (match := _FORM.fullmatch(text)):
        raise _refused("That is not the address of a repository.")
    host = (match["host"] or "github.com").removeprefix("www.")
    if "@" in host or ":" in host:
        # It is not repeated, since it may hold a password.
        raise _refused("The address may not hold a user name, a password or a port.")
    if hosts is not None:
        require_allowed_host(host, hosts)
    # GitLab has subgroups, and puts /-/ before the pages of a repository.
    names = re.split(r"/-/|(?<=\.git)/", match["path"])[0].strip("/").split("/")
    pages = [at for at, name in enumerate(names) if at >= 2 and (host == "github.com" or name in ("tree", "blob"))]
    names = names[: pages[0]] if pages else names
    names[-1] = names[-1].removesuffix(".git")
    if len(names) < 2 or not all(map(_NAME.fullmatch, names)):
        raise _refused(f"{pasted.strip()[:100]!r} is not the address of a repository.")
    return f"https://{host}/{'/'.join(names)}"


def require_allowed_host(host: str, hosts: Collection[str]) -> None:
    if host not in hosts:
        allowed = ", ".join(each for each in hosts if not each.endswith(".invalid"))
        raise Refusal(
            Code.HOST_NOT_ALLOWED,
            f"{host!r} is not among the allowed hosts: {allowed}.",
            "The operator can allow more with FULLBENCH_GIT_HOSTS.",
        )


def _refused(message: str) -> Refusal:
    return Refusal(Code.BAD_REPOSITORY, message, _EXAMPLE)
