"""The package indexes that a build uses. A login is in the build's sandbox only, and in nothing that is kept."""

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

# A file of them, one a line, for a build's results to be searched for.
SECRETS = "secrets.txt"


@dataclass(frozen=True)
class Indexes:
    """Where one is empty, it is the operator's."""

    pypi: str = ""
    npm: str = ""
    # One more certificate authority, as PEM.
    authority: str = ""
    # By host: a token, or USER:PASSWORD.
    logins: Mapping[str, str] = field(default_factory=dict, repr=False)
    private_hosts: frozenset[str] = frozenset()

    def variables(self) -> dict[str, str]:
        # The proxy adds the operator's logins to the requests, so the sandbox never holds them.
        pypi = self.pypi or url_credentials.strip_credentials(settings.PYPI_URL)
        found = dict.fromkeys(("UV_DEFAULT_INDEX", "PIP_INDEX_URL"), pypi)
        found["NPM_CONFIG_REGISTRY"] = self.npm or url_credentials.strip_credentials(settings.NPM_URL)
        logins = {"NETRC": f"{FILES_DIR}/netrc", "NPM_CONFIG_USERCONFIG": f"{FILES_DIR}/npmrc"} if self.logins else {}
        return proxy.variables() | found | logins

    def files(self) -> dict[str, str]:
        netrc, npmrc = "", ""
        for host, login in self.logins.items():
            user, colon, password = login.partition(":")
            netrc += f"machine {host} login {user if colon else '__token__'} password {password or user}\n"
            if (npm := urlsplit(self.npm)).hostname == host:
                npmrc = f"//{npm.netloc}/:{f'_auth={_encoded(login)}' if colon else f'_authToken={login}'}\n"
        logins = {"netrc": netrc, "npmrc": npmrc, SECRETS: "\n".join(self._secrets())} if self.logins else {}
        return proxy.files(self.authority) | logins

    def open_proxy(self, *more: str) -> AbstractContextManager[proxy.BuildProxy]:
        own = [url for url in (self.pypi, self.npm) if url]
        trusted = [url for url in own if urlsplit(url).hostname in self.private_hosts]
        return proxy.build_proxy([settings.PYPI_URL, settings.NPM_URL, *trusted, *more], own, self.authority)

    def without_logins(self, log: str) -> str:
        for secret in self._secrets():
            log = log.replace(secret, "[key]")
        # An index may quote the login that it was sent.
        for url in (settings.PYPI_URL, settings.NPM_URL, settings.DEBIAN_URL):
            log = url_credentials.redact_password(log, url)
        return log

    def _secrets(self) -> list[str]:
        return [each for login in self.logins.values() for each in (_encoded(login), login.split(":", 1)[-1] or login)]


_in_use: ContextVar[Indexes | None] = ContextVar("indexes", default=None)


def current_indexes() -> Indexes:
    return _in_use.get() or Indexes()


@contextmanager
def use_indexes(indexes: Indexes) -> Iterator[None]:
    before = _in_use.set(indexes)
    try:
        yield
    finally:
        _in_use.reset(before)


def _encoded(login: str) -> str:
    return base64.b64encode(login.encode()).decode()
