"""The HTTP proxy server that a sandbox talks to. The `proxy` module has its rules for builds and for agents."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fullbench.util import url_credentials
from sandboxes.network import socket_servers
from sandboxes.network.connections import IDLE_TIMEOUT_SECONDS, Connection, Origin, UnknownHost, relay, start_tls

_BLOCK_BYTES = 2**18
_TLS_HANDSHAKE = b"\x16"
# The proxy writes these itself, or they concern only one connection.
_NOT_FORWARDED = {
    *("connection", "content-length", "expect", "host", "keep-alive", "proxy-authorization", "proxy-connection"),
    *("te", "transfer-encoding", "upgrade"),
}


class ProxyRules:
    """The policy of a proxy: it decides what is let through, and hears how each request went."""

    # One more certificate authority for the hosts that the proxy connects to, as PEM.
    authority = ""

    def connect(self, origin: Origin, *, is_tunnel: bool) -> Connection:
        """Connects to the origin. Raises PermissionError, with the reason, or ConnectionError."""
        raise NotImplementedError

    def reads_tunnel(self, origin: Origin) -> bool:
        """Says whether the proxy ends TLS itself and reads the requests, or only copies the tunnel's bytes."""
        return True

    def on_tls_failure(self, origin: Origin) -> None:
        """Is called when the proxy does not trust a host's certificate, or the sandbox does not trust the proxy's.

        By default it does nothing.
        """

    def admit(self, origin: Origin, method: str, path: str) -> dict[str, str]:
        """Returns headers to add to the request. Raises PermissionError, with the reason, to refuse it."""
        return {}

    def on_response(self, origin: Origin, method: str, path: str, status: int | None) -> None:
        """Is called with the HTTP status of each response, or with None if a response did not arrive in full.

        By default it does nothing.
        """


def serve_proxy(rules: ProxyRules) -> AbstractContextManager[Path]:
    """Serves a proxy with these rules, on the Unix socket that it yields."""
    return socket_servers.serve_on_unix_socket(partial(_Handler, rules))


