"""The package indexes that builds use. A login exists only in a build's sandbox, and in nothing that is kept."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.conf import settings

from fullbench.util import url_credentials
from sandboxes.network import proxy
from sandboxes.protocol import FILES_DIR

# A file in a build's sandbox that lists the logins, one a line, so that its results can be searched for them.
SECRETS_FILE = "secrets.txt"


def operator_urls() -> dict[str, str]:
    """Returns the URL of the site's own index for each package registry, by the registry's name in settings files."""
    return {
        "pypi": settings.PYPI_URL,
        "npm": settings.NPM_URL,
        "go": settings.GO_URL,
        "cargo": settings.CARGO_URL,
        "maven": settings.MAVEN_URL,
    }


@dataclass(frozen=True)
class Indexes:
    """A private benchmark's package indexes and their logins. The operator's index serves any other registry."""

    # Each index's URL, by its registry's name in `operator_urls`.
    urls: Mapping[str, str] = field(default_factory=dict)
    # One more certificate authority, as PEM.
    authority: str = ""
    # A token, or USER:PASSWORD, by host.
    logins: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The hosts that may be at private addresses.
    private_hosts: frozenset[str] = frozenset()

    def variables(self) -> dict[str, str]:
        """Returns the environment variables that point package managers at the proxy, the indexes and the logins."""
        # The proxy adds the operator's logins to the requests, so the sandbox never holds them.
        urls = {name: url_credentials.strip_credentials(url) for name, url in operator_urls().items()} | {**self.urls}
        variables = proxy.proxy_variables() | {
            "UV_DEFAULT_INDEX": urls["pypi"],
            "PIP_INDEX_URL": urls["pypi"],
            "NPM_CONFIG_REGISTRY": urls["npm"],
            "GOPROXY": urls["go"],
            # Cargo and Maven take a mirror only from a file, which their recipes write.
            "FULLBENCH_CARGO_URL": urls["cargo"],
            "FULLBENCH_MAVEN_URL": urls["maven"],
        }
        if self.logins:
            variables |= {"NETRC": f"{FILES_DIR}/netrc", "NPM_CONFIG_USERCONFIG": f"{FILES_DIR}/npmrc"}
        return variables

    def files(self) -> dict[str, str]:
        """Returns the files that a build's sandbox needs, by name: the CA bundle, and any logins."""
        files = proxy.ca_bundle_files(self.authority)
        if self.logins:
            files |= {"netrc": self._netrc(), "npmrc": self._npmrc(), SECRETS_FILE: "\n".join(self._secrets())}
        return files

    def open_proxy(self, *more_indexes: str) -> AbstractContextManager[proxy.BuildProxy]:
        """Returns a context manager that serves a build proxy for this object's package indexes and the operator's.

        `more_indexes` are the URLs of further indexes that the operator has set, which are trusted like the operator's
        others.
        """
        urls = list(self.urls.values())
        private_urls = [url for url in urls if urlsplit(url).hostname in self.private_hosts]
        trusted = [*operator_urls().values(), *private_urls, *more_indexes]
        return proxy.serve_build_proxy(trusted, urls, self.authority)

    def redact_logins(self, log: str) -> str:
        """Returns a build's output with the logins of these package indexes, and of the operator's indexes, hidden."""
        for secret in self._secrets():
            log = log.replace(secret, "[key]")
        # An index may quote the login that it was sent.
        for url in (*operator_urls().values(), settings.DEBIAN_URL):
            log = url_credentials.redact_password(log, url)
        return log

    def _netrc(self) -> str:
        lines = []
        for host, login in self.logins.items():
            user, has_user, password = login.partition(":")
            lines.append(f"machine {host} login {user if has_user else '__token__'} password {password or user}\n")
        return "".join(lines)

    def _npmrc(self) -> str:
        registry = urlsplit(self.urls.get("npm", ""))
        login = self.logins.get(registry.hostname or "")
        if login is None:
            return ""
        setting = f"_auth={_base64(login)}" if ":" in login else f"_authToken={login}"
        return f"//{registry.netloc}/:{setting}\n"

    def _secrets(self) -> list[str]:
        """Returns the strings that would give away the package indexes' logins, to redact or search for.

        For each login they are its base64 encoding, and its password or token.
        """
        secrets = []
        for login in self.logins.values():
            secrets += [_base64(login), login.split(":", 1)[-1] or login]
        return secrets


_current: ContextVar[Indexes | None] = ContextVar("indexes", default=None)


def current_indexes() -> Indexes:
    """Returns the package indexes set by the enclosing `use_indexes` block, or else the operator's."""
    return _current.get() or Indexes()


@contextmanager
def use_indexes(indexes: Indexes) -> Iterator[None]:
    """Makes every build in the block use these package indexes and their logins."""
    token = _current.set(indexes)
    try:
        yield
    finally:
        _current.reset(token)


def _base64(login: str) -> str:
    return base64.b64encode(login.encode()).decode()
