"""The proxy's two policies: builds may reach public addresses and package indexes, and agents only approved hosts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from fullbench.host import http, remote_hosts
from fullbench.host.remote_hosts import Address
from fullbench.util import url_credentials
from sandboxes.network import connections, proxy_server
from sandboxes.network.connections import Connection, Origin, UnknownHost
from sandboxes.protocol import FILES_DIR

PORT = 3128
# 407 comes from this machine's own proxy, and the range from 520 is Cloudflare's.
_TRANSIENT_STATUSES = {407, 408, 429, 500, 502, 503, 504, *range(520, 531)}


def proxy_variables(folder: str = FILES_DIR) -> dict[str, str]:
    """Returns the environment variables that point a sandbox's tools at the proxy and at the CA bundle in `folder`."""
    proxies = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    ca_bundles = (
        *("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
        *("CURL_CA_BUNDLE", "CARGO_HTTP_CAINFO"),
    )
    return {
        **dict.fromkeys(proxies, f"http://127.0.0.1:{PORT}"),
        **dict.fromkeys(ca_bundles, f"{folder}/{http.CA_BUNDLE_NAME}"),
    }


def ca_bundle_files(authority: str = "") -> dict[str, str]:
    """Returns a dict with one file for a sandbox, by name: the bundle of certificate authorities to trust.

    The bundle has this machine's authorities, the sandbox proxy's, and any further one given as PEM in `authority`.
    """
    return {http.CA_BUNDLE_NAME: f"{http.ca_bundle()}\n{_proxy_authority()}\n{authority}"}


def ca_bundle_folder() -> Path:
    """Returns a cached folder that holds the CA bundle, to be a layer of an agent's sandbox."""
    return http.ca_bundle_file(_proxy_authority()).parent


def _proxy_authority() -> str:
    # The cryptography package is slow to load.
    from sandboxes.network import certificates

    return certificates.authority()


class BuildProxy(proxy_server.ProxyRules):
    """The rules for a build, which may reach public addresses and the package indexes. They also record outages.

    Requests to an index are read, even over HTTPS. That shows a 502 which the package manager keeps quiet about, and
    lets the proxy add the login in the index's URL, which the sandbox then never holds.
    """

    def __init__(self, indexes: Sequence[str], public_indexes: Sequence[str], authority: str) -> None:
        # The proxy's Unix socket, once it is being served.
        self.socket = Path()
        self.authority = authority
        self.refused_hosts: list[str] = []
        # Set when a host failed in a way that may be transient, which is no fault of the repository.
        self.outage = ""
        # The error of each download from an index that failed, and did not succeed at a later request either.
        self.failed_downloads: dict[tuple[Address, str], str] = {}
        # The indexes that may be at private addresses, and all the indexes.
        self._trusted = {Origin.from_url(url).address for url in indexes}
        self._indexes = self._trusted | {Origin.from_url(url).address for url in public_indexes}
        self._logins = {
            Origin.from_url(url): login for url in indexes if (login := url_credentials.authorization_header(url))
        }
        # The indexes whose HTTPS cannot be read, and is only relayed.
        self._opaque_tunnels: set[Address] = set()
        self._resolved: dict[Address, list[Address]] = {}

    def connect(self, origin: Origin, *, is_tunnel: bool) -> Connection:
        # A company's mirror may be at a private address, and serve its files under other names there.
        index_addresses = {address for index in self._trusted for address in self._resolve(index)}
        allowed = index_addresses | self._trusted
        try:
            return connections.connect(origin, self._resolve(origin.address), allowed.__contains__, is_tunnel=is_tunnel)
        except PermissionError:
            self.refused_hosts.append(str(origin))
            if origin.address in self._trusted:
                self.outage = f"This machine's proxy refused the package index at {origin.host}."
            raise PermissionError("Builds may reach only public addresses") from None
        except ConnectionError as error:
            if origin.address in self._indexes:
                self.outage = f"The package index at {origin.host} could not be reached. {error}"
            # A name with no address is gone for good, unless the resolver is down and gives none for any name.
            elif not isinstance(error, UnknownHost) or not index_addresses:
                self.outage = f"{origin.host} could not be reached. {error}"
            raise

    def reads_tunnel(self, origin: Origin) -> bool:
        return origin.address in self._indexes - self._opaque_tunnels

    def on_tls_failure(self, origin: Origin) -> None:
        # The build may bring authorities of its own, and then only a plain tunnel can work.
        if origin not in self._logins:
            self._opaque_tunnels.add(origin.address)

    def admit(self, origin: Origin, method: str, path: str) -> dict[str, str]:
        # A repository's install script may download with the operator's login, and may not publish with it.
        if method in ("GET", "HEAD") and origin in self._logins:
            return {"Authorization": self._logins[origin]}
        return {}

    def on_response(self, origin: Origin, method: str, path: str, status: int | None) -> None:
        if status is not None and status not in _TRANSIENT_STATUSES:
            self.failed_downloads.pop((origin.address, path), None)
            return
        self.outage = f"{origin.host} answered {status}." if status else f"{origin.host} broke off its answer."
        # Installers ask for a wheel's metadata only to save time, and do without it.
        if origin.address in self._indexes and method == "GET" and not path.endswith(".metadata"):
            self.failed_downloads[origin.address, path] = self.outage

    def _resolve(self, target: Address) -> list[Address]:
        # An install opens hundreds of connections, which would flood a resolver.
        self._resolved[target] = self._resolved.get(target) or remote_hosts.resolve(target)
        return self._resolved[target]


@contextmanager
def serve_build_proxy(
    indexes: Sequence[str], public_indexes: Sequence[str] = (), authority: str = ""
) -> Iterator[BuildProxy]:
    """Serves the HTTP proxy for a build's sandbox for the length of a `with` block, and yields its `BuildProxy`.

    `indexes` and `public_indexes` are URLs of package indexes. Only those in `indexes` may be at private IP addresses.
    """
    proxy = BuildProxy(indexes, public_indexes, authority)
    with proxy_server.serve_proxy(proxy) as proxy.socket:
        yield proxy


class _AgentProxy(proxy_server.ProxyRules):
    """The proxy rules for an agent: it may reach only approved hosts, and may not fetch the project's packages.

    Every request is read, even over HTTPS, since any host may be a package index.
    """

    def __init__(self, approved: Mapping[str, bool], names_project: Callable[[str], bool]) -> None:
        self._approved = approved
        self._names_project = names_project

    def connect(self, origin: Origin, *, is_tunnel: bool) -> Connection:
        on_usual_port = self._approved.get(origin.host) if origin.port in (80, 443) else None
        may_be_private = self._approved.get(str(origin), on_usual_port)
        if may_be_private is None:
            raise PermissionError("That host is not approved")
        addresses = remote_hosts.resolve(origin.address)
        try:
            return connections.connect(origin, addresses, lambda address: may_be_private, is_tunnel=is_tunnel)
        except PermissionError:
            raise PermissionError("That host is at an address that may not be reached") from None

    def admit(self, origin: Origin, method: str, path: str) -> dict[str, str]:
        if self._names_project(path):
            raise PermissionError("The project's own packages may not be fetched")
        return {}


def serve_agent_proxy(
    approved: Mapping[str, bool], names_project: Callable[[str], bool] = lambda path: False
) -> AbstractContextManager[Path]:
    """Returns a context manager that serves an agent's HTTP proxy, and yields the path of its Unix socket.

    The proxy reaches only the `approved` hosts. Each key is HOST, for ports 80 and 443, or HOST:PORT, and its value
    says whether the host may be at a private IP address. The proxy also refuses every request for whose path
    `names_project` returns True.
    """
    return proxy_server.serve_proxy(_AgentProxy(approved, names_project))