class _Handler(BaseHTTPRequestHandler):
    """The handler of one connection from a sandbox, which may carry several requests or one tunnel."""

    # What follows a CONNECT belongs to the tunnel, so nothing may be read ahead.
    rbufsize = 0
    error_content_type = "text/plain"
    error_message_format = "%(message)s\n"

    def __init__(self, rules: ProxyRules, *arguments: Any) -> None:
        self.rules = rules
        # Where the requests go, once a CONNECT has opened a tunnel that is read.
        self.tunnel: Origin | None = None
        self.upstreams: dict[Origin, Connection] = {}
        super().__init__(*arguments)

    def finish(self) -> None:
        for upstream in self.upstreams.values():
            upstream.socket.close()
        super().finish()
        if isinstance(self.connection, ssl.SSLSocket):
            with self.connection, suppress(OSError):
                # Without TLS's closing message, an answer that has no length would look cut short.
                self.connection.settimeout(1)
                self.connection.unwrap()

    def do_CONNECT(self) -> None:
        """Opens a tunnel, and then either relays its bytes or goes on to read the requests inside it."""
        try:
            if self.tunnel:
                raise ValueError("A tunnel cannot hold another.")
            origin = Origin.from_url(f"https://{self.path}")
            upstream = self.rules.connect(origin, is_tunnel=True).socket
        except (OSError, ValueError) as error:
            return self._send_failure(error)
        self.upstreams[origin] = Connection(upstream)
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        if not self.rules.reads_tunnel(origin):
            return relay(self.connection, upstream)
        if self.connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE:
            return self._terminate_tls(origin)
        # Some clients send plain HTTP through a tunnel too.
        self.tunnel = Origin("http", origin.host, origin.port)
        self.upstreams[self.tunnel] = self.upstreams.pop(origin)
        self.close_connection = False
        return None

    def _terminate_tls(self, origin: Origin) -> None:
        """Takes over both ends of a TLS tunnel, so that the requests inside it can be read."""
        # The cryptography package is slow to load.
        from sandboxes.network import certificates

        try:
            self.upstreams[origin] = self._start_upstream_tls(self.upstreams[origin], origin)
        except OSError:
            self.rules.on_tls_failure(origin)
            if not self.rules.reads_tunnel(origin):
                self.upstreams[origin] = self.rules.connect(origin, is_tunnel=True)
                relay(self.connection, self.upstreams[origin].socket)
                return
            # The first request tries again, and gets the error as its response.
            del self.upstreams[origin]
        try:
            context = certificates.server_context(origin.host)
            self.connection = context.wrap_socket(self.connection.dup(), server_side=True)
        except ssl.SSLError as error:
            if "ALERT" in str(error.reason):
                self.rules.on_tls_failure(origin)
            return
        # From here on the handler reads and writes the decrypted stream, which may be buffered.
        self.rbufsize = -1  # type: ignore[misc]
        self.request = self.connection
        self.setup()
        self.tunnel = origin
        self.close_connection = False

    def _start_upstream_tls(self, plain: Connection, origin: Origin) -> Connection:
        return Connection(start_tls(plain.socket, origin.host, self.rules.authority))

    def do_GET(self) -> None:
        """Forwards one request of any method, if the rules admit it, and passes its response back."""
        self.close_connection = True
        try:
            origin = self.tunnel or Origin.from_url(self.path)
            path = self._path_on_origin()
            added = self.rules.admit(origin, self.command, path)
            upstream = self._upstream(origin)
        except (OSError, ValueError) as error:
            return self._send_failure(error)
        try:
            response = self._send_request(upstream, origin, path, added)
        except ValueError as error:
            return self._send_failure(error)
        except (OSError, HTTPException):
            self.rules.on_response(origin, self.command, path, None)
            return self.send_error(502)
        with response:
            self.rules.on_response(origin, self.command, path, response.status)
            if response.status == 101 and self._asks_for_websocket():
                return self._relay_websocket(response, upstream)
            if not self._send_response(response):
                self.rules.on_response(origin, self.command, path, None)
        return None

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def _path_on_origin(self) -> str:
        if self.path.startswith("/"):
            return self.path
        return urlsplit(self.path)._replace(scheme="", netloc="").geturl() or "/"

    def _upstream(self, origin: Origin) -> Connection:
        """Returns a connection to the origin, reusing this handler's earlier connection if it is still open."""
        if existing := self.upstreams.pop(origin, None):
            if existing.socket.fileno() >= 0 and not _has_closed(existing.socket):
                self.upstreams[origin] = existing
                return existing
            existing.socket.close()
        is_https = origin.scheme == "https"
        connection = self.rules.connect(origin, is_tunnel=is_https)
        self.upstreams[origin] = self._start_upstream_tls(connection, origin) if is_https else connection
        return self.upstreams[origin]

    def _send_request(self, upstream: Connection, origin: Origin, path: str, added: dict[str, str]) -> HTTPResponse:
        # The sandbox's own Host header could name another site that is served at the same address.
        headers = {"Host": origin.host_header}
        headers |= {name: value for name, value in added.items() if name not in self.headers}
        if upstream.proxy_url:
            path = f"http://{origin.host_header}{path}"
            if login := url_credentials.authorization_header(upstream.proxy_url):
                headers["Proxy-Authorization"] = login
        if self._asks_for_websocket():
            headers |= {"Connection": "Upgrade", "Upgrade": "websocket"}
        # The body is framed anew, so that it cannot pass for a second request that no rule has seen.
        is_chunked = "transfer-encoding" in self.headers
        length = int(self.headers.get("content-length", 0))
        if is_chunked:
            headers["Transfer-Encoding"] = "chunked"
        elif "content-length" in self.headers:
            headers["Content-Length"] = str(length)
        client = HTTPConnection(origin.host, origin.port)
        client.sock = upstream.socket
        client.sock.settimeout(IDLE_TIMEOUT_SECONDS)
        client.putrequest(self.command, path, skip_host=True, skip_accept_encoding=True)
        forwarded = [(name, value) for name, value in self.headers.items() if name.lower() not in _NOT_FORWARDED]
        for name, value in (*headers.items(), *forwarded):
            client.putheader(name, value)
        body = self._read_chunked_body() if is_chunked else self._read_body(length)
        client.endheaders(body, encode_chunked=is_chunked)
        return client.getresponse()

    def _read_body(self, length: int) -> Iterator[bytes]:
        while length:
            block = self.rfile.read(min(length, _BLOCK_BYTES)) if length > 0 else b""
            if not block:
                raise ValueError("The request's body does not have the length that it gives.")
            length -= len(block)
            yield block

    def _read_chunked_body(self) -> Iterator[bytes]:
        while length := int(self.rfile.readline(1024).partition(b";")[0], 16):
            yield from self._read_body(length)
            self.rfile.readline(2)
        while self.rfile.readline(1024).strip():
            pass

    def _send_response(self, response: HTTPResponse) -> bool:
        """Passes the response on to the sandbox. Returns False if the origin broke off before its end."""
        is_http_1_1 = self.request_version == "HTTP/1.1"
        is_chunked = is_http_1_1 and response.chunked and self.command != "HEAD"
        stays_open = is_http_1_1 and not response.will_close and self.headers.get("connection", "").lower() != "close"
        framing = {"Connection": "keep-alive" if stays_open else "close"}
        if is_chunked:
            framing["Transfer-Encoding"] = "chunked"
        elif not response.chunked and (length := response.getheader("content-length")):
            framing["Content-Length"] = length
        self._send_head(response, framing)
        while True:
            try:
                block = response.read1(_BLOCK_BYTES)
            except (OSError, HTTPException):
                return False
            self.wfile.write(b"%x\r\n%s\r\n" % (len(block), block) if is_chunked else block)
            if not block:
                is_complete = not response.length
                self.close_connection = not (stays_open and is_complete)
                return is_complete

    def _send_head(self, response: HTTPResponse, framing: dict[str, str]) -> None:
        forwarded = [(name, value) for name, value in response.getheaders() if name.lower() not in _NOT_FORWARDED]
        headers = [f"{name}: {value}" for name, value in (*forwarded, *framing.items())]
        lines = [f"HTTP/1.1 {response.status} {response.reason}", *headers, "", ""]
        self.wfile.write("\r\n".join(lines).encode("latin-1"))

    def _asks_for_websocket(self) -> bool:
        return self.headers.get("upgrade", "").lower() == "websocket"

    def _relay_websocket(self, response: HTTPResponse, upstream: Connection) -> None:
        def to_origin() -> None:
            with suppress(OSError, ValueError):
                while block := self.connection.recv(_BLOCK_BYTES):
                    upstream.socket.sendall(block)
                upstream.socket.shutdown(socket.SHUT_RDWR)

        self._send_head(response, {"Connection": "Upgrade", "Upgrade": "websocket"})
        threading.Thread(target=to_origin, daemon=True).start()
        # The response's buffer may hold the first frames already.
        while block := response.fp.read1(_BLOCK_BYTES):
            self.wfile.write(block)
        # Closing alone would not end the connection while the other thread waits on it.
        self.connection.shutdown(socket.SHUT_RDWR)

    def _send_failure(self, error: OSError | ValueError) -> None:
        if isinstance(error, PermissionError):
            self.send_error(403, str(error))
        elif isinstance(error, UnknownHost):
            # A 5xx status would be taken for a transient failure.
            self.send_error(404, "That host has no address")
        elif isinstance(error, ssl.SSLCertVerificationError):
            self.send_error(502, "That host's certificate is not trusted")
        else:
            self.send_error(400 if isinstance(error, ValueError) else 502)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _has_closed(idle: socket.socket) -> bool:
    """Says whether the far end has closed an idle connection. TLS's own messages do not count."""
    idle.setblocking(False)
    try:
        idle.recv(1)
    except (BlockingIOError, ssl.SSLWantReadError):
        return False
    except OSError:
        pass
    return True
